// TIFFs as microscopes, scanners and satellites write them.
#include <bit>

#include "models/model_file.h"
#include "tests/command.h"
#include "tests/image_files.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("tiff");

using Fixture = ImageFileFixture;
using namespace std::string_literals;

TiffPage grey_page(int height, int width, int bits, std::vector<std::string> blocks,
                   std::map<int, std::vector<int>> tags = {}) {
  tags.insert({{Height, {height}}, {Width, {width}}, {Bits, {bits}}, {Photometric, {1}}});
  return {tags, std::move(blocks)};
}

std::string big_endian_floats(const Floats& values) {
  std::string bytes;
  for (const float value : values) bytes += big_endian(std::bit_cast<uint32_t>(value));
  return bytes;
}

TEST_CASE_FIXTURE(Fixture, "signed values keep their order") {
  const std::string file = tiff_of(
      {grey_page(1, 4, 16, {big_endian_shorts({-1000, -100, 40, 1000})}, {{SampleFormat, {2}}})});
  CHECK(values_of(load(file)) == Floats{-1000, -100, 40, 1000});
  CHECK(with_channels(view(file), 1).pixels == Bytes{0, 115, 133, 255});
}

TEST_CASE_FIXTURE(Fixture, "floats, 32-bit integers and packed 12 bits") {
  const Floats floats{0, 0.25F, 1.5e-3F, 1};
  CHECK(values_of(load(tiff_of(
            {grey_page(2, 2, 32, {big_endian_floats(floats)}, {{SampleFormat, {3}}})}))) == floats);
  CHECK(values_of(load(tiff_of({grey_page(1, 2, 32, {big_endian(7) + big_endian(100'000)})}))) ==
        Floats{7, 100'000});
  // Each row is padded to a whole byte.
  const Image packed =
      load(tiff_of({grey_page(2, 3, 12, {"\x00\x1F\xFF\x80\x00\x12\x34\x56\x78\x90"s})}));
  CHECK(values_of(packed) == Floats{0x001, 0xFFF, 0x800, 0x123, 0x456, 0x789});
  CHECK(packed.stated_white == 4095);
}

TEST_CASE_FIXTURE(Fixture, "the float that GDAL names for no data is no value") {
  TiffPage page = grey_page(1, 2, 32, {big_endian_floats({-9999, 0.5})}, {{SampleFormat, {3}}});
  page.no_data = "-9999";
  const Floats values = values_of(load(tiff_of({page})));
  CHECK(std::isnan(values[0]));
  CHECK(values[1] == 0.5);
}

TEST_CASE_FIXTURE(Fixture, "tiles, of which the last hang over the edges") {
  for (const auto& [side, bits] : {std::pair(16, 16), {80, 8}, {80, 16}}) {
    const auto value_at = [bits = bits](int row, int column) {
      return (row * 301 + column * 7) % (1 << bits);
    };
    const int height = side + 3;
    const int width = side + 9;
    std::vector<std::string> tiles(4);
    Floats expected;
    for (int row = 0; row < 2 * side; ++row) {
      for (int column = 0; column < 2 * side; ++column) {
        tiles[row / side * 2 + column / side] +=
            big_endian(value_at(row, column)).substr(4 - bits / 8);
        if (row < height && column < width)
          expected.push_back(static_cast<float>(value_at(row, column)));
      }
    }
    const TiffPage page =
        grey_page(height, width, bits, tiles, {{TileWidth, {side}}, {TileHeight, {side}}});
    CHECK((values_of(load(tiff_of({page}))) == expected));
  }
}

enum class Layout : uint8_t { Pages, Planes, Interleaved };

/// 8x8 of 8 bits.
std::string bands_file(const std::vector<std::string>& bands, Layout layout) {
  const auto count = static_cast<int>(bands.size());
  if (layout == Layout::Pages) {
    std::vector<TiffPage> pages(count);
    for (int c = 0; c < count; ++c) pages[c] = grey_page(8, 8, 8, {bands[c]});
    pages.front().description = fmt::format("ImageJ=1.54f\nimages={0}\nchannels={0}\n", count);
    return tiff_of(pages);
  }
  std::string interleaved;
  for (int i = 0; i < 64 * count; ++i) interleaved += bands[i % count][i / count];
  const bool is_planar = layout == Layout::Planes;
  return tiff_of({grey_page(8, 8, 8, is_planar ? bands : std::vector{interleaved},
                            {{SamplesPerPixel, {count}},
                             {PlanarConfiguration, {is_planar ? 2 : 1}},
                             {ExtraSamples, std::vector(count - 1, 0)}})});
}

TEST_CASE_FIXTURE(Fixture, "a class that shows in only one band is learnt") {
  Random random({1});
  for (const auto& [layout, count] :
       {std::pair(Layout::Pages, 3), {Layout::Interleaved, 3}, {Layout::Planes, 5}}) {
    remove_all(folder / "run");
    for (int i = 0; i < 60; ++i) {
      std::vector<std::string> bands(count);
      for (int at = 0; at < 64 * count; ++at)
        bands[at / 64] +=
            static_cast<char>(random.integer(0, 100) + (at / 64 == count - 2 ? i % 2 * 100 : 0));
      write_file(folder / fmt::format("data/{}/{}/{}.tif", i < 40 ? "train" : "test", i % 2, i),
                 {bands_file(bands, layout)});
    }
    CHECK(run_fovea(folder, "train --data data --steps 40 --batch 10 --out run --json")
              .result()["top1"] == 1);
    CHECK(load_classifier(folder / "run").preprocessing.channels() == count);
    CHECK(run_fovea(folder, "predict run data/test/1/59.tif --json")
              .result()["predictions"][0]["label"] == "1");
  }
  save_image(folder / "photo.png", Image(8, 8, 3));
  CHECK_CONTAINS(run_fovea(folder, "predict run photo.png").err,
                 "it has 3 channels, where 5 are needed");
}

TEST_CASE_FIXTURE(Fixture, "a stack that may be a film is refused by name") {
  std::vector<TiffPage> pages(3, grey_page(1, 2, 8, {"ab"}));
  CHECK_FAILS(load(tiff_of(pages)), "a.JPEG: it is a stack of 3 pages");
  pages.front().description = "ImageJ=1.54f\nimages=3\nframes=3\n";
  CHECK_FAILS(load(tiff_of(pages)), "a stack of 3 pages");
  pages.pop_back();
  pages.front().description.clear();
  pages.back().tags[Kind] = {1};  // A thumbnail.
  CHECK(load(tiff_of(pages)).pixels == Bytes{'a', 'b'});
}

TEST_CASE_FIXTURE(Fixture, "what a PNG cannot hold is resized into a TIFF") {
  write_file(folder / "in/signed.tif",
             {tiff_of({grey_page(2, 2, 16, {big_endian_shorts({-900, -900, -900, -900})},
                                 {{SampleFormat, {2}}})})});
  write_file(
      folder / "in/bands.tif",
      {bands_file({std::string(64, 1), std::string(64, 2), std::string(64, 3), std::string(64, 4)},
                  Layout::Pages)});
  write_file(folder / "in/plain.tif", {tiff_of({grey_page(2, 2, 8, {"aaaa"})})});
  run_fovea(folder, "downscale in --scale 2 --out out --json").result();
  CHECK(values_of(load_with_own_channels(folder / "out/signed.tif")) == Floats{-900});
  CHECK(is_near(load_with_own_channels(folder / "out/bands.tif").at(3, 3), {1, 2, 3, 4}, 0));
  CHECK(load_with_own_channels(folder / "out/plain.tif.png").pixels == Bytes{'a'});
  CHECK_CONTAINS(run_fovea(folder, "downscale in/bands.tif --out b.png").err,
                 "only a .tif file holds 4 channels");
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
