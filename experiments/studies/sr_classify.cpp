// Does super-resolution help a classifier? Photos are shrunk and restored, and a pretrained network
// is transferred to each version, with equal seeds and settings.
#include <fmt/ranges.h>

#include <set>

#include "data/support/checksum.h"
#include "experiments/report/run_report.h"
#include "experiments/studies/sr_findings.h"
#include "experiments/studies/studies.h"
#include "models/classifiers/imagenet.h"
#include "models/pretrained.h"
#include "nn/layers.h"
#include "nn/summary.h"

namespace fovea {
namespace {

constexpr size_t kBreedsListed = 4;

std::vector<int32_t> breeds_to_list(const Dataset& data, const std::vector<std::string>& names) {
  std::set<int32_t> tested;
  for (const Sample& photo : data.test) tested.insert(photo.label);
  std::vector<int32_t> labels;
  for (const std::string& name : names) {
    const auto found = std::ranges::find_if(tested, [&](int32_t label) {
      return readable_name(data.classes[label]) == readable_name(name);
    });
    if (found == tested.end()) fail("--breeds names '{}', which no test photo is", name);
    labels.push_back(*found);
  }
  const size_t count = names.empty() ? std::min(kBreedsListed, tested.size()) : 0;
  for (size_t i = 0; i < count; ++i)
    labels.push_back(*std::next(tested.begin(), static_cast<int64_t>(i * tested.size() / count)));
  return labels;
}

/// A head trains in a second or two, so it needs no run folder.
Trained train_head(const Dataset& features, const Recipe& recipe, Device device) {
  Dense head(features.train.front().features.dim(1), std::ssize(features.classes));
  for (Variable& parameter : head.parameters())
    parameter.set_value(Tensor::zeros(parameter.shape(), device));
  const int64_t steps = total_steps(recipe, features);
  Optimizer optimizer = recipe.make_optimizer(head.parameters());
  std::string metrics = std::string(kClassifierMetrics) + "\n";
  const EpochResult last =
      fit(head, optimizer, features, {},
          {.steps = steps,
           .schedule = recipe.make_schedule(steps),
           .batch_size = recipe.batch(),
           .seed = recipe.seed,
           .after_epoch = [&](const EpochResult& epoch) { metrics += metrics_row(epoch) + "\n"; }});
  return {parse_metrics(metrics), last.valid.value_or(Score()), evaluate(head, features.test, {})};
}

void log_curves(const Path& folder, Metrics metrics) {
  create_directories(folder);
  EventFile events(folder, /*first_step=*/0);
  const std::vector<double> steps = std::move(metrics.extract("steps").mapped());
  for (size_t epoch = 0; epoch < steps.size(); ++epoch) {
    std::map<std::string, double> scalars;
    for (const auto& [name, values] : metrics) scalars[name] = values[epoch];
    events.add_scalars(static_cast<int64_t>(steps[epoch]), scalars);
  }
}

class Comparison {
 public:
  Comparison(Study& study, const Dataset& data, Classifier& backbone, const SrClassifyOptions& own)
      : study_(study), data_(data), backbone_(backbone), own_(own) {}

  void expect(const Input& input) const {
    const int64_t all = std::ssize(data_.train) + std::ssize(data_.valid) + std::ssize(data_.test);
    const int64_t side = input.size().height;
    const std::string_view network = backbone_.architecture->name;
    const std::string first = stage_name(input, own_.rates.front(), 0);
    if (input.upscaler) study_.expect(first, "srresnet", side / input.scale, Work::Infer, all);
    if (!own_.fine_tune) return study_.expect(first, network, side, Work::Infer, all);
    const auto expect_run = [&](const std::string& stage) {
      study_.expect(stage, network, side, Work::Infer, all);
      study_.expect(stage, network, side, Work::Train, epochs() * std::ssize(data_.train));
    };
    for (const double rate : own_.rates) expect_run(stage_name(input, rate, 0));
    for (int64_t seed = 1; seed < own_.seeds; ++seed) {
      const auto is_done = [&](double rate) {
        return study_.finished(stage_name(input, rate, seed)).has_value();
      };
      if (std::ranges::none_of(own_.rates, is_done))
        expect_run(stage_name(input, own_.rates.front(), seed));
    }
  }

  /// The first seed tries every rate, and the others take its best on validation.
  void run(Input& input) {
    prepared_.reset();
    backbone_.preprocessing = input.original;
    backbone_.preprocessing.size = input.size();
    for (const double rate : own_.rates) {
      Trained trial = train(input, rate, 0);
      if (!input.seeds.empty() && !beats(trial.valid, input.seeds.front().valid)) continue;
      input.seeds = {std::move(trial)};
      input.rate = rate;
    }
    for (int64_t seed = 1; seed < own_.seeds; ++seed)
      input.seeds.push_back(train(input, input.rate, seed));
    if (input.is_restored()) input.quality = test_rows(input).at("quality");
  }

 private:
  int64_t epochs() const { return study_.options().epochs.value_or(own_.fine_tune ? 4 : 30); }

  std::string stage_name(const Input& input, double rate, int64_t seed) const {
    return fmt::format("{}-lr{}-seed{}", input.stage, rate, study_.options().seed + seed);
  }

  /// A frozen backbone's features, and for restored test photos
  /// their quality, from one enlargement.
  NamedTensors rows_of(Input& input, const std::string& split, const Samples& photos) {
    return study_.stage_by_rows(input.stage + "-" + split, photos, [&](const Samples& part) {
      const Samples versions = input.versions_of(part);
      NamedTensors rows;
      if (split == "test" && input.is_restored())
        rows["quality"] = input.quality_of(versions, part);
      if (!own_.fine_tune) rows["features"] = feature_rows(backbone_, versions);
      return rows;
    });
  }

