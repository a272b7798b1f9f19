// The nodes that move values about, resize or pad images, or make constants from sizes.
#include <algorithm>
#include <cmath>

#include "kernels/runtime/strided.h"
#include "models/onnx/import/step.h"
#include "tensor/error.h"

namespace fovea::onnx {
namespace {

Variable positions_from(const Shape& values, const Shape& shape) {
  const Folding folding;
  return Tensor::from(values, shape).to(DType::I32);
}

/// A file that was made for one batch size has that size in its shapes, perhaps times another.
Shape for_this_batch(const Step& step, Shape target) {
  const Flow& x = step[0];
  if (x.is_constant || x.rank() == 0 || target.empty() || step.file_batch == 0 || target[0] < 1 ||
      target[0] % step.file_batch != 0)
    return target;
  const bool is_batch = target[0] == step.file_batch && x.shape()[0] == step.batch;
  const bool holds_batch =
      std::ranges::min(target) > 0 &&
      element_count(target) / step.file_batch * step.batch == element_count(x.shape());
  if (is_batch || holds_batch) target[0] = target[0] / step.file_batch * step.batch;
  return target;
}

/// Before dense layers, an image is flattened as it lies, and their weights are put in that order.
Flows reshaped_for_users(const Step& step, const Shape& target) {
  const Flow& x = step[0];
  const Shape from = x.shape();
  const Shape to = reshaped(from, target);
  if (!step.feeds_only_dense || step.is_folded || to.size() != 2 || x.rank() < 3 ||
      x.places[0] != 0 || to[0] != from[0])
    return {x.reshaped(to)};
  Flow flat = Laid(reshape(x.tensor, to));
  flat.flattened = {from, x.places};
  return {flat};
}

Flows import_reshape(const Step& step) {
  const Shape from = step[0].shape();
  Shape target = for_this_batch(step, step.integers(1));
  for (size_t axis = 0; axis < std::min(target.size(), from.size()); ++axis) {
    if (target[axis] == 0) target[axis] = from[axis];
  }
  return reshaped_for_users(step, target);
}

Flows import_flatten(const Step& step) {
  const Shape from = step[0].shape();
  const int64_t axis = step.node.integer("axis", 1);
  const auto first =
      static_cast<ptrdiff_t>(axis == std::ssize(from) ? from.size() : step[0].resolve(axis));
  return reshaped_for_users(step, {element_count({from.begin(), from.begin() + first}), -1});
}

Flows import_squeeze(const Step& step) {
  const Shape from = step[0].shape();
  const Shape axes = step.integers("axes", 1);
  std::vector<bool> goes(from.size());
  for (const int64_t axis : axes) goes[step[0].resolve(axis)] = true;
  Shape target;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    const bool is_batch = axis == 0 && !step.is_folded;
    if (axes.empty() ? from[axis] > 1 || is_batch : !goes[axis]) target.push_back(from[axis]);
  }
  return {step[0].reshaped(target)};
}

Flows import_unsqueeze(const Step& step) {
  const Shape from = step[0].shape();
  const Shape axes = step.integers("axes", 1);
  Shape target(from.size() + axes.size(), 0);
  for (const int64_t axis : axes) target[resolve_axis(target, static_cast<int>(axis))] = 1;
  for (const int64_t size : from) *std::ranges::find(target, 0) = size;
  return {step[0].reshaped(target)};
}

Flows import_transpose(const Step& step) {
  const Places axes = in_order(step[0].rank());
  return {step[0].transposed(step.node.integers("perm", {axes.rbegin(), axes.rend()}))};
}

Flows import_concat(const Step& step) {
  const auto lead = std::ranges::find_if(step.inputs, [&](const Flow& part) {
    return part.tensor && (step.is_folded || !part.is_constant);
  });
  if (lead == step.inputs.end()) return {Flow()};
  Variables parts;
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    if (step.has(i)) parts.push_back(step.operand(i, lead->places));
  }
  return {Laid(concatenate(parts, lead->place_of(step.node.integer("axis", 0))), lead->places)};
}

