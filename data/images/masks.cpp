#include "data/masks.h"

#include <array>

#include "data/images/depth.h"
#include "data/images/drawing.h"
#include "data/resize.h"
#include "tensor/error.h"

namespace fovea {
namespace {

/// Calls `action` with each pixel's value, row by row.
template <class Action>
void for_each_mask_value(const Image& image, const Path& file, Action action) {
  if (image.kind != Channels::Colour || (image.is_deep() && image.colours() > 1))
    fail("cannot use {} as a mask: it must be grey, or in colours of 8 bits", file.string());
  const bool has_colour = image.colours() == 3;
  // Some programs draw a mask in one colour on a transparent ground.
  const bool has_alpha = image.has_alpha();
  with_value_type(image.depth, [&]<class T>(T) {
    const std::span<const T> values = image.values<T>();
    for (size_t i = 0; i < values.size(); i += image.channels) {
      const T* pixel = &values[i];
      const auto level = static_cast<double>(pixel[0]);
      if (level != std::floor(level) || std::abs(level) >= MaskCoding::kColour)
        fail("cannot use {} as a mask: {} is not a whole number", file.string(), level);
      const auto whole = [&](int c) { return static_cast<int32_t>(pixel[c]); };
      if (has_alpha && pixel[image.channels - 1] == 0) {
        action(0);
      } else if (has_colour && (pixel[0] != pixel[1] || pixel[1] != pixel[2])) {
        action(MaskCoding::kColour + (whole(0) << 16) + (whole(1) << 8) + whole(2));
      } else {
        action(whole(0));
      }
    }
  });
}

/// A mask that is all black but partly transparent is drawn in its alpha channel.
Image load_values(const Path& file, bool by_colour) {
  Image image = by_colour ? load_as_stored(file).image : load_indexed(file);
  if (!image.has_alpha()) return image;
  Image alpha = channels_of(image, image.colours());
  const bool is_black = extremes(image).high == 0;
  if (is_black && extremes(alpha).span() > 0) return alpha;
  return image;
}

uint8_t class_of_value(int32_t value, const MaskCoding& coding, const Path& file) {
  if (coding.is_soft) value = (value & 0xFF) < 128 ? 0 : 255;
  if (value == coding.ignored) return kIgnoredPixel;
  const auto found = std::ranges::find(coding.values, value);
  if (found == coding.values.end())
    fail("the mask {} has the value {}, which is no class", file.string(), mask_value_name(value));
  return static_cast<uint8_t>(found - coding.values.begin());
}

struct Tint {
  std::string_view name;
  Colour colour;
};

constexpr std::array<Tint, 10> kTints{{{"orange", {255, 140, 0}},
                                       {"blue", {0, 90, 255}},
                                       {"green", {0, 200, 70}},
                                       {"magenta", {255, 0, 220}},
                                       {"yellow", {255, 240, 0}},
                                       {"cyan", {0, 230, 240}},
                                       {"red", {230, 0, 0}},
                                       {"purple", {120, 0, 200}},
                                       {"lime", {170, 255, 80}},
                                       {"pink", {255, 170, 190}}}};

const Tint& tint_of(int64_t label) { return kTints[(label - 1) % kTints.size()]; }

}  // namespace

MaskContents inspect_mask(const Path& file, bool by_colour) {
  constexpr size_t kMostValues = 1000;
  const Image stored = load_values(file, by_colour);
  std::vector<int32_t> values;
  values.reserve(stored.height * stored.width);
  for_each_mask_value(stored, file, [&](int32_t value) { values.push_back(value); });

  MaskContents contents;
  const int64_t width = stored.width;
  for (int64_t start = 0, end = 0;
       start < std::ssize(values) && contents.pixels.size() < kMostValues; start = end) {
    const int32_t value = values[start];
    bool is_flat = false;
    for (end = start + 1; end % width != 0 && values[end] == value; ++end)
      is_flat = is_flat ||
                (end >= width && values[end - width] == value && values[end - width - 1] == value);
    contents.pixels[value] += end - start;
    if (is_flat) contents.flat_values.insert(value);
  }
  if (stored.colours() == 3 || load_kind(file).colours() == 1) return contents;
  for_each_mask_value(load_as_stored(file).image, file, [&, i = size_t{0}](int32_t colour) mutable {
    if (i == 0 || values[i] != values[i - 1]) contents.palette[values[i]] = colour;
    ++i;
  });
  return contents;
}

Image load_mask(const Path& file, const MaskCoding& coding) {
  const Image stored = load_values(file, coding.has_colours());
  Image mask(stored.height, stored.width, 1);
  uint8_t* next = mask.pixels.data();
  int32_t last = INT32_MIN;  // Most pixels repeat the one before.
  for_each_mask_value(stored, file, [&](int32_t value) {
    *next = value == last ? next[-1] : class_of_value(value, coding, file);
    last = value;
    ++next;
  });
  return mask;
}

Image resize_mask(const Image& mask, Size2 size) {
  Image resized(size.height, size.width, 1);
  for (int64_t row = 0; row < size.height; ++row) {
    const uint8_t* source = mask.at((2 * row + 1) * mask.height / (2 * size.height), 0);
    for (int64_t column = 0; column < size.width; ++column)
      *resized.at(row, column) = source[(2 * column + 1) * mask.width / (2 * size.width)];
  }
  return resized;
}

Image mask_from_logits(const Tensor& logits, Size2 size) {
  Image maps(logits.dim(1), logits.dim(2), logits.dim(3), Depth::F32, Channels::Bands);
  std::ranges::copy(logits.values(), maps.values<float>().begin());
  const BilinearSampler<float> sampler(maps);
  const auto source_of = [](int64_t at, int64_t from, int64_t to) {
    return (static_cast<float>(at) + 0.5F) * static_cast<float>(from) / static_cast<float>(to) -
           0.5F;
  };
  Image mask(size.height, size.width, 1);
  std::vector<float> pixel(maps.channels);
  for (int64_t row = 0; row < size.height; ++row) {
    const float y = source_of(row, maps.height, size.height);
    for (int64_t column = 0; column < size.width; ++column) {
      sampler.sample(y, source_of(column, maps.width, size.width), pixel.data());
      *mask.at(row, column) = static_cast<uint8_t>(std::ranges::max_element(pixel) - pixel.begin());
    }
  }
  return mask;
}

std::vector<double> class_shares(const Image& mask, size_t classes) {
  std::array<int64_t, 256> pixels{};
  for (const uint8_t label : mask.pixels) pixels[label] += 1;
  std::vector<double> shares(classes);
  for (size_t i = 0; i < classes; ++i)
    shares[i] = static_cast<double>(pixels[i]) / static_cast<double>(mask.pixels.size());
  return shares;
}

Image encode_mask(const Image& mask, const MaskCoding& coding) {
  const int32_t largest = std::ranges::max(coding.values);
  const bool has_colour = largest >= MaskCoding::kColour;
  Image image(mask.height, mask.width, has_colour ? 3 : 1,
              !has_colour && largest > 255 ? Depth::U16 : Depth::U8);
  for (size_t i = 0; i < mask.pixels.size(); ++i) {
    const int32_t value = coding.values.at(mask.pixels[i]);
    if (image.is_deep()) image.values<uint16_t>()[i] = static_cast<uint16_t>(value);
    for (int64_t c = 0; c < image.channels && !image.is_deep(); ++c) {
      image.pixels[i * image.channels + c] =
          static_cast<uint8_t>(value < MaskCoding::kColour ? value : value >> (16 - 8 * c));
    }
  }
  return image;
}

Image overlay_mask(Image picture, const Image& mask) {
  for (size_t i = 0; i < mask.pixels.size(); ++i) {
    const uint8_t label = mask.pixels[i];
    if (label == 0) continue;
    const Colour tint = label == kIgnoredPixel ? Colour{128, 128, 128} : tint_of(label).colour;
    for (size_t c = 0; c < 3; ++c)
      picture.pixels[3 * i + c] = static_cast<uint8_t>((picture.pixels[3 * i + c] + tint[c]) / 2);
  }
  return picture;
}

std::string_view overlay_colour(int64_t label) {
  return label == 0 ? "clear" : tint_of(label).name;
}

}  // namespace fovea
