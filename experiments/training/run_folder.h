#pragma once

#include <functional>
#include <optional>
#include "data/support/progress.h"
#include "experiments/report/metrics.h"
#include "experiments/report/tensorboard.h"
#include "experiments/training/checkpoint.h"
#include "experiments/training/stop_signals.h"

namespace fovea {

constexpr const char* kMetricsFileName = "metrics.csv";
constexpr const char* kSplitFileName = "split.csv";
constexpr const char* kPredictionsFileName = "predictions.csv";
constexpr const char* kResultFileName = "result.json";
constexpr const char* kCommandFileName = "command.txt";

/// Throws, naming each change.
void check_same_settings(Settings before, Settings now, const Path& folder);

/// Throws, naming the first that differs from the leader's.
void check_ranks_agree(const Settings& settings);

/// For work between steps, such as judging and printing, whose failure leaves the training state
/// sound. If it throws on any rank, all of them call `save_checkpoint` before they throw.
void save_if_it_fails(const std::function<void()>& work,
                      const std::function<void()>& save_checkpoint);

struct RunOptions {
  Settings settings = {};
  std::string arithmetic = {};  ///< As in a Checkpoint.
  bool resume = false;
  std::optional<int64_t> checkpoint_every = {};  ///< In steps. Otherwise every two minutes.
  std::string title = "A training run";          ///< Of the report.
  std::string command = {};                      ///< What started the run, to be saved with it.
};

/// Where a training run keeps its results and its checkpoint. It never takes a folder that holds
/// another run's. Every rank has one and makes the same calls, but only the leader's writes.
class RunFolder {
 public:
  /// Creates the folder if need be, and locks it until the program ends. To resume, it loads any
  /// checkpoint, and throws if a setting has changed.
  explicit RunFolder(const Path& path, RunOptions options = {});

  /// Throws if the folder holds a run that this one may not go on with.
  /// It needs no data to be loaded.
  static void check_is_free(const Path& path, bool resume = false);

  /// Whether it holds a run whose checkpoint has format 1. See data/sets/format_1.h.
  static bool is_of_format_1(const Path& path);

  /// `wanted`, or the first of wanted-2, wanted-3 and so on that does not exist.
  static Path unused_name(const Path& wanted);

  const Path& path() const { return path_; }
  const RunOptions& options() const { return options_; }
  Metrics metrics() const { return parse_metrics(metrics_); }
  bool has_format_1() const { return version_ == 1; }

  /// A report grows with the run, so once rounds are many and quick, most of them write none.
  bool report_is_due() const;
  void note_report() const { since_reported_ = {}; }

  /// What to go on from; empty for a new run. It is given only once, as it is large.
  std::optional<Checkpoint> take_checkpoint() { return std::exchange(resumed_, std::nullopt); }

  /// Throws if a new run would replace a file that says something else.
  void add_file(const std::string& name, const std::string& text) const;

  /// Adds a row to metrics.csv, and before the first the header, and gives it to TensorBoard. One
  /// column must be `steps`.
  void add_metrics(const std::string& header, const std::string& whole_row);

  /// Ask between steps. From the first call on, the StopSignals make a checkpoint due.
  bool checkpoint_is_due(int64_t steps);

  /// Adds the settings and metrics, and writes it. After a signal it then throws Stopped.
  void save(Checkpoint checkpoint);

 private:
  void claim();
  void resume();

  Path path_;
  std::optional<FolderLock> lock_;
  RunOptions options_;
  int version_ = kCheckpointFormatVersion;
  bool had_checkpoint_ = false;
  std::optional<Checkpoint> resumed_;
  std::string metrics_;
  std::optional<EventFile> events_;
  int64_t rows_added_ = 0;
  Stopwatch since_saved_;
  mutable Stopwatch since_reported_;
  std::optional<StopSignals> signals_;
};

}  // namespace fovea
