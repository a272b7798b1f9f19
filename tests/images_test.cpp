#include <algorithm>

#include "data/loading/augmentation.h"
#include "data/loading/preprocessing.h"
#include "tests/support.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("images");

using Bytes = std::vector<uint8_t>;

Image grey(int64_t height, int64_t width, Bytes pixels) {
  Image image(height, width, 1);
  image.pixels = std::move(pixels);
  return image;
}

// The expected values are Pillow's.
TEST_CASE("resizing averages when it shrinks") {
  const Image row = grey(1, 8, {0, 255, 0, 255, 40, 80, 120, 200});
  CHECK(resize(row, {1, 3}, Filter::Bilinear).pixels == Bytes{121, 114, 127});
  CHECK(resize(row, {1, 3}, Filter::Bicubic).pixels == Bytes{115, 114, 130});
  CHECK(resize(grey(3, 1, {0, 100, 250}), {7, 1}, Filter::Bicubic).pixels ==
        Bytes{0, 8, 46, 100, 173, 237, 255});
}

TEST_CASE("preprocessing keeps proportions, takes the centre and standardises") {
  const Preprocessing preprocessing{.size = 2, .mean = {0.2F}, .deviation = {0.4F}};
  const Image wide = with_channels(grey(2, 4, {9, 0, 51, 9, 9, 153, 255, 9}), 3);
  CHECK(near(preprocessing.to_tensor(wide), {-0.5, 0, 1, 2}));
  CHECK(preprocessing.fit(grey(1, 1, {7})).pixels == Bytes{7, 7, 7, 7});
}

TEST_CASE("each augmentation does what it says, and no more") {
  Image ramp(21, 21, 1);
  for (int64_t i = 0; i < std::ssize(ramp.pixels); ++i) ramp.pixels[i] = 10 * (i % 21);
  // The range, over many draws, of some measure of the changed ramp.
  const auto range = [&](const std::string& word, const std::function<int(const Image&)>& measure) {
    Random random({1});
    std::vector<int> seen(300);
    for (int& value : seen) value = measure(Augmentation::parse({word}).apply(ramp, random));
    return std::pair(std::ranges::min(seen), std::ranges::max(seen));
  };
  const auto centre = [](const Image& image) { return int{*image.at(10, 10)}; };
  const auto slope_across = [](const Image& image) { return *image.at(10, 15) - *image.at(10, 5); };
  const auto slope_down = [](const Image& image) { return *image.at(15, 10) - *image.at(5, 10); };

  Random random({1});
  CHECK(Augmentation().apply(ramp, random) == ramp);
  CHECK(range("flip", slope_across) == std::pair(-100, 100));
  CHECK(range("shift=0.1", centre) == std::pair(79, 121));
  CHECK(range("shift=0.1", slope_across) == std::pair(100, 100));
  CHECK(range("rotate=30", slope_down) == std::pair(-50, 50));
  CHECK(range("rotate=30", centre) == std::pair(100, 100));
  CHECK(range("crop=0.5", slope_across) == std::pair(50, 100));
  CHECK_FAILS(Augmentation::parse({"blur"}), "unknown augmentation 'blur'");
  CHECK_FAILS(Augmentation::parse({"shift=4px"}), "needs a number from 0 to 0.9");
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
