#include "experiments/cli/train_report.h"

#include <fmt/ranges.h>

#include "data/depth.h"
#include "data/progress.h"
#include "experiments/classifier_run.h"
#include "experiments/report/page.h"
#include "kernels/parallel.h"
#include "kernels/precision.h"
#include "kernels/ranks/ranks.h"
#include "models/model_file.h"
#include "nn/summary.h"

namespace fovea::cli {
namespace {

std::string describe_work(const Recipe& recipe, std::string_view architecture) {
  if (recipe.regime == Regime::Whole) return fmt::format("Training {}", architecture);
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

std::string data_name(const TrainOptions& options) {
  return (absolute(Path(options.data)) / "").lexically_normal().parent_path().filename();
}

}  // namespace

std::string title_for(const TrainOptions& options, const Architecture& architecture) {
  return fmt::format("{} on {}", architecture.name, data_name(options));
}

Path folder_for(const TrainOptions& options, const Architecture& architecture) {
  if (!options.out.empty()) return options.out;
  const Path usual = Path("runs") / fmt::format("{}-{}", architecture.name, data_name(options));
  return options.resume ? usual : RunFolder::unused_name(usual);
}

bool resumes_format_1(const TrainOptions& options, const Architecture& architecture) {
  return options.resume && RunFolder::is_of_format_1(folder_for(options, architecture));
}

void announce(const Session& session, const TrainOptions& options, const Classifier& model,
              const Dataset& data, int64_t steps) {
  const Recipe& recipe = options.recipe;
  const std::span named(data.classes.data(), std::min<size_t>(data.classes.size(), 4));
  say(session, printable(fmt::format("Data: {}, {} classes ({}{})", options.data,
                                     data.classes.size(), fmt::join(named, ", "),
                                     named.size() < data.classes.size() ? ", ..." : "")));
  say(session,
      fmt::format("Images: {} training, {} validation and {} test, at {}",
                  with_commas(std::ssize(data.train)), with_commas(std::ssize(data.valid)),
                  with_commas(std::ssize(data.test)), describe_input(model.preprocessing)));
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
  Json object{{"epoch", epoch.epoch},
              {"steps", epoch.steps},
              {"loss", epoch.train.loss()},
              {"train_top1", epoch.train.top(1)}};
  std::string text = fmt::format("Epoch {}: loss {:.4f}, accuracy {:.1f}%", epoch.epoch,
                                 epoch.train.loss(), 100 * epoch.train.top(1));
  if (epoch.valid) {
    object.update({{"valid_loss", epoch.valid->loss()}, {"valid_top1", epoch.valid->top(1)}});
    text += fmt::format("; validation loss {:.4f}, accuracy {:.1f}%", epoch.valid->loss(),
                        100 * epoch.valid->top(1));
  }
  if (epoch.seconds > 0) {
    text += fmt::format(" ({}, {:.0f} images/s)", format_duration(epoch.seconds),
                        static_cast<double>(epoch.train.images()) / epoch.seconds);
  }
  report(session, object, text);
}

void report_result(const Session& session, const RunFolder& folder, int64_t saved_epoch,
                   Classifier& model, const Dataset& data, int64_t batch_size, Json object) {
  const Path file = folder.path() / kModelFileName;
  const Path page = folder.path() / kReportFileName;
  object.update({{"model", file}, {"saved_epoch", saved_epoch}, {"report", page}});
  const std::string saved = saved_epoch > 0 ? fmt::format("epoch {}", saved_epoch)
                                            : "the starting model, which no epoch beat,";
  std::string text = fmt::format("Saved {} as {}, and the report as {}", saved,
                                 printable(file.native()), printable(page.native()));
  const std::string split = data.test.empty() ? "valid" : "test";
  const Score score = judge_saved_model(folder, saved_epoch, model, data, batch_size);
  if (score.images() > 0) {
    object.update({{"split", split},
                   {"images", score.images()},
                   {split + "_loss", score.loss()},
                   {"top1", score.top(1)},
                   {"top5", score.top(5)}});
    text += fmt::format("\n{} accuracy {:.2f}% on {} images (loss {:.4f})",
                        data.test.empty() ? "Validation" : "Test", 100 * score.top(1),
                        with_commas(score.images()), score.loss());
  }
  report(session, object, text);
}

void suggest_prediction(const Session& session, const RunFolder& folder, const Dataset& data) {
  if (!ranks::is_leader()) return;
  const Samples& unseen = data.test.empty() ? data.valid : data.test;
  const Sample& sample = (unseen.empty() ? data.train : unseen).front();
  const Path picture = sample.file.empty() ? folder.path() / "sample.png" : sample.file;
  if (sample.file.empty() && !exists(picture)) save_image(picture, sample.load());
  say(session, fmt::format("Try it on a picture of the class '{}':\n  {} predict {} {}",
                           printable(data.classes[sample.label]), program_name(),
                           shell_word(folder.path()), shell_word(picture)));
}

}  // namespace fovea::cli