Flows import_split(const Step& step) {
  const int place = step[0].place_of(step.node.integer("axis", 0));
  const int64_t total = step[0].tensor.dim(place);
  Shape lengths = step.integers("split", 1);
  lengths.resize(step.node.outputs.size(), kernels::ceil_div(total, std::ssize(step.node.outputs)));
  Flows parts;
  for (int64_t first = 0; const int64_t length : lengths) {
    parts.emplace_back(
        Laid(slice(step[0].tensor, place, first, std::min(length, total - first)), step[0].places));
    first += length;
  }
  return parts;
}

/// As in Python. It is empty if nothing is left.
Variable sliced(const Variable& x, int axis, int64_t start, int64_t end, int64_t stride) {
  if (stride == 0) fail("it has a step of 0");
  const int64_t size = x.dim(axis);
  const int64_t highest = stride > 0 ? size : size - 1;
  start = std::clamp<int64_t>(start < 0 ? start + size : start, 0, highest);
  end = std::clamp<int64_t>(end < 0 ? end + size : end, stride > 0 ? 0 : -1, highest);
  const int64_t distance = stride > 0 ? end - start : start - end;
  if (distance <= 0) return {};
  if (stride == 1) return distance == size ? x : slice(x, axis, start, distance);
  Shape positions = {kernels::ceil_div(distance, std::abs(stride))};
  check_constant_size(positions);
  positions.resize(positions.front());
  for (int64_t i = 0; i < std::ssize(positions); ++i) positions[i] = start + i * stride;
  return index_select(x, axis, positions_from(positions, {std::ssize(positions)}));
}

Flows import_slice(const Step& step) {
  const Shape starts = step.integers(1);
  const Shape ends = step.integers(2);
  Shape axes = step.integers(3);
  Shape strides = step.integers(4);
  while (axes.size() < starts.size()) axes.push_back(std::ssize(axes));
  strides.resize(starts.size(), 1);
  if (ends.size() != starts.size())
    fail("it has {} starts and {} ends", starts.size(), ends.size());
  Variable x = step[0].tensor;
  for (size_t i = 0; i < starts.size() && x; ++i)
    x = sliced(x, step[0].place_of(axes[i]), starts[i], ends[i], strides[i]);
  return {x ? Laid(x, step[0].places) : Laid()};
}

Variable positions_of(const Step& step, const Places& places) {
  if (!step[1].is_constant) return step[1].as(places);
  return positions_from(step.integers(1), step[1].shape());
}

Flows import_gather(const Step& step) {
  const size_t rank = step[1].rank();
  const Places places = rank <= 1 ? step[0].places : in_order(step[0].rank());
  const Laid x(step.operand(0, places), places);
  const int place = x.place_of(step.node.integer("axis", 0));
  const Variable y = index_select(x.tensor, place, positions_of(step, in_order(rank)));
  if (rank > 1) return {Laid(y)};
  return {Laid(y, rank == 1 ? places : x.without({place}))};
}

Flows import_gather_elements(const Step& step) {
  const Places places = step[1].places;
  const int place = places.at(step[1].resolve(step.node.integer("axis", 0)));
  return {Laid(gather(step.operand(0, places), place, positions_of(step, places)), places)};
}

Edge edge_named(const std::string& mode) {
  if (mode != "constant" && mode != "edge" && mode != "reflect")
    fail("Fovea has no padding '{}'", mode);
  if (mode == "constant") return Edge::Constant;
  return mode == "edge" ? Edge::Repeat : Edge::Reflect;
}

/// Fovea pads the middle two of four axes. Any other axis is seen as the height of an image.
Variable padded(Variable x, Shape before, Shape after, Edge edge, float value) {
  const auto is_padded = [&](size_t axis) { return before[axis] > 0 || after[axis] > 0; };
  if (before.size() == 4 && (is_padded(1) || is_padded(2))) {
    x = pad(x, {before[1], before[2]}, {after[1], after[2]}, edge, value);
    before[1] = before[2] = after[1] = after[2] = 0;
  }
  for (int axis = 0; axis < std::ssize(before); ++axis) {
    if (!is_padded(axis)) continue;
    Shape shape = x.shape();
    const Variable image =
        reshape(x, {element_count({shape.begin(), shape.begin() + axis}), shape[axis], 1, -1});
    shape[axis] += before[axis] + after[axis];
    x = reshape(pad(image, {before[axis], 0}, {after[axis], 0}, edge, value), shape);
  }
  return x;
}

