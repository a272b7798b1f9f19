#include "data/prepare.h"
#include "data/sets/listing.h"
#include "data/support/checksum.h"
#include "experiments/cli/commands.h"
#include "experiments/cli/output.h"
#include "experiments/cli/output_guard.h"
#include "experiments/evaluation.h"
#include "experiments/report/run_report.h"
#include "experiments/training/run_folder.h"
#include "kernels/ranks/ranks.h"
#include "models/classifiers/imagenet.h"
#include "models/pretrained.h"
#include "nn/summary.h"
#include "tensor/error.h"

namespace fovea::cli {
namespace {

struct EvalOptions {
  std::string model;
  ModelHints hints;
  std::string data;
  int64_t top = 5;
  std::optional<int64_t> batch_size;
  std::optional<int64_t> limit;
  int views = 1;
  bool all_images = false;
  DataOptions labels;
  Path out;
};

void add_eval_options(CLI::App& app, EvalOptions& options) {
  app.add_option("model", options.model, kTrainedModel)->required();
  app.add_option("--data", options.data, kData)->required();
  add_model_hints(app, options.hints);
  app.add_option("--top", options.top, "The k of top-k accuracy")->check(positive());
  app.add_option("--batch", options.batch_size, "Images in a batch [to suit their size]")
      ->check(positive());
  app.add_option("--limit", options.limit, "Use at most this many images")->check(positive());
  add_views(app, options.views);
  add_label_options(app, options.labels);
  app.add_option("--out", options.out,
                 "A folder for report.html, and for predictions.csv with a row for each image")
      ->default_str("");
  app.add_flag("--all-images", options.all_images,
               "Count copies, and images that the model was trained on, too");
}

/// Leaves only the images to be judged, as the test split, and says which they were.
std::string keep_judged_split(Dataset& data) {
  const Samples rest = std::exchange(data.train, {});
  const Samples valid = std::exchange(data.valid, {});
  if (!data.test.empty()) return "test";
  data.test = valid.empty() ? rest : valid;
  return valid.empty() ? "all" : "valid";
}

/// What the model learnt from. Where its file has no list, as one of format 1 has not, that is
/// taken to be the data's training split.
std::vector<Signature> seen_by(const Classifier& model, const Dataset& data) {
  const bool is_split = !data.test.empty() || !data.valid.empty();
  if (!model.trained_on.empty() || !is_split || data.is_benchmark || !data.targets.are_classes() ||
      model.classes == imagenet_classes())
    return model.trained_on;
  Dataset training{.train = data.train};
  prepare_images(training, model.preprocessing, /*cache_bytes=*/0);
  std::vector<Signature> seen = signatures_of(training.train);
  for (Signature& picture : seen) {
    const auto found = std::ranges::find(model.classes, data.classes[picture.label]);
    picture.sketch.reset();
    picture.label = static_cast<int32_t>(found - model.classes.begin());
  }
  return seen;
}

/// Prints each class's accuracy, worst last, where it stays in view.
Json report_classes(const Session& session, const Score& score, const Classifier& model,
                    int64_t k) {
  Json list = Json::array();
  std::multimap<double, std::string, std::greater<>> lines;
  const std::vector<ClassCounts> counts = score.class_counts();
  for (const auto& [label, part] : score.by_class()) {
    const std::string& name = model.classes[label];
    list.push_back({{"label", name},
                    {"index", label},
                    {"images", part.images()},
                    {"top1", part.top(1)},
                    {"topk", part.top(k)},
                    {"precision", counts[label].precision()},
                    {"f1", counts[label].f1()}});
    lines.emplace(part.top(1), fmt::format("{:6.1f}% {:6.1f}% {:7}  {}", 100 * part.top(1),
                                           100 * part.top(k), part.images(), printable(name)));
  }
  if (!session.json) {
    say(session,
        fmt::format("{:>7} {:>7} {:>7}  Class", "Top-1", fmt::format("Top-{}", k), "Images"));
    for (const auto& [accuracy, line] : lines) say(session, line);
  }
  return list;
}

/// For the other tasks.
Json report_outputs(const Session& session, const Score& score, const Classifier& model) {
  if (!session.json) say(session, to_text(class_table(model, score)));
  Json list = Json::array();
  for (size_t i = 0; i < model.classes.size(); ++i)
    list.push_back({{"label", model.classes[i]}, {"index", i}});
  if (score.task() == TaskKind::Regression) {
    for (size_t i = 0; const ErrorSums& sums : score.error_sums())
      list[i++].update({{"mae", sums.mae()}, {"rmse", sums.rmse()}, {"r2", sums.r2()}});
    return list;
  }
  const char* unit = score.task() == TaskKind::Segmentation ? "pixels" : "images";
  for (size_t i = 0; const ClassCounts& counts : score.class_counts()) {
    list[i++].update({{unit, std::llround(counts.actual)},
                      {"precision", counts.precision()},
                      {"recall", counts.recall()},
                      {"f1", counts.f1()},
                      {"iou", counts.iou()}});
  }
  return list;
}

void check_report_files(const Session& session, const EvalOptions& options) {
  if (exists(options.out / kCheckpointFileName) || exists(options.out / kMetricsFileName))
    fail("{} holds a run, with a report of its own: choose another --out", options.out.string());
  const OutputGuard guard(session, {options.model, options.data});
  for (const char* name : {kReportFileName, kPredictionsFileName})
    guard.check(options.out / name, NamedBy::Command);
}

void write_report_files(const Session& session, const EvalOptions& options, Classifier& model,
                        const Judged& judged, int64_t left_out) {
  const auto last_name = [](const Path& path) {
    return printable(full_path(path).filename().native());
  };
  Page page(fmt::format("{} on {}", last_name(options.model), last_name(options.data)));
  page.paragraph(describe_score(judged.score, judged.split));
  if (left_out > 0)
    page.paragraph(
        fmt::format("{} copies, or images that the model was trained on, are left out.", left_out));
  if (options.all_images)
    page.paragraph("Images that the model was trained on count too, and they flatter it.");
  add_findings(page, model, judged.samples, judged.score);
  add_settings(page,
               {{"architecture", std::string(model.architecture->name)},
                {"task", std::string(to_string(model.targets.task))},
                {"image size", to_string(model.preprocessing.size)},
                {"views", std::to_string(options.views)}},
               session.arithmetic);
  create_directories(options.out);
  page.save(options.out / kReportFileName, /*is_finished=*/true);
  write_file(options.out / kPredictionsFileName, {to_csv(predictions_table(model, {judged}))});
}

int run_eval(const Session& session, const EvalOptions& options) {
  if (!options.out.empty()) check_report_files(session, options);
  Classifier model = load_trained(options.model, options.hints);
  Dataset data = open_dataset(options.data, model.data_options(options.labels));
  const std::vector<Signature> seen =
      options.all_images ? std::vector<Signature>() : seen_by(model, data);
  const std::string split = keep_judged_split(data);
  model.relabel(data);
  if (options.limit) data.limit(*options.limit, 0);
  const int64_t skipped = prepare_images(data, model.preprocessing);
  if (data.test.empty()) fail("{} has no readable images", options.data);
  const int64_t left_out = options.all_images ? 0 : data.leave_out_copies(seen);
  if (data.test.empty()) {
    fail(
        "the model was trained on all {} of these images, so a score would not say how it does on "
        "others: add --all-images to have it anyway",
        left_out);
  }

  model.network.to(session.device);
  if (ranks::count() > 1) {
    check_ranks_agree({{"the images", describe_exactly(data.test)},
                       {"the model", describe_exactly(model.network.state_dict())}});
  }
  const Score score = evaluate(model.network, data.test, model.preprocessing,
                               options.batch_size.value_or(inference_batch(model.preprocessing)),
                               options.views, data.targets);
  Json object{
      {"split", split}, {"skipped", skipped}, {"left_out", left_out}, {"loss", score.loss()}};
  object.update(to_json(score));
  std::string text = describe_score(score, split);
  if (data.targets.are_classes()) {
    object.update({{"k", options.top},
                   {"topk", score.top(options.top)},
                   {"classes", report_classes(session, score, model, options.top)}});
    if (options.top != 1 && options.top != 5)
      text +=
          fmt::format(" Top-{} accuracy is {:.1f}%.", options.top, 100 * score.top(options.top));
  } else {
    object["classes"] = report_outputs(session, score, model);
  }
  if (left_out > 0)
    say(session, fmt::format("Left out, as copies or as images that the model was trained on: {}",
                             with_commas(left_out)));
  if (!options.out.empty() && ranks::is_leader()) {
    model.targets = data.targets;  // Which say how these masks are read.
    write_report_files(session, options, model, {split, data.test, score}, left_out);
    object.update({{"report", options.out / kReportFileName},
                   {"predictions", options.out / kPredictionsFileName}});
    text += printable(fmt::format(" The report is {}, with {} beside it.",
                                  (options.out / kReportFileName).string(), kPredictionsFileName));
  }
  report(session, object, text);
  return skipped > 0 ? 1 : 0;
}

}  // namespace

Command eval_command() {
  return {"eval", "Judge a trained model on labelled images",
          "runs/cnn9-fashion-mnist --data fashion-mnist", add_eval_options, run_eval};
}

}  // namespace fovea::cli
