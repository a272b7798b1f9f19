// Image files as cameras, phones and editors write them.
#include <stb_image_write.h>
#include <webp/encode.h>
#include <webp/mux.h>
#include <zlib.h>

#include <array>
#include <cstdio>

#include <jpeglib.h>  // After <cstdio>, which it needs.

#include "tests/command.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("formats");

using Bytes = std::vector<uint8_t>;
using namespace std::string_literals;

std::string big_endian(uint32_t number) {
  return {static_cast<char>(number >> 24), static_cast<char>(number >> 16),
          static_cast<char>(number >> 8), static_cast<char>(number)};
}

std::string exif_block(int orientation) {
  return "MM\0*\0\0\0\x08\0\1\x01\x12\0\3\0\0\0\1"s + big_endian(orientation << 16) + big_endian(0);
}

std::string png_chunk(const std::string& name, const std::string& data) {
  const std::string body = name + data;
  return big_endian(data.size()) + body +
         big_endian(crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size()));
}

/// Each row starts with its filter, 0.
std::string grey_png(uint32_t height, uint32_t width, char bits, const std::string& rows,
                     const std::string& more_chunks = "") {
  Bytes packed(compressBound(rows.size()));
  uLongf size = packed.size();
  compress(packed.data(), &size, reinterpret_cast<const Bytef*>(rows.data()), rows.size());
  return "\x89PNG\r\n\x1A\n" +
         png_chunk("IHDR", big_endian(width) + big_endian(height) + bits + big_endian(0)) +
         more_chunks + png_chunk("IDAT", {packed.data(), packed.data() + size}) +
         png_chunk("IEND", "");
}

/// 16x16 of one colour.
std::string flat_jpeg(const Bytes& colour, J_COLOR_SPACE given, J_COLOR_SPACE stored,
                      bool is_progressive = false) {
  jpeg_error_mgr errors{};
  jpeg_compress_struct jpeg{.err = jpeg_std_error(&errors)};
  jpeg_create_compress(&jpeg);
  uint8_t* buffer = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&jpeg, &buffer, &size);
  jpeg.image_width = jpeg.image_height = 16;
  jpeg.input_components = static_cast<int>(colour.size());
  jpeg.in_color_space = given;
  jpeg_set_defaults(&jpeg);
  jpeg_set_colorspace(&jpeg, stored);
  jpeg_set_quality(&jpeg, 100, TRUE);
  if (is_progressive) jpeg_simple_progression(&jpeg);
  jpeg_start_compress(&jpeg, TRUE);
  Bytes row;
  for (int i = 0; i < 16; ++i) row.insert(row.end(), colour.begin(), colour.end());
  uint8_t* rows = row.data();
  for (int i = 0; i < 16; ++i) jpeg_write_scanlines(&jpeg, &rows, 1);
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  std::string file(buffer, buffer + size);
  std::free(buffer);
  return file;
}

/// One row of lossless RGBA, with one more chunk.
std::string webp_row(const Bytes& rgba, const char* name, const std::string& chunk) {
  uint8_t* plain = nullptr;
  const auto width = static_cast<int>(rgba.size() / 4);
  const size_t size = WebPEncodeLosslessRGBA(rgba.data(), width, 1, 4 * width, &plain);
  WebPData data{plain, size};
  WebPMux* mux = WebPMuxCreate(&data, /*copy_data=*/1);
  WebPFree(plain);
  data = {reinterpret_cast<const uint8_t*>(chunk.data()), chunk.size()};
  WebPMuxSetChunk(mux, name, &data, /*copy_data=*/1);
  WebPMuxAssemble(mux, &data);
  std::string file(data.bytes, data.bytes + data.size);
  WebPDataClear(&data);
  WebPMuxDelete(mux);
  return file;
}

