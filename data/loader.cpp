#include "data/loader.h"

#include <algorithm>
#include <numeric>

#include "data/prepare.h"
#include "kernels/parallel.h"
#include "kernels/ranks/ranks.h"
#include "tensor/error.h"

namespace fovea {

double Share::whole_mean(double mean) const { return is_part ? ranks::mean(weight * mean) : mean; }

Tensor Share::whole_rows(const Tensor& rows) const {
  return is_part ? ranks::concatenate(rows) : rows.to(Device::Cpu);
}

void read_on_all_ranks(const std::function<void()>& read) {
  std::string cause;
  try {
    read();
  } catch (const Error& error) {
    cause = error.what();
  }
  if (ranks::largest(cause.empty() ? 0 : 1) > 0)
    throw LostImage(std::ranges::max(ranks::gather(cause)));
}

Loader::Loader(const Samples& samples, Preprocessing preprocessing, const LoaderOptions& options)
    : samples_(samples),
      preprocessing_(std::move(preprocessing)),
      options_(options),
      order_(samples.size()),
      batches_(batch_count(std::ssize(samples), options.batch_size)),
      started_(options.first_batch) {
  std::iota(order_.begin(), order_.end(), 0);
  if (options.shuffle) Random({options.seed, static_cast<uint64_t>(options.epoch)}).shuffle(order_);
  prefetch();
}

int64_t Loader::batch_count(int64_t samples, int64_t batch_size) {
  if (batch_size < 1) fail("the batch size must be at least 1, not {}", batch_size);
  batch_size *= ranks::count();
  const bool one_is_left = samples > batch_size && samples % batch_size == 1;
  return kernels::ceil_div(samples, batch_size) - (one_is_left ? 1 : 0);
}

std::optional<Batch> Loader::next() {
  if (pending_.empty()) return std::nullopt;
  std::future<Batch> oldest = std::move(pending_.front());
  pending_.pop_front();
  prefetch();
  Batch batch;
  read_on_all_ranks([&] { batch = oldest.get(); });
  return batch;
}

void Loader::prefetch() {
  const int64_t depth = std::clamp(thread_count() / 2, 2, 8);
  for (; started_ < batches_ && std::ssize(pending_) < depth; ++started_) {
    pending_.push_back(std::async(std::launch::async, &Loader::build, this, started_));
  }
}

Random Loader::random_for(uint64_t position) const {
  return {options_.seed, static_cast<uint64_t>(options_.epoch), position};
}

Image Loader::augmented_image(uint64_t position) const {
  Image image = fitted_image(samples_[position], preprocessing_);
  if (options_.augmentation.is_none()) return image;
  Random random = random_for(position);
  return options_.augmentation.apply(image, random);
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
    *next++ = options_.augmentation.draw(preprocessing_.size, random);
  }
  return warps;
}

Batch Loader::build(int64_t index) const {
  const int64_t ranks = ranks::count();
  const int64_t first = index * options_.batch_size * ranks;
  const int64_t whole =
      index + 1 == batches_ ? std::ssize(order_) - first : options_.batch_size * ranks;
  auto positions = std::span(order_).subspan(first, whole);
  Share share;
  if (ranks > 1 && whole >= ranks * std::min<int64_t>(2, options_.batch_size)) {
    const int64_t begin = whole * ranks::rank() / ranks;
    positions = positions.subspan(begin, whole * (ranks::rank() + 1) / ranks - begin);
    share = {true, static_cast<double>(std::ssize(positions) * ranks) / static_cast<double>(whole)};
  }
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
