#include "data/loader.h"

#include <algorithm>

#include "data/prepare.h"

namespace fovea {
namespace {

BatchOrder order_for(const Samples& samples, const LoaderOptions& options) {
  BatchOrder order(std::ssize(samples), options.batch_size);
  if (options.shuffle) order.shuffle(options.seed, options.epoch);
  return order;
}

}  // namespace

Loader::Loader(const Samples& samples, Preprocessing preprocessing, const LoaderOptions& options)
    : samples_(samples),
      preprocessing_(std::move(preprocessing)),
      options_(options),
      order_(order_for(samples, options)),
      ahead_([this](int64_t index) { return build(index); }, options.first_batch,
             order_.batches()) {}

Random Loader::random_for(uint64_t position) const {
  return {options_.seed, static_cast<uint64_t>(options_.epoch), position};
}

/// Half of the images start mirrored.
uint64_t Loader::turn_of(uint64_t position) const {
  if (!options_.augmentation.alternates) return 0;
  return options_.epoch + (Random({options_.seed, UINT64_MAX, position}).coin() ? 1 : 0);
}

Image Loader::augmented_image(uint64_t position) const {
  Image image = fitted_image(samples_[position], preprocessing_);
  if (options_.augmentation.is_none()) return image;
  Random random = random_for(position);
  return options_.augmentation.apply(image, random, turn_of(position));
}

Tensor Loader::inputs_of(std::span<const int64_t> positions) const {
  const int64_t count = std::ssize(positions);
  const Tensor& features = samples_.front().features;
  Tensor inputs =
      Tensor::empty(features ? Shape{count, features.dim(1)} : preprocessing_.batch_shape(count));
  for (int64_t i = 0; i < count; ++i) {
    Tensor row = inputs.rows(i, 1);
    if (features) {
      row.copy_from(samples_[positions[i]].features);
    } else {
      preprocessing_.standardise(augmented_image(positions[i]), row.mutable_values());
    }
  }
  return inputs;
}

Tensor Loader::warps_of(std::span<const int64_t> positions) const {
  Tensor warps = Tensor::empty({std::ssize(positions), kernels::Warp<float>::kValues});
  auto* next = reinterpret_cast<kernels::Warp<float>*>(warps.data());
  for (const int64_t position : positions) {
    Random random = random_for(position);
    *next++ = options_.augmentation.draw(preprocessing_.size, random, turn_of(position));
  }
  return warps;
}

Batch Loader::build(int64_t index) const {
  const auto [positions, share] = order_.part_of(index);
  const int64_t count = std::ssize(positions);
  const Tensor labels = Tensor::empty({count}, Device::Cpu, DType::I32);
  std::ranges::transform(positions, labels.data<int32_t>(),
                         [&](int64_t at) { return samples_[at].label; });
  if (!options_.images_are_resident)
    return {.images = inputs_of(positions), .labels = labels, .share = share};
  return {{},
          labels,
          Tensor::from<int32_t>({positions.begin(), positions.end()}, {count}),
          warps_of(positions),
          share};
}

}  // namespace fovea
