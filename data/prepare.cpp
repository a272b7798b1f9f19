#include "data/prepare.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/parallel.h"
#include "tensor/error.h"
#include "tensor/host.h"

namespace fovea {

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
  Samples readable;
  for (size_t i = 0; i < samples.size(); ++i) {
    if (errors[i].empty()) {
      readable.push_back(std::move(samples[i]));
    } else {
      warn("{}; skipping it", errors[i]);
    }
  }
  samples = std::move(readable);
  return std::ssize(errors) - std::ssize(samples);
}

int64_t prepare_images(Dataset& data, const Preprocessing& preprocessing, int64_t cache_bytes) {
  int64_t room = cache_bytes / element_count(preprocessing.batch_shape(1));
  int64_t skipped = 0;
  for (Samples* split : {&data.train, &data.valid, &data.test}) {
    skipped += drop_unreadable(*split, [&](Sample& sample) {
      if (&sample - split->data() < room) {
        sample.image = std::make_shared<const Image>(fitted_image(sample, preprocessing));
        sample.is_fitted = true;
      } else if (!sample.image) {
        load_image(sample.file);  // Only to learn now whether it can be read.
      }
    });
    room -= std::ssize(*split);
  }
  return skipped;
}

Image fitted_image(const Sample& sample, const Preprocessing& preprocessing) {
  return sample.is_fitted ? *sample.image : preprocessing.fit(sample.load());
}

void measure_statistics(const Samples& samples, Preprocessing& preprocessing) {
  const int64_t channels = preprocessing.channels();
  const int64_t stride = kernels::ceil_div(std::ssize(samples), 10'000);
  std::array<int64_t, 3> sums{};
  std::array<int64_t, 3> squares{};
  double pixels = 0;
  for (int64_t i = 0; i < std::ssize(samples); i += stride) {
    const Image image = fitted_image(samples[i], preprocessing);
    for (int64_t c = 0; c < channels; ++c) {
      for (int64_t at = c; at < std::ssize(image.pixels); at += channels) {
        sums[c] += image.pixels[at];
        squares[c] += int64_t{image.pixels[at]} * image.pixels[at];
      }
    }
    pixels += static_cast<double>(image.height * image.width);
  }
  for (int64_t c = 0; c < channels; ++c) {
    const double mean = static_cast<double>(sums[c]) / pixels;
    const double variance = static_cast<double>(squares[c]) / pixels - mean * mean;
    preprocessing.mean[c] = static_cast<float>(mean / 255);
    // At least one grey level, so that a constant channel is not divided by zero.
    preprocessing.deviation[c] = static_cast<float>(std::sqrt(std::max(variance, 1.0)) / 255);
  }
}

std::optional<Size2> common_size(const Samples& samples, int64_t largest) {
  std::optional<Size2> size;
  for (const Sample& sample : samples) {
    try {
      const Image image = sample.load();
      if (std::max(image.height, image.width) > largest) return std::nullopt;
      if (size && (size->height != image.height || size->width != image.width)) return std::nullopt;
      size = Size2(image.height, image.width);
    } catch (const Error&) {
      continue;  // prepare_images reports it.
    }
  }
  return size;
}

}  // namespace fovea
