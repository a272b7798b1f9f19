// Image files as cameras, phones and editors write them.
#include <stb_image_write.h>
#include <webp/encode.h>
#include <webp/mux.h>

#include <array>

#include "tests/command.h"
#include "tests/image_files.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("formats");

using Fixture = ImageFileFixture;
using namespace std::string_literals;

/// 16x16 of one colour.
std::string flat_jpeg(const Bytes& colour, J_COLOR_SPACE given, J_COLOR_SPACE stored,
                      bool is_progressive = false) {
  return jpeg_of(flat_image(16, colour), given, stored, [=](jpeg_compress_struct& jpeg) {
    if (is_progressive) jpeg_simple_progression(&jpeg);
  });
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
std::string tiff_row(const Bytes& pixels, std::map<int, std::vector<int>> tags) {
  tags.insert({{Width, {2}},
               {Height, {1}},
               {Bits, {8}},
               {SamplesPerPixel, {static_cast<int>(pixels.size() / 2)}}});
  return tiff_of({{tags, {std::string(pixels.begin(), pixels.end())}}});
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

std::string noise_with_restart_markers() {
  Random random({1});
  return jpeg_of(striped_image(0, 64, random), JCS_RGB, JCS_YCbCr,
                 [](jpeg_compress_struct& jpeg) { jpeg.restart_in_rows = 1; });
}

TEST_CASE_FIXTURE(Fixture, "a JPEG that has lost pixels is refused, even if it ends properly") {
  const std::string good = noise_with_restart_markers();
  const size_t second = good.find("\xFF\xD1", good.find("\xFF\xDA"));
  write_file(folder / "in/1-good.jpg", {good});
  write_file(folder / "in/2-cut.jpg", {good.substr(0, second), "\xFF\xD9"});
  const Outcome outcome = run_fovea(folder, "downscale in --out out --json");
  CHECK(outcome.status == 1);
  CHECK(outcome.objects().size() == 1);
  CHECK_CONTAINS(outcome.err, "2-cut.jpg: it is a JPEG that is cut short or damaged");
  CHECK_FALSE(exists(folder / "out/2-cut.jpg"));

  CHECK_FAILS(load(good.substr(0, second) + good.substr(good.find("\xFF\xD2", second))), "damaged");
  CHECK_FAILS(load(good.substr(0, good.size() - 200) + "\xFF\xD9"), "damaged");
  const std::string progressive = flat_jpeg({10, 200, 90}, JCS_RGB, JCS_YCbCr, true);
  CHECK_FAILS(load(progressive.substr(0, progressive.rfind("\xFF\xDA")) + "\xFF\xD9"), "damaged");
}

TEST_CASE_FIXTURE(Fixture, "spare bytes and comments leave a JPEG whole and upright") {
  const std::string whole = noise_with_restart_markers();
  const Image expected = load(whole);
  for (const char* marker : {"\xFF\xDB", "\xFF\xC4", "\xFF\xDA", "\xFF\xD1", "\xFF\xD9"})
    CHECK(load(std::string(whole).insert(whole.find(marker), "\1\2\3")) == expected);
  CHECK(load(whole + "a trailer") == expected);
  CHECK(load(std::string(whole).insert(whole.size() - 2, 500, '\0')) == expected);
  const std::string segments =
      "\xFF\xFE\0\6note"s + "\xFF\xE1\0\x22"s + "Exif\0\0"s + exif_block(6);
  CHECK(load(std::string(whole).insert(2, segments)) == oriented(expected, 6));
}

TEST_CASE_FIXTURE(Fixture, "a JPEG whose scan holds more than its pixels is damaged") {
  Random random({1});
  std::string file = jpeg_of(striped_image(0, 64, random), JCS_RGB, JCS_YCbCr);
  const size_t middle = file.size() / 2;
  CHECK_FAILS(load(file.insert(middle, file.substr(middle, 500))), "damaged");
}

TEST_CASE_FIXTURE(Fixture, "a large JPEG shrinks as it is decoded, but not under what is asked") {
  const Path file = save(jpeg_of(flat_image(800, {10, 200, 90}), JCS_RGB, JCS_YCbCr));
  for (const auto& [least, side] :
       {std::pair(0, 800), {401, 800}, {400, 400}, {150, 200}, {8, 100}}) {
    const Image image = load_as_stored(file, least).image;
    CHECK(image.width == side);
    CHECK(is_near(image.at(50, 50), {10, 200, 90}));
  }
}

TEST_CASE_FIXTURE(Fixture, "a run-length BMP, of 8 bits and of 4") {
  // From the bottom: a run of four, and then three pixels as they are and a run of one.
  const Bytes expected{0, 10, 20, 20, 10, 10, 10, 10};
  CHECK(load(run_length_bmp(8, "\4\1\0\0\0\3\0\1\2\0\1\2\0\1"s)).pixels == expected);
  CHECK(load(run_length_bmp(4, "\4\x11\0\0\0\3\x01\x20\1\x20\0\1"s)).pixels == expected);
  CHECK_FAILS(load(run_length_bmp(8, "\4\1\0\0"s)), "cut short");
}

TEST_CASE_FIXTURE(Fixture, "PNG, with 16 bits, turned, and with a hidden colour") {
  const std::string deep = grey_png(1, 4, 16, '\0' + big_endian_shorts({0, 256, 32896, 65535}));
  CHECK(values_of(load(deep)) == Floats{0, 256, 32896, 65535});
  CHECK(with_channels(view(deep), 1).pixels == Bytes{0, 1, 128, 255});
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
  CHECK(view("P6 1 1 65535 \xFF\xFF\x80\x80\0\0"s).pixels == Bytes{255, 128, 0});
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
                 "would overwrite in/a.jpg");
}

TEST_CASE_FIXTURE(Fixture, "TIFF, or else the package that it needs") {
  const std::string turned = tiff_row({1, 2}, {{Photometric, {1}}, {Orientation, {8}}});
  if (!FOVEA_HAS_TIFF) {
    CHECK_FAILS(load(turned),
                "TIFF, and this Fovea was built without libtiff: install libtiff-dev");
    return;
  }
  CHECK(load(turned).height == 2);
  CHECK(load(turned).pixels == Bytes{2, 1});
  const Bytes rgba{1, 2, 3, 255, 40, 20, 10, 51};
  CHECK(load(tiff_row(rgba, {{Photometric, {2}}, {ExtraSamples, {2}}})).pixels == rgba);
  CHECK(load(tiff_row(rgba, {{Photometric, {2}}, {ExtraSamples, {1}}})).pixels ==
        Bytes{1, 2, 3, 255, 200, 100, 50, 51});
  CHECK_FAILS(load(tiff_row({1, 2}, {{Photometric, {1}}, {Kind, {1}}})), "a camera's raw file");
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

TEST_CASE_FIXTURE(Fixture, "a class that has only unreadable files is refused") {
  write_striped_classes(folder / "data", 2, 8, 1);
  write_file(folder / "data/lost/1.jpg", {"This is no picture."});
  CHECK_CONTAINS(run_fovea(folder, "train --data data --steps 1").err,
                 "error: class 'lost' has no readable");
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
