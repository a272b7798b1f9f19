#include "models/onnx/translator.h"

#include <algorithm>
#include <array>

#include "autograd/graph/free_sizes.h"
#include "kernels/copy/copy.h"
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
  if (activation.kind == Activation::Kind::Relu) name = node("Relu", {name});
  if (activation.kind == Activation::Kind::LeakyRelu)
    name = node("LeakyRelu", {name}, {{"alpha", activation.slope}});
  if (activation.is_learnt()) fail("its PReLU must be an op of its own");
  return value;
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
  const auto& [kind, alpha, beta] = op.function;
  if (kind == kernels::UnaryKind::Power) return elementwise("Pow", {number(alpha)});
  if (kind == kernels::UnaryKind::Clamp) return elementwise("Clip", {number(alpha), number(beta)});
  if (kind != kernels::UnaryKind::Affine) return elementwise(capitalised(op.name()));
  const Value scaled = elementwise("Mul", {number(alpha)});
  return {node("Add", {scaled.name, number(beta)}), scaled.is_channels_first};
}

Value Translator::translate(const op::Activate& op) {
  if (op.activation.is_learnt()) return elementwise("PRelu");
  if (op.activation.kind == Activation::Kind::Relu) return elementwise("Relu");
  return elementwise("LeakyRelu", {}, {{"alpha", op.activation.slope}});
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
  if (op.kind == op::Pool::Kind::Max) return {node("MaxPool", {input(0, true)}, attributes), true};
  attributes["count_include_pad"] = int64_t{1};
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
  return {node("Gemm", inputs, {{"transB", int64_t{op.transposes_right}}})};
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

}  // namespace fovea::onnx
