#include "data/loader.h"

#include <algorithm>

#include "data/prepare.h"

namespace fovea {
namespace {

BatchOrder order_for(const Samples& samples, const LoaderOptions& options) {
  BatchOrder order(std::ssize(samples), options.batch_size);
  if (options.balances_classes) {
    std::vector<int32_t> labels(samples.size());
    std::ranges::transform(samples, labels.begin(), &Sample::label);
    order.balance(labels, options.seed, options.epoch);
  }
  if (options.shuffle) order.shuffle(options.seed, options.epoch);
  return order;
}

}  // namespace

Tensor labels_of(const Samples& samples, std::span<const int64_t> positions) {
  const int64_t count = std::ssize(positions);
  std::vector<int32_t> labels;
  std::vector<float> values;
  for (const int64_t at : positions) {
    labels.push_back(samples[at].label);
    values.insert(values.end(), samples[at].values.begin(), samples[at].values.end());
  }
  return values.empty() ? Tensor::from(labels, {count})
                        : Tensor::from(values, {count, std::ssize(values) / count});
}

Loader::Loader(const Samples& samples, Preprocessing preprocessing, const LoaderOptions& options)
    : samples_(samples),
      preprocessing_(std::move(preprocessing)),
      options_(options),
      order_(order_for(samples, options)),
      ahead_([this](int64_t index) { return build(index); }, options.first_batch,
             order_.batches()) {}

/// `position` lies in the order. An image that balancing repeats is changed anew each time.
Random Loader::random_for(const int64_t& position) const {
  const int64_t key = options_.balances_classes ? order_.place_of(position) : position;
  return {options_.seed, static_cast<uint64_t>(options_.epoch), static_cast<uint64_t>(key)};
}

/// Half of the images start mirrored.
uint64_t Loader::turn_of(uint64_t position) const {
  if (!options_.augmentation.alternates) return 0;
  return options_.epoch + (Random({options_.seed, UINT64_MAX, position}).coin() ? 1 : 0);
}

void Loader::write_image(const int64_t& position, Tensor row) const {
  const Augmentation& augmentation = options_.augmentation;
  Image image = fitted_image(samples_[position], preprocessing_);
  Random random = random_for(position);
  if (augmentation.warps() || augmentation.colour > 0)
    image = augmentation.apply(image, random, turn_of(position));
  preprocessing_.standardise(image, row.mutable_values());
  augmentation.erase_part(row, random);
}

Tensor Loader::masks_of(std::span<const int64_t> positions) const {
  const Size2 size = preprocessing_.size;
  const Tensor masks =
      Tensor::empty({std::ssize(positions), size.height, size.width}, Device::Cpu, DType::I32);
  auto* next = masks.data<int32_t>();
  for (const int64_t& position : positions) {
    Image mask = fitted_mask(samples_[position], size, options_.masks);
    Random random = random_for(position);
    if (options_.augmentation.warps())
      mask = options_.augmentation.apply_to_mask(mask, random, turn_of(position));
    next = std::ranges::copy(mask.pixels, next).out;
  }
  return masks;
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
      write_image(positions[i], row);
    }
  }
  return inputs;
}

Tensor Loader::warps_of(std::span<const int64_t> positions) const {
  Tensor warps = Tensor::empty({std::ssize(positions), kernels::Warp<float>::kValues});
  auto* next = reinterpret_cast<kernels::Warp<float>*>(warps.data());
  for (const int64_t& position : positions) {
    Random random = random_for(position);
    *next++ = options_.augmentation.draw(preprocessing_.size, random, turn_of(position));
  }
  return warps;
}

Batch Loader::build(int64_t index) const {
  const auto [positions, share] = order_.part_of(index);
  Batch batch{
      .labels = samples_.front().mask ? masks_of(positions) : labels_of(samples_, positions),
      .share = share};
  if (options_.images_are_resident) {
    batch.picks =
        Tensor::from<int32_t>({positions.begin(), positions.end()}, {std::ssize(positions)});
    batch.warps = warps_of(positions);
    return batch;
  }
  batch.images = inputs_of(positions);
  if (options_.augmentation.mixes()) {
    Random random{options_.seed, static_cast<uint64_t>(options_.epoch),
                  static_cast<uint64_t>(index), UINT64_MAX};
    batch.own_share = options_.augmentation.mix(batch.images, random);
  }
  return batch;
}

}  // namespace fovea
