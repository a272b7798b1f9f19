#include "experiments/cli/train_report.h"

#include <fmt/ranges.h>

#include "data/images/depth.h"
#include "data/support/progress.h"
#include "experiments/classifier_run.h"
#include "experiments/objective.h"
#include "experiments/report/page.h"
#include "experiments/report/run_report.h"
#include "kernels/ranks/ranks.h"
#include "kernels/runtime/parallel.h"
#include "kernels/runtime/precision.h"
#include "models/model_file.h"
#include "nn/summary.h"

namespace fovea::cli {
namespace {

std::string describe_work(const Recipe& recipe, std::string_view architecture) {
  if (recipe.regime == Regime::Whole) return fmt::format("Training {}", architecture);
  if (recipe.regime == Regime::HeadOnly && recipe.segments())
    return fmt::format("Training the decoder of {}", architecture);
  if (recipe.regime == Regime::FineTune) return fmt::format("Fine-tuning {}", architecture);
  return fmt::format("Training a head for a frozen {}", architecture);
}

std::string describe_input(const Preprocessing& input) {
  std::string text = to_string(input.size);
  if (input.channels() > 1 && input.channels() != 3)
    text += fmt::format(" with {} channels", input.channels());
  if (input.value_ranges.size() == 1 && input.value_ranges[0] != full_range(Depth::U16))
    text += fmt::format(", with deep values from {:g} to {:g}", input.value_ranges[0].low,
                        input.value_ranges[0].high);
  return text;
}

std::string describe_targets(const Dataset& data) {
  const std::map<TaskKind, std::string> forms{
      {TaskKind::Classification, "{} classes"},
      {TaskKind::MultiLabel, "any of {} labels for each picture"},
      {TaskKind::Regression, data.classes.size() == 1 ? "regression" : "regression of {} numbers"},
      {TaskKind::Segmentation, "masks of {} classes"}};
  const std::span named(data.classes.data(), std::min<size_t>(data.classes.size(), 4));
  std::string text = fmt::format(fmt::runtime(forms.at(data.targets.task)), data.classes.size());
  text += fmt::format(" ({}{})", fmt::join(named, ", "),
                      named.size() < data.classes.size() ? ", ..." : "");
  if (data.targets.masks.ignored)
    text += fmt::format(", ignoring pixels of {}", mask_value_name(*data.targets.masks.ignored));
  return text;
}

void announce_balance(const Session& session, const Dataset& data, const Recipe& recipe) {
  if (!data.targets.are_classes() || recipe.class_weights != std::vector<std::string>{"balanced"})
    return;
  const auto [fewest, most] =
      std::ranges::minmax(class_sizes(data.train, data.classes.size(), data.targets));
  say(session,
      fmt::format("Classes have from {} to {} training images, and are weighted to count equally",
                  fewest, most));
}

}  // namespace

void announce(const Session& session, const std::string& data_name, const ClassifierSetup& setup) {
  const auto& [model, data, recipe, folder, left_out] = setup;
  const int64_t steps = total_steps(recipe, data);
  say(session, printable(fmt::format("Data: {}, {}", data_name, describe_targets(data))));
  say(session,
      fmt::format("Images: {} training, {} validation and {} test, at {}",
                  with_commas(std::ssize(data.train)), with_commas(std::ssize(data.valid)),
                  with_commas(std::ssize(data.test)), describe_input(model.preprocessing)));
  announce_balance(session, data, recipe);
  if (recipe.solves_head()) {
    return say(session, fmt::format("{} on {}: lbfgs until it converges, seed {}, threads {}",
                                    describe_work(recipe, model.architecture->name),
                                    to_string(session.device), recipe.seed, thread_count()));
  }
  say(session,
      fmt::format(
          "{} on {} in {}: steps {}, batch {}, {} at {:g}, {} schedule, seed {}, threads {}",
          describe_work(recipe, model.architecture->name), to_string(session.device),
          to_string(precision_on(session.device)), steps,
          std::min<int64_t>(recipe.batch(), std::ssize(data.train)), recipe.optimizer_name(),
          recipe.peak_rate(), recipe.schedule_name(), recipe.seed, thread_count()));
  announce_ranks(session, recipe.batch());
}

void announce_ranks(const Session& session, int64_t batch) {
  if (ranks::count() == 1) return;
  say(session, fmt::format("That is for each of {} ranks, so a step takes up to {} images",
                           ranks::count(), batch * ranks::count()));
}

void announce_copies(const Session& session, int64_t left_out) {
  if (left_out == 0) return;
  say(session,
      fmt::format("Copies of other images, which no score counts: {}", with_commas(left_out)));
}

void report_epoch(const Session& session, const EpochResult& epoch) {
  Json object{{"epoch", epoch.epoch}, {"steps", epoch.steps}, {"loss", epoch.train.loss()}};
  std::string text = fmt::format("Epoch {}: loss {:.4f}", epoch.epoch, epoch.train.loss());
  if (epoch.train.task() == TaskKind::Classification) {
    object["train_top1"] = epoch.train.top(1);
    text += fmt::format(", accuracy {:.1f}%", 100 * epoch.train.top(1));
  }
  if (epoch.valid) {
    object["valid_loss"] = epoch.valid->loss();
    for (const Metric& metric : epoch.valid->metrics())
      object["valid_" + metric.key] = metric.value;
    const Metric headline = epoch.valid->headline();
    text += fmt::format("; validation loss {:.4f}, {} {}", epoch.valid->loss(), headline.name,
                        headline.text());
  }
  if (epoch.seconds > 0) {
    text += fmt::format(" ({}, {:.0f} images/s)", format_duration(epoch.seconds),
                        static_cast<double>(epoch.train.images()) / epoch.seconds);
  }
  report(session, object, text);
}

void report_result(const Session& session, ClassifierSetup& setup, int64_t saved_epoch,
                   const Judging& judging, Json object) {
  auto& [model, data, recipe, folder, left_out] = setup;
  const Path file = folder->path() / kModelFileName;
  const Path page = folder->path() / kReportFileName;
  object.update({{"model", file}, {"saved_epoch", saved_epoch}, {"report", page}});
  std::string saved = saved_epoch > 0 ? fmt::format("epoch {}", saved_epoch)
                                      : "the starting model, which no epoch beat,";
  if (recipe.solves_head()) saved = "the model";
  std::string text = fmt::format("Saved {} as {}, and the report as {}", saved,
                                 printable(file.native()), printable(page.native()));
  const std::string split = judged_split(data, judging.cross_validation);
  const Score score = judge_saved_model(*folder, saved_epoch, model, data, recipe.batch(), judging);
  const Score& folds = judging.cross_validation.score;
  if (folds.images() > 0) object["cross_validation"] = to_json(folds);
  if (folds.images() > 0 && split != "cross-validation")
    text += "\n" + describe_score(folds, "cross-validation");
  if (score.images() > 0) {
    object.update({{"split", split}, {split == "test" ? "test_loss" : "valid_loss", score.loss()}});
    object.update(to_json(score));
    text += "\n" + describe_score(score, split);
  }
  if (score.images() == 0 && recipe.solves_head())
    text += "\nNo picture could be held out, so there is no score.";
  constexpr int64_t kHandful = 50;
  if (split == "valid" && score.images() < kHandful && folds.images() == 0)
    text += "\nSo few images say little. --folds 5 judges on all of them.";
  report(session, object, text);
}

void suggest_prediction(const Session& session, const RunFolder& folder, const Dataset& data) {
  if (!ranks::is_leader()) return;
  const Samples& unseen = data.test.empty() ? data.valid : data.test;
  const Sample& sample = (unseen.empty() ? data.train : unseen).front();
  const Path picture = sample.file.empty() ? folder.path() / "sample.png" : sample.file;
  if (sample.file.empty() && !exists(picture)) save_image(picture, sample.load());
  const std::string which =
      data.targets.are_classes()
          ? fmt::format(" on a picture of the class '{}'", printable(data.classes[sample.label]))
          : "";
  say(session, fmt::format("Try it{}:\n  {} predict {} {}", which, program_name(),
                           shell_word(folder.path()), shell_word(picture)));
}

void announce(const Session& session, const UpscalerSetup& setup) {
  const auto& [model, losses, data, plan, folder, left_out] = setup;
  say(session,
      fmt::format("Photos: {} training, {} held out and {} test; crops of {}, enlarged by {}",
                  data.train.size(), data.valid.size(), data.test.size(), plan.crops.side,
                  model.scale));
  say(session, fmt::format("Training {} on {} with the loss {}: steps {}, batch {}, {} at {:g}, {} "
                           "schedule, seed {}, threads {}",
                           model.architecture->name, to_string(session.device), losses.describe(),
                           plan.steps, plan.recipe.batch(), plan.recipe.optimizer_name(),
                           plan.recipe.peak_rate(), plan.recipe.schedule_name(), plan.recipe.seed,
                           thread_count()));
  announce_ranks(session, plan.recipe.batch());
}

void report_progress(const Session& session, bool is_gan, const UpscalerReport& now) {
  Json object{{"steps", now.steps}, {"loss", now.loss}};
  std::string text = fmt::format("Step {}: loss {:.4g}", now.steps, now.loss);
  if (is_gan) {
    object["discriminator_loss"] = now.discriminator_loss;
    text += fmt::format(", discriminator's {:.3g}", now.discriminator_loss);
  }
  if (now.psnr) {
    object["valid_psnr"] = *now.psnr;
    text += fmt::format("; held-out PSNR {:.2f} dB", *now.psnr);
  }
  report(session, object, text);
}

void report_saved_model(const Session& session, const RunFolder& run, const Dataset& data,
                        Json object) {
  if (!ranks::is_leader()) return;
  const Path& folder = run.path();
  object.update({{"model", folder / kModelFileName}, {"report", folder / kReportFileName}});
  Upscaler saved = load_upscaler(folder);
  saved.network.to(session.device);
  const Samples& judged = data.test.empty() ? data.valid : data.test;
  std::string verdict;
  if (!judged.empty()) {
    const double decibels = mean_psnr(saved, judged, /*side=*/2048);
    object.update({{"split", data.test.empty() ? "valid" : "test"},
                   {"images", judged.size()},
                   {"psnr", decibels}});
    verdict = fmt::format("{} PSNR {:.2f} dB on {} images", data.test.empty() ? "Held-out" : "Test",
                          decibels, judged.size());
  }
  write_report(run, {"Finished. " + verdict, /*is_finished=*/true}, saved,
               judged.empty() ? data.train : judged);
  const std::string files =
      printable(fmt::format("Saved {}, and the report as {}", (folder / kModelFileName).string(),
                            (folder / kReportFileName).string()));
  report(session, object, verdict.empty() ? files : files + "\n" + verdict);
  say(session, fmt::format("Try it:\n  {} upscale {} --model {} --out big.png", program_name(),
                           shell_word(data.train.front().file), shell_word(folder)));
}

}  // namespace fovea::cli
