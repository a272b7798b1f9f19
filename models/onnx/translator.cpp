#include "models/onnx/translator.h"

#include <algorithm>
#include <array>
#include <numbers>

#include "autograd/graph/free_sizes.h"
#include "kernels/copy/copy.h"
#include "models/onnx/fields.h"
#include "tensor/error.h"

namespace fovea::onnx {
namespace {

constexpr std::array<int, 4> kToChannelsFirst{0, 3, 1, 2};
constexpr std::array<int, 4> kToChannelsLast{0, 2, 3, 1};

/// With fewer than four axes, it first gets those that broadcasting would give it.
Tensor channels_first_copy(const Tensor& constant) {
  Shape shape = constant.shape();
  shape.insert(shape.begin(), 4 - shape.size(), 1);
  return kernels::permute(constant.to(Device::Cpu).reshape(shape),
                          {kToChannelsFirst.begin(), kToChannelsFirst.end()});
}

/// ONNX names most ops as Fovea does, but with a capital.
std::string capitalised(std::string_view name) {
  return static_cast<char>(std::toupper(name.front())) + std::string(name.substr(1));
}

Attributes window_attributes(Size2 window, Size2 stride, Size2 padding) {
  return {{"kernel_shape", Integers{window.height, window.width}},
          {"strides", Integers{stride.height, stride.width}},
          {"pads", Integers{padding.height, padding.width, padding.height, padding.width}}};
}

}  // namespace

void Translator::add(int node) {
  node_ = &graph_.nodes[node];
  const auto translate_any = [this](const auto& op) {
    if constexpr (requires { this->translate(op); }) return translate(op);
    return translate_by_name(name_of(node_->op));
  };
  try {
    values_[node] = std::visit(translate_any, node_->op);
  } catch (const Error& error) {
    fail("cannot export {}: {}", describe(*node_), error.what());
  }
}

std::string Translator::value_of(int node, bool channels_first) {
  std::string& name = converted_[{node, channels_first}];
  if (!name.empty()) return name;
  if (const auto constant = constants_.find(node); constant != constants_.end()) {
    const auto& [own_name, tensor] = constant->second;
    return name = writer_.add_constant(own_name,
                                       channels_first ? channels_first_copy(tensor) : tensor);
  }
  const Value& value = values_.at(node);
  if (value.is_channels_first == channels_first) return name = value.name;
  const auto& order = channels_first ? kToChannelsFirst : kToChannelsLast;
  return name = writer_.add_node("", "Transpose", {value.name},
                                 {{"perm", Integers(order.begin(), order.end())}});
}

std::string Translator::output_of(int node) {
  node_ = &graph_.nodes[node];
  const std::string name = value_of(node, node_->shape.size() == 4);
  const GraphNode* source = node_;
  while (source->is_any<op::Identity, op::Detach, op::Reshape>())
    source = &graph_.nodes[source->inputs.front()];
  return source->is_any<op::ArgMax>() ? as_floats(name) : name;
}

std::string Translator::node(const std::string& type, const std::vector<std::string>& inputs,
                             const Attributes& attributes) {
  return writer_.add_node(node_->layer, type, inputs, attributes);
}

/// Whether the op can work on its inputs with channels first, and one of them lies so.
bool Translator::lies_channels_first() const {
  bool any = false;
  for (const int input : node_->inputs) {
    if (input == kAbsent) continue;
    const auto value = values_.find(input);
    const size_t rank = graph_.nodes[input].shape.size();
    if (rank > 4 || (value != values_.end() && rank < 4)) return false;
    any |= value != values_.end() && value->second.is_channels_first;
  }
  return any;
}

std::string Translator::number(double value) {
  return writer_.add_constant("number", Tensor::full({}, value));
}

std::string Translator::list(const Integers& values) {
  return writer_.add_constant("list", Tensor::from(values, {std::ssize(values)}));
}

int64_t Translator::axis_as_it_lies(int axis, bool channels_first) const {
  const int counted = resolve_axis(graph_.input_shape(*node_, 0), axis);
  return channels_first ? kToChannelsLast[counted] : counted;
}

Value Translator::elementwise(const std::string& type, const std::vector<std::string>& more,
                              const Attributes& attributes) {
  const bool channels_first = lies_channels_first();
  std::vector<std::string> inputs;
  for (size_t i = 0; i < node_->inputs.size(); ++i) {
    if (has_input(i)) inputs.push_back(input(i, channels_first));
  }
  inputs.insert(inputs.end(), more.begin(), more.end());
  return {node(type, inputs, attributes), channels_first};
}

/// The residual and the activation that a program gave to conv2d() or batch_norm() itself.
Value Translator::with_epilogue(Value value, size_t residual, Activation activation) {
  auto& [name, channels_first] = value;
  if (has_input(residual)) name = node("Add", {name, input(residual, channels_first)});
  if (activation.is_learnt()) fail("its PReLU must be an op of its own");
  name = activated(name, activation);
  return value;
}

/// Opset 17 has no op for three of the curves, so they are spelt as PyTorch spells them.
std::string Translator::activated(const std::string& x, Activation activation) {
  if (activation.is_identity()) return x;
  if (activation.slope == 0) return node("Relu", {x});
  if (!activation.is_curved()) return node("LeakyRelu", {x}, {{"alpha", activation.slope}});
  switch (activation.curve) {
    case Curve::Silu: return node("Mul", {x, node("Sigmoid", {x})});
    case Curve::Mish: return node("Mul", {x, node("Tanh", {node("Softplus", {x})})});
    case Curve::Hardswish: return node("HardSwish", {x});
    case Curve::Hardsigmoid: return node("HardSigmoid", {x}, {{"alpha", 1.0F / 6}});
    case Curve::Relu6: return node("Clip", {x, number(0), number(6)});
    case Curve::Gelu: break;
  }
  const std::string erf = node("Erf", {node("Div", {x, number(std::numbers::sqrt2)})});
  return node("Mul", {node("Mul", {x, node("Add", {erf, number(1)})}), number(0.5)});
}

std::string Translator::as_floats(const std::string& x) {
  return node("Cast", {x}, {{"to", int64_t{TensorFields::kIsFloat}}});
}

Value Translator::translate_by_name(std::string_view name) {
  if (const auto own = own_ops_.find(std::string(name)); own != own_ops_.end())
    return elementwise(own->second);
  fail("it has no ONNX form; build it from Fovea's ops, or name one in OnnxOptions::own_ops");
}

Value Translator::translate(const op::Arithmetic& op) {
  return elementwise(capitalised(op.name().substr(0, 3)));  // Add, Sub, Mul or Div.
}

Value Translator::translate(const op::Pointwise& op) {
  const auto& [kind, alpha, beta, curve] = op.function;
  if (kind == kernels::UnaryKind::Power) return elementwise("Pow", {number(alpha)});
  if (kind == kernels::UnaryKind::Clamp) return elementwise("Clip", {number(alpha), number(beta)});
  if (kind != kernels::UnaryKind::Affine) return elementwise(capitalised(op.name()));
  const Value scaled = elementwise("Mul", {number(alpha)});
  return {node("Add", {scaled.name, number(beta)}), scaled.is_channels_first};
}

Value Translator::translate(const op::Activate& op) {
  if (op.activation.is_learnt()) return elementwise("PRelu");
  const auto [x, channels_first] = unchanged();
  return {activated(x, op.activation), channels_first};
}

/// The file is all in fp32.
Value Translator::translate(const op::Cast& /*op*/) {
  const auto [x, channels_first] = unchanged();
  return {as_floats(x), channels_first};
}

Value Translator::translate(const op::Conv2d& op) {
  using enum op::Conv2d::Input;
  const auto& [stride, padding, dilation, groups] = op.geometry;
  const Shape& filters = graph_.input_shape(*node_, Weight);
  std::vector<std::string> inputs{input(X, true), input(Weight, true)};
  if (has_input(Bias)) inputs.push_back(input(Bias, false));
  Attributes attributes = window_attributes({filters[1], filters[2]}, stride, padding);
  attributes.insert({{"dilations", Integers{dilation.height, dilation.width}}, {"group", groups}});
  return with_epilogue({node("Conv", inputs, attributes), true}, Residual, op.activation);
}

Value Translator::translate(const op::Pool& op) {
  Attributes attributes =
      window_attributes(op.geometry.window, op.geometry.stride, op.geometry.padding);
  attributes["ceil_mode"] = int64_t{op.geometry.ceil_mode};
  if (op.kind == op::Pool::Kind::Max) return {node("MaxPool", {input(0, true)}, attributes), true};
  attributes["count_include_pad"] = int64_t{op.geometry.counts_padding};
  return {node("AveragePool", {input(0, true)}, attributes), true};
}

/// ONNX has no such op, so each window is a slice and a mean.
Value Translator::translate(const op::AdaptiveAvgPool& op) {
  std::string x = input(0, true);
  for (const auto& [axis, count] :
       {std::pair<int64_t, int64_t>(2, op.size.height), {3, op.size.width}}) {
    const int64_t length = graph_.input_shape(*node_, 0)[axis - 1];
    if (count > 1 && length != other_size_.input_shape(*node_, 0)[axis - 1])
      fail("its windows depend on the input's size, so that cannot be free");
    if (count > 1 && count == length) continue;
    std::vector<std::string> means;
    for (int64_t i = 0; i < count; ++i) {
      const auto [first, end] = op::AdaptiveAvgPool::window(i, count, length);
      const std::string window =
          count == 1 ? x : node("Slice", {x, list({first}), list({end}), list({axis})});
      means.push_back(node("ReduceMean", {window}, {{"axes", Integers{axis}}}));
    }
    x = node("Concat", means, {{"axis", axis}});
  }
  return {x, true};
}

Value Translator::translate(const op::BatchNorm& op) {
  using enum op::BatchNorm::Input;
  if (op.training) fail("it uses the batch's statistics even in evaluation mode");
  const size_t rank = node_->shape.size();
  const std::string weight = input(Weight, false);
  const std::string bias = input(Bias, false);
  const std::string mean = input(Mean, false);
  const std::string variance = input(Variance, false);
  std::string y;
  if (rank == 2 || rank == 4) {
    y = node("BatchNormalization", {input(X, rank == 4), weight, bias, mean, variance},
             {{"epsilon", op.epsilon}});
  } else {  // ONNX's own would take another axis for the channels.
    const std::string deviation = node("Sqrt", {node("Add", {variance, number(op.epsilon)})});
    const std::string scale = node("Div", {weight, deviation});
    y = node("Add", {node("Mul", {node("Sub", {input(X, false), mean}), scale}), bias});
  }
  return with_epilogue({y, rank == 4}, Residual, op.activation);
}

Value Translator::translate(const op::PixelShuffle& op) {
  if (!op.activation.is_identity()) fail("its activation must be an op of its own");
  return {node("DepthToSpace", {input(0, true)}, {{"blocksize", op.factor}, {"mode", "CRD"}}),
          true};
}

Value Translator::translate(const op::Matmul& op) {
  std::vector<std::string> inputs{input(op::Matmul::Left, false), input(op::Matmul::Right, false)};
  if (has_input(op::Matmul::Bias)) inputs.push_back(input(op::Matmul::Bias, false));
  if (node_->shape.size() == 2)
    return {node("Gemm", inputs, {{"transB", int64_t{op.transposes_right}}})};
  if (op.transposes_right) inputs[1] = node("Transpose", {inputs[1]});
  const std::string product = node("MatMul", {inputs[0], inputs[1]});
  return {inputs.size() > 2 ? node("Add", {product, inputs[2]}) : product};
}

Value Translator::translate(const op::Softmax& op) {
  return {node(op.logarithm ? "LogSoftmax" : "Softmax", {input(0, false)})};
}

Value Translator::translate(const op::Reduce& op) {
  // Once height and width are gone, the two layouts are one.
  const bool channels_first =
      lies_channels_first() && (op.keep_axes || op.axes == std::vector{1, 2});
  Integers axes;
  for (const int axis : op.axes) axes.push_back(axis_as_it_lies(axis, channels_first));
  std::vector<std::string> inputs{input(0, channels_first)};
  Attributes attributes{{"keepdims", int64_t{op.keep_axes}}};
  if (!axes.empty() && op.kind == op::Reduce::Kind::Sum) inputs.push_back(list(axes));
  if (!axes.empty() && op.kind != op::Reduce::Kind::Sum) attributes["axes"] = axes;
  return {node("Reduce" + capitalised(op.name()), inputs, attributes),
          channels_first && op.keep_axes};
}

Value Translator::translate(const op::Permute& op) {
  const bool channels_first = lies_channels_first();
  Integers order;
  for (const int axis : op.order) order.push_back(axis_as_it_lies(axis, channels_first));
  const std::string x = input(0, channels_first);
  return {std::ranges::is_sorted(order) ? x : node("Transpose", {x}, {{"perm", order}})};
}

Value Translator::translate(const op::Reshape& op) {
  return {node("Reshape", {input(0, false), list(op.sizes)})};
}

Value Translator::translate(const op::Slice& op) {
  const bool channels_first = lies_channels_first();
  return {node("Slice", {input(0, channels_first), list({op.start}), list({op.end}),
                         list({axis_as_it_lies(op.axis, channels_first)})}),
          channels_first};
}

Value Translator::translate(const op::Concatenate& op) {
  return elementwise("Concat", {}, {{"axis", axis_as_it_lies(op.axis, lies_channels_first())}});
}

Value Translator::translate(const op::ConvTranspose2d& op) {
  using enum op::ConvTranspose2d::Input;
  const auto& [stride, padding, dilation, groups] = op.geometry;
  const Shape& filters = graph_.input_shape(*node_, Weight);
  std::vector<std::string> inputs{input(X, true), input(Weight, true)};
  if (has_input(Bias)) inputs.push_back(input(Bias, false));
  Attributes attributes = window_attributes({filters[1], filters[2]}, stride, padding);
  attributes.insert(
      {{"dilations", Integers{dilation.height, dilation.width}},
       {"group", groups},
       {"output_padding", Integers{op.output_padding.height, op.output_padding.width}}});
  return {node("ConvTranspose", inputs, attributes), true};
}

/// Opset 17 has no group normalisation, so each group becomes an instance.
Value Translator::translate(const op::GroupNorm& op) {
  using enum op::GroupNorm::Input;
  if (op.is_layer_norm) {
    return {node("LayerNormalization", {input(X, false), input(Weight, false), input(Bias, false)},
                 {{"epsilon", op.epsilon}})};
  }
  const size_t rank = node_->shape.size();
  if (rank != 2 && rank != 4) fail("ONNX normalises groups only in images and vectors");
  const std::string x = input(X, rank == 4);
  const auto each_group = [&](double value) {
    return writer_.add_constant("groups", Tensor::full({op.groups}, value));
  };
  const std::string instances =
      node("InstanceNormalization",
           {node("Reshape", {x, list({0, op.groups, -1})}), each_group(1), each_group(0)},
           {{"epsilon", op.epsilon}});
  const std::string normalised = node("Reshape", {instances, node("Shape", {x})});
  return {
      node("Add", {node("Mul", {normalised, input(Weight, rank == 4)}), input(Bias, rank == 4)}),
      rank == 4};
}

/// SpaceToDepth orders the channels by the pixel first, and PyTorch by the old channel first.
Value Translator::translate(const op::PixelUnshuffle& op) {
  const int64_t square = op.factor * op.factor;
  Integers order(node_->shape[3]);
  for (int64_t i = 0; i < std::ssize(order); ++i)
    order[i] = i % square * (std::ssize(order) / square) + i / square;
  const std::string deep = node("SpaceToDepth", {input(0, true)}, {{"blocksize", op.factor}});
  return {node("Gather", {deep, list(order)}, {{"axis", int64_t{1}}}), true};
}

Value Translator::translate(const op::Interpolate& op) {
  constexpr const char* kCoordinates[] = {"asymmetric", "half_pixel", "align_corners"};
  const std::string x = input(0, true);
  std::vector<std::string> inputs{x, "", ""};
  if (op.is_factor) {
    inputs[2] = writer_.add_constant(
        "scales", Tensor::from<int64_t>({1, 1, op.size.height, op.size.width}, {4}).to(DType::F32));
  } else {
    inputs.push_back(
        node("Concat",
             {node("Shape", {x}, {{"end", int64_t{2}}}), list({op.size.height, op.size.width})},
             {{"axis", int64_t{0}}}));
  }
  return {node("Resize", inputs,
               {{"mode", op.interpolation == Interpolation::Nearest ? "nearest" : "linear"},
                {"nearest_mode", "floor"},
                {"coordinate_transformation_mode",
                 kCoordinates[static_cast<size_t>(op.interpolation)]}}),
          true};
}

Value Translator::translate(const op::Pad& op) {
  constexpr const char* kModes[] = {"constant", "edge", "reflect"};
  const Integers pads{0, 0, op.before.height, op.before.width,
                      0, 0, op.after.height,  op.after.width};
  return {node("Pad", {input(0, true), list(pads), number(op.value)},
               {{"mode", kModes[static_cast<size_t>(op.edge)]}}),
          true};
}

Value Translator::translate(const op::Compare& op) {
  constexpr const char* kTypes[] = {"Equal",       "Equal",   "Less",
                                    "LessOrEqual", "Greater", "GreaterOrEqual"};
  const bool channels_first = lies_channels_first();
  std::string holds =
      node(kTypes[static_cast<size_t>(op.relation)],
           {as_floats(input(0, channels_first)),
            has_input(1) ? as_floats(input(1, channels_first)) : number(op.number)});
  if (op.relation == Relation::NotEqual) holds = node("Not", {holds});
  return {as_floats(holds), channels_first};
}

Value Translator::translate(const op::Where& /*op*/) {
  const bool channels_first = lies_channels_first();
  const std::string condition =
      node("Cast", {input(0, channels_first)}, {{"to", int64_t{TensorFields::kIsBool}}});
  return {node("Where", {condition, input(1, channels_first), input(2, channels_first)}),
          channels_first};
}

Value Translator::translate(const op::ArgMax& op) {
  const bool channels_first =
      lies_channels_first() && (op.keep_axis || axis_as_it_lies(op.axis, false) == 3);
  return {node("ArgMax", {input(0, channels_first)},
               {{"axis", axis_as_it_lies(op.axis, channels_first)},
                {"keepdims", int64_t{op.keep_axis}}}),
          channels_first && op.keep_axis};
}

Value Translator::translate(const op::Gather& op) {
  return {node(op.takes_slices ? "Gather" : "GatherElements", {input(0, false), input(1, false)},
               {{"axis", int64_t{op.axis}}})};
}

}  // namespace fovea::onnx