Flows import_pad(const Step& step) {
  const Places all = in_order(step[0].rank());
  const Shape axes = step.has(3) ? step.integers(3) : Shape(all.begin(), all.end());
  const Shape pads = step.integers(1);
  if (pads.size() != 2 * axes.size()) fail("it has {} pads for {} axes", pads.size(), axes.size());
  Variable x = step[0].tensor;
  Shape before(all.size());
  Shape after(all.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    const int place = step[0].place_of(axes[i]);
    before[place] = std::max<int64_t>(pads[i], 0);
    after[place] = std::max<int64_t>(pads[axes.size() + i], 0);
    const int64_t first = before[place] - pads[i];  // A negative pad crops.
    const int64_t cut = first + after[place] - pads[axes.size() + i];
    if (cut > 0) x = slice(x, place, first, x.dim(place) - cut);
  }
  const auto value = static_cast<float>(step.has(2) ? step.numbers(2).front() : 0);
  return {Laid(padded(x, before, after, edge_named(step.node.text("mode", "constant")), value),
               step[0].places)};
}

/// With whole factors, the usual ways to find the nearest pixel all agree.
Interpolation interpolation_of(const FileNode& node, bool has_whole_factors) {
  const std::string mode = node.text("mode", "nearest");
  const std::string coordinates = node.text("coordinate_transformation_mode", "half_pixel");
  const std::string rounding = node.text("nearest_mode", "round_prefer_floor");
  const bool is_centred = coordinates == "half_pixel" || coordinates == "pytorch_half_pixel";
  if (node.integer("antialias", 0) != 0) fail("Fovea resizes with no antialiasing");
  if (mode == "linear" && is_centred) return Interpolation::Bilinear;
  if (mode == "linear" && coordinates == "align_corners") return Interpolation::BilinearAligned;
  const bool agrees = is_centred ? rounding.starts_with("round")
                                 : coordinates == "tf_half_pixel_for_nn" && rounding == "floor";
  if (mode == "nearest" &&
      ((coordinates == "asymmetric" && rounding == "floor") || (has_whole_factors && agrees)))
    return Interpolation::Nearest;
  fail("Fovea has no {} resizing with {} coordinates{}", mode, coordinates,
       mode == "nearest" ? " and " + rounding : "");
}

Flows import_resize(const Step& step) {
  const Shape from = step[0].shape();
  const std::vector<double> given = step.numbers(step.has(3) ? 3 : 2);
  const Shape axes = step.node.integers("axes", {0, 1, 2, 3});
  if (from.size() != 4 || given.size() != axes.size() ||
      step.node.text("keep_aspect_ratio_policy", "stretch") != "stretch")
    fail("Fovea resizes only the height and width of images");
  Shape to = from;
  for (size_t i = 0; i < axes.size(); ++i) {
    const size_t axis = step[0].resolve(axes[i]);
    const double exact = step.has(3) ? given[i] : given[i] * static_cast<double>(from[axis]);
    if (axis > 0) to[axis] = whole(exact);
    if (exact != std::floor(exact))
      fail("its scale of {} does not turn {} into a whole number of pixels", given[i], from[axis]);
  }
  // tf2onnx may leave the channels last.
  const Places places = to[1] == from[1] && (to[3] != from[3] || step[0].places[1] == 3)
                            ? with_last(4, 1)
                            : in_order(4);
  const Variable x = step[0].as(places);
  Shape sizes(4);
  for (size_t axis = 0; axis < 4; ++axis) sizes[places[axis]] = to[axis];
  if (sizes[3] != x.dim(3)) fail("Fovea resizes only the height and width of images");
  const bool has_whole_factors = sizes[1] % x.dim(1) == 0 && sizes[2] % x.dim(2) == 0;
  return {Laid(interpolate(x, {sizes[1], sizes[2]}, interpolation_of(step.node, has_whole_factors)),
               places)};
}

