// Colour management, through Little CMS. However a file states its colours, they become an ICC
// profile, so that there is one thing to apply and one to pass on.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "data/image.h"

namespace fovea {

/// The CIE x and y of white, red, green and blue.
using Chromaticities = std::array<double, 8>;
constexpr Chromaticities kSrgbPrimaries{0.3127, 0.329, 0.64, 0.33, 0.30, 0.60, 0.15, 0.06};
constexpr Chromaticities kAdobeRgbPrimaries{0.3127, 0.329, 0.64, 0.33, 0.21, 0.71, 0.15, 0.06};

/// For values whose power `gamma` is the light, or with no gamma for sRGB's curve. These give an
/// empty profile for what is as good as sRGB, and for numbers that make no sense.
std::string profile_from_gamma(const Chromaticities& primaries, std::optional<double> gamma,
                               bool is_grey);
/// From the code points of ITU-T H.273, which HEIC and AVIF call nclx, and PNG cICP.
std::string profile_from_code_points(int primaries, int transfer, bool is_grey);

/// Whether the profile is for this kind of pixels.
bool describes(std::string_view profile, const Image& image);

/// A profile that is damaged or does not describe the image changes nothing, as in a viewer. Nor
/// does that of a deep grey image or of bands, whose values are measurements.
Image in_srgb(Image image, const std::string& profile);
/// From four channels that hold amounts of ink, with or without a press's profile.
Image srgb_from_cmyk(const Image& inks, const std::string& profile);
/// From CIELAB in 8 or 16 bits, with a and b offset as ICC has them.
Image srgb_from_lab(const Image& lab);

}  // namespace fovea
