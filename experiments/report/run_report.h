// A training run's report.html. It holds no times or paths, so that equal runs have equal reports.
#pragma once

#include "experiments/evaluation.h"
#include "experiments/report/page.h"
#include "experiments/training/run_folder.h"
#include "models/classifier.h"
#include "models/upscaler.h"

namespace fovea {

/// Column `y`, times `scale`, against column `x`.
Line line_of(Metrics metrics, const std::string& name, const std::string& x, const std::string& y,
             double scale = 1);

/// Loss and accuracy, by epoch.
std::vector<LineChart> classifier_curves(const Metrics& metrics);

/// The confusion matrix or the most confused pairs, and the worst mistakes as pictures. `score` is
/// from evaluating `samples`.
void add_mistakes(Page& page, const Classifier& model, const Samples& samples, const Score& score);

/// The settings, with the seed among them, and then the version and the hardware.
void add_settings(Page& page, const Settings& settings, const std::string& arithmetic);

struct RunStatus {
  std::string summary;
  bool is_finished = false;
};

/// For any task: a chart for each column of metrics.csv, with valid_NAME beside NAME.
void write_report(const RunFolder& folder, const RunStatus& status);

/// With an empty score, it leaves out the mistakes.
void write_report(const RunFolder& folder, const RunStatus& status, const Classifier& model,
                  const Samples& samples, const Score& score);

/// With crops from the first few of the photos.
void write_report(const RunFolder& folder, const RunStatus& status, Upscaler& model,
                  const Samples& photos);

}  // namespace fovea
