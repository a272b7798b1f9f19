// Colours, however a file states them.
#include "data/images/colour.h"

#include <lcms2.h>

#include "data/loading/preprocessing.h"
#include "tests/command.h"
#include "tests/image_files.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("colour");

using Fixture = ImageFileFixture;
using namespace std::string_literals;

std::string bytes_of(cmsHPROFILE profile) {
  cmsUInt32Number size = 0;
  cmsSaveProfileToMem(profile, nullptr, &size);
  std::string bytes(size, '\0');
  cmsSaveProfileToMem(profile, bytes.data(), &size);
  cmsCloseProfile(profile);
  return bytes;
}

/// A press whose inks are all grey: full cyan prints L* = 50, which is 119 in sRGB.
std::string press_profile() {
  cmsHPROFILE profile = cmsCreateProfilePlaceholder(nullptr);
  cmsSetProfileVersion(profile, 2.4);
  cmsSetDeviceClass(profile, cmsSigOutputClass);
  cmsSetColorSpace(profile, cmsSigCmykData);
  cmsSetPCS(profile, cmsSigLabData);
  std::vector<uint16_t> corners;
  for (int inks = 0; inks < 16; ++inks) {
    const uint16_t lightness = inks == 0 ? 0xFF00 : 0x7F80;
    corners.insert(corners.end(), {inks % 2 == 1 ? uint16_t{0} : lightness, 0x8000, 0x8000});
  }
  cmsPipeline* table = cmsPipelineAlloc(nullptr, 4, 3);
  cmsPipelineInsertStage(table, cmsAT_END, cmsStageAllocToneCurves(nullptr, 4, nullptr));
  cmsPipelineInsertStage(table, cmsAT_END,
                         cmsStageAllocCLut16bit(nullptr, 2, 4, 3, corners.data()));
  cmsPipelineInsertStage(table, cmsAT_END, cmsStageAllocToneCurves(nullptr, 3, nullptr));
  cmsWriteTag(profile, cmsSigAToB0Tag, table);
  cmsPipelineFree(table);
  return bytes_of(profile);
}

std::string with_profile(std::string jpeg, const std::string& profile) {
  const std::string segment = "ICC_PROFILE\0\1\1"s + profile;
  return jpeg.insert(2, "\xFF\xE2" + big_endian(segment.size() + 2).substr(2) + segment);
}

/// Checks what a classifier is given, and how the resized files look.
void check_is_seen_as(const Fixture& fixture, const std::string& file, const Bytes& srgb,
                      int tolerance = 3) {
  CHECK(is_near(Preprocessing{.size = 16}.load(fixture.save(file)).at(2, 8), srgb, tolerance));
  for (const std::string command : {"upscale --model bicubic", "downscale --scale 2"}) {
    for (const char* out : {"out.png", "out.jpg"}) {
      run_fovea(fixture.folder, command + " a.JPEG --json --out " + out).result();
      CHECK(is_near(load_image(fixture.folder / out).at(2, 2), srgb, tolerance));
    }
  }
}

TEST_CASE_FIXTURE(Fixture, "inks go through the press's profile") {
  const std::string cyan = jpeg_of(flat_image(16, {0, 255, 255, 255}), JCS_CMYK, JCS_CMYK);
  check_is_seen_as(*this, cyan, {0, 255, 255});
  check_is_seen_as(*this, with_profile(cyan, press_profile()), {119, 119, 119}, 8);
}

// By the matrices of CSS Color 4, (200, 80, 60) in Display P3 is (216, 69, 50) in sRGB.
TEST_CASE_FIXTURE(Fixture, "Display P3, by a profile and by a PNG's code points") {
  const Image stored = flat_image(16, {200, 80, 60});
  const std::string profile = profile_from_code_points(12, 13, /*is_grey=*/false);
  check_is_seen_as(*this, with_profile(jpeg_of(stored, JCS_RGB, JCS_YCbCr), profile),
                   {216, 69, 50});
  save_image(folder / "plain.png", stored);
  constexpr size_t kAfterHeader = 33;
  check_is_seen_as(
      *this,
      read_file(folder / "plain.png").insert(kAfterHeader, png_chunk("cICP", "\x0C\x0D\0\1"s)),
      {216, 69, 50});
}

TEST_CASE_FIXTURE(Fixture, "a PNG's gamma") {
  const auto seen = [&](uint32_t gamma) {
    return *view(grey_png(1, 1, 8, "\0\x80"s, png_chunk("gAMA", big_endian(gamma)))).at(0, 0);
  };
  CHECK(seen(100'000) == 188);
  CHECK(seen(45'455) == 128);
}

TEST_CASE_FIXTURE(Fixture,
                  "a HEIC or an AVIF with only code points" * doctest::skip(!FOVEA_HAS_HEIF)) {
  for (const char* name : {"turned.heic", "turned.avif"}) {
    std::string file = read_file(stored_file(name));
    file[file.find("nclx") + 5] = 12;  // Display P3, in which its (200, 30, 30) is redder.
    check_is_seen_as(*this, file, {219, 0, 12}, 8);
  }
}

TEST_CASE_FIXTURE(Fixture, "a profile of sRGB, or a damaged one, changes nothing") {
  const std::string jpeg = jpeg_of(flat_image(16, {200, 80, 60}), JCS_RGB, JCS_YCbCr);
  const std::string srgb = bytes_of(cmsCreate_sRGBProfile());
  for (const std::string& profile : {srgb, srgb.substr(0, 140)})
    CHECK(view(with_profile(jpeg, profile)) == view(jpeg));
}

TEST_CASE("12 bits in a 16-bit file are converted as 12 bits") {
  const std::string linear = profile_from_gamma(kSrgbPrimaries, 1.0, /*is_grey=*/false);
  Image image(1, 2, 3, Depth::U16);
  std::ranges::copy(std::array{884, 884, 884, 4095, 4095, 4095}, image.values<uint16_t>().begin());
  const Image converted = in_srgb(image, linear);
  CHECK(*converted.at<uint16_t>(0, 0) == doctest::Approx(128.0 / 255 * 4095).epsilon(0.005));
  CHECK(*converted.at<uint16_t>(0, 1) == 4095);
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
