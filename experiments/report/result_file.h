// result.json: a finished run's score and settings, for `fovea runs` and for scripts.
#pragma once

#include "experiments/score.h"
#include "experiments/training/run_folder.h"

namespace fovea {

/// With an empty score, it holds just the settings.
void save_result(const RunFolder& folder, const std::string& split, const Score& score);

/// What is known of a run, finished or not.
struct RunSummary {
  Path folder;
  Settings settings = {};
  Metrics curves = {};
  bool is_finished = false;
  std::string split = {};  ///< What the headline is of. Without a result, it is the best so far.
  std::optional<Metric> headline = {};
  std::optional<std::pair<double, double>> interval = {};
  std::optional<int64_t> images = {};
};

/// Throws if the folder holds no run.
RunSummary read_run(const Path& folder);

/// The column of metrics.csv that shows a run's headline on validation, or nothing.
std::string headline_column(const Metrics& curves);

/// Such as "mean IoU" for valid_iou.
std::string title_of_column(const std::string& column);

}  // namespace fovea
