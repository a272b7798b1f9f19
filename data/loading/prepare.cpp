#include "data/prepare.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "data/images/depth.h"
#include "data/masks.h"
#include "kernels/runtime/parallel.h"
#include "tensor/error.h"
#include "tensor/support/host.h"

namespace fovea {
namespace {

/// Of one channel, in levels from 0 to 255.
struct Moments {
  void add(const Image& image, int64_t channel) {
    const double level = 255.0 / full_range(image.depth).high;
    with_value_type(image.depth, [&]<class T>(T) {
      const std::span<const T> values = image.values<T>();
      for (size_t i = channel; i < values.size(); i += image.channels) {
        sum += level * values[i];
        squares += level * values[i] * level * values[i];
      }
    });
    count += static_cast<double>(image.height * image.width);
  }

  double count = 0;
  double sum = 0;
  double squares = 0;
};

/// A mask may be larger or smaller than its picture, but other proportions show a mistake.
Image mask_for(const Sample& sample, const Image& picture, const MaskCoding& coding) {
  Image mask = load_mask(sample.mask->file, coding);
  const int64_t rounding = picture.height + picture.width + mask.height + mask.width;
  if (std::abs(mask.height * picture.width - mask.width * picture.height) > rounding)
    fail("the mask {} is {}x{}, which is not the shape of {}", sample.mask->file.string(),
         mask.height, mask.width, sample.file.string());
  return mask;
}

}  // namespace

int64_t image_cache_bytes() {
  const std::string wanted = environment("FOVEA_IMAGE_CACHE_MB");
  if (wanted.empty()) return std::min(int64_t{2} << 30, available_memory() / 4);
  if (wanted.size() > 9 || wanted.find_first_not_of("0123456789") != std::string::npos)
    fail("FOVEA_IMAGE_CACHE_MB is '{}', which is not a number of megabytes", wanted);
  return std::stoll(wanted) * 1'000'000;
}

int64_t drop_unreadable(Samples& samples, const std::function<void(Sample&)>& read) {
  std::vector<std::string> errors(samples.size());
  parallel_for(std::ssize(samples), [&](int64_t i) {
    try {
      read(samples[i]);
    } catch (const Error& error) {
      errors[i] = error.what();
    }
  });
  size_t kept = 0;
  for (size_t i = 0; i < samples.size(); ++i) {
    if (errors[i].empty()) {
      std::swap(samples[kept++], samples[i]);
    } else {
      warn("{}; skipping it", errors[i]);
    }
  }
  samples.resize(kept);
  return std::ssize(errors) - std::ssize(samples);
}

int64_t prepare_images(Dataset& data, const Preprocessing& preprocessing, int64_t cache_bytes) {
  int64_t places = cache_bytes / element_count(preprocessing.batch_shape(1));
  std::atomic bytes_left = cache_bytes;  // Deep pictures take more than one place each.
  int64_t skipped = 0;
  for (Samples* split : {&data.train, &data.valid, &data.test}) {
    skipped += drop_unreadable(*split, [&](Sample& sample) {
      const bool has_place = &sample - split->data() < places;
      if (!has_place && data.is_benchmark && sample.image) return;
      if (sample.is_fitted) return;
      Image whole = sample.image ? *sample.image : preprocessing.decode(sample.file);
      if (!data.is_benchmark) sample.sign(whole);
      const Image mask =
          sample.mask ? resize_mask(mask_for(sample, whole, data.targets.masks), preprocessing.size)
                      : Image();
      Image fitted = preprocessing.fit(std::move(whole), sample.file);
      const int64_t bytes = std::ssize(fitted.pixels) + std::ssize(mask.pixels);
      if (!has_place || bytes_left.fetch_sub(bytes) < bytes) return;
      if (sample.mask)
        sample.mask = std::make_shared<SampleMask>(SampleMask{sample.mask->file, mask});
      sample.image = std::make_shared<const Image>(std::move(fitted));
      sample.is_fitted = true;
    });
    places -= std::ssize(*split);
  }
  return skipped;
}

Image fitted_image(const Sample& sample, const Preprocessing& preprocessing) {
  if (!sample.image) return preprocessing.load(sample.file);
  return sample.is_fitted ? *sample.image : preprocessing.fit(*sample.image);
}

Image fitted_mask(const Sample& sample, Size2 size, const MaskCoding& coding) {
  const auto& [file, fitted] = *sample.mask;
  return fitted.pixels.empty() ? resize_mask(load_mask(file, coding), size) : fitted;
}

void measure_targets(Dataset& data) {
  data.targets.mean = data.targets.deviation = {};
  const auto count = static_cast<double>(data.train.size());
  for (size_t i = 0; i < data.classes.size(); ++i) {
    double mean = 0;
    double squares = 0;
    for (const Sample& sample : data.train) mean += sample.values[i];
    mean /= count;
    for (const Sample& sample : data.train) squares += std::pow(sample.values[i] - mean, 2);
    if (squares == 0)
      fail("every training image has {} for '{}', so there is nothing to learn", mean,
           data.classes[i]);
    data.targets.mean.push_back(static_cast<float>(mean));
    data.targets.deviation.push_back(static_cast<float>(std::sqrt(squares / count)));
  }
}

void measure_statistics(const Samples& samples, Preprocessing& preprocessing) {
  const int64_t channels = preprocessing.channels();
  const int64_t stride = kernels::ceil_div(std::ssize(samples), 10'000);
  std::vector<Moments> moments(channels);
  bool has_deep = false;
  for (int64_t i = 0; i < std::ssize(samples); i += stride) {
    const Image image = fitted_image(samples[i], preprocessing);
    for (int64_t c = 0; c < channels; ++c) moments[c].add(image, c);
    has_deep |= image.is_deep();
  }

  // A constant channel must not be divided by zero, so it gets the deviation of one level.
  const double least_variance = has_deep ? 1.0 / (257 * 257) : 1;
  for (int64_t c = 0; c < channels; ++c) {
    const auto& [count, sum, squares] = moments[c];
    const double mean = sum / count;
    const double variance = squares / count - mean * mean;
    preprocessing.mean[c] = static_cast<float>(mean / 255);
    preprocessing.deviation[c] =
        static_cast<float>(std::sqrt(std::max(variance, least_variance)) / 255);
  }
}

}  // namespace fovea
