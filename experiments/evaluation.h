#pragma once

#include <map>

#include "data/dataset.h"
#include "data/loading/preprocessing.h"
#include "nn/module.h"

namespace fovea {

/// What a classifier made of one image.
struct Answer {
  int32_t label;
  int64_t rank;           ///< How many classes beat the right one.
  int32_t guess = -1;     ///< The likeliest class. A checkpoint keeps neither it nor the next.
  double confidence = 0;  ///< The probability of the guess.
};

/// Running totals of a classifier's loss and hits.
class Score {
 public:
  /// Reads one batch's results back from their device. `loss` is the batch's mean.
  void add(double loss, const Tensor& logits, const Tensor& labels);

  int64_t images() const { return std::ssize(answers_); }
  const std::vector<Answer>& answers() const { return answers_; }
  double loss() const { return loss_sum_ / static_cast<double>(images()); }
  /// The fraction of images whose class was among the k likeliest.
  double top(int64_t k) const;
  /// The ranks of each class that has images, by label. These scores have no loss.
  std::map<int32_t, Score> by_class() const;

  /// For a checkpoint.
  NamedTensors state() const;
  /// With the guesses too.
  NamedTensors whole_state() const;
  static Score from_state(const NamedTensors& state);

 private:
  double loss_sum_ = 0;
  std::vector<Answer> answers_;
};

/// Enough images to keep a device busy, and no more, as large maps fill memory.
int64_t inference_batch(const Preprocessing& preprocessing);

/// The mean of a network's logits over 1, 2 or 6 views of each image. The second view is the mirror
/// image. Four more, which together count as much as those two, are both moved by a pixel along the
/// diagonal, either way.
Variable logits_over_views(Module& network, const Variable& images, int views);

/// Judges a network on prepared samples, in evaluation mode. Several ranks divide the work, and
/// each gets the whole score.
Score evaluate(Module& network, const Samples& samples, const Preprocessing& preprocessing,
               int64_t batch_size = 64, int views = 1);

}  // namespace fovea
