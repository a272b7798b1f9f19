// Turns traced ops into ONNX's.
//
// ONNX's convolutions want channels first, and Fovea's ops were traced with channels last. So each
// value remembers which way it lies, and is transposed only where an op needs the other.
//
// A trace has numbers where the code had `x.dim(0)`. So each op comes twice, traced on inputs of
// two sizes, and whatever differs between the twins depends on the size.
#pragma once

#include <optional>

#include "autograd/trace.h"
#include "models/onnx/graph_writer.h"

namespace fovea::onnx {

struct Value {
  std::string name;
  bool is_channels_first = false;
};

class Translator {
 public:
  /// `own_ops` is as in OnnxOptions.
  Translator(GraphWriter& graph, const std::map<std::string, std::string>& own_ops)
      : graph_(graph), own_ops_(own_ops) {}

  void add_input(uint64_t id, Value value) { values_[id] = std::move(value); }
  void add_constant(uint64_t id, std::string name, Tensor value) {
    constants_[id] = {std::move(name), std::move(value)};
  }

  /// Throws if ONNX has nothing like it.
  void add(const TracedOp& op, const TracedOp& twin);

  /// The name of a variable's value, lying as asked. Channels first needs four axes, or a constant.
  std::string value_of(uint64_t id, bool channels_first);

 private:
  std::string node(const std::string& type, const std::vector<std::string>& inputs,
                   const Attributes& attributes = {});
  std::string input(size_t index, bool channels_first) {
    return value_of(op_->inputs[index], channels_first);
  }
  bool has_input(size_t index) const { return op_->inputs[index] != 0; }
  bool lies_channels_first() const;
  std::string number(double value);
  std::string list(const Integers& values);
  double attribute(std::string_view name) const;
  Integers integers(std::string_view name) const;
  int64_t axis_as_it_lies(int64_t axis, bool channels_first) const;
  Attributes window() const;

  Value translate(std::string_view name);
  Value elementwise(const std::string& type, const std::vector<std::string>& more = {},
                    const Attributes& attributes = {});
  Value affine();
  Value finish_fused(Value value, size_t residual, std::optional<size_t> slope = {});
  Value convolution();
  Value batch_norm();
  Value pixel_shuffle();
  Value dense();
  Value reduction(const std::string& type);
  Value permute();
  Value reshape();
  Value slice();
  Value concatenate();

  GraphWriter& graph_;
  const std::map<std::string, std::string>& own_ops_;
  std::map<uint64_t, Value> values_;
  std::map<uint64_t, std::pair<std::string, Tensor>> constants_;
  std::map<std::pair<uint64_t, bool>, std::string> converted_;
  const TracedOp* op_ = nullptr;
  const TracedOp* twin_ = nullptr;
};

}  // namespace fovea::onnx
