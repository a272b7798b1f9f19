// ONNX's protobuf messages, as far as a network needs them. It knows nothing of Fovea's ops.
#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "tensor/tensor.h"

namespace fovea::onnx {

using Integers = std::vector<int64_t>;
using Attributes = std::map<std::string, std::variant<float, int64_t, std::string, Integers>>;
/// A size, or the name of one that is free.
using Dimension = std::variant<int64_t, std::string>;

class GraphWriter {
 public:
  /// These return the new value's name, which they make from `name`.
  std::string add_constant(const std::string& name, const Tensor& value);
  std::string add_node(const std::string& name, const std::string& type,
                       const std::vector<std::string>& inputs, const Attributes& attributes = {});

  void add_input(const std::string& name, const std::vector<Dimension>& shape);
  void add_output(const std::string& name, const std::string& value,
                  const std::vector<Dimension>& shape);

  /// The whole file, for opset 17.
  std::string to_model(const std::map<std::string, std::string>& metadata) const;

 private:
  std::string unused_name(const std::string& name);
  void write_node(const std::string& output, const std::string& type,
                  const std::vector<std::string>& inputs, const Attributes& attributes);

  std::string graph_;
  int64_t values_ = 0;
};

}  // namespace fovea::onnx
