#include "experiments/studies/sr_findings.h"

#include "experiments/studies/paired.h"
#include "models/classifiers/imagenet.h"

namespace fovea {
namespace {

using Values = std::vector<double>;

Values over_seeds(const Input& input, const std::function<double(const Trained&)>& measure) {
  Values values(input.seeds.size());
  std::ranges::transform(input.seeds, values.begin(), measure);
  return values;
}

Values column(const Input& input, Quality which) {
  const Values all = input.quality.to_vector<double>();
  Values values;
  for (size_t i = which; i < all.size(); i += QualityCount) values.push_back(all[i]);
  return values;
}

Values minus(Values left, const Values& right) {
  std::ranges::transform(left, right, left.begin(), std::minus());
  return left;
}

/// In percent: 100 for a run that is at its best from the first epoch on.
double convergence(const Trained& run) {
  const Values& accuracy = run.metrics.at("valid_top1");
  const double best = std::ranges::max(accuracy);
  return best > 0 ? 100 * mean_of(accuracy) / best : 0;
}

/// Other validation photos would give another convergence. It is a share of those that a run gets
/// right at its best, so its variance is about a binomial's, with Agresti and Coull's correction.
double variance_over_photos(const Input& input) {
  const double right = mean_of(over_seeds(input, [](const Trained& run) {
    return std::ranges::max(run.metrics.at("valid_top1")) * static_cast<double>(run.valid.images());
  }));
  const double share = (mean_of(over_seeds(input, convergence)) / 100 * right + 2) / (right + 4);
  return 100 * 100 * share * (1 - share) / (right + 4);
}

Interval convergence_gain(const Input& input, const Input& other) {
  return paired_interval(minus(over_seeds(input, convergence), over_seeds(other, convergence)),
                         variance_over_photos(input) + variance_over_photos(other));
}

bool is_gan(const Input& input) {
  return input.upscaler && input.upscaler->architecture->name == "srgan";
}

Interval accuracy_gain(const Input& input, const Input& other) {
  const auto points = [](const Trained& run) {
    Values hits;
    for (const Answer& answer : run.test.answers()) hits.push_back(answer.rank == 0 ? 100 : 0);
    return hits;
  };
  std::vector<Values> differences(input.seeds.size());
  for (size_t seed = 0; seed < input.seeds.size(); ++seed)
    differences[seed] = minus(points(input.seeds[seed]), points(other.seeds[seed]));
  return paired_interval(differences);
}

Line mean_curve(const Input& input, const std::string& metric, double scale) {
  Line line{input.name, input.seeds.front().metrics.at("epoch"), {}};
  for (size_t epoch = 0; epoch < line.x.size(); ++epoch) {
    const auto at_epoch = [&](const Trained& run) { return run.metrics.at(metric)[epoch]; };
    line.y.push_back(scale * mean_of(over_seeds(input, at_epoch)));
  }
  return line;
}

}  // namespace

Table accuracy_table(const std::vector<Input>& inputs) {
  Table table{"results",
              "Test accuracy",
              {{"input", "Input"},
               percent_column("top1", "Top-1"),
               percent_column("lowest_top1", "Lowest seed"),
               percent_column("highest_top1", "Highest seed"),
               percent_column("top5", "Top-5"),
               percent_column("convergence", "Convergence"),
               number_column("learning_rate", "Learning rate", kAllDecimals)}};
  table.note = fmt::format(
      "Means of {} seeds on {} photos. Convergence is a run's mean validation accuracy over its "
      "epochs, as a share of its best. {}",
      inputs.front().seeds.size(), inputs.front().seeds.front().test.images(), kSeenPhotosWarning);
  for (const Input& input : inputs) {
    const Values top1 = over_seeds(input, [](const Trained& run) { return run.test.top(1); });
    const Values top5 = over_seeds(input, [](const Trained& run) { return run.test.top(5); });
    table.rows.push_back({input.name, mean_of(top1), std::ranges::min(top1), std::ranges::max(top1),
                          mean_of(top5), mean_of(over_seeds(input, convergence)) / 100,
                          input.rate});
  }
  return table;
}

Table quality_table(const std::vector<Input>& inputs, const Dataset& data,
                    const std::vector<int32_t>& breeds) {
  Table table{"quality",
              "The restored test photos against their originals",
              {{"class", "Class"},
               {"input", "Input"},
               number_column("psnr", "PSNR, dB", 2),
               number_column("ssim", "SSIM", 3)}};
  const auto add_rows = [&](const std::string& name, std::optional<int32_t> label) {
    const auto mean_in_class = [&](const Values& all) {
      Values kept;
      for (size_t i = 0; i < all.size(); ++i) {
        if (!label || data.test[i].label == *label) kept.push_back(all[i]);
      }
      return mean_of(kept);
    };
    for (const Input& input : inputs) {
      if (!input.is_restored()) continue;
      table.rows.push_back({name, input.name, mean_in_class(column(input, Psnr)),
                            mean_in_class(column(input, Ssim))});
    }
  };
  for (const int32_t label : breeds) add_rows(readable_name(data.classes[label]), label);
  add_rows("All classes", std::nullopt);
  return table;
}

Table findings_table(const std::vector<Input>& inputs) {
  Table table{"findings",
              "Findings",
              {{"claim", "Claim"},
               {"published", "In the study"},
               {"verdict", "Here"},
               number_column("difference", "Difference", 3),
               number_column("low", "95% from", 3),
               number_column("high", "to", 3),
               {"unit", "Unit"}},
              {},
              "The intervals cover the choice of photos and of seeds, with no correction for their "
              "number. Sharpness is the mean difference between neighbouring pixels."};
  const auto add = [&](const Input& winner, const char* relation, const Input& loser,
                       const Interval& gain, const char* unit, bool is_published = true) {
    table.rows.push_back({fmt::format("{} {} {}", winner.name, relation, loser.name),
                          is_published ? "found" : "not asked", gain.verdict(), gain.mean, gain.low,
                          gain.high, unit});
  };
  const Input& low = inputs[0];
  const Input& bicubic = inputs[1];
  const std::span networks = std::span(inputs).subspan(2, inputs.size() - 3);
  for (const Input& network : networks) {
    add(network, "is more accurate than", low, accuracy_gain(network, low), "points");
    add(network, "converges faster than", low, convergence_gain(network, low), "points");
  }
  for (const Input& next : networks.subspan(1)) {
    // The study's claims are about an SRResNet against an SRGAN, in that order.
    const bool is_published = is_gan(next) != is_gan(networks.front());
    const bool swaps = is_published && !is_gan(next);
    const Input& first = swaps ? next : networks.front();
    const Input& other = swaps ? networks.front() : next;
    const auto gain = [](const Input& one, const Input& two, Quality which) {
      return paired_interval(minus(column(one, which), column(two, which)));
    };
    add(first, "has a higher PSNR than", other, gain(first, other, Psnr), "dB", is_published);
    add(first, "has a higher SSIM than", other, gain(first, other, Ssim), "SSIM", is_published);
    add(first, "is more accurate than", other, accuracy_gain(first, other), "points", is_published);
    add(other, "is sharper than", first, gain(other, first, Sharpness), "grey levels",
        is_published);
  }
  for (const Input& network : networks) {
    add(network, "is more accurate than", bicubic, accuracy_gain(network, bicubic), "points",
        /*is_published=*/false);
  }
  return table;
}

Table predictions_table(const std::vector<Input>& inputs, const Dataset& data,
                        uint64_t first_seed) {
  Table table{"predictions", "", {}};
  for (const char* key :
       {"image", "input", "seed", "label", "prediction", "probability", "rank", "psnr", "ssim"})
    table.columns.push_back({key, key});
  for (const Input& input : inputs) {
    const Values quality = input.is_restored() ? input.quality.to_vector<double>() : Values();
    const auto measured = [&](size_t image, Quality which) {
      return quality.empty() ? Cell() : Cell(quality[image * QualityCount + which]);
    };
    for (size_t seed = 0; seed < input.seeds.size(); ++seed) {
      for (size_t i = 0; i < data.test.size(); ++i) {
        const Answer& answer = input.seeds[seed].test.answers()[i];
        const Path& file = data.test[i].file;
        table.rows.push_back({file.empty() ? Cell(static_cast<int64_t>(i)) : Cell(file.string()),
                              input.name, static_cast<int64_t>(first_seed + seed),
                              data.classes[answer.label], data.classes[answer.guess],
                              answer.confidence, answer.rank + 1, measured(i, Psnr),
                              measured(i, Ssim)});
      }
    }
  }
  return table;
}

std::vector<LineChart> input_curves(const std::vector<Input>& inputs) {
  const auto chart = [&](const char* title, const char* axis, const char* metric, double scale) {
    LineChart result{title, "epoch", axis, {}};
    for (const Input& input : inputs) result.lines.push_back(mean_curve(input, metric, scale));
    return result;
  };
  return {chart("Validation accuracy", "top-1 accuracy, %", "valid_top1", 100),
          chart("Validation loss", "cross-entropy", "valid_loss", 1),
          chart("Training accuracy", "top-1 accuracy, %", "train_top1", 100),
          chart("Training loss", "cross-entropy", "loss", 1)};
}

}  // namespace fovea
