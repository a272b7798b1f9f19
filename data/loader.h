#pragma once

#include <optional>

#include "data/dataset.h"
#include "data/loading/augmentation.h"
#include "data/loading/batches.h"
#include "data/loading/preprocessing.h"

namespace fovea {

struct Batch {
  Tensor images;  ///< [batch, height, width, channels], standardised, or features. On the CPU.
  /// I32 [batch] classes, F32 [batch, outputs] values, or I32 [batch, height, width] masks.
  Tensor labels;
  Tensor picks = {};  ///< For ResidentImages, as are the warps. There are then no `images`.
  Tensor warps = {};
  Share share = {};
  float own_share = 1;  ///< Of each mixed image. The rest is from the batch in reverse order.
};

struct LoaderOptions {
  int64_t batch_size = 64;  ///< For each rank.
  bool shuffle = false;
  Augmentation augmentation = {};
  /// The order and each image's augmentation depend on these alone, never on threads or timing.
  uint64_t seed = 0;
  int64_t epoch = 0;
  bool images_are_resident = false;
  int64_t first_batch = 0;        ///< For a pass that is resumed.
  bool balances_classes = false;  ///< Draws each class equally often.
  MaskCoding masks = {};
};

/// As Batch::labels, for samples that have no masks.
Tensor labels_of(const Samples& samples, std::span<const int64_t> positions);

/// One pass over prepared samples. Other threads build the next batches while this one is used.
class Loader {
 public:
  /// The samples must outlive the loader.
  Loader(const Samples& samples, Preprocessing preprocessing, const LoaderOptions& options);
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;

  /// Empty after the last batch.
  std::optional<Batch> next() { return ahead_.next(); }

  static int64_t batch_count(int64_t samples, int64_t batch_size) {
    return BatchOrder::batch_count(samples, batch_size);
  }

 private:
  Random random_for(const int64_t& position) const;
  uint64_t turn_of(uint64_t position) const;
  void write_image(const int64_t& position, Tensor row) const;
  Tensor masks_of(std::span<const int64_t> positions) const;
  Tensor inputs_of(std::span<const int64_t> positions) const;
  Tensor warps_of(std::span<const int64_t> positions) const;
  Batch build(int64_t index) const;

  const Samples& samples_;
  Preprocessing preprocessing_;
  LoaderOptions options_;
  BatchOrder order_;
  Prefetcher<Batch> ahead_;  ///< Last, so that it waits before the rest is destroyed.
};

}  // namespace fovea
