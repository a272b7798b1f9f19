// What a deep image's values mean. At 8 bits, black is 0 and white 255. A file of 16 bits seldom
// says where its white is: a camera or an X-ray may fill 12 of them, and a thermal picture a narrow
// band in the middle. See docs/images.md.
#pragma once

#include <optional>

#include "data/image.h"

namespace fovea {

/// A float image marks a pixel that has no value with NaN, or with a huge number.
constexpr float kNoValue = 1e30F;
inline bool has_value(float value) { return std::abs(value) < kNoValue; }

/// Widens a range of one value, so that its span can be divided by.
ValueRange with_some_span(ValueRange range);
/// 0 to the type's largest value, or to 1 for floats.
ValueRange full_range(Depth depth);
/// The value of alpha where nothing shows through.
float opaque_alpha(const Image& image);

/// The least and greatest value, alpha aside.
ValueRange extremes(const Image& image);
/// The same without what lies far from all the rest: a few hot pixels, or one constant value, such
/// as a border, a burnt-in mark or a sign for no data.
ValueRange without_strays(const Image& image);
/// From 0 to the white that the file states, or else to that of the fewest bits that hold the
/// values. For values that have no such range, as negative ones do not, it gives the extremes.
ValueRange nominal_range(const Image& image);
/// The nominal range, strays aside, if the picture shows in it,
/// and nothing if its black and white are unknown.
std::optional<ValueRange> evident_range(const Image& image);
/// The evident range, or else the extremes without strays.
ValueRange viewing_range(const Image& image);

/// Maps `from` onto the full range of `depth`. There is one range for all colours, or one for each.
/// A pixel with no value becomes black.
Image rescaled(const Image& image, std::span<const ValueRange> from, Depth depth);
inline Image rescaled(const Image& image, const ValueRange& from, Depth depth) {
  return rescaled(image, std::span(&from, 1), depth);
}

/// In 8-bit RGB, by the viewing range. Of many bands it shows the first three.
Image as_seen(Image image);
/// For a model that knows only 8-bit pictures. It throws unless the range is evident.
Image in_8_bits(Image image);
/// Such as "16-bit values from 7200 to 7400".
std::string describe_values(const Image& image);

}  // namespace fovea
