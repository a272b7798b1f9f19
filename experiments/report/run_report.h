// A training run's report.html. It holds no times or whole paths, so that equal runs have equal
// reports.
#pragma once

#include "experiments/evaluation.h"
#include "experiments/report/findings.h"
#include "experiments/training/run_folder.h"
#include "models/classifier.h"
#include "models/upscaler.h"

namespace fovea {

/// Column `y`, times `scale`, against column `x`.
Line line_of(Metrics metrics, const std::string& name, const std::string& x, const std::string& y,
             double scale = 1);

/// Loss and accuracy, by epoch.
std::vector<LineChart> classifier_curves(const Metrics& metrics);

/// A value of Settings, as a user would say it.
std::string readable_setting(const std::string& value);

/// The settings, with the seed among them, and then the version and the hardware.
void add_settings(Page& page, const Settings& settings, const std::string& arithmetic);

struct RunStatus {
  std::string summary;
  bool is_finished = false;
};

/// Until a run is finished, these write nothing unless the folder says that a report is due.
///
/// For any task: a chart for each column of metrics.csv, with valid_NAME beside NAME.
void write_report(const RunFolder& folder, const RunStatus& status);

/// With the findings on the first of the judged splits. If there is another, it is of the training
/// images, and the labels that are doubted there are shown too.
void write_report(const RunFolder& folder, const RunStatus& status, Classifier& model,
                  const Dataset& data, const std::vector<Judged>& judged);

/// With crops from the first few of the photos.
void write_report(const RunFolder& folder, const RunStatus& status, Upscaler& model,
                  const Samples& photos);

}  // namespace fovea
