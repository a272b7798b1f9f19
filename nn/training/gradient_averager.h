// Data-parallel training: each rank has the whole model and a part of the batch, and they average
// their gradients. Backward reaches the last layers first, so those gradients can travel, in
// buckets, while it works on the rest.
#pragma once

#include "kernels/ranks/ranks.h"
#include "nn/module.h"

namespace fovea {

class GradientAverager {
 public:
  /// Smaller buckets start sooner, and larger ones pay for fewer messages.
  static constexpr int64_t kBucketFloats = int64_t{1} << 20;

  /// Those that are frozen now are left out.
  explicit GradientAverager(const std::vector<Variable>& parameters,
                            int64_t bucket_floats = kBucketFloats);

  /// loss.backward(upstream), after which each parameter's gradient is the mean over the ranks. It
  /// returns how many buckets set off before the last gradient was complete.
  int64_t backward(const Variable& loss, const Tensor& upstream);

  /// The same for gradients that are already there. A missing one counts as zero.
  void average();

  bool serves(const std::vector<Variable>& parameters) const;

 private:
  struct Bucket {
    std::vector<Variable> parameters;
    std::vector<Tensor> places;  ///< Views of `values`.
    Tensor values;
  };

  static Bucket make_bucket(std::vector<Variable> parameters);
  void send_next_bucket();

  std::vector<uint64_t> ids_;
  std::vector<Bucket> buckets_;
  std::vector<ranks::PendingSum> sent_;
};

/// An optimiser's backward pass, on one rank or on several.
class DataParallel {
 public:
  /// loss.backward(upstream). Several ranks average the parameters' gradients meanwhile.
  void backward(const Variables& parameters, const Variable& loss, const Tensor& upstream);
  /// Call it before an update. It averages the gradients, unless backward() has.
  void finish(const Variables& parameters);

 private:
  /// It is made again whenever a parameter has been frozen, unfrozen or replaced.
  GradientAverager& averager_for(const Variables& parameters);

  std::shared_ptr<GradientAverager> averager_;
  bool is_averaged_ = false;
};

/// Gives every rank the leader's parameters and buffers.
void copy_from_leader(const Module& module);
/// Batchnorm's statistics alone, which each rank measures on its own images.
void copy_buffers_from_leader(const Module& module);

/// Throws on every rank unless they all hold the same bits in each parameter.
void check_equal_on_all_ranks(const Module& module);

}  // namespace fovea
