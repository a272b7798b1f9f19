// Bicubic, PSNR and SSIM, and enlarging pictures.
#include <algorithm>
#include <cmath>
#include "data/bicubic.h"
#include "data/images/transparency.h"
#include "data/loading/crops.h"
#include "data/quality.h"
#include "kernels/runtime/checker.h"
#include "kernels/runtime/parallel.h"
#include "kernels/runtime/selection.h"
#include "models/model_file.h"
#include "models/pretrained.h"
#include "models/upscalers/srgan.h"
#include "nn/layers.h"
#include "tensor/memory/allocator.h"
#include "tests/command.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("upscale");

Image filled(int64_t height, int64_t width, const std::vector<uint8_t>& colour) {
  Image image(height, width, std::ssize(colour));
  for (size_t i = 0; i < image.pixels.size(); ++i) image.pixels[i] = colour[i % colour.size()];
  return image;
}

Image noise(int64_t height, int64_t width, int64_t channels = 3) {
  Image image(height, width, channels);
  Random random({1});
  for (uint8_t& value : image.pixels) value = random.integer(0, 255);
  return image;
}

/// Rings with sharp edges.
Image rings(int64_t side) {
  Image image(side, side, 3);
  for (int64_t i = 0; i < std::ssize(image.pixels); ++i) {
    const int64_t radius = std::lround(std::hypot(i / 3 / side, i / 3 % side));
    image.pixels[i] = radius / 13 % 2 == 0 ? 60 + 20 * (i % 3) : 190;
  }
  return image;
}

int largest_difference(const Image& a, const Image& b) {
  REQUIRE(a.pixels.size() == b.pixels.size());
  int largest = 0;
  for (size_t i = 0; i < a.pixels.size(); ++i)
    largest = std::max(largest, std::abs(a.pixels[i] - b.pixels[i]));
  return largest;
}

TEST_CASE("PSNR is taken on Y, and SSIM with a Gaussian window") {
  const Image grey = filled(16, 16, {100, 100, 100});
  CHECK(psnr(grey, filled(16, 16, {110, 110, 110})) == doctest::Approx(29.4527).epsilon(2e-6));
  CHECK(psnr(grey, filled(16, 16, {110, 100, 100})) == doctest::Approx(39.9393).epsilon(2e-6));
  CHECK(psnr(grey, filled(16, 16, {110, 100, 100}), {.rgb = true}) ==
        doctest::Approx(32.9020).epsilon(2e-6));
  CHECK(psnr(grey, filled(16, 16, {110})) == doctest::Approx(28.1308).epsilon(2e-6));

  const Image plane = filled(11, 11, {100});
  Image spot = plane;
  *spot.at(5, 5) = 150;
  CHECK(ssim(plane, filled(11, 11, {110}), {.border = 0}) ==
        doctest::Approx(0.995476).epsilon(1e-6));
  CHECK(ssim(plane, spot, {.border = 0}) == doctest::Approx(0.26238).epsilon(5e-6));
  CHECK_FAILS(psnr(grey, plane), "their sizes differ");
}

TEST_CASE("bicubic widens when it shrinks, and repeats its edges") {
  const auto shrunk = [](int64_t out, int64_t source) {
    const auto taps = bicubic_taps(64, 16);
    float sum = 0;
    for (const BicubicTap& tap : taps[out]) sum += tap.source == source ? 4096 * tap.weight : 0;
    return sum;
  };
  CHECK(Floats{shrunk(6, 32), shrunk(7, 32), shrunk(8, 32), shrunk(9, 32)} ==
        Floats{-45, 399, 745, -75});
  CHECK(shrunk(0, 0) == 745 + 399 + 93 - 49 - 75 - 45 - 7);
  CHECK(shrink(filled(11, 9, {7, 200}), 4) == filled(2, 2, {7, 200}));
  CHECK(enlarge(filled(1, 1, {7}), 4) == filled(4, 4, {7}));
}

TEST_CASE("values beyond black and white are cut off, and the rest are rounded") {
  CHECK(std::array{to_byte(-0.01F), to_byte(0.999F), to_byte(1.01F)} ==
        std::array<uint8_t, 3>{0, 255, 255});
}

TEST_CASE("tiles leave no seams, and set the memory") {
  Upscaler model = load_trained_upscaler("srresnet");
  const Image image = noise(97, 131);
  Image whole(4 * image.height, 4 * image.width, 3);
  {
    const Inference inference(model.network);
    std::ranges::transform(model.network(to_batch(std::array{image}, 0)).value().values(),
                           whole.pixels.begin(),
                           [](float value) { return to_byte((value + 1) / 2); });
  }
  const Image tiled = model.upscale(image, {.side = 45});
  CHECK(largest_difference(tiled, whole) <= 1);
  CHECK(psnr(tiled, whole, {true, 0}) > 75);  // Hardly any value even rounds the other way.
  CHECK(model.upscale(filled(1, 1, {9, 9, 9})).pixels.size() == 4 * 4 * 3);

  const auto peak = [&](int64_t width) {
    allocator(Device::Cpu).reset_peak();
    model.upscale(noise(32, width), {.side = 64});
    return allocator(Device::Cpu).stats().peak_used_bytes;
  };
  // A thread's scratch memory grows with the tasks that it happens to get, so one takes them all.
  const int threads = thread_count();
  set_thread_count(1);
  peak(256);
  const size_t narrow = peak(256);
  CHECK(peak(1280) <= narrow);
  set_thread_count(threads);
}

