#include "data/crops.h"

#include "data/bicubic.h"
#include "data/formats.h"
#include "data/prepare.h"
#include "kernels/parallel.h"
#include "tensor/error.h"

namespace fovea {
namespace {

void add_photos(Samples& photos, const Path& folder) {
  for (const Path& file : list_images(folder)) photos.push_back({0, file});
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

int64_t prepare_photos(Samples& photos, int64_t least_side) {
  int64_t room = kImageCacheBytes;
  Samples usable;
  for (const Sample& photo : photos) {
    try {
      const auto image = std::make_shared<const Image>(photo.load());
      if (std::min(image->height, image->width) < least_side)
        fail("{} has a side under {} pixels", photo.file.string(), least_side);
      room -= std::ssize(image->pixels);
      usable.push_back({0, photo.file, room >= 0 ? image : nullptr});
    } catch (const Error& error) {
      warn("{}; skipping it", error.what());
    }
  }
  std::swap(photos, usable);
  return std::ssize(usable) - std::ssize(photos);
}

Tensor to_batch(std::span<const Image> images, float black) {
  Tensor batch =
      Tensor::empty({std::ssize(images), images.front().height, images.front().width, 3});
  float* to = batch.data();
  for (const Image& image : images) {
    for (const uint8_t value : image.pixels)
      *to++ = black + static_cast<float>(value) * ((1 - black) / 255);
  }
  return batch;
}

CropLoader::CropLoader(const Samples& photos, const CropOptions& options, int64_t first_batch)
    : photos_(photos), options_(options), started_(first_batch) {}

std::vector<Tensor> CropLoader::next() {
  while (std::ssize(pending_) <= std::clamp(thread_count() / 2, 1, 8)) {
    pending_.push_back(std::async(std::launch::async, &CropLoader::build, this, started_++));
  }
  std::vector<Tensor> batch = pending_.front().get();
  pending_.pop_front();
  return batch;
}

Image CropLoader::draw_crop(Random& random) const {
  const Sample& sample = photos_[random.integer(0, std::ssize(photos_) - 1)];
  const std::shared_ptr<const Image> photo =
      sample.image ? sample.image : std::make_shared<const Image>(sample.load());
  const int64_t side = options_.side;
  const int64_t shorter = std::min(photo->height, photo->width);
  const int64_t zoomed = options_.varies && random.integer(0, 2) > 0
                             ? random.integer(std::max(side, shorter / 2), shorter)
                             : shorter;
  const Size2 size(photo->height * zoomed / shorter, photo->width * zoomed / shorter);
  const Box box{random.integer(0, size.height - side), random.integer(0, size.width - side), side,
                side};
  Image part =
      zoomed == shorter ? crop(*photo, box) : resize_and_crop(*photo, size, box, Filter::Bicubic);
  return oriented(std::move(part), options_.varies ? static_cast<int>(random.integer(1, 8)) : 1);
}

std::vector<Tensor> CropLoader::build(uint64_t number) const {
  Random random({options_.seed, number});
  std::vector<Image> small(options_.batch_size);
  std::vector<Image> large(options_.batch_size);
  for (int64_t i = 0; i < options_.batch_size; ++i) {
    large[i] = draw_crop(random);
    small[i] = shrink(large[i], options_.scale);
    if (random.uniform() < options_.jpeg_share)
      small[i] = through_jpeg(small[i], static_cast<int>(random.integer(60, 95)));
  }
  return {to_batch(small, 0), to_batch(large, -1)};
}

}  // namespace fovea