  NamedTensors test_rows(Input& input) { return rows_of(input, "test", data_.test); }

  /// Made once for all of an input's runs, and only if one of them is still to do.
  const Dataset& prepared(Input& input) {
    if (prepared_) return *prepared_;
    const auto prepare = [&](const char* split, const Samples& photos) {
      return own_.fine_tune ? input.versions_of(photos)
                            : with_rows(photos, rows_of(input, split, photos).at("features"));
    };
    return prepared_.emplace(Dataset{.classes = data_.classes,
                                     .train = prepare("train", data_.train),
                                     .valid = prepare("valid", data_.valid),
                                     .test = prepare("test", data_.test)});
  }

  Trained train(Input& input, double rate, int64_t seed) {
    const std::string name = stage_name(input, rate, seed);
    Recipe recipe{.regime = own_.fine_tune ? Regime::FineTune : Regime::HeadOnly,
                  .epochs = epochs(),
                  .learning_rate = rate,
                  .schedule = own_.fine_tune ? "one-cycle" : "cosine",
                  .seed = study_.options().seed + seed};
    if (own_.fine_tune) recipe.augmentation = {.flip = true, .crop = 0.25, .rotate = 15};
    if (const std::optional<Trained> done = study_.finished(name)) return *done;
    if (own_.fine_tune) {
      seed_modules(recipe.seed);  // For dropout's masks.
      Classifier model = backbone_.with_new_head(data_.classes);
      return study_.train(name, model, prepared(input), recipe);
    }
    Trained head = train_head(prepared(input), recipe, study_.options().device);
    study_.options().say(
        fmt::format("{}: validation accuracy {:.1f}%", name, 100 * head.valid.top(1)));
    log_curves(study_.options().out / "heads" / name, head.metrics);
    study_.stage(name, [&] { return head.state(); });
    return head;
  }

  Study& study_;
  const Dataset& data_;
  Classifier& backbone_;
  const SrClassifyOptions& own_;
  std::optional<Dataset> prepared_;
};

void check_backbone_takes(Classifier& backbone, Size2 size) {
  try {
    summarize(backbone.network, {1, size.height, size.width, backbone.preprocessing.channels()});
  } catch (const Error& error) {
    fail("the backbone cannot take the {} images of low resolution ({})", to_string(size),
         error.what());
  }
}

Settings settings_of(const SrClassifyOptions& own, const Classifier& backbone,
                     const std::vector<Input>& inputs) {
  Settings settings{{"--fine-tune", own.fine_tune ? "set" : "not set"},
                    {"--backbone", fmt::format("{}, {}", backbone.architecture->name,
                                               describe_exactly(backbone.network.state_dict()))}};
  for (const Input& input : inputs) {
    if (input.upscaler)
      settings["the upscaler " + input.stage] =
          describe_exactly(input.upscaler->network.state_dict());
  }
  return settings;
}

void add_examples(Page& page, std::vector<Input>& inputs, const Dataset& data,
                  const std::vector<int32_t>& breeds) {
  page.heading("The inputs, side by side");
  for (const int32_t label : breeds) {
    const Sample& photo = *std::ranges::find(data.test, label, &Sample::label);
    std::vector<Picture> row;
    for (Input& input : inputs) {
      const Image version = input.versions_of({photo}).front().load();
      row.push_back({middle_of(version, version.height / 2, 1), {input.name}});
    }
    page.comparison(row);
  }
}

}  // namespace

std::vector<Table> sr_classify_study(StudyOptions options, SrClassifyOptions own) {
  if (options.data.empty()) options.data = "stanford-dogs";
  if (options.quick && !options.classes) options.classes = own.fine_tune ? 3 : 10;
  if (own.seeds < 2) fail("confidence intervals need two seeds or more");
  if (own.rates.empty())
    own.rates = own.fine_tune ? std::vector{3e-5, 1e-4} : std::vector{3e-4, 1e-3, 3e-3, 1e-2, 3e-2};
  Classifier backbone = load_backbone(own.backbone);
  backbone.preprocessing.value_ranges.clear();  // Every input is made from an 8-bit picture.
  std::vector<Input> inputs = open_inputs(own.upscalers, backbone.preprocessing, options.device);
  check_backbone_takes(backbone, inputs.front().size());
  Dataset data = open_study_data(options);
  drop_seen_photos(data, inputs);
  const std::vector<int32_t> breeds = breeds_to_list(data, own.breeds);

  Study study("Super-resolution before classification", options, data,
              settings_of(own, backbone, inputs));
  backbone.network.to(options.device);
  Comparison comparison(study, data, backbone, own);
  for (const Input& input : inputs) comparison.expect(input);
  study.announce_forecast();
  for (Input& input : inputs) comparison.run(input);

  write_file(options.out / "predictions.csv",
             {to_csv(predictions_table(inputs, data, options.seed))});
  std::vector<Table> tables{accuracy_table(inputs), findings_table(inputs),
                            quality_table(inputs, data, breeds)};
  tables.front().note +=
      fmt::format(" Each rate was chosen on validation from {}.", fmt::join(own.rates, ", "));
  study.finish(tables, input_curves(inputs),
               [&](Page& page) { add_examples(page, inputs, data, breeds); });
  return tables;
}

}  // namespace fovea
