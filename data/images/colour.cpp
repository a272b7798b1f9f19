#include "data/images/colour.h"

#include <lcms2.h>

#include <map>
#include <memory>
#include <mutex>

#include "data/images/depth.h"

namespace fovea {
namespace {

using Profile = std::unique_ptr<void, decltype(&cmsCloseProfile)>;
using Transform = std::shared_ptr<void>;

/// Little CMS's name for an image's layout.
uint32_t format_of(int colour_space, const Image& image, int64_t colours) {
  return FLOAT_SH(image.depth == Depth::F32 ? 1 : 0) | COLORSPACE_SH(colour_space) |
         EXTRA_SH(image.channels - colours) | CHANNELS_SH(colours) | BYTES_SH(size_of(image.depth));
}

/// sRGB, or grey with its curve.
Profile target_profile(uint32_t format) {
  Profile srgb(cmsCreate_sRGBProfile(), cmsCloseProfile);
  if (T_COLORSPACE(format) != PT_GRAY) return srgb;
  const auto* curve = static_cast<const cmsToneCurve*>(cmsReadTag(srgb.get(), cmsSigRedTRCTag));
  return {cmsCreateGrayProfile(cmsD50_xyY(), curve), cmsCloseProfile};
}

/// Null if the profile cannot be used. Without its cache, threads can share a transform.
Transform make_transform(const Profile& source, uint32_t from, uint32_t to) {
  if (!source) return nullptr;
  cmsHTRANSFORM transform = cmsCreateTransform(source.get(), from, target_profile(to).get(), to,
                                               INTENT_PERCEPTUAL, cmsFLAGS_NOCACHE);
  return transform != nullptr ? Transform(transform, cmsDeleteTransform) : nullptr;
}

/// Most profiles in photos are some maker's sRGB, which would only cost time and add rounding.
bool is_srgb(const Profile& profile) {
  const Transform transform = make_transform(profile, TYPE_RGB_8, TYPE_RGB_8);
  if (!transform) return false;
  std::vector<uint8_t> colours;
  constexpr int kLevels = 6;
  for (int i = 0; i < kLevels * kLevels * kLevels; ++i) {
    for (const int level : {i % kLevels, i / kLevels % kLevels, i / kLevels / kLevels})
      colours.push_back(255 * level / (kLevels - 1));
  }
  std::vector<uint8_t> seen(colours.size());
  cmsDoTransform(transform.get(), colours.data(), seen.data(), colours.size() / 3);
  return std::ranges::equal(colours, seen, [](int a, int b) { return std::abs(a - b) <= 3; });
}

/// Null if there is nothing to do. Making one takes longer than a small picture does, and the
/// pictures of a data set share a few profiles.
Transform transform_for(const std::string& bytes, uint32_t from, uint32_t to) {
  constexpr size_t kMostKept = 32;
  static std::map<std::tuple<std::string, uint32_t, uint32_t>, Transform> kept;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (kept.size() > kMostKept) kept.clear();
  const auto [entry, is_new] = kept.try_emplace({bytes, from, to});
  if (is_new) {
    const Profile profile(cmsOpenProfileFromMem(bytes.data(), bytes.size()), cmsCloseProfile);
    if (!is_srgb(profile)) entry->second = make_transform(profile, from, to);
  }
  return entry->second;
}

/// `to` may be `from`. Alpha is left as it is.
void apply(const Transform& transform, const Image& from, Image& to) {
  for (int64_t row = 0; row < from.height; ++row)
    cmsDoTransform(transform.get(), from.at(row, 0), to.at(row, 0), from.width);
}

/// With no profile, each ink takes away its share of one primary, and black of all three.
void mix_inks(const Image& inks, Image& rgb) {
  const float full = full_range(inks.depth).high;
  with_value_type(inks.depth, [&]<class T>(T) {
    const std::span<const T> ink = inks.values<T>();
    const std::span<T> light = rgb.values<T>();
    for (size_t i = 0; i < light.size(); ++i) {
      const size_t pixel = i / 3 * 4;
      light[i] = nearest<T>((full - ink[pixel + i % 3]) * (full - ink[pixel + 3]) / full);
    }
  });
}

}  // namespace

// A profile's header names the kind of pixels that it describes.
bool describes(std::string_view profile, const Image& image) {
  return profile.size() > 20 && image.kind == Channels::Colour &&
         profile.substr(16, 4) == (image.colours() == 1 ? "GRAY" : "RGB ");
}

Image in_srgb(Image image, const std::string& profile) {
  const bool is_grey = image.colours() == 1;
  if (!describes(profile, image) || (is_grey && image.is_deep()) || image.depth == Depth::I16)
    return image;
  const uint32_t format = format_of(is_grey ? PT_GRAY : PT_RGB, image, image.colours());
  const Transform transform = transform_for(profile, format, format);
  if (!transform) return image;
  const ValueRange full = full_range(image.depth);
  const ValueRange own = evident_range(image).value_or(full);
  const bool was_stated = image.stated_white > 0;
  if (own != full) image = rescaled(image, own, image.depth);
  apply(transform, image, image);
  if (own == full || was_stated) return image;
  // A white that was inferred may differ within a data set, so the values keep their units.
  image = rescaled(image, {0, full.high * full.high / own.high}, image.depth);
  image.stated_white = 0;
  return image;
}

Image srgb_from_cmyk(const Image& inks, const std::string& profile) {
  Image rgb(inks.height, inks.width, 3, inks.depth);
  const Transform transform =
      transform_for(profile, format_of(PT_CMYK, inks, 4), format_of(PT_RGB, rgb, 3));
  if (transform) {
    apply(transform, inks, rgb);
  } else {
    mix_inks(inks, rgb);
  }
  return rgb;
}

Image srgb_from_lab(const Image& lab) {
  Image rgb(lab.height, lab.width, 3, lab.depth);
  apply(make_transform({cmsCreateLab4Profile(nullptr), cmsCloseProfile}, format_of(PT_Lab, lab, 3),
                       format_of(PT_RGB, rgb, 3)),
        lab, rgb);
  return rgb;
}

}  // namespace fovea