TEST_CASE("alpha and grey are kept, and a hidden colour leaves no fringe") {
  const TempFolder folder;
  Image picture = filled(12, 12, {200, 30, 30, 255});
  for (int64_t pixel = 72; pixel < 144; ++pixel)
    std::ranges::copy(std::array{0, 255, 0, 0}, picture.at(0, pixel));
  save_image(folder / "in/half.png", picture);
  save_image(folder / "in/grey.png", noise(5, 6, 1));
  for (const std::string model : {"srresnet", "bicubic"}) {
    CHECK(run_fovea(folder, "upscale in --json --out out --overwrite --model " + model)
              .objects()
              .size() == 2);
    const Image big = load_with_own_channels(folder / "out/half.png");
    REQUIRE(big.channels == 4);
    CHECK(channels_of(big, 3) == enlarge(channels_of(picture, 3), 4));
    CHECK(std::ranges::max(channels_of(big, 1).pixels) < 50);
    CHECK(load_with_own_channels(folder / "out/grey.png").channels == 1);
  }
}

TEST_CASE("the shipped models work, and SRResNet beats bicubic") {
  const TempFolder folder;
  save_image(folder / "large/a.png", rings(130));
  run_fovea(folder, "downscale large --out small --json").result();
  const auto score = [&](const std::string& model) {
    const auto line =
        run_fovea(folder, "upscale small --json --side-by-side both --overwrite --model " + model +
                              " --out " + model)
            .result();
    CHECK(line["width"] == 128);
    const auto result = run_fovea(folder, "compare large " + model + " --json").result();
    CHECK(result["convention"] == "Y of BT.601, less a border of 4");
    return result["psnr"].get<double>();
  };
  CHECK(score("srresnet") > score("bicubic") + 1);
  CHECK(score("srgan") > score("bicubic") - 2);
  CHECK(load_image(folder / "both/a.png").width > 2 * 128);
}

TEST_CASE("upscale and compare refuse what would lose something or mislead") {
  const TempFolder folder;
  save_image(folder / "one/a.png", noise(1, 17'000));
  save_image(folder / "two/b.png", noise(20, 20));
  const auto refusal = [&](const std::string& arguments) {
    const Outcome outcome = run_fovea(folder, arguments);
    CHECK(outcome.status == 1);
    return outcome.err;
  };
  CHECK_CONTAINS(refusal("upscale one --out one"), "would overwrite");
  CHECK_CONTAINS(refusal("upscale one/a.png --out big.jpg"), "68000x4 is over the limit");
  CHECK_CONTAINS(refusal("upscale two --out big --side-by-side big"), "would both write");
  CHECK_CONTAINS(refusal("upscale two --out big --model resnet18"), "is not srresnet");
  CHECK_CONTAINS(refusal("compare one two"), "a.png has no match in two");
  CHECK_CONTAINS(refusal("compare one/a.png two/b.png"), "their sizes differ");
}

TEST_CASE("a fresh generator can start as linear interpolation, and is saved in fp16") {
  const TempFolder folder;
  const Image small = shrink(rings(96), 4);
  for (const int64_t scale : {2, 4}) {
    Upscaler model{find_architecture("srresnet"), scale, srresnet(16, 64, scale)};
    start_as_interpolation(model.network);
    CHECK(psnr(model.upscale(small), enlarge(small, scale)) > 28);
    save_upscaler(folder / "half", model, Stored::InFp16);
    CHECK(file_size(folder / "half") < 3'300'000);
    CHECK(largest_difference(load_upscaler(folder / "half").upscale(small), model.upscale(small)) <=
          1);
  }
}

TEST_CASE("a 9x9 convolution whose patch matrix would pass 2^31") {
  const auto some_results = [](Device device) {
    const Tensor y = conv2d(Tensor::full({1, 644, 644, 64}, 1, device),
                            Tensor::full({3, 9, 9, 64}, 1, device), {}, {.padding = 4})
                         .value()
                         .to(Device::Cpu);
    const auto at = [&](int64_t row, int64_t column) {
      return y.values()[(row * 644 + column) * 3 + 2];
    };
    return Floats{at(639, 639), at(0, 0), at(0, 643), at(643, 0), at(643, 643)};
  };
  const Floats exact{5184, 1600, 1600, 1600, 1600};
  // The CPU's own choice is Winograd, whose transforms round even small integers.
  CHECK(kernels::relative_error(Tensor::from(some_results(Device::Cpu), {5}),
                                Tensor::from(exact, {5})) < kernels::kTolerance);
  kernels::prefer_variant("conv_forward", "few_outputs", Device::Cpu);
  for (const Device device : devices()) {
    if (device != Device::Emu) CHECK(some_results(device) == exact);  // Far too much for that one.
  }
  kernels::reset_selection();
}

TEST_SUITE_END();

}  // namespace

}  // namespace fovea::test
