#include "data/loading/crops.h"

#include <atomic>

#include "data/bicubic.h"
#include "data/images/depth.h"
#include "data/loader.h"
#include "data/prepare.h"
#include "data/sets/formats.h"
#include "kernels/runtime/parallel.h"
#include "tensor/error.h"
#include "tensor/support/host.h"

namespace fovea {
namespace {

void add_photos(Samples& photos, const Path& folder) {
  for (const Path& file : list_images(folder)) photos.push_back({0, file});
}

/// In RGB, with 16 bits from black to white if the file is deep.
std::shared_ptr<const Image> decoded(const Sample& photo) {
  if (photo.image) return photo.image;
  Image image = load_in_srgb(photo.file);
  if (image.colours() > 3) image = channels_of(image, 0, 3);
  if (image.is_deep()) image = rescaled(image, viewing_range(image), Depth::U16);
  return std::make_shared<const Image>(with_channels(over_white(std::move(image)), 3));
}

/// One for each 400,000 pixels of a typical photo, so that decoding costs a batch about the same.
uint64_t batches_in_a_turn(const Samples& photos) {
  constexpr int64_t kLookedAt = 8;
  int64_t pixels = 0;
  for (int64_t i = 0; i < kLookedAt; ++i) {
    const auto photo = decoded(photos[std::ssize(photos) * i / kLookedAt]);
    pixels += photo->height * photo->width;
  }
  return std::clamp<int64_t>(pixels / kLookedAt / 400'000, 1, 64);
}

}  // namespace

Dataset open_photos(const Path& folder) {
  if (!is_directory(folder))
    fail("cannot read photos from {}: it is not a folder", folder.string());
  Dataset data{.classes = {"photo"}};
  for (const Path& entry : visible_entries(folder)) {
    if (is_directory(entry)) {
      const Split split = split_named(entry.filename());
      add_photos(split != nullptr ? data.*split : data.train, entry);
    } else if (has_image_extension(entry)) {
      data.train.push_back({0, entry});
    }
  }
  return data;
}

int64_t prepare_photos(Dataset& data, int64_t crop_side) {
  constexpr int64_t kLeastJudgedSide = 16;
  std::atomic room = image_cache_bytes();
  int64_t skipped = 0;
  for (Samples* split : {&data.train, &data.valid, &data.test}) {
    const int64_t least_side = split == &data.train ? crop_side : kLeastJudgedSide;
    skipped += drop_unreadable(*split, [&](Sample& photo) {
      const auto image = decoded(photo);
      if (std::min(image->height, image->width) < least_side)
        fail("{} has a side under {} pixels", photo.file.string(), least_side);
      photo.sign(*image);
      room -= std::ssize(image->pixels);
      if (room >= 0) photo.image = image;
    });
  }
  return skipped;
}

Tensor to_batch(std::span<const Image> images, float black) {
  Tensor batch =
      Tensor::empty({std::ssize(images), images.front().height, images.front().width, 3});
  float* to = batch.data();
  for (const Image& image : images) {
    const float step = (1 - black) / full_range(image.depth).high;
    with_value_type(image.depth, [&]<class T>(T) {
      for (const T value : image.values<T>()) *to++ = black + static_cast<float>(value) * step;
    });
  }
  return batch;
}

CropLoader::CropLoader(const Samples& photos, const CropOptions& options, int64_t first_batch)
    : photos_(photos),
      options_(options),
      started_(first_batch),
      batches_in_a_turn_(batches_in_a_turn(photos)) {
  constexpr int64_t kMostLargePhotos = 16;
  constexpr double kBytesPerPixel = 48;  // As bytes and as floats, for a few batches.
  const double pixels = std::pow(options.side, 2) * static_cast<double>(options.batch_size);
  require_memory(std::llround(std::min(kBytesPerPixel * pixels, 1e18)));
  slots_.resize(batches_in_a_turn_ == 1 ? options.batch_size
                                        : std::min(options.batch_size, kMostLargePhotos));
}

std::vector<Tensor> CropLoader::next() {
  for (; std::ssize(pending_) <= std::clamp(thread_count() / 2, 1, 8); ++started_) {
    fill_slots(started_);
    pending_.push_back(std::async(std::launch::async, &CropLoader::build, this, started_, slots_));
  }
  std::vector<Tensor> batch;
  read_on_all_ranks([&] { batch = pending_.front().get(); });
  pending_.pop_front();
  return batch;
}

void CropLoader::fill_slots(uint64_t number) {
  for (uint64_t i = 0; i < slots_.size(); ++i) {
    // Each slot changes at another time, which spreads the decoding.
    const uint64_t turn = (number + batches_in_a_turn_ * i / slots_.size()) / batches_in_a_turn_;
    if (slots_[i].photo.valid() && slots_[i].turn == turn) continue;
    const int64_t index = Random({options_.seed, turn, i}).integer(0, std::ssize(photos_) - 1);
    slots_[i] = {turn, std::async(std::launch::deferred, decoded, std::cref(photos_[index]))};
  }
}

Image CropLoader::draw_crop(const Image& photo, Random& random) const {
  const int64_t side = options_.side;
  const int64_t shorter = std::min(photo.height, photo.width);
  const int64_t zoomed = options_.varies && random.integer(0, 2) > 0
                             ? random.integer(std::max(side, shorter / 2), shorter)
                             : shorter;
  const Size2 size(photo.height * zoomed / shorter, photo.width * zoomed / shorter);
  const Box box{random.integer(0, size.height - side), random.integer(0, size.width - side), side,
                side};
  Image part =
      zoomed == shorter ? crop(photo, box) : resize_and_crop(photo, size, box, Filter::Bicubic);
  return oriented(std::move(part), options_.varies ? static_cast<int>(random.integer(1, 8)) : 1);
}

std::vector<Tensor> CropLoader::build(uint64_t number, const std::vector<Slot>& slots) const {
  Random random({options_.seed, number});
  std::vector<Image> small(options_.batch_size);
  std::vector<Image> large(options_.batch_size);
  for (int64_t i = 0; i < options_.batch_size; ++i) {
    large[i] = draw_crop(*slots[i % slots.size()].photo.get(), random);
    small[i] = shrink(large[i], options_.scale);
    if (random.uniform() < options_.jpeg_share)
      small[i] = through_jpeg(as_seen(small[i]), static_cast<int>(random.integer(60, 95)));
  }
  return {to_batch(small, 0), to_batch(large, -1)};
}

}  // namespace fovea