/// One uncompressed row of two 8-bit pixels.
std::string tiff_row(const Bytes& pixels, std::map<int, int> tags) {
  const auto size = static_cast<int>(pixels.size());
  tags.insert({{256, 2}, {257, 1}, {258, 8}, {273, 8}, {277, size / 2}, {279, size}});
  std::string file = "MM\0*"s + big_endian(8 + size) + std::string(pixels.begin(), pixels.end()) +
                     big_endian(tags.size()).substr(2);
  for (const auto& [tag, value] : tags)
    file += big_endian(tag << 16 | 3) + big_endian(1) + big_endian(value << 16);
  return file + big_endian(0);
}

/// A header that libpng accepts, no tags, and noise, of which `bytes` in all.
std::string profile_for(const std::string& pixels, uint32_t bytes) {
  std::string profile = big_endian(bytes) + "none\2\0\0\0mntr"s + pixels + "XYZ ";
  profile.resize(36);
  profile += "acsp";
  profile.resize(68);
  profile += big_endian(0xF6D6) + big_endian(0x10000) + big_endian(0xD32D);  // D50.
  profile.resize(132);
  Random random({1});
  while (profile.size() < bytes) profile += static_cast<char>(random.bits());
  return profile;
}

bool is_near(const uint8_t* pixel, const Bytes& colour, int tolerance = 2) {
  return std::equal(colour.begin(), colour.end(), pixel,
                    [=](int a, int b) { return std::abs(a - b) <= tolerance; });
}

struct Fixture {
  Image load(const std::string& bytes) const {
    write_file(folder / "a.JPEG", {bytes});  // Its name does not matter.
    return load_with_own_channels(folder / "a.JPEG");
  }

  TempFolder folder;
};

TEST_CASE_FIXTURE(Fixture, "a JPEG is upright in every command, and is not turned twice") {
  Image squares(16, 24, 1);  // 2 x 3 of them, valued 0, 50 and so on.
  for (int64_t i = 0; i < std::ssize(squares.pixels); ++i)
    squares.pixels[i] = 50 * (i / 24 / 8 * 3 + i % 24 / 8);
  save_image(folder / "plain.jpg", squares);
  const std::string jpeg = read_file(folder / "plain.jpg");
  const std::array expected{"012345", "210543", "543210", "345012",
                            "031425", "304152", "524130", "251403"};
  for (int orientation = 1; orientation <= 8; ++orientation) {
    write_file(folder / fmt::format("in/{}.jpg", orientation),
               {jpeg.substr(0, 2), "\xFF\xE1\0\x22"s + "Exif\0\0"s, exif_block(orientation),
                jpeg.substr(2)});
  }
  run_fovea(folder, "upscale in --model bicubic --scale 2 --out big --json").result();
  run_fovea(folder, "downscale in --scale 2 --out small --json").result();
  for (const auto& [name, side] : {std::pair("in", 8), {"big", 16}, {"small", 4}}) {
    for (int orientation = 1; orientation <= 8; ++orientation) {
      const Image image = load_image(folder / name / fmt::format("{}.jpg", orientation));
      CHECK(image.width == side * (orientation <= 4 ? 3 : 2));
      std::string seen;
      for (int64_t row = side / 2; row < image.height; row += side) {
        for (int64_t column = side / 2; column < image.width; column += side)
          seen += std::to_string((*image.at(row, column) + 25) / 50);
      }
      CHECK(seen == expected[orientation - 1]);
    }
  }
}

TEST_CASE_FIXTURE(Fixture,
                  "CMYK, progressive and grey JPEGs have the colours that a viewer shows") {
  // Adobe stores inks inverted, so this is magenta, yellow and a half of black.
  for (const J_COLOR_SPACE stored : {JCS_CMYK, JCS_YCCK})
    CHECK(is_near(load(flat_jpeg({255, 0, 0, 128}, JCS_CMYK, stored)).at(5, 5), {128, 0, 0}));
  CHECK(is_near(load(flat_jpeg({10, 200, 90}, JCS_RGB, JCS_YCbCr, true)).at(5, 5), {10, 200, 90}));
  const Image grey = load(flat_jpeg({77}, JCS_GRAYSCALE, JCS_GRAYSCALE));
  CHECK(grey.pixels == Bytes(256, 77));
  save_image(folder / "again.jpg", grey);
  CHECK(load_with_own_channels(folder / "again.jpg").channels == 1);
}

