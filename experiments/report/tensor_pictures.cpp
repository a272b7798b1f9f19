#include "experiments/report/tensor_pictures.h"

#include <array>

#include "data/resize.h"

namespace fovea {
namespace {

constexpr int64_t kGap = 2;
constexpr int64_t kLeastTileSide = 48;

/// In a square grid on white. Small tiles are enlarged without smoothing.
Image grid_of(const std::vector<Image>& tiles) {
  const Image& first = tiles.front();
  const int64_t zoom = kernels::ceil_div(kLeastTileSide, std::max(first.height, first.width));
  const int64_t across = std::llround(std::ceil(std::sqrt(tiles.size())));
  const Size2 step(first.height * zoom + kGap, first.width * zoom + kGap);
  Image grid(kernels::ceil_div(std::ssize(tiles), across) * step.height + kGap,
             across * step.width + kGap, first.channels);
  std::ranges::fill(grid.pixels, 255);
  for (int64_t i = 0; i < std::ssize(tiles); ++i) {
    for (int64_t row = 0; row < first.height * zoom; ++row) {
      for (int64_t column = 0; column < first.width * zoom; ++column) {
        std::copy_n(tiles[i].at(row / zoom, column / zoom), first.channels,
                    grid.at(i / across * step.height + kGap + row,
                            i % across * step.width + kGap + column));
      }
    }
  }
  return grid;
}

/// `low` becomes black and `high` white.
Image shaded(const std::vector<float>& values, Size2 size, float low, float high) {
  Image image(size.height, size.width, std::ssize(values) / (size.height * size.width));
  std::ranges::transform(values, image.pixels.begin(), [&](float value) {
    return to_byte(high > low ? (value - low) / (high - low) : 0);
  });
  return image;
}

std::vector<float> every_nth(std::span<const float> values, size_t first, size_t step) {
  std::vector<float> taken;
  for (size_t i = first; i < values.size(); i += step) taken.push_back(values[i]);
  return taken;
}

float heat_colour(float heat, int64_t channel) {
  constexpr std::array<std::array<float, 3>, 3> kStops{
      {{10, 10, 70}, {220, 40, 40}, {255, 240, 60}}};
  const size_t below = heat < 0.5F ? 0 : 1;
  return std::lerp(kStops[below][channel], kStops[below + 1][channel],
                   2 * heat - static_cast<float>(below));
}

}  // namespace

Image draw_filters(const Tensor& weight) {
  const Tensor host = weight.to(Device::Cpu);
  std::vector<Image> tiles;
  for (int64_t i = 0; i < host.dim(0); ++i) {
    const std::vector<float> values =
        every_nth(host.rows(i, 1).values(), 0, host.dim(3) == 3 ? 1 : host.dim(3));
    const float reach = std::max({-std::ranges::min(values), std::ranges::max(values), 1e-12F});
    tiles.push_back(shaded(values, {host.dim(1), host.dim(2)}, -reach, reach));
  }
  return grid_of(tiles);
}

Image draw_maps(const Tensor& maps) {
  const Tensor host = maps.to(Device::Cpu);
  std::vector<Image> tiles;
  for (int64_t channel = 0; channel < host.dim(3); ++channel) {
    const std::vector<float> values = every_nth(host.values(), channel, host.dim(3));
    const auto [low, high] = std::ranges::minmax(values);
    tiles.push_back(shaded(values, {host.dim(1), host.dim(2)}, low, high));
  }
  return grid_of(tiles);
}

Image draw_heat(const Image& picture, const Tensor& heat) {
  const std::vector<float> values = heat.to_vector();
  const Image levels =
      resize(shaded(values, {heat.dim(0), heat.dim(1)}, 0, std::ranges::max(values)),
             {picture.height, picture.width}, Filter::Bilinear);
  Image result = picture;
  for (int64_t i = 0; i < std::ssize(result.pixels); ++i) {
    const float colour = heat_colour(static_cast<float>(levels.pixels[i / 3]) / 255, i % 3);
    result.pixels[i] = to_byte((static_cast<float>(result.pixels[i]) + colour) / 510);
  }
  return result;
}

}  // namespace fovea
