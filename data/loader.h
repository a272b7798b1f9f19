#pragma once

#include <deque>
#include <functional>
#include <future>
#include <optional>

#include "data/augmentation.h"
#include "data/dataset.h"
#include "data/preprocessing.h"
#include "tensor/error.h"

namespace fovea {

/// How a batch was divided among several ranks.
struct Share {
  /// From a mean over this rank's images, the mean over the whole batch.
  double whole_mean(double mean) const;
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

struct Batch {
  Tensor images;      ///< [batch, height, width, channels], standardised, or features. On the CPU.
  Tensor labels;      ///< I32 [batch]
  Tensor picks = {};  ///< For ResidentImages, as are the warps. There are then no `images`.
  Tensor warps = {};
  Share share = {};
};

struct LoaderOptions {
  int64_t batch_size = 64;  ///< For each rank.
  bool shuffle = false;
  Augmentation augmentation = {};
  /// The order and each image's augmentation depend on these alone, never on threads or timing.
  uint64_t seed = 0;
  int64_t epoch = 0;
  bool images_are_resident = false;
  int64_t first_batch = 0;  ///< For a pass that is resumed.
};

/// One pass over prepared samples. Other threads build the next batches while this one is used.
/// Several ranks divide the batches that one process would get at their joint batch size.
class Loader {
 public:
  /// The samples must outlive the loader.
  Loader(const Samples& samples, Preprocessing preprocessing, const LoaderOptions& options);
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;

  /// Empty after the last batch.
  std::optional<Batch> next();

  /// A single leftover image joins the batch before it, as batchnorm may not train on one.
  static int64_t batch_count(int64_t samples, int64_t batch_size);

 private:
  Random random_for(uint64_t position) const;
  Image augmented_image(uint64_t position) const;
  Tensor inputs_of(std::span<const int64_t> positions) const;
  Tensor warps_of(std::span<const int64_t> positions) const;
  Batch build(int64_t index) const;
  void prefetch();

  const Samples& samples_;
  Preprocessing preprocessing_;
  LoaderOptions options_;
  std::vector<int64_t> order_;
  int64_t batches_;
  int64_t started_;
  std::deque<std::future<Batch>>
      pending_;  ///< Last, so that it waits before the rest is destroyed.
};

}  // namespace fovea
