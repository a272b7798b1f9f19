#include "data/loading/preprocessing.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "data/images/depth.h"
#include "tensor/error.h"

namespace fovea {
namespace {

constexpr std::array<std::string_view, 3> kFramingNames{"crop", "stretch", "auto"};

/// Where ranges of deep values lie among the bytes that show such an image.
std::vector<ValueRange> among_bytes(std::vector<ValueRange> ranges, const ValueRange& shown) {
  for (ValueRange& range : ranges) {
    for (float* end : {&range.low, &range.high}) *end = 255 * (*end - shown.low) / shown.span();
  }
  return ranges;
}

/// Values beyond the range are kept, because a small bright spot may be what tells a class, but a
/// border or a mark must not drown the rest.
/// Only a picture that lies outside as a whole is on some other scale.
Image as_fractions(const Image& image, const std::vector<ValueRange>& ranges) {
  constexpr float kFarthest = 16;
  constexpr float kBrightestStray = 2;
  Image fractions = rescaled(
      image, image.shown_range ? among_bytes(ranges, *image.shown_range) : ranges, Depth::F32);
  const std::span<float> values = fractions.values<float>();
  int64_t outside = 0;
  for (int64_t c = 0; c < fractions.colours(); ++c) {
    const ValueRange rest = without_strays(channels_of(fractions, c));
    for (size_t i = c; i < values.size(); i += fractions.channels) {
      float& value = values[i];
      const bool is_stray = value < rest.low || value > rest.high;
      // A stray counts for whatever the rest of the picture does.
      const float judged = is_stray ? (rest.low + rest.high) / 2 : value;
      outside += judged < -0.5F || judged > 1.5F ? 1 : 0;
      value = is_stray ? std::clamp(value, 0.0F, kBrightestStray)
                       : std::clamp(value, -kFarthest, kFarthest);
    }
  }
  if (2 * outside > fractions.height * fractions.width * fractions.colours()) {
    fail("it has {}, where the model knows values from {:g} to {:g}", describe_values(image),
         ranges.front().low, ranges.front().high);
  }
  return fractions;
}

/// In 8 bits, or as fractions of the model's ranges.
Image in_known_units(Image image, const std::vector<ValueRange>& ranges) {
  if (ranges.empty() || !(image.is_deep() || image.shown_range)) return in_8_bits(std::move(image));
  // Fractions of white and counts of levels are two ways to save one picture.
  const bool has_fractions =
      image.shown_range ? image.shown_range->is_of_fractions()
                        : image.depth == Depth::F32 && without_strays(image).is_of_fractions();
  const bool knows_fractions = std::ranges::all_of(ranges, &ValueRange::is_of_fractions);
  const bool knows_counts =
      std::ranges::all_of(ranges, [](const ValueRange& range) { return range.high >= 128; });
  if (has_fractions ? knows_counts : knows_fractions && image.depth != Depth::F32)
    return in_8_bits(std::move(image));
  return as_fractions(image, ranges);
}

/// The size to which a picture is resized, before the input is cut from its centre.
Size2 framed_size(const Image& image, const Preprocessing& preprocessing) {
  const Size2 size = preprocessing.size;
  const auto with_margin = [&](int64_t side) {
    return static_cast<int64_t>(static_cast<double>(side) / preprocessing.crop_fraction);
  };
  Size2 cover(with_margin(size.height), with_margin(size.width));
  if (preprocessing.framing == Framing::Stretch) return cover;
  if (image.height * cover.width > image.width * cover.height) {
    cover.height = cover.width * image.height / image.width;
  } else {
    cover.width = cover.height * image.width / image.height;
  }
  const bool loses_most = cover.height > 2 * size.height || cover.width > 2 * size.width;
  return preprocessing.framing == Framing::Auto && loses_most ? size : cover;
}

Tensor batch_of(const Image& fitted, const Preprocessing& preprocessing) {
  Tensor batch = Tensor::empty(preprocessing.batch_shape(1));
  preprocessing.standardise(fitted, batch.mutable_values());
  return batch;
}

}  // namespace

Framing framing_named(const std::string& name) {
  const auto index = std::ranges::find(kFramingNames, name) - kFramingNames.begin();
  if (index == std::ssize(kFramingNames))
    fail("the framing '{}' is not crop, stretch or auto", name);
  return static_cast<Framing>(index);
}

std::string_view to_string(Framing framing) { return kFramingNames[static_cast<int>(framing)]; }

std::string to_string(Size2 size) { return fmt::format("{}x{}", size.height, size.width); }

void Preprocessing::validate() const {
  constexpr int64_t kLargestSide = 8192;
  if (std::min(size.height, size.width) < 1 || std::max(size.height, size.width) > kLargestSide) {
    fail("an input of {}x{} is not within 1 to {} pixels a side", size.height, size.width,
         kLargestSide);
  }
  if (crop_fraction < 0.1 || crop_fraction > 1) {
    fail("a crop fraction of {} is not from 0.1 to 1", crop_fraction);
  }
  const auto is_finite = [](float value) { return std::isfinite(value); };
  if (channels() < 1 || channels() > kMostChannels || deviation.size() != mean.size() ||
      std::ranges::min(deviation) <= 0 || !std::ranges::all_of(mean, is_finite) ||
      !std::ranges::all_of(deviation, is_finite)) {
    fail("preprocessing needs a mean and a positive deviation for each of 1 to {} channels",
         kMostChannels);
  }
  for (const ValueRange& range : value_ranges) {
    if (!is_finite(range.span()) || range.span() <= 0)
      fail("a range of values cannot run from {} to {}", range.low, range.high);
  }
}

Image Preprocessing::fit(Image image) const {
  image = with_channels(over_white(in_known_units(std::move(image), value_ranges)), channels());
  image.shown_range.reset();
  if (crop_fraction == 1 && image.height == size.height && image.width == size.width) return image;

  const Size2 framed = framed_size(image, *this);
  // Halves round to even, as in torchvision.
  const auto margin = [](int64_t spare) { return std::llrint(static_cast<double>(spare) / 2); };
  const Box centre{margin(framed.height - size.height), margin(framed.width - size.width),
                   size.height, size.width};
  return resize_and_crop(image, framed, centre, filter);
}

Image Preprocessing::fit(Image image, const Path& file) const {
  try {
    return fit(std::move(image));
  } catch (const Error& error) {
    fail("cannot use {}: {}", file.empty() ? "an image" : file.string(), error.what());
  }
}

Image Preprocessing::decode(const Path& file) const {
  // The decoder's shrinking is coarser than the filter's, so it stops at twice the size.
  const double side = static_cast<double>(std::max(size.height, size.width)) / crop_fraction;
  return load_in_srgb(file, 2 * std::llround(side));
}

void Preprocessing::standardise(const Image& fitted, std::span<float> out) const {
  if (fitted.height != size.height || fitted.width != size.width || fitted.channels != channels()) {
    fail("an image of {}x{}x{} has not been fitted to the input; call prepare_images() first",
         fitted.height, fitted.width, fitted.channels);
  }
  const size_t step = mean.size();
  with_value_type(fitted.depth, [&]<class T>(T) {
    const T* values = fitted.at<T>(0, 0);
    for (size_t c = 0; c < step; ++c) {
      const float scale = 1 / (full_range(fitted.depth).high * deviation[c]);
      const float shift = -mean[c] / deviation[c];
      for (size_t i = c; i < out.size(); i += step)
        out[i] = static_cast<float>(values[i]) * scale + shift;
    }
  });
}

Tensor Preprocessing::to_tensor(const Image& image) const { return batch_of(fit(image), *this); }

Tensor Preprocessing::to_tensor(const Path& file) const { return batch_of(load(file), *this); }

}  // namespace fovea
