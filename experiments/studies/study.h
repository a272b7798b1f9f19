// What a driver needs besides its own science: a folder, stages that are done only once, a forecast
// and a report. cifar10.cpp is the shortest driver to copy.
#pragma once

#include "experiments/classifier_run.h"
#include "experiments/report/page.h"
#include "experiments/timing/workloads.h"

namespace fovea {

struct StudyOptions {
  Path out;
  std::string data = {};
  bool quick = false;  ///< A few minutes' worth, to see that all works.
  uint64_t seed = 0;
  std::optional<int64_t> epochs = {};   ///< For every network, in place of its own number.
  std::optional<int64_t> classes = {};  ///< Only so many, spread evenly over the list.
  std::optional<int64_t> limit = {};    ///< Images in each split.
  Device device = Device::Cpu;
  std::string arithmetic = {};  ///< The version and the hardware.
  std::function<void(const std::string&)> say = [](const std::string&) {};
};

/// Opens the data, cuts it down as the options ask, drops what cannot be read, holds out a share of
/// the training images for any split that is missing, and leaves copies out of the judged splits.
/// With a `valid_fraction` of 0, there need be no validation split.
Dataset open_study_data(const StudyOptions& options, double valid_fraction = 0.1);

/// What a training stage leaves.
struct Trained {
  NamedTensors state() const;
  static Trained from_state(const NamedTensors& state);

  Metrics metrics;
  Score valid;  ///< Of the model that was kept, as is the next.
  Score test;
  double seconds =
      0;  ///< Of training. After a stop, as if all epochs had gone like the later ones.
};

class Study {
 public:
  /// Throws if the folder holds anything but this study with the same data and settings.
  Study(std::string title, StudyOptions options, const Dataset& data, Settings settings);

  /// Gives a model's preprocessing the range of the data's values, if its pictures are deep.
  void adapt(Preprocessing& preprocessing) const;

  /// Adds to the forecast, unless that stage is done.
  void expect(const std::string& stage, std::string_view architecture, int64_t side, Work work,
              int64_t images);
  void announce_forecast();

  /// Calls `compute` only if no earlier run has, and keeps the result in the folder. The name must
  /// say all that the study's settings do not.
  NamedTensors stage(const std::string& name, const std::function<NamedTensors()>& compute);

  /// The same for tensors with a row for each sample. It goes by a few hundred samples, so that
  /// little is lost to a stop.
  NamedTensors stage_by_rows(const std::string& name, const Samples& samples,
                             const std::function<NamedTensors(const Samples&)>& compute);

  /// A stage that trains in a run folder of its name, with checkpoints, and then judges on the test
  /// split. A frozen backbone's features are stages too.
  Trained train(const std::string& name, Classifier& model, Dataset data, const Recipe& recipe);

  /// Such a stage's result, if it is done.
  std::optional<Trained> finished(const std::string& name) const;

  /// Writes a CSV file for each table and an SVG file for each chart, and finishes
  /// the report. `more` adds to that.
  void finish(const std::vector<Table>& tables, const std::vector<LineChart>& charts,
              const std::function<void(Page&)>& more);

  const StudyOptions& options() const { return options_; }

 private:
  Path stage_file(const std::string& name) const;
  void claim_folder();
  void show_progress(const std::string& text, const std::vector<LineChart>& charts = {}) const;
  Trained run(const std::string& name, Classifier& model, Dataset& data, const Recipe& recipe);

  std::string title_;
  StudyOptions options_;
  Settings settings_;
  FolderLock lock_;
  bool is_of_format_1_;
  std::vector<ValueRange> value_ranges_;
  std::map<std::string, double> seconds_per_image_;
  double forecast_ = 0;
};

/// Gives each sample its row of `features`.
Samples with_rows(Samples samples, const Tensor& features);
/// The backbone's features of the samples, a row for each.
Tensor feature_rows(Classifier& model, const Samples& samples);

constexpr const char* kSeenPhotosWarning =
    "If the test photos come from ImageNet, as those of Stanford Dogs do, a pretrained backbone "
    "has probably seen them.";

}  // namespace fovea
