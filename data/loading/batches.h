// What every pass over a data set needs: an order, a share for each rank, and batches built ahead.
#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <future>
#include <optional>
#include <span>

#include "kernels/runtime/parallel.h"
#include "tensor/error.h"
#include "tensor/tensor.h"

namespace fovea {

/// How a batch was divided among several ranks.
struct Share {
  /// From a mean over this rank's images, the mean over the whole batch.
  double whole_mean(double mean) const;
  int64_t whole_count(int64_t images) const;
  /// From a row for each of this rank's images, those of the whole batch, on the CPU.
  Tensor whole_rows(const Tensor& rows) const;

  bool is_part = false;  ///< A last batch that is too small to divide goes to every rank whole.
  double weight = 1;     ///< This rank's images, over the ranks' mean number.
};

/// A file that was read before training can be read no longer. Nothing else has gone wrong, so the
/// run can still be saved.
class LostImage : public Error {
 public:
  using Error::Error;
};

/// Calls `read`. If that throws an Error on any rank, all of them throw LostImage.
void read_on_all_ranks(const std::function<void()>& read);

/// Which samples make up each batch of one pass. Several ranks divide the batches that one process
/// would get at their joint batch size.
class BatchOrder {
 public:
  struct Part {
    std::span<const int64_t> positions;  ///< Of this rank's samples.
    Share share;
  };

  /// `batch_size` is for each rank.
  BatchOrder(int64_t samples, int64_t batch_size);
  void shuffle(uint64_t seed, int64_t epoch);
  /// Makes each class come equally often, by repeating or leaving out samples. Shuffle after it.
  void balance(const std::vector<int32_t>& labels, uint64_t seed, int64_t epoch);

  /// A single leftover sample joins the batch before it, as batchnorm may not train on one.
  static int64_t batch_count(int64_t samples, int64_t batch_size);
  int64_t batches() const { return batch_count(std::ssize(order_), batch_size_); }
  Part part_of(int64_t batch) const;
  /// Where in the whole order one of a part's positions lies.
  int64_t place_of(const int64_t& position) const { return &position - order_.data(); }

 private:
  std::vector<int64_t> order_;
  int64_t batch_size_;
};

/// Gives build(first), build(first + 1) and so on, up to `end`. Other threads build the next few
/// meanwhile, unless the policy is std::launch::deferred.
template <class Built>
class Prefetcher {
 public:
  Prefetcher(std::function<Built(int64_t)> build, int64_t first, int64_t end,
             std::launch policy = std::launch::async)
      : build_(std::move(build)), started_(first), end_(end), policy_(policy) {
    start_more();
  }

  /// Empty after the last.
  std::optional<Built> next() {
    if (pending_.empty()) return std::nullopt;
    std::future<Built> oldest = std::move(pending_.front());
    pending_.pop_front();
    start_more();
    Built built;
    read_on_all_ranks([&] { built = oldest.get(); });
    return built;
  }

 private:
  void start_more() {
    const int64_t depth = std::clamp(thread_count() / 2, 2, 8);
    for (; started_ < end_ && std::ssize(pending_) < depth; ++started_)
      pending_.push_back(std::async(policy_, build_, started_));
  }

  std::function<Built(int64_t)> build_;
  int64_t started_;
  int64_t end_;
  std::launch policy_;
  std::deque<std::future<Built>> pending_;
};

}  // namespace fovea
