#include "models/onnx/translator.h"

#include <algorithm>
#include <array>

#include "kernels/copy/copy.h"
#include "tensor/error.h"

namespace fovea::onnx {
namespace {

constexpr std::array<int, 4> kToChannelsFirst{0, 3, 1, 2};
constexpr std::array<int, 4> kToChannelsLast{0, 2, 3, 1};

using Names = std::map<std::string_view, const char*>;

const Names& elementwise_ops() {
  static const Names names{{"abs", "Abs"},           {"add", "Add"},   {"divide", "Div"},
                           {"exp", "Exp"},           {"log", "Log"},   {"multiply", "Mul"},
                           {"prelu", "PRelu"},       {"relu", "Relu"}, {"sigmoid", "Sigmoid"},
                           {"softplus", "Softplus"}, {"sqrt", "Sqrt"}, {"subtract", "Sub"},
                           {"tanh", "Tanh"}};
  return names;
}

/// With fewer than four axes, it first gets those that broadcasting would give it.
Tensor channels_first_copy(const Tensor& constant) {
  Shape shape = constant.shape();
  shape.insert(shape.begin(), 4 - shape.size(), 1);
  return kernels::permute(constant.to(Device::Cpu).reshape(shape),
                          {kToChannelsFirst.begin(), kToChannelsFirst.end()});
}

[[noreturn]] void fail_on_size() {
  fail("it depends on the input's size in a way that a trace cannot show");
}

}  // namespace

void Translator::add(const TracedOp& op, const TracedOp& twin) {
  op_ = &op;
  twin_ = &twin;
  const std::string_view name = op.description.name;
  try {
    if (name != "reshape" && name != "slice" &&
        op.description.attributes != twin.description.attributes)
      fail_on_size();
    values_[op.output] = translate(name);
  } catch (const Error& error) {
    fail("cannot export {}{}: {}", name, op.scope().path.empty() ? "" : " in " + op.scope().path,
         error.what());
  }
}

std::string Translator::value_of(uint64_t id, bool channels_first) {
  std::string& name = converted_[{id, channels_first}];
  if (!name.empty()) return name;
  if (const auto constant = constants_.find(id); constant != constants_.end()) {
    const auto& [own_name, tensor] = constant->second;
    return name =
               graph_.add_constant(own_name, channels_first ? channels_first_copy(tensor) : tensor);
  }
  const Value& value = values_.at(id);
  if (value.is_channels_first == channels_first) return name = value.name;
  const auto& order = channels_first ? kToChannelsFirst : kToChannelsLast;
  return name = graph_.add_node("", "Transpose", {value.name},
                                {{"perm", Integers(order.begin(), order.end())}});
}

std::string Translator::node(const std::string& type, const std::vector<std::string>& inputs,
                             const Attributes& attributes) {
  return graph_.add_node(op_->scope().path, type, inputs, attributes);
}

/// Whether the op can work on its inputs with channels first, and one of them lies so.
bool Translator::lies_channels_first() const {
  bool any = false;
  for (size_t i = 0; i < op_->inputs.size(); ++i) {
    const auto value = values_.find(op_->inputs[i]);
    const size_t rank = op_->input_shapes[i].size();
    if (rank > 4 || (value != values_.end() && rank < 4)) return false;
    any |= value != values_.end() && value->second.is_channels_first;
  }
  return any;
}

std::string Translator::number(double value) {
  return graph_.add_constant("number", Tensor::full({}, value));
}

std::string Translator::list(const Integers& values) {
  return graph_.add_constant("list", Tensor::from(values, {std::ssize(values)}));
}

double Translator::attribute(std::string_view name) const {
  return op_->description.attributes.at(name).front();
}

Integers Translator::integers(std::string_view name) const {
  const std::vector<double>& values = op_->description.attributes.at(name);
  return {values.begin(), values.end()};
}

int64_t Translator::axis_as_it_lies(int64_t axis, bool channels_first) const {
  const int counted = resolve_axis(op_->input_shapes.front(), static_cast<int>(axis));
  return channels_first ? kToChannelsLast[counted] : counted;
}

Attributes Translator::window() const {
  const Integers padding = integers("padding");
  return {{"kernel_shape", integers("window")},
          {"strides", integers("stride")},
          {"pads", Integers{padding[0], padding[1], padding[0], padding[1]}}};
}

Value Translator::translate(std::string_view name) {
  if (elementwise_ops().contains(name)) return elementwise(elementwise_ops().at(name));
  if (name == "identity") return {input(0, lies_channels_first()), lies_channels_first()};
  if (name == "affine") return affine();
  if (name == "pow") return elementwise("Pow", {number(attribute("exponent"))});
  if (name == "clamp")
    return elementwise("Clip", {number(attribute("low")), number(attribute("high"))});
  if (name == "leaky_relu")
    return elementwise("LeakyRelu", {}, {{"alpha", static_cast<float>(attribute("slope"))}});
  if (name == "conv2d") return convolution();
  if (name == "batch_norm") return batch_norm();
  if (name == "pixel_shuffle") return pixel_shuffle();
  if (name == "max_pool") return {node("MaxPool", {input(0, true)}, window()), true};
  if (name == "avg_pool") {
    Attributes attributes = window();
    attributes["count_include_pad"] = int64_t{1};
    return {node("AveragePool", {input(0, true)}, attributes), true};
  }
  if (name == "dense") return dense();
  if (name == "matmul") return {node("MatMul", {input(0, false), input(1, false)})};
  if (name == "softmax") return {node("Softmax", {input(0, false)})};
  if (name == "log_softmax") return {node("LogSoftmax", {input(0, false)})};
  if (name == "sum") return reduction("ReduceSum");
  if (name == "mean") return reduction("ReduceMean");
  if (name == "max") return reduction("ReduceMax");
  if (name == "permute") return permute();
  if (name == "reshape") return reshape();
  if (name == "slice") return slice();
  if (name == "concatenate") return concatenate();
  if (const auto own = own_ops_.find(std::string(name)); own != own_ops_.end())
    return elementwise(own->second);
  fail("it has no ONNX form; build it from Fovea's ops, or name one in OnnxOptions::own_ops");
}

Value Translator::elementwise(const std::string& type, const std::vector<std::string>& more,
                              const Attributes& attributes) {
  const bool channels_first = lies_channels_first();
  std::vector<std::string> inputs(op_->inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = input(i, channels_first);
  inputs.insert(inputs.end(), more.begin(), more.end());
  return {node(type, inputs, attributes), channels_first};
}

Value Translator::affine() {
  const Value scaled = elementwise("Mul", {number(attribute("scale"))});
  return {node("Add", {scaled.name, number(attribute("shift"))}), scaled.is_channels_first};
}

/// The residual, activation and PReLU that an op has fused in. The first and last are inputs'
/// numbers.
Value Translator::finish_fused(Value value, size_t residual, std::optional<size_t> slope) {
  auto& [name, channels_first] = value;
  if (has_input(residual)) name = node("Add", {name, input(residual, channels_first)});
  const auto leak = static_cast<float>(attribute("activation_slope"));
  if (leak == 0) name = node("Relu", {name});
  if (leak != 0 && leak != 1) name = node("LeakyRelu", {name}, {{"alpha", leak}});
  if (slope && has_input(*slope)) name = node("PRelu", {name, input(*slope, false)});
  return value;
}

Value Translator::convolution() {
  std::vector<std::string> inputs{input(0, true), input(1, true)};
  if (has_input(2)) inputs.push_back(input(2, false));
  Attributes attributes = window();
  attributes.insert({{"dilations", integers("dilation")}, {"group", integers("groups").front()}});
  return finish_fused({node("Conv", inputs, attributes), true}, /*residual=*/3);
}

Value Translator::batch_norm() {
  if (attribute("training") != 0) fail("it uses the batch's statistics even in evaluation mode");
  const size_t rank = op_->shape.size();
  const std::string weight = input(1, false);
  const std::string bias = input(2, false);
  const std::string mean = input(5, false);
  const std::string variance = input(6, false);
  std::string y;
  if (rank == 2 || rank == 4) {
    y = node("BatchNormalization", {input(0, rank == 4), weight, bias, mean, variance},
             {{"epsilon", static_cast<float>(attribute("epsilon"))}});
  } else {  // ONNX's own would take another axis for the channels.
    const std::string deviation =
        node("Sqrt", {node("Add", {variance, number(attribute("epsilon"))})});
    const std::string scale = node("Div", {weight, deviation});
    y = node("Add", {node("Mul", {node("Sub", {input(0, false), mean}), scale}), bias});
  }
  return finish_fused({y, rank == 4}, /*residual=*/3, /*slope=*/4);
}

Value Translator::pixel_shuffle() {
  const std::string y = node("DepthToSpace", {input(0, true)},
                             {{"blocksize", integers("factor").front()}, {"mode", "CRD"}});
  return {has_input(1) ? node("PRelu", {y, input(1, false)}) : y, true};
}

Value Translator::dense() {
  std::vector<std::string> inputs{input(0, false), input(1, false)};
  if (has_input(2)) inputs.push_back(input(2, false));
  return {node("Gemm", inputs, {{"transB", int64_t{1}}})};
}

Value Translator::reduction(const std::string& type) {
  const int64_t keeps_axes = integers("keep_axes").front();
  // Once height and width are gone, the two layouts are one.
  const bool channels_first =
      lies_channels_first() && (keeps_axes != 0 || integers("axes") == Integers{1, 2});
  Integers axes = integers("axes");
  for (int64_t& axis : axes) axis = axis_as_it_lies(axis, channels_first);
  std::vector<std::string> inputs{input(0, channels_first)};
  Attributes attributes{{"keepdims", keeps_axes}};
  if (!axes.empty() && type == "ReduceSum") inputs.push_back(list(axes));
  if (!axes.empty() && type != "ReduceSum") attributes["axes"] = axes;
  return {node(type, inputs, attributes), channels_first && keeps_axes != 0};
}

Value Translator::permute() {
  const bool channels_first = lies_channels_first();
  Integers order = integers("order");
  for (int64_t& axis : order) axis = axis_as_it_lies(axis, channels_first);
  const std::string x = input(0, channels_first);
  return {std::ranges::is_sorted(order) ? x : node("Transpose", {x}, {{"perm", order}})};
}

/// In ONNX, a size of 0 is the input's on that axis, and -1 is whatever is left.
Value Translator::reshape() {
  const auto follows_input = [](const TracedOp& op, size_t axis) {
    return axis < op.input_shapes[0].size() && op.shape[axis] == op.input_shapes[0][axis];
  };
  Integers shape = op_->shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != twin_->shape.at(axis))
      shape[axis] = follows_input(*op_, axis) && follows_input(*twin_, axis) ? 0 : -1;
  }
  if (std::ranges::count(shape, -1) > 1) fail_on_size();
  return {node("Reshape", {input(0, false), list(shape)})};
}

Value Translator::slice() {
  const auto axis = static_cast<size_t>(attribute("axis"));
  const auto edge = [&](const TracedOp& op, bool is_end) {
    const std::vector<double>& range = op.description.attributes.at("range");
    return static_cast<int64_t>(range[0] + (is_end ? range[1] : 0));
  };
  // An edge stays where it is, counted either from the start or from the end.
  const auto fixed_edge = [&](bool is_end) {
    if (edge(*op_, is_end) == edge(*twin_, is_end)) return edge(*op_, is_end);
    const int64_t from_end = edge(*op_, is_end) - op_->input_shapes[0][axis];
    if (from_end != edge(*twin_, is_end) - twin_->input_shapes[0][axis]) fail_on_size();
    return from_end == 0 ? INT64_MAX : from_end;
  };
  const bool channels_first = lies_channels_first();
  return {
      node("Slice", {input(0, channels_first), list({fixed_edge(false)}), list({fixed_edge(true)}),
                     list({axis_as_it_lies(integers("axis").front(), channels_first)})}),
      channels_first};
}

Value Translator::concatenate() {
  return elementwise("Concat", {},
                     {{"axis", axis_as_it_lies(integers("axis").front(), lies_channels_first())}});
}

}  // namespace fovea::onnx
