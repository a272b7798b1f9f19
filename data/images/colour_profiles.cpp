// ICC profiles for the colours that a file states in other ways.
#include <lcms2.h>

#include <map>
#include <memory>

#include "data/images/colour.h"

namespace fovea {
namespace {

using Curve = std::unique_ptr<cmsToneCurve, decltype(&cmsFreeToneCurve)>;

Curve srgb_curve() {
  constexpr int kIec61966 = 4;  // The type of curve, in Little CMS's numbers.
  constexpr std::array kParameters{2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045};
  return {cmsBuildParametricToneCurve(nullptr, kIec61966, kParameters.data()), cmsFreeToneCurve};
}

Curve power_curve(double gamma) { return {cmsBuildGamma(nullptr, gamma), cmsFreeToneCurve}; }

/// The two curves of ITU-R BT.2100, over the light of diffuse white by BT.2408.
double perceptual_quantiser(double signal) {
  const double root = std::pow(signal, 1 / 78.84375);
  const double share = std::max(root - 0.8359375, 0.0) / (18.8515625 - 18.6875 * root);
  return 10'000 * std::pow(share, 1 / 0.1593017578125) / 203;
}
double hybrid_log_gamma(double signal) {
  const double scene = signal <= 0.5
                           ? signal * signal / 3
                           : (std::exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12;
  return std::pow(scene / 0.265, 1.2);
}

/// Highlights above diffuse white are cut off.
Curve high_range_curve(double (*light)(double)) {
  std::array<uint16_t, 1024> table{};
  for (size_t i = 0; i < table.size(); ++i)
    table[i] = nearest<uint16_t>(
        static_cast<float>(65535 * light(static_cast<double>(i) / (table.size() - 1))));
  return {cmsBuildTabulatedToneCurve16(nullptr, table.size(), table.data()), cmsFreeToneCurve};
}

/// Null for sRGB's own, and for those of video, which viewers take as sRGB's.
Curve curve_of_code_point(int transfer) {
  if (transfer == 4) return power_curve(2.2);
  if (transfer == 5) return power_curve(2.8);
  if (transfer == 8) return power_curve(1);
  if (transfer == 16) return high_range_curve(perceptual_quantiser);
  if (transfer == 17) return power_curve(2.6);
  if (transfer == 18) return high_range_curve(hybrid_log_gamma);
  return {nullptr, cmsFreeToneCurve};
}

Chromaticities primaries_of_code_point(int code) {
  static const std::map<int, Chromaticities> known{
      {4, {0.310, 0.316, 0.67, 0.33, 0.21, 0.71, 0.14, 0.08}},         // NTSC of 1953
      {5, {0.3127, 0.329, 0.64, 0.33, 0.29, 0.60, 0.15, 0.06}},        // PAL
      {6, {0.3127, 0.329, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07}},      // NTSC
      {7, {0.3127, 0.329, 0.63, 0.34, 0.31, 0.595, 0.155, 0.07}},      // SMPTE 240M
      {9, {0.3127, 0.329, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046}},   // BT.2020
      {11, {0.314, 0.351, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06}},       // DCI-P3
      {12, {0.3127, 0.329, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06}},      // Display P3
      {22, {0.3127, 0.329, 0.63, 0.34, 0.295, 0.605, 0.155, 0.077}}};  // EBU 3213
  return known.contains(code) ? known.at(code) : kSrgbPrimaries;
}

std::string bytes_of(cmsHPROFILE profile) {
  if (profile == nullptr) return "";
  cmsUInt32Number size = 0;
  cmsSaveProfileToMem(profile, nullptr, &size);
  std::string bytes(size, '\0');
  cmsSaveProfileToMem(profile, bytes.data(), &size);
  cmsCloseProfile(profile);
  // With a fixed date in place of the time of day, the same colours give the same bytes.
  constexpr size_t kDateAt = 24;
  if (size > 0) bytes.replace(kDateAt, 12, "\x07\xD0\0\1\0\1\0\0\0\0\0\0", 12);
  return bytes;
}

std::string profile_of(const Chromaticities& xy, Curve curve, bool is_grey) {
  const auto is_near = [](double a, double b) { return std::abs(a - b) < 0.002; };
  if (!curve && (is_grey || std::ranges::equal(xy, kSrgbPrimaries, is_near))) return "";
  if (!curve) curve = srgb_curve();
  if (is_grey) return bytes_of(cmsCreateGrayProfile(cmsD50_xyY(), curve.get()));
  if (xy[1] <= 0) return "";
  const cmsCIExyY white{xy[0], xy[1], 1};
  const cmsCIExyYTRIPLE primaries{{xy[2], xy[3], 1}, {xy[4], xy[5], 1}, {xy[6], xy[7], 1}};
  const std::array curves{curve.get(), curve.get(), curve.get()};
  return bytes_of(cmsCreateRGBProfile(&white, &primaries, curves.data()));
}

}  // namespace

std::string profile_from_gamma(const Chromaticities& primaries, std::optional<double> gamma,
                               bool is_grey) {
  // Programs write a gamma of 2.2 and nothing else where they mean sRGB.
  const bool is_srgb = !gamma || (std::abs(*gamma - 2.2) < 0.05 &&
                                  profile_from_gamma(primaries, std::nullopt, is_grey).empty());
  return profile_of(primaries, is_srgb ? Curve(nullptr, cmsFreeToneCurve) : power_curve(*gamma),
                    is_grey);
}

std::string profile_from_code_points(int primaries, int transfer, bool is_grey) {
  return profile_of(primaries_of_code_point(primaries), curve_of_code_point(transfer), is_grey);
}

}  // namespace fovea
