#include "data/images/depth.h"

#include <array>

#include "tensor/error.h"

namespace fovea {
namespace {

/// Calls `action` with each value other than alpha, as a float.
template <class Action>
void for_each_colour_value(const Image& image, const Action& action) {
  const int64_t colours = image.colours();
  with_value_type(image.depth, [&]<class T>(T) {
    const std::span<const T> values = image.values<T>();
    for (size_t pixel = 0; pixel < values.size(); pixel += image.channels) {
      for (int64_t c = 0; c < colours; ++c) action(static_cast<float>(values[pixel + c]));
    }
  });
}

/// An 8-bit picture that is saved in 16 bits has every value multiplied by 257, or by 256.
bool is_widened_from_bytes(const Image& image) {
  if (image.depth != Depth::U16) return false;
  const auto all_divide_by = [&](int factor) {
    return std::ranges::all_of(image.values<uint16_t>(),
                               [=](int value) { return value % factor == 0 || value == 65535; });
  };
  return all_divide_by(257) || all_divide_by(256);
}

/// Where the file, or its very values, leave no doubt.
std::optional<ValueRange> certain_range(const Image& image) {
  if (image.stated_white > 0) return ValueRange{0, image.stated_white};
  if (!image.is_deep() || is_widened_from_bytes(image)) return full_range(image.depth);
  return std::nullopt;
}

std::optional<ValueRange> range_that_holds(const ValueRange& values, Depth depth) {
  if (depth == Depth::F32 && values.is_of_fractions()) return ValueRange{0, 1};
  if (values.low < 0) return std::nullopt;
  for (const int bits : {8, 10, 12, 14, 16}) {
    const auto white = static_cast<float>((1 << bits) - 1);
    if (values.high <= white) return ValueRange{0, white};
  }
  return std::nullopt;
}

/// The values that fall into one part of a range.
struct Bin {
  void add(const Bin& other) {
    count += other.count;
    range = range.joined(other.range);
  }

