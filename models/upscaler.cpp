#include "models/upscaler.h"

#include <array>
#include "data/bicubic.h"
#include "data/crops.h"
#include "data/transparency.h"
#include "nn/layers.h"
#include "tensor/error.h"

namespace fovea {
namespace {

// How many input pixels an output pixel sees each way: through the whole network, and through the
// layers after the trunk.
constexpr int64_t kReach = 40;
constexpr int64_t kReachAfterTrunk = 3;
constexpr size_t kPartsUpToTrunk = 2;

/// After the trunk there are 16 times as many pixels, so those layers take smaller tiles.
constexpr int64_t kSideAfterTrunk = 96;

/// Into boxes of nearly equal size.
std::vector<Box> cut(const Box& area, int64_t side) {
  const int64_t down = kernels::ceil_div(area.height, side);
  const int64_t across = kernels::ceil_div(area.width, side);
  std::vector<Box> boxes;
  for (int64_t row = 0; row < down; ++row) {
    for (int64_t column = 0; column < across; ++column) {
      const int64_t top = area.height * row / down;
      const int64_t left = area.width * column / across;
      boxes.push_back({area.top + top, area.left + left, area.height * (row + 1) / down - top,
                       area.width * (column + 1) / across - left});
    }
  }
  return boxes;
}

Box widened(const Box& box, int64_t reach, const Image& image) {
  return clipped({box.top - reach, box.left - reach, box.height + 2 * reach, box.width + 2 * reach},
                 image);
}

/// `maps` cover `whole`, enlarged by `scale`.
Variable part_of(const Variable& maps, const Box& whole, const Box& part, int64_t scale) {
  const Variable rows = slice(maps, 1, (part.top - whole.top) * scale, part.height * scale);
  return slice(rows, 2, (part.left - whole.left) * scale, part.width * scale);
}

/// Writes the colours alone.
void paste(const Tensor& output, int64_t top, int64_t left, Image& result) {
  Image part(output.dim(1), output.dim(2), 3);
  std::ranges::transform(output.to(Device::Cpu).values(), part.pixels.begin(), [](float value) {
    if (!std::isfinite(value)) fail("the model's output is not a number: its weights are damaged");
    return to_byte((value + 1) / 2);
  });
  part = with_channels(std::move(part), result.colours());
  for (int64_t row = 0; row < part.height; ++row) {
    for (int64_t column = 0; column < part.width; ++column)
      std::copy_n(part.at(row, column), part.channels, result.at(top + row, left + column));
  }
}

Image colours_of(const Image& image) {
  Image rgb(image.height, image.width, 3);
  for (int64_t i = 0; i < std::ssize(rgb.pixels); ++i)
    rgb.pixels[i] = image.at(0, i / 3)[i % 3 % image.colours()];
  return rgb;
}

}  // namespace

Image Upscaler::upscale(const Image& image, const Tiles& tiles) {
  const Inference inference(network);
  const Image rgb = colours_of(with_hidden_colours_replaced(image));
  // Bicubic gives the alpha, and the network then replaces the colours.
  Image result = image.has_alpha()
                     ? enlarge(image, scale)
                     : Image(image.height * scale, image.width * scale, image.channels);

  for (const Box& tile : cut({0, 0, image.height, image.width}, tiles.side)) {
    const Box seen = widened(tile, kReach, image);
    const Variable features = network.run_first(
        kPartsUpToTrunk, to_batch(std::array{crop(rgb, seen)}, 0).to(network.device()));
    for (const Box& piece : cut(tile, kSideAfterTrunk)) {
      const Box needed = widened(piece, kReachAfterTrunk, image);
      Variable maps = part_of(features, seen, needed, 1);
      for (size_t i = kPartsUpToTrunk; i < network.size(); ++i) maps = network.part(i)(maps);
      paste(part_of(maps, needed, piece, scale).value(), piece.top * scale, piece.left * scale,
            result);
      if (tiles.on_progress) tiles.on_progress(piece.height * piece.width * scale * scale);
    }
  }
  return result;
}

}  // namespace fovea
