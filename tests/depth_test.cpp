// Pictures of more than 8 bits, from the file to the model and back.
#include "data/images/depth.h"

#include <numeric>
#include <set>

#include "data/sets/survey.h"
#include "models/model_file.h"
#include "tests/command.h"
#include "tests/image_files.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("depth");

using Fixture = ImageFileFixture;

/// A 16-bit PNG in which black is `low` and white is `high`.
std::string deep_png(const Image& grey, int low, int high) {
  std::string rows;
  for (int64_t i = 0; i < std::ssize(grey.pixels); ++i) {
    if (i % grey.width == 0) rows += '\0';
    rows += big_endian_shorts({low + (grey.pixels[i] * (high - low) + 127) / 255});
  }
  return grey_png(grey.height, grey.width, 16, rows);
}

/// With black and white in it.
Image grey_stripes(int label, Random& random) {
  Image image = channels_of(striped_image(label, 8, random), 0);
  image.pixels.front() = 0;
  image.pixels.back() = 255;
  return image;
}

void write_deep_classes(const TempFolder& folder, int low, int high) {
  Random random({1});
  for (int i = 0; i < 72; ++i) {
    write_file(folder / fmt::format("data/{}/{}/{}.png", i < 48 ? "train" : "test", i % 3, i),
               {deep_png(grey_stripes(i % 3, random), low, high)});
  }
}

TEST_CASE_FIXTURE(Fixture, "any range of values is learnt, from scratch and on a frozen backbone") {
  write_striped_classes(folder / "source", 12, 8, 1);
  run_fovea(folder, "train --data source --epochs 15 --batch 8 --out base --json").result();
  for (const auto& [low, high] : {std::pair(0, 4095), {100, 250}, {7200, 7400}}) {
    write_deep_classes(folder, low, high);
    for (const std::string how : {"--steps 60", "--model base --freeze-backbone"}) {
      INFO(how);
      remove_all(folder / "run");
      CHECK(run_fovea(folder, "train --data data --batch 8 --out run --json " + how)
                .result()["top1"] == 1);
      const std::vector<ValueRange> saved =
          load_classifier(folder / "run").preprocessing.value_ranges;
      CHECK(
          (saved == std::vector<ValueRange>{{static_cast<float>(low), static_cast<float>(high)}}));
      CHECK(run_fovea(folder, "eval run --data data --json").result()["top1"] == 1);
      CHECK(run_fovea(folder, "predict run data/test/1/70.png --json")
                .result()["predictions"][0]["label"] == "1");
    }
  }
  Random random({2});
  CHECK_FAILS(
      load_classifier(folder / "run").logits(save(deep_png(grey_stripes(0, random), 0, 4095))),
      "16-bit values from 0 to 4095, where the model knows values from 7200 to 7400");
}

TEST_CASE("a hot pixel does not set the range") {
  Samples samples;
  for (int i = 0; i < 4; ++i) {
    Image image(20, 20, 1, Depth::U16);
    for (int at = 0; at < 400; ++at) image.values<uint16_t>()[at] = 1000 + at % 101;
    if (i == 2) image.values<uint16_t>()[7] = 65535;
    samples.push_back({i % 2, {}, std::make_shared<Image>(image)});
  }
  const ImageSurvey survey = survey_images(samples);
  CHECK(survey.channels == 1);
  CHECK((survey.value_ranges == std::vector<ValueRange>{{1000, 1100}}));
}

/// 40x40 values from `low` to `low + 200`, below some rows of `marker`.
Image with_border(float low, int rows, float marker) {
  Image image(40, 40, 1, Depth::F32);
  for (int at = 0; at < 1600; ++at)
    image.values<float>()[at] = at < 40 * rows ? marker : low + static_cast<float>(at % 201);
  return image;
}

TEST_CASE("nor does a border, a mark or a sign for no data, and the network sees them subdued") {
  for (const auto& [rows, marker, seen] :
       {std::tuple(2, 0.0F, 0.0F), {30, -9999.0F, 0.0F}, {1, 65535.0F, 2.0F}}) {
    const Image image = with_border(7200, rows, marker);
    const ImageSurvey survey = survey_images({{0, {}, std::make_shared<Image>(image)}});
    CHECK((survey.value_ranges == std::vector<ValueRange>{{7200, 7400}}));
    const Preprocessing input{
        .size = 40, .mean = {0}, .deviation = {1}, .value_ranges = survey.value_ranges};
    const Floats values = values_of(input.fit(image));
    CHECK(values.front() == seen);
    CHECK(values[7 * 201 + 100] == doctest::Approx(0.5));
  }
}

TEST_CASE("hot pixels do not darken a 12-bit photo in silence") {
  Image photo(64, 64, 1, Depth::U16);
  std::iota(photo.values<uint16_t>().begin(), photo.values<uint16_t>().end(), 0);
  photo.values<uint16_t>()[0] = 65535;
  CHECK(in_8_bits(photo).pixels[2048] == 128);
  for (int i = 1; i < 12; ++i) photo.values<uint16_t>()[i] = 5000 * i;
  CHECK_FAILS(in_8_bits(photo), "16-bit values from 12 to 65535");
}

TEST_CASE("alpha of 12 bits is on the scale of its colours") {
  Image image(1, 2, 2, Depth::U16);
  std::ranges::copy(std::array{1000, 4095, 4000, 0}, image.values<uint16_t>().begin());
  CHECK(values_of(over_white(image)) == Floats{1000, 4095});
}

TEST_CASE_FIXTURE(Fixture,
                  "a model that knows only 8 bits sees the same photo, or names the depth") {
  Random random({1});
  const Image photo = grey_stripes(0, random);
  const Preprocessing input{.size = 8};
  for (const int white : {255, 1023, 4095, 16383, 65535})
    CHECK(input.load(save(deep_png(photo, 0, white))).pixels == input.fit(photo).pixels);
  CHECK_FAILS(input.load(save(deep_png(photo, 7200, 7400))),
              "it has 16-bit values from 7200 to 7400");
}

TEST_CASE_FIXTURE(Fixture, "16 bits stay 16 bits when they are resized and compared") {
  std::string rows;
  for (int i = 0; i < 1024; ++i)
    rows += std::string(i % 32 == 0 ? 1 : 0, '\0') + big_endian_shorts({4 * i});
  write_file(folder / "ramp.png", {grey_png(32, 32, 16, rows)});
  for (const std::string model : {"bicubic", "srresnet"}) {
    run_fovea(folder, "upscale ramp.png --out big.png --json --model " + model).result();
    const Image big = load_with_own_channels(folder / "big.png");
    REQUIRE(big.depth == Depth::U16);
    const Floats values = values_of(big);
    CHECK(std::set(values.begin(), values.end()).size() > 1024);
    CHECK(*big.at<uint16_t>(65, 65) == doctest::Approx(4 * (15.875 * 32 + 15.875)).epsilon(0.02));
  }
  run_fovea(folder, "downscale big.png --out small.png --json").result();
  CHECK(load_with_own_channels(folder / "small.png").depth == Depth::U16);

  const auto flat = [](int value) { return deep_png(Image(16, 16, 1), value, value); };
  write_file(folder / "a.png", {flat(3000)});
  write_file(folder / "b.png", {flat(3001)});
  const auto scores = run_fovea(folder, "compare a.png b.png --json").result();
  CHECK(scores["peak"] == 4095);
  CHECK(scores["psnr"].get<double>() == doctest::Approx(20 * std::log10(4095)));
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
