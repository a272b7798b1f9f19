#include "experiments/report/result_file.h"

#include <cmath>

#include "tensor/error.h"
#include "tensor/support/json.h"

namespace fovea {
namespace {

/// In the order that they are looked for. A multi-label run's F1 is its headline, but no other's.
const std::vector<Metric>& known_headlines() {
  static const std::vector<Metric> all{Score(TaskKind::Classification).headline(),
                                       Score(TaskKind::MultiLabel).headline(),
                                       Score(TaskKind::Regression).headline(),
                                       Score(TaskKind::Segmentation).headline(),
                                       {"top1", "accuracy"},
                                       {"psnr", "PSNR", 0, false},
                                       {"loss", "loss", 0, false}};
  return all;
}

void read_result(RunSummary& run, const nlohmann::json& result) {
  run.is_finished = true;
  run.settings = result.at("settings");
  for (Metric metric : known_headlines()) {
    if (run.headline || !result.contains(metric.key) || result[metric.key].is_null()) continue;
    metric.value = result[metric.key];
    run.headline = metric;
    run.split = result.at("split");
    run.images = result.at("images");
    if (result.at("interval").at(0).is_number()) run.interval = result.at("interval");
  }
}

void take_best_so_far(RunSummary& run) {
  const std::string column = headline_column(run.curves);
  if (column.empty()) return;
  Metric metric =
      *std::ranges::find(known_headlines(), column.substr(column.find('_') + 1), &Metric::key);
  std::vector<double> values = run.curves.at(column);
  std::erase_if(values, [](double value) { return std::isnan(value); });
  metric.value = metric.key == "mae" || metric.key == "loss" ? std::ranges::min(values)
                                                             : std::ranges::max(values);
  run.headline = metric;
  run.split = "valid";
}

}  // namespace

void save_result(const RunFolder& folder, const std::string& split, const Score& score) {
  nlohmann::json result{{"settings", folder.options().settings}};
  if (score.images() > 0) {
    result.update({{"task", to_string(score.task())},
                   {"split", split},
                   {"images", score.images()},
                   {"loss", score.loss()},
                   {"interval", score.interval()}});
    for (const Metric& metric : score.metrics()) result[metric.key] = metric.value;
  }
  write_file(folder.path() / kResultFileName,
             {result.dump(1, ' ', false, nlohmann::json::error_handler_t::replace), "\n"});
}

std::string headline_column(const Metrics& curves) {
  for (const Metric& metric : known_headlines()) {
    const auto found = curves.find("valid_" + metric.key);
    if (found != curves.end() &&
        std::ranges::any_of(found->second, [](double value) { return !std::isnan(value); }))
      return found->first;
  }
  return "";
}

std::string title_of_column(const std::string& column) {
  const std::string key = column.starts_with("valid_") ? column.substr(6) : column;
  for (const TaskKind task : {TaskKind::Classification, TaskKind::MultiLabel, TaskKind::Regression,
                              TaskKind::Segmentation}) {
    for (const Metric& metric : Score(task).metrics()) {
      if (metric.key == key) return metric.name;
    }
  }
  return key == "learning_rate" ? "learning rate" : key;
}

RunSummary read_run(const Path& folder) {
  const bool has_checkpoint = exists(folder / kCheckpointFileName);
  if (!has_checkpoint && !exists(folder / kMetricsFileName))
    fail("{} is not a run's folder: it has no {}", folder.string(), kMetricsFileName);
  RunSummary run{folder};
  if (exists(folder / kMetricsFileName))
    run.curves = parse_metrics(read_file(folder / kMetricsFileName));
  if (exists(folder / kResultFileName)) {
    try {
      read_result(run, parse_json(read_file(folder / kResultFileName)));
    } catch (const nlohmann::json::exception& error) {
      fail("cannot read {}: {}", (folder / kResultFileName).string(), error.what());
    }
    return run;
  }
  take_best_so_far(run);
  run.is_finished = !has_checkpoint;
  if (has_checkpoint) {
    const Checkpoint checkpoint = Checkpoint::load(folder / kCheckpointFileName);
    run.settings = checkpoint.settings;
    run.is_finished = run.settings.contains("--steps") &&
                      run.settings.at("--steps") == std::to_string(checkpoint.steps);
  }
  return run;
}

}  // namespace fovea
