// The nodes that have weights or windows: convolutions, dense layers, normalisations and pooling.
#include <algorithm>

#include "models/onnx/import/step.h"
#include "tensor/error.h"

namespace fovea::onnx {
namespace {

const Places& image_places() {
  static const Places places = with_last(4, 1);
  return places;
}

Variable as_vector(const Laid& values) { return reshape(values.as(in_order(values.rank())), {-1}); }

/// A signal, which has one spatial axis, is an image that is one pixel high. So are its filters.
Variable as_image(const Laid& value) {
  if (value.rank() != 3) return value.as(image_places());
  const Shape shape = value.shape();
  return value.reshaped({shape[0], shape[1], 1, shape[2]}).as(image_places());
}

Flows from_image(const Step& step, const Variable& y) {
  const Laid image(y, image_places());
  return {step[0].rank() == 3 ? image.reshaped({y.dim(0), y.dim(3), y.dim(2)}) : image};
}

Size2 size_from(const Shape& values, int64_t otherwise) {
  if (values.size() > 2 ||
      std::ranges::any_of(values, [](int64_t one) { return one < 0 || one > 4096; }))
    fail("Fovea's windows have one or two axes, and numbers from 0 to 4096, not {}",
         to_string(values));
  return {values.size() == 2 ? values[0] : otherwise, values.empty() ? otherwise : values.back()};
}

constexpr int64_t Size2::* kSides[] = {&Size2::height, &Size2::width};

struct Window {
  Window(const FileNode& node, Size2 taps)
      : taps(taps),
        stride(size_from(node.integers("strides"), 1)),
        dilation(size_from(node.integers("dilations"), 1)),
        auto_pad(node.text("auto_pad", "NOTSET")) {
    const Shape pads = node.integers("pads");
    const auto middle = pads.begin() + std::ssize(pads) / 2;
    before = size_from({pads.begin(), middle}, 0);
    after = size_from({middle, pads.end()}, 0);
    if (std::min(stride.height, stride.width) < 1) fail("it has a stride of 0");
  }

  int64_t span(int64_t Size2::* side) const { return (taps.*side - 1) * dilation.*side + 1; }

  void share_padding(int64_t Size2::* side, int64_t total) {
    before.*side = auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
    after.*side = total - before.*side;
  }

  /// With auto_pad, the result has the input's size divided by the stride and rounded up.
  void pad_for(const Variable& x) {
    const Size2 size(x.dim(1), x.dim(2));
    for (const auto side : kSides) {
      const int64_t last_start = (size.*side - 1) / stride.*side * stride.*side;
      if (auto_pad.starts_with("SAME"))
        share_padding(side, std::max<int64_t>(0, last_start + span(side) - size.*side));
    }
  }

