// How well a model did on some images. docs/reports.md defines each metric.
#pragma once

#include <map>

#include "data/targets.h"
#include "tensor/safetensors.h"

namespace fovea {

/// What a classifier made of one image.
struct Answer {
  int32_t label;
  int64_t rank;           ///< How many classes beat the right one.
  int32_t guess = -1;     ///< The likeliest class. Score::state() keeps none from here on.
  double confidence = 0;  ///< The probability of the guess.
  double label_probability = 0;
};

/// What a model for any other task made of one image.
struct Finding {
  std::vector<double> outputs;  ///< Each label's probability, or each number. A mask has none.
  /// Sums from which the metrics follow, and which add up over images. For each output, they are
  /// the fields of ClassCounts, or in regression those of ErrorSums.
  std::vector<double> tally;
};

/// Of the images, or the pixels, of one class or label. A ratio of nothing is NaN.
struct ClassCounts {
  double precision() const { return hits / predicted; }
  double recall() const { return hits / actual; }
  double f1() const { return 2 * hits / (predicted + actual); }
  double iou() const { return hits / (predicted + actual - hits); }

  double hits = 0;
  double predicted = 0;
  double actual = 0;
};

/// Of one number in a regression.
struct ErrorSums {
  double mae() const { return absolute / count; }
  double rmse() const;
  double r2() const;

  double count = 0;
  double absolute = 0;
  double squared = 0;
  double targets = 0;
  double squared_targets = 0;
};

struct Metric {
  /// Such as "61.3%" or "2.47".
  std::string text_of(double number) const;
  std::string text() const { return text_of(value); }

  std::string key;  ///< In JSON and CSV.
  std::string name;
  double value;
  bool is_fraction = true;
};

/// Running totals of a model's loss and hits.
class Score {
 public:
  Score() = default;
  explicit Score(TaskKind task) : task_(task) {}

  /// Reads one batch of a classifier's results back from their device. `loss` is the batch's mean.
  void add(double loss, const Tensor& logits, const Tensor& labels);
  /// For the other tasks. In training there are no findings.
  void add_batch(double loss, int64_t images, const std::vector<Finding>& findings = {});
  void append(const Score& more);

  TaskKind task() const { return task_; }
  int64_t images() const { return images_; }
  const std::vector<Answer>& answers() const { return answers_; }
  const std::vector<Finding>& findings() const { return findings_; }
  double loss() const { return loss_sum_ / static_cast<double>(images()); }
  /// The fraction of images whose class was among the k likeliest.
  double top(int64_t k) const;
  /// The mean of the classes' accuracies, which guessing the commonest class cannot raise.
  double balanced() const;
  /// The ranks of each class that has images, by label. These scores have no loss.
  std::map<int32_t, Score> by_class() const;

  // ---- scores/metrics_of_tasks.cpp

  /// The task's usual metrics. The first is its headline.
  std::vector<Metric> metrics() const;
  Metric headline() const { return metrics().front(); }
  /// Where the headline would lie on all such images, with 95% confidence.
  std::pair<double, double> interval() const;
  /// For each class or label, up to the last that was met.
  std::vector<ClassCounts> class_counts() const;
  std::vector<ErrorSums> error_sums() const;

  /// For a checkpoint.
  NamedTensors state() const;
  /// With the guesses too.
  NamedTensors whole_state() const;
  static Score from_state(const NamedTensors& state);

 private:
  TaskKind task_ = TaskKind::Classification;
  int64_t images_ = 0;
  double loss_sum_ = 0;
  std::vector<Answer> answers_;
  std::vector<Finding> findings_;
};

/// One image's headline metric.
double headline_of(const Finding& finding, TaskKind task);

/// The answers whose confidence lies in one tenth of the range.
struct CalibrationBin {
  int64_t images = 0;
  double confidence = 0;  ///< Their mean.
  double accuracy = 0;
};

/// Without the empty bins.
std::vector<CalibrationBin> calibration_bins(const std::vector<Answer>& answers);
/// The mean gap between confidence and accuracy, known as the expected calibration error.
double calibration_error(const std::vector<Answer>& answers);

/// For each answer, whether it is so sure of another class that the label may be what is wrong.
std::vector<bool> doubts_label(const std::vector<Answer>& answers);

}  // namespace fovea