TEST_CASE_FIXTURE(Fixture, "PNG, with 16 bits, turned, and with a hidden colour") {
  CHECK(load(grey_png(1, 4, 16, "\0\0\0\1\0\x80\x80\xFF\xFF"s)).pixels == Bytes{0, 1, 128, 255});
  const Image turned = load(grey_png(1, 2, 8, "\0\1\2"s, png_chunk("eXIf", exif_block(8))));
  CHECK(turned.height == 2);
  CHECK(turned.pixels == Bytes{2, 1});

  const Bytes rgba{0, 255, 0, 0, 10, 20, 30, 255};
  stbi_write_png((folder / "b.JPEG").c_str(), 2, 1, 4, rgba.data(), 0);
  CHECK(load_image(folder / "b.JPEG").pixels == Bytes{255, 255, 255, 10, 20, 30});
}

TEST_CASE_FIXTURE(Fixture, "WebP, with alpha and turned") {
  const std::string file = webp_row({1, 2, 3, 255, 200, 100, 50, 128}, "EXIF", exif_block(8));
  CHECK(load(file).height == 2);
  CHECK(load(file).pixels == Bytes{200, 100, 50, 128, 1, 2, 3, 255});
  CHECK_FAILS(load(file.substr(0, 50)), "a WebP image that is cut short");
}

TEST_CASE_FIXTURE(Fixture, "PGM and PPM, with any value for white") {
  CHECK(load("P5\n# A comment.\n2 1\n63\n\x15\x3F").pixels == Bytes{85, 255});
  CHECK(load("P6 1 1 65535 \xFF\xFF\x80\x80\0\0"s).pixels == Bytes{255, 128, 0});
  CHECK(load("P3 1 1 255 1 20 255").pixels == Bytes{1, 20, 255});
  CHECK_FAILS(load("P6 1 1 255 ab"), "it is cut short");
}

TEST_CASE_FIXTURE(Fixture, "BMP and TGA stay grey, and are refused if they are cut short") {
  const Bytes grey(size_t{40} * 30, 77);
  for (const auto write : {stbi_write_bmp, stbi_write_tga}) {
    write((folder / "b").c_str(), 40, 30, 1, grey.data());
    const std::string file = read_file(folder / "b");
    CHECK(load(file).pixels == grey);
    CHECK_FAILS(load(file.substr(0, file.size() - 9)), "it is cut short");
  }
}

TEST_CASE_FIXTURE(Fixture, "a result does not replace the picture beside its input") {
  for (const char* name : {"in/a.png", "in/a.jpg"}) save_image(folder / name, Image(2, 2, 3));
  CHECK_CONTAINS(run_fovea(folder, "upscale in/a.png --out in --format jpg").err,
                 "would overwrite the picture in/a.jpg");
}

TEST_CASE_FIXTURE(Fixture, "TIFF, or else the package that it needs") {
  constexpr int kKind = 254;
  constexpr int kPhotometric = 262;
  constexpr int kOrientation = 274;
  constexpr int kExtraSample = 338;
  const std::string turned = tiff_row({1, 2}, {{kPhotometric, 1}, {kOrientation, 8}});
  if (!FOVEA_HAS_TIFF) {
    CHECK_FAILS(load(turned),
                "TIFF, and this Fovea was built without libtiff: install libtiff-dev");
    return;
  }
  CHECK(load(turned).height == 2);
  CHECK(load(turned).pixels == Bytes{2, 1});
  const Bytes rgba{1, 2, 3, 255, 40, 20, 10, 51};
  CHECK(load(tiff_row(rgba, {{kPhotometric, 2}, {kExtraSample, 2}})).pixels == rgba);
  CHECK(load(tiff_row(rgba, {{kPhotometric, 2}, {kExtraSample, 1}})).pixels ==
        Bytes{1, 2, 3, 255, 200, 100, 50, 51});
  CHECK_FAILS(load(tiff_row({1, 2}, {{kPhotometric, 1}, {kKind, 1}})), "a camera's raw file");
  CHECK_FAILS(load(turned.substr(0, 20)), "libtiff cannot decode it");
}