  Size2 taps;
  Size2 stride;
  Size2 dilation;
  std::string auto_pad;
  Size2 before = 0;
  Size2 after = 0;
};

Flows import_conv(const Step& step) {
  const Variable x = as_image(step[0]);
  return from_image(step, step.in_module(x, [&](Holder& layer) {
    const Variable weight = step.weight(layer, "weight", 1, as_image);
    Window window(step.node, {weight.dim(1), weight.dim(2)});
    window.pad_for(x);
    const bool is_even = window.before == window.after;
    return conv2d(is_even ? x : pad(x, window.before, window.after), weight,
                  step.weight(layer, "bias", 2, as_vector),
                  {window.stride, is_even ? window.before : 0, window.dilation,
                   step.node.integer("group", 1)});
  }));
}

/// What cannot be said as an even padding and an output padding is cut off afterwards.
Variable transposed_convolution(const Step& step, Holder& layer, const Variable& x) {
  const Variable weight = step.weight(layer, "weight", 1, as_image);
  Window window(step.node, {weight.dim(1), weight.dim(2)});
  Size2 extra = size_from(step.node.integers("output_padding"), 0);
  const Size2 stated = size_from(step.node.integers("output_shape"), 0);
  const Size2 size(x.dim(1), x.dim(2));
  Size2 padding = 0;
  for (const auto side : kSides) {
    const int64_t full = (size.*side - 1) * window.stride.*side + window.span(side) + extra.*side;
    const int64_t wanted = window.auto_pad.starts_with("SAME") && stated.*side == 0
                               ? size.*side * window.stride.*side
                               : stated.*side;
    if (wanted > 0) window.share_padding(side, std::max<int64_t>(0, full - wanted));
    extra.*side += std::max<int64_t>(0, wanted - full);
    padding.*side = std::min(window.before.*side, window.after.*side);
  }
  Variable y = conv_transpose2d(
      x, weight, step.weight(layer, "bias", 2, as_vector),
      {window.stride, padding, window.dilation, step.node.integer("group", 1)}, extra);
  for (int axis = 1; const auto side : kSides) {
    const int64_t cut = window.before.*side + window.after.*side - 2 * padding.*side;
    if (cut > 0) y = slice(y, axis, window.before.*side - padding.*side, y.dim(axis) - cut);
    ++axis;
  }
  return y;
}

Flows import_conv_transpose(const Step& step) {
  const Variable x = as_image(step[0]);
  return from_image(step, step.in_module(x, [&](Holder& layer) {
    return transposed_convolution(step, layer, x);
  }));
}

/// [out, in], with the inputs in the order in which a flattened image really has them.
Variable dense_weight(const Step& step, const Laid& stored) {
  Variable weight =
      (step.node.integer("transB", 0) != 0 ? stored : stored.transposed({1, 0})).as(in_order(2));
  if (const auto& image = step[0].flattened) {
    Shape shape = image->first;
    shape[0] = weight.dim(0);
    weight = reshape(Laid(reshape(weight, shape)).as(image->second), {shape[0], -1});
  }
  return weight * static_cast<float>(step.node.number("alpha", 1));
}

/// On each pixel of an image it is a 1x1 convolution, which can take on an activation.
Flows import_dense(const Step& step) {
  const Laid given =
      step.node.integer("transA", 0) != 0 ? step[0].transposed({1, 0}) : Laid(step[0]);
  const size_t rank = given.rank();
  const Places places =
      given.place_of(-1) + 1 == static_cast<int>(rank) ? given.places : in_order(rank);
  const Variable x = given.as(places);
  const Variable y = step.in_module(x, [&](Holder& layer) {
    const Variable weight = step.weight(layer, "weight", 1, [&](const Laid& stored) {
      const Variable matrix = dense_weight(step, stored);
      return rank == 4 ? reshape(matrix, {matrix.dim(0), 1, 1, -1}) : matrix;
    });
    const Variable bias = step.weight(layer, "bias", 2, [&](const Laid& stored) {
      return as_vector(stored) * static_cast<float>(step.node.number("beta", 1));
    });
    return rank == 4 ? conv2d(x, weight, bias) : dense(x, weight, bias);
  });
  return {Laid(y, places)};
}

Flows import_matmul(const Step& step) {
  if (step.has(2) || (step[1].is_constant && step[1].rank() == 2 && !step.is_folded))
    return import_dense(step);
  return {Laid(matmul(step.operand(0, in_order(step[0].rank())),
                      step.operand(1, in_order(step[1].rank()))))};
}

float epsilon_of(const Step& step) { return static_cast<float>(step.node.number("epsilon", 1e-5)); }

/// Runs layer(holder, x) with one axis last, where Fovea's normalisations have their channels.
Flows along_axis(const Step& step, int64_t axis,
                 const std::function<Variable(Holder&, const Variable&)>& layer) {
  const Laid& value = step[0];
  const bool is_last =
      value.place_of(axis) + 1 == static_cast<int>(value.rank()) && value.places[0] == 0;
  const Places places = is_last ? value.places : with_last(value.rank(), value.resolve(axis));
  const Variable x = value.as(places);
  return {Laid(step.in_module(x, [&](Holder& holder) { return layer(holder, x); }), places)};
}

/// Some networks standardise their filters with one, which leaves a constant.
Flows folded_batch_norm(const Step& step) {
  const Places places = with_last(step[0].rank(), 1);
  const bool measures = step.node.integer("training_mode", 0) != 0;
  BatchNormTensors tensors{step[1].tensor, step[2].tensor};
  if (!measures) tensors = {tensors.weight, tensors.bias, step[3].tensor, step[4].tensor};
  return {Laid(
      batch_norm(step[0].as(places), tensors, {.training = measures, .epsilon = epsilon_of(step)}),
      places)};
}

Flows import_batch_norm(const Step& step) {
  if (step.is_folded) return folded_batch_norm(step);
  if (step.node.integer("training_mode", 0) != 0)
    fail("it uses the batch's statistics: export the model in evaluation mode");
  if (!step[3].is_constant || !step[4].is_constant)
    fail("its mean and variance are computed from the input, and Fovea needs them as constants");
  return along_axis(step, 1, [&](Holder& layer, const Variable& x) {
    const auto statistic = [&](const char* name, size_t input) {
      return layer.buffer(name, [&] { return step.operand(input, {0}).value(); });
    };
    const BatchNormTensors tensors{step.weight(layer, "weight", 1, as_vector),
                                   step.weight(layer, "bias", 2, as_vector),
                                   statistic("running_mean", 3), statistic("running_var", 4)};
    // The file's momentum is not used: Keras's would leave the statistics behind in a short run.
    return batch_norm(x, tensors,
                      {.training = layer.measures_statistics(), .epsilon = epsilon_of(step)});
  });
}

/// A normalisation that has no weight or bias gets constants that change nothing.
std::pair<Variable, Variable> weight_and_bias(const Step& step, Holder& layer, int64_t channels) {
  const auto given_or = [&](const char* name, size_t input, double otherwise) {
    if (step.has(input)) return step.weight(layer, name, input, as_vector);
    return layer.buffer(name, [&] { return Tensor::full({channels}, otherwise); });
  };
  return {given_or("weight", 1, 1), given_or("bias", 2, 0)};
}

/// The fourth input is that of patterns.cpp: the shape that the groups were to be merged into.
Flows import_group_norm(const Step& step) {
  const Shape shape = step[0].shape();
  const Shape merged = step.integers(3);
  for (size_t axis = 1; axis < merged.size(); ++axis) {
    if (merged.size() != shape.size() || (merged[axis] > 0 && merged[axis] != shape[axis]))
      fail("it turns {} into {}, which is no group normalisation", to_string(shape),
           to_string(merged));
  }
  return along_axis(step, 1, [&](Holder& layer, const Variable& x) {
    const auto [weight, bias] = weight_and_bias(step, layer, x.dim(-1));
    return group_norm(x, step.node.integer("num_groups", x.dim(-1)), weight, bias,
                      epsilon_of(step));
  });
}

/// Several axes are merged into one first.
Flows import_layer_norm(const Step& step) {
  const Shape shape = step[0].shape();
  Shape rows(shape.begin(), shape.begin() + static_cast<ptrdiff_t>(
                                                step[0].resolve(step.node.integer("axis", -1))));
  rows.push_back(-1);
  const bool merges = rows.size() < shape.size();
  Step merged = step;
  if (merges) merged.inputs[0] = step[0].reshaped(rows);
  const Flow y = along_axis(merged, -1, [&](Holder& layer, const Variable& x) {
                   const auto [weight, bias] = weight_and_bias(step, layer, x.dim(-1));
                   return layer_norm(x, weight, bias, epsilon_of(step));
                 }).front();
  return {merges ? y.reshaped(shape) : Laid(y)};
}

Flows import_prelu(const Step& step) {
  const Shape slopes = step[1].shape();
  const auto longest = slopes.empty() ? -1 : std::ranges::max_element(slopes) - slopes.end();
  const bool is_single = element_count(slopes) == 1;
  const int64_t axis =
      is_single ? std::ranges::max_element(step[0].places) - step[0].places.begin() : longest;
  return along_axis(step, axis, [&](Holder& layer, const Variable& x) {
    return prelu(x, step.weight(layer, "weight", 1, as_vector));
  });
}

/// TensorFlow pads unevenly. A maximum is unchanged if the edge is repeated, and an average that
/// does not count its padding is divided by the share of each window that lies inside.
Flows import_pool(const Step& step) {
  const Variable x = as_image(step[0]);
  Window window(step.node, size_from(step.node.integers("kernel_shape"), 1));
  window.pad_for(x);
  if (window.dilation != 1) fail("Fovea's pooling has no dilation");
  const bool is_max = step.node.type == "MaxPool";
  const auto pool = is_max ? max_pool : avg_pool;
  PoolGeometry geometry{window.taps, window.stride, window.before,
                        step.node.integer("ceil_mode", 0) != 0,
                        is_max || step.node.integer("count_include_pad", 0) != 0};
  if (window.before == window.after) return from_image(step, pool(x, geometry));
  geometry.padding = 0;
  const auto padded = [&](const Variable& values) {
    return pool(pad(values, window.before, window.after, is_max ? Edge::Repeat : Edge::Constant),
                geometry);
  };
  return from_image(
      step, geometry.counts_padding ? padded(x) : padded(x) / padded(affine(x.detach(), 0, 1)));
}

}  // namespace

Importers layer_importers() {
  return {{"Conv", import_conv},
          {"ConvTranspose", import_conv_transpose},
          {"Gemm", import_dense},
          {"MatMul", import_matmul},
          {"BatchNormalization", import_batch_norm},
          {"GroupNormalization", import_group_norm},
          {"InstanceNormalization", import_group_norm},
          {"LayerNormalization", import_layer_norm},
          {"PRelu", import_prelu},
          {"MaxPool", import_pool},
          {"AveragePool", import_pool}};
}

}  // namespace fovea::onnx
