// Training data for super-resolution: random crops of photos, and the same shrunk.
#pragma once

#include <deque>
#include <future>
#include "data/dataset.h"
#include "tensor/random.h"

namespace fovea {

/// Every image in and below a folder, with no classes. Folders named as splits are taken as such.
Dataset open_photos(const Path& folder);

/// Decodes each once, and keeps as many in memory as the image cache allows. Those that cannot be
/// read, and training photos smaller than a crop, are named and removed; it returns their number.
int64_t prepare_photos(Dataset& data, int64_t crop_side);

struct CropOptions {
  int64_t scale = 4;
  int64_t side = 96;  ///< Of the large crop.
  int64_t batch_size = 16;
  bool varies = true;  ///< Whether crops are also mirrored, turned, and taken from a smaller photo.
  double jpeg_share = 0;  ///< Of the small crops, how many are compressed as real photos are.
  uint64_t seed = 0;
};

/// RGB images of one size as a batch, with 0 as `black` and the top of their full range as 1.
Tensor to_batch(std::span<const Image> images, float black);

/// Endless batches of {small crops from 0 to 1, large crops from -1 to 1}. A batch depends on the
/// seed and its number alone. Other threads build the next ones.
class CropLoader {
 public:
  /// The photos must outlive it.
  CropLoader(const Samples& photos, const CropOptions& options, int64_t first_batch);
  CropLoader(const CropLoader&) = delete;
  CropLoader& operator=(const CropLoader&) = delete;

  std::vector<Tensor> next();

 private:
  using Photo = std::shared_future<std::shared_ptr<const Image>>;

  /// Holds one photo after another. Decoding a large photo takes longer than a training step, so it
  /// stays for several batches, and gives each a new crop.
  struct Slot {
    uint64_t turn = 0;
    Photo photo = {};
  };

  void fill_slots(uint64_t number);
  Image draw_crop(const Image& photo, Random& random) const;
  std::vector<Tensor> build(uint64_t number, const std::vector<Slot>& slots) const;

  const Samples& photos_;
  CropOptions options_;
  uint64_t started_;
  uint64_t batches_in_a_turn_;
  std::vector<Slot> slots_;
  /// Last, so that it waits before the rest is destroyed.
  std::deque<std::future<std::vector<Tensor>>> pending_;
};

}  // namespace fovea