  int64_t count = 0;
  ValueRange range{kNoValue, -kNoValue};
};

/// The values within `all`, as those below its widest gap and those above.
std::pair<Bin, Bin> split_at_widest_gap(const Image& image, const ValueRange& all) {
  std::vector<Bin> bins(16);
  for_each_colour_value(image, [&](float value) {
    if (value >= all.low && value <= all.high)
      bins[static_cast<size_t>((value - all.low) / all.span() * 15)].add({1, {value, value}});
  });
  std::erase_if(bins, [](const Bin& bin) { return bin.count == 0; });
  const auto gap_before = [&](size_t i) { return bins[i].range.low - bins[i - 1].range.high; };
  size_t widest = 1;
  for (size_t i = 2; i < bins.size(); ++i) widest = gap_before(i) > gap_before(widest) ? i : widest;
  std::pair<Bin, Bin> sides;
  for (size_t i = 0; i < bins.size(); ++i) (i < widest ? sides.first : sides.second).add(bins[i]);
  return sides;
}

bool strays_from(const Bin& side, const Bin& rest) {
  const auto is_speck = [](const Bin& one, const Bin& other) {
    return 1000 * one.count <= other.count;
  };
  constexpr int64_t kFewestUsual = 64;  // Fewer values cannot show what is usual.
  return rest.count >= kFewestUsual && rest.range.span() > 0 && !is_speck(rest, side) &&
         (side.range.span() == 0 || is_speck(side, rest));
}

/// Whether only a few pixels, which may be hot ones, are brighter than `dark`.
bool is_nearly_black(const Image& image, float dark) {
  int64_t brighter = 0;
  for_each_colour_value(image, [&](float value) { brighter += value > dark ? 1 : 0; });
  return 200 * brighter < image.height * image.width * image.colours();
}

template <class From, class To>
void rescale(const Image& image, std::span<const ValueRange> ranges, Image& result) {
  const float white = full_range(result.depth).high;
  const std::span<const From> from = image.values<From>();
  const std::span<To> to = result.values<To>();
  for (int64_t c = 0; c < image.channels; ++c) {
    const ValueRange range =
        c < image.colours() ? ranges[c % ranges.size()] : ValueRange{0, opaque_alpha(image)};
    const float scale = white / range.span();
    for (size_t i = c; i < from.size(); i += image.channels) {
      const float value = (static_cast<float>(from[i]) - range.low) * scale;
      to[i] = nearest<To>(has_value(from[i]) ? value : 0);
    }
  }
}

}  // namespace

ValueRange with_some_span(ValueRange range) {
  if (range.span() <= 0) range.high = range.low + std::max(1.0F, std::abs(range.low));
  return range;
}

ValueRange full_range(Depth depth) {
  return with_value_type(depth, []<class T>(T) {
    return ValueRange{
        0, std::is_floating_point_v<T> ? 1 : static_cast<float>(std::numeric_limits<T>::max())};
  });
}

float opaque_alpha(const Image& image) {
  if (image.stated_white > 0) return image.stated_white;
  const ValueRange full = full_range(image.depth);
  if (!image.is_deep() || !image.has_alpha()) return full.high;
  // Where colours and alpha both fill only 12 bits, say, alpha is on the colours' scale.
  const ValueRange alpha = extremes(channels_of(image, image.colours()));
  if (alpha.high == 0) return full.high;
  return range_that_holds(alpha.joined(extremes(image)), image.depth).value_or(full).high;
}

ValueRange extremes(const Image& image) {
  ValueRange range{kNoValue, -kNoValue};
  for_each_colour_value(image, [&](float value) {
    if (has_value(value)) range = range.joined({value, value});
  });
  return range.span() >= 0 ? range : ValueRange{0, 0};
}

ValueRange without_strays(const Image& image) {
  constexpr float kLeastGap = 0.4F;  // Under a half, as there may be strays at both ends.
  ValueRange range = extremes(image);
  for (int round = 0; round < 4 && range.span() > 0; ++round) {
    const auto [low, high] = split_at_widest_gap(image, range);
    if (high.range.low - low.range.high < kLeastGap * range.span()) break;
    if (!strays_from(low, high) && !strays_from(high, low)) break;
    range = strays_from(low, high) ? high.range : low.range;
  }
  return range;
}

ValueRange nominal_range(const Image& image) {
  if (const std::optional<ValueRange> certain = certain_range(image)) return *certain;
  const ValueRange values = extremes(image);
  return range_that_holds(values, image.depth).value_or(with_some_span(values));
}

std::optional<ValueRange> evident_range(const Image& image) {
  constexpr float kLeastContrast = 0.08F;  // Just over what 12 bits fill of 16.
  if (const std::optional<ValueRange> certain = certain_range(image)) return certain;
  const ValueRange values = without_strays(image);
  const std::optional<ValueRange> range = range_that_holds(values, image.depth);
  if (!range || values.span() == 0) return range;
  const float least_span = kLeastContrast * range->span();
  const bool is_faint = values.span() < least_span || is_nearly_black(image, least_span);
  return is_faint ? std::nullopt : range;
}

ValueRange viewing_range(const Image& image) {
  const std::optional<ValueRange> evident = evident_range(image);
  return evident ? *evident : with_some_span(without_strays(image));
}

Image rescaled(const Image& image, std::span<const ValueRange> from, Depth depth) {
  Image result(image.height, image.width, image.channels, depth, image.kind);
  if (result.is_deep()) result.stated_white = full_range(depth).high;
  with_value_type(image.depth, [&]<class From>(From) {
    with_value_type(depth, [&]<class To>(To) { rescale<From, To>(image, from, result); });
  });
  return result;
}

Image as_seen(Image image) {
  if (image.colours() > 3) image = channels_of(image, 0, 3);
  if (!image.is_deep()) return with_channels(over_white(std::move(image)), 3);
  const ValueRange range = viewing_range(image);
  Image seen = as_seen(rescaled(image, range, Depth::U8));
  seen.shown_range = range;
  return seen;
}

Image in_8_bits(Image image) {
  if (!image.is_deep()) return image;
  if (const std::optional<ValueRange> range = evident_range(image))
    return rescaled(image, *range, Depth::U8);
  fail(
      "it has {}, which do not say where black and white are, and the model knows only 8-bit "
      "pictures: save it in 8 bits, or train a model on such files",
      describe_values(image));
}

std::string describe_values(const Image& image) {
  constexpr std::array kNames{"8-bit", "16-bit", "signed 16-bit", "32-bit floating-point"};
  const ValueRange values = extremes(image);
  return fmt::format("{} values from {:g} to {:g}", kNames[static_cast<int>(image.depth)],
                     values.low, values.high);
}

}  // namespace fovea