/// Reads [rows, columns] channels column by column. ONNX can order a square's channels by the pixel
/// first, and pixel_shuffle orders them by the result's channel first.
Variable with_channels_transposed(const Variable& x, int64_t rows) {
  check_constant_size({x.dim(3)});
  Shape order(x.dim(3));
  if (rows < 1 || x.dim(3) % rows != 0) fail("its block size does not suit {} channels", x.dim(3));
  for (int64_t i = 0; i < x.dim(3); ++i) order[i] = i % rows * (x.dim(3) / rows) + i / rows;
  return index_select(x, 3, positions_from(order, {x.dim(3)}));
}

Flows import_depth_to_space(const Step& step) {
  const int64_t factor = step.node.integer("blocksize", 1);
  Variable x = step[0].as(with_last(4, 1));
  if (step.node.text("mode", "DCR") == "DCR") x = with_channels_transposed(x, factor * factor);
  return {Laid(pixel_shuffle(x, factor), with_last(4, 1))};
}

Flows import_space_to_depth(const Step& step) {
  const Variable x = step[0].as(with_last(4, 1));
  return {Laid(
      with_channels_transposed(pixel_unshuffle(x, step.node.integer("blocksize", 1)), x.dim(3)),
      with_last(4, 1))};
}

/// Each axis that grows repeats its one entry.
Flows import_expand(const Step& step) {
  const Shape given = step.integers(1);
  element_count(given);  // It refuses sizes that no tensor can have.
  const Shape target =
      kernels::broadcast_shape("Expand", step[0].shape(), for_this_batch(step, given));
  Laid x = step[0].with_rank(target.size());
  for (size_t axis = 0; axis < target.size(); ++axis) {
    if (x.shape()[axis] == target[axis]) continue;
    check_constant_size({target[axis]});
    x.tensor = index_select(x.tensor, x.places[axis],
                            positions_from(Shape(target[axis], 0), {target[axis]}));
  }
  return {x};
}

Flows import_shape(const Step& step) {
  const Shape shape = step.has(0) ? step[0].shape() : Shape{0};
  const auto edge = [&](const char* key, int64_t otherwise) {
    const int64_t axis = step.node.integer(key, otherwise);
    return shape.begin() +
           std::clamp<int64_t>(axis < 0 ? axis + std::ssize(shape) : axis, 0, std::ssize(shape));
  };
  const auto first = edge("start", 0);
  return {integer_list({first, std::max(first, edge("end", std::ssize(shape)))})};
}

Flows import_constant_of_shape(const Step& step) {
  const Shape shape = step.integers(0);
  const Tensor& value = step.node.tensor;
  Flow filled;
  if (std::ranges::count(shape, 0) == 0) {
    check_constant_size(shape);
    filled = Laid(Tensor::full(shape, value ? value.item() : 0, Device::Cpu, DType::F64));
  }
  filled.is_integer = value && !is_floating(value.dtype());
  return {filled};
}

Flows import_range(const Step& step) {
  const auto number = [&](size_t input) {
    if (step[input].rank() > 1) fail("it needs single numbers");
    return step.numbers(input).front();
  };
  const double start = number(0);
  const double stride = number(2);
  const int64_t count = whole(std::ceil((number(1) - start) / stride));
  if (count < 1) return {Flow()};
  check_constant_size({count});
  std::vector<double> values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = static_cast<double>(i) * stride + start;
  return {Laid(Tensor::from(values, {count}))};
}

}  // namespace

Importers shape_importers() {
  return {{"Reshape", import_reshape},
          {"Flatten", import_flatten},
          {"Squeeze", import_squeeze},
          {"Unsqueeze", import_unsqueeze},
          {"Transpose", import_transpose},
          {"Concat", import_concat},
          {"Split", import_split},
          {"Slice", import_slice},
          {"Gather", import_gather},
          {"GatherElements", import_gather_elements},
          {"Pad", import_pad},
          {"Resize", import_resize},
          {"DepthToSpace", import_depth_to_space},
          {"SpaceToDepth", import_space_to_depth},
          {"Expand", import_expand},
          {"Shape", import_shape},
          {"ConstantOfShape", import_constant_of_shape},
          {"Range", import_range}};
}

}  // namespace fovea::onnx
