// Turns the nodes of a Graph into ONNX's.
//
// ONNX's convolutions want channels first, and Fovea's have channels last. So each
// value remembers which way it lies, and is transposed only where an op needs the other.
#pragma once

#include "autograd/graph.h"
#include "models/onnx/graph_writer.h"

namespace fovea::onnx {

struct Value {
  std::string name;
  bool is_channels_first = false;
};

class Translator {
 public:
  /// `other_size` is the graph as it was traced on other inputs. `own_ops` is as in OnnxOptions.
  Translator(const Graph& graph, const Graph& other_size, GraphWriter& writer,
             const std::map<std::string, std::string>& own_ops)
      : graph_(graph), other_size_(other_size), writer_(writer), own_ops_(own_ops) {}

  void add_input(int node, Value value) { values_[node] = std::move(value); }
  void add_constant(int node, std::string name, Tensor value) {
    constants_[node] = {std::move(name), std::move(value)};
  }

  /// Throws if ONNX has nothing like it.
  void add(int node);

  /// The name of a node's value, lying as asked. Channels first needs four axes, or a constant.
  std::string value_of(int node, bool channels_first);
  /// As the file gives it: with channels first, and positions as floats.
  std::string output_of(int node);

 private:
  std::string node(const std::string& type, const std::vector<std::string>& inputs,
                   const Attributes& attributes = {});
  std::string input(size_t index, bool channels_first) {
    return value_of(node_->inputs[index], channels_first);
  }
  bool has_input(size_t index) const { return node_->inputs[index] != kAbsent; }
  bool lies_channels_first() const;
  std::string number(double value);
  std::string list(const Integers& values);
  int64_t axis_as_it_lies(int axis, bool channels_first) const;
  Value elementwise(const std::string& type, const std::vector<std::string>& more = {},
                    const Attributes& attributes = {});
  Value unchanged() { return {input(0, lies_channels_first()), lies_channels_first()}; }
  std::string activated(const std::string& x, Activation activation);
  std::string as_floats(const std::string& x);
  Value with_epilogue(Value value, size_t residual, Activation activation);

  // One for each op that ONNX has.
  Value translate(const op::Arithmetic& op);
  Value translate(const op::Pointwise& op);
  Value translate(const op::Activate& op);
  Value translate(const op::Reduce& op);
  Value translate(const op::Identity& /*op*/) { return unchanged(); }
  Value translate(const op::Detach& /*op*/) { return unchanged(); }
  Value translate(const op::Cast& op);
  Value translate(const op::Reshape& op);
  Value translate(const op::Permute& op);
  Value translate(const op::Slice& op);
  Value translate(const op::Concatenate& op);
  Value translate(const op::PixelShuffle& op);
  Value translate(const op::Matmul& op);
  Value translate(const op::Conv2d& op);
  Value translate(const op::Pool& op);
  Value translate(const op::AdaptiveAvgPool& op);
  Value translate(const op::BatchNorm& op);
  Value translate(const op::Softmax& op);
  Value translate(const op::ConvTranspose2d& op);
  Value translate(const op::GroupNorm& op);
  Value translate(const op::PixelUnshuffle& op);
  Value translate(const op::Interpolate& op);
  Value translate(const op::Pad& op);
  Value translate(const op::Compare& op);
  Value translate(const op::Where& op);
  Value translate(const op::ArgMax& op);
  Value translate(const op::Gather& op);
  Value translate_by_name(std::string_view name);

  const Graph& graph_;
  const Graph& other_size_;
  GraphWriter& writer_;
  const std::map<std::string, std::string>& own_ops_;
  std::map<int, Value> values_;
  std::map<int, std::pair<std::string, Tensor>> constants_;
  std::map<std::pair<int, bool>, std::string> converted_;
  const GraphNode* node_ = nullptr;
};

}  // namespace fovea::onnx