TEST_CASE_FIXTURE(Fixture, "HEIC and AVIF, or else the package that they need") {
  for (const auto& [name, format] : {std::pair("turned.heic", "HEIC"), {"turned.avif", "AVIF"}}) {
    const std::string file = read_file(stored_file(name));
    if (!FOVEA_HAS_HEIF) {
      CHECK_FAILS(
          load(file),
          "it is "s + format + ", and this Fovea was built without libheif: install libheif-dev");
      continue;
    }
    // Stored with red on the left and blue on the right, and to be turned clockwise.
    const Image image = load(file);
    REQUIRE(std::array{image.height, image.width} == std::array<int64_t, 2>{128, 64});
    CHECK(is_near(image.at(30, 30), {200, 30, 30}, 6));
    CHECK(is_near(image.at(100, 30), {30, 30, 200}, 6));
    CHECK_FAILS(load(file.substr(0, 100)), "libheif cannot decode it");
  }
}

TEST_CASE_FIXTURE(Fixture, "upscale keeps a colour profile, if it describes the result") {
  const std::string profile = profile_for("RGB ", 70'000);  // Two of JPEG's segments.
  save_image(folder / "in/a.jpg", Image(4, 4, 3), profile);
  save_image(folder / "in/b.png", Image(4, 4, 4), profile);
  write_file(folder / "in/c.webp", {webp_row({1, 2, 3, 255}, "ICCP", profile)});
  CHECK(contains(read_file(folder / "in/a.jpg"), "ICC_PROFILE\0\2\2"s));
  for (const std::string format : {"png", "jpg"}) {
    const Outcome outcome = run_fovea(folder, "upscale in --out out --json --format " + format);
    REQUIRE(outcome.objects().size() == 3);
    for (const auto& line : outcome.objects())
      CHECK((load_colour_profile(folder / line["output"].get<std::string>()) == profile));

    const Path file = folder / ("other." + format);
    save_image(file, Image(4, 4, 1), profile_for("GRAY", 400));
    CHECK(load_colour_profile(file).size() == 400);
    save_image(file, Image(4, 4, 3), profile_for("CMYK", 400));
    CHECK(load_colour_profile(file).empty());
  }
}

TEST_CASE_FIXTURE(Fixture, "a small file that claims too many pixels is refused") {
  CHECK_FAILS(load(grey_png(20'000, 30'000, 1, "")),
              "30000x20000 is over the limit of 268 megapixels");
  std::string jpeg = flat_jpeg({77}, JCS_GRAYSCALE, JCS_GRAYSCALE);
  jpeg.replace(jpeg.find("\xFF\xC0") + 5, 4, big_endian(60'000U << 16 | 50'000U));
  CHECK_FAILS(load(jpeg), "50000x60000 is over the limit");
  CHECK_FAILS(load("P5 20000 20000 255\n"), "20000x20000 is over the limit");
}

TEST_CASE_FIXTURE(Fixture, "a file that cannot be read is named, and the rest are done") {
  write_striped_classes(folder / "data", 4, 16, 1);
  Random random({1});
  save_image(folder / "whole.jpg", striped_image(0, 64, random));
  write_file(folder / "data/down/cut.jpg", {read_file(folder / "whole.jpg").substr(0, 300)});
  write_file(folder / "data/down/empty.jpg", {});
  write_file(folder / "data/down/text.jpg", {"This is no picture."});

  for (const std::string command : {"train --data data --steps 1 --out run", "predict run data",
                                    "upscale data --out big", "eval run --data data"}) {
    INFO(command);
    const Outcome outcome = run_fovea(folder, command + " --json");
    for (const char* cause :
         {"cut.jpg: ", "empty.jpg: the file is empty", "text.jpg: it is not a JPEG"})
      CHECK_CONTAINS(outcome.err, cause);
    CHECK(outcome.status == (command.starts_with("train") ? 0 : 1));
    if (contains(command, "--data")) {
      CHECK(outcome.objects().back()["skipped"] == 3);
    } else {
      CHECK(outcome.objects().size() == 12);
    }
  }
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
