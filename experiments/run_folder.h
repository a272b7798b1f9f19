#pragma once

#include <string>

#include "experiments/fit.h"
#include "models/classifier.h"

namespace fovea {

/// Where a training run keeps its results. It never takes a folder that holds another run's.
class RunFolder {
 public:
  /// Creates the folder if need be, and locks it until the program ends.
  explicit RunFolder(Path path);

  /// Throws if the folder holds a run, so that this can be known before data is loaded.
  static void check_is_free(const Path& path);
  /// `wanted`, or the first of wanted-2, wanted-3 and so on that does not exist.
  static Path unused_name(const Path& wanted);

  const Path& path() const { return path_; }

  /// Writes split.csv: each image's file, label and split, in a form that `--data` takes.
  void save_split(const Dataset& data) const;

  /// Adds a row to metrics.csv. Saves the model if it is the best so far on the validation split,
  /// by accuracy and then by loss; with no validation split, every epoch replaces the one before.
  void record(const EpochResult& epoch, const Classifier& classifier);

  int64_t saved_epoch() const { return saved_epoch_; }

 private:
  Path path_;
  FolderLock lock_;
  std::string metrics_;
  std::optional<Score> best_;
  int64_t saved_epoch_ = 0;
};

}  // namespace fovea
