#include "models/upscaler.h"

#include <array>
#include "data/bicubic.h"
#include "data/images/depth.h"
#include "data/images/transparency.h"
#include "data/loading/crops.h"
#include "nn/inspection/trace.h"
#include "nn/layers.h"
#include "tensor/error.h"

namespace fovea {
namespace {

/// How a network is run on tiles. It has two stages, and the second takes tiles of its own.
struct Tiling {
  int64_t side;
  int64_t reach;       ///< How many input pixels an output pixel sees each way.
  size_t first_parts;  ///< The parts of the network that make up the first stage.
  int64_t second_side;
  int64_t second_reach;
};

/// Empty unless all ops are local and treat every pixel alike, as a stride or a mean does not.
std::optional<int64_t> reach_of(Module& network, int64_t side) {
  const Trace traced = trace(network, {{1, side, side, 3}});
  const Graph& graph = traced.graph;
  if (!traced.accesses.empty()) return std::nullopt;
  int64_t reach = 0;
  for (const GraphNode& node : graph.nodes) {
    const auto* conv = node.as<op::Conv2d>();
    const auto* joined = node.as<op::Concatenate>();
    if (conv != nullptr && conv->geometry.stride == 1) {
      const Size2 padding = conv->geometry.padding;
      if (node.shape[1] != graph.input_shape(node, 0)[1] ||
          node.shape[2] != graph.input_shape(node, 0)[2])
        return std::nullopt;
      reach += kernels::ceil_div(std::max(padding.height, padding.width) * side, node.shape[1]);
    } else if (const auto* resized = node.as<op::Interpolate>();
               resized != nullptr && resized->is_factor &&
               resized->interpolation != Interpolation::BilinearAligned) {
      reach += 1;
    } else if (node.is_op() &&
               !node.is_any<op::Activate, op::Arithmetic, op::Pointwise, op::BatchNorm,
                            op::PixelShuffle, op::Identity>() &&
               (joined == nullptr || resolve_axis(node.shape, joined->axis) != 3)) {
      return std::nullopt;
    }
  }
  return reach;
}

Tiling tiling_of(Upscaler& model, const Image& image, int64_t side) {
  // After SRResNet's trunk there are 16 times as many pixels, so those layers take smaller tiles.
  if (model.architecture->is_built_in())
    return {.side = side, .reach = 40, .first_parts = 2, .second_side = 96, .second_reach = 3};
  const std::optional<int64_t> reach = reach_of(model.network, model.architecture->usual_size);
  if (!reach) side = std::max(image.height, image.width);
  return {side, reach.value_or(0), /*first_parts=*/0, side, reach.value_or(0)};
}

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

/// The channels of a picture that go through the network together: its colours, or one band.
struct Layer {
  int64_t first;
  int64_t count;
  ValueRange range;  ///< The values that are the network's black and white.
};

std::vector<Layer> layers_of(const Image& image) {
  const int64_t together =
      image.kind == Channels::Bands ? 0 : std::min<int64_t>(image.colours(), 3);
  std::vector<Layer> layers;
  for (int64_t first = 0; first < image.colours(); first += layers.back().count) {
    const int64_t count = first < together ? together : 1;
    ValueRange range = full_range(Depth::U8);
    if (image.is_deep()) {
      const Image values = channels_of(image, first, count);
      range = viewing_range(values).joined(extremes(values));
    }
    layers.push_back({first, count, range});
  }
  return layers;
}

Tensor input_of(const Image& tile, const Layer& layer) {
  Image values = channels_of(tile, layer.first, layer.count);
  if (values.is_deep()) values = rescaled(values, layer.range, Depth::F32);
  return to_batch(std::array{with_channels(std::move(values), 3)}, 0);
}

/// The network's output, from -1 to 1, in the picture's own type and units.
Image values_of(const Tensor& output, const Layer& layer, Depth depth) {
  Image part(output.dim(1), output.dim(2), 3, depth);
  with_value_type(depth, [&]<class T>(T) {
    std::ranges::transform(output.to(Device::Cpu).values(), part.at<T>(0, 0), [&](float value) {
      if (!std::isfinite(value))
        fail("the model's output is not a number: its weights are damaged");
      return nearest<T>(layer.range.low +
                        layer.range.span() * std::clamp((value + 1) / 2, 0.0F, 1.0F));
    });
  });
  return with_channels(std::move(part), layer.count);
}

void paste(const Image& part, int64_t top, int64_t left, int64_t first_channel, Image& result) {
  const int64_t bytes = part.pixel_bytes();
  const int64_t offset = first_channel * size_of(part.depth);
  for (int64_t row = 0; row < part.height; ++row) {
    for (int64_t column = 0; column < part.width; ++column)
      std::copy_n(part.at(row, column), bytes, result.at(top + row, left + column) + offset);
  }
}

void upscale_tile(const Upscaler& model, const Tiling& tiling, const Image& image, const Box& tile,
                  const Layer& layer, const std::function<void(int64_t)>& on_progress,
                  Image& result) {
  const Sequential& network = model.network;
  const int64_t scale = model.scale;
  const Box seen = widened(tile, tiling.reach, image);
  const Variable features = network.run_first(
      tiling.first_parts, input_of(crop(image, seen), layer).to(network.device()));
  for (const Box& piece : cut(tile, tiling.second_side)) {
    const Box needed = widened(piece, tiling.second_reach, image);
    Variable maps = part_of(features, seen, needed, 1);
    for (size_t i = tiling.first_parts; i < network.size(); ++i) maps = network.part(i)(maps);
    paste(values_of(part_of(maps, needed, piece, scale).value(), layer, image.depth),
          piece.top * scale, piece.left * scale, layer.first, result);
    if (on_progress)
      on_progress(piece.height * piece.width * scale * scale * layer.count / image.colours());
  }
}

}  // namespace

Image Upscaler::upscale(const Image& image, const Tiles& tiles) {
  const Inference inference(network);
  const Image filled = with_hidden_colours_replaced(image);
  // Bicubic gives the alpha, and the network then replaces the colours.
  Image result = image.has_alpha() ? enlarge(image, scale)
                                   : image.blank(image.height * scale, image.width * scale);
  const std::vector<Layer> layers = layers_of(filled);
  const Tiling tiling = tiling_of(*this, image, tiles.side);
  for (const Box& tile : cut({0, 0, image.height, image.width}, tiling.side)) {
    for (const Layer& layer : layers)
      upscale_tile(*this, tiling, filled, tile, layer, tiles.on_progress, result);
  }
  return result;
}

}  // namespace fovea
