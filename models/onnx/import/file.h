// An ONNX file as plain structs. It knows nothing of Fovea's ops.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tensor/safetensors.h"

namespace fovea::onnx {

struct FileNode {
  /// These give an attribute, or `otherwise` if the node has none of that name.
  double number(const std::string& key, double otherwise) const;
  int64_t integer(const std::string& key, int64_t otherwise) const;
  Shape integers(const std::string& key, const Shape& otherwise = {}) const;
  std::string text(const std::string& key, const std::string& otherwise) const;

  /// Empty for an optional input that is absent.
  std::string input(size_t index) const { return index < inputs.size() ? inputs[index] : ""; }

  std::string type;
  std::string name;
  std::vector<std::string> inputs = {};
  std::vector<std::string> outputs = {};
  std::map<std::string, std::vector<double>> numbers = {};
  std::map<std::string, std::string> texts = {};
  Tensor tensor = {};  ///< The attribute "value".
};

/// An input or an output of the graph.
struct Port {
  std::string name;
  Shape shape = {};  ///< With 0 for a size that is free.
  bool holds_floats = true;
};

struct File {
  std::vector<FileNode> nodes;
  /// Floats are F32, and integers I64. One with no values is an empty Tensor.
  NamedTensors constants;
  std::set<std::string> initializers;  ///< Those constants that may be weights.
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  int64_t opset = 0;
  std::map<std::string, std::string> metadata;
};

/// Weights that are kept in files of their own must lie in `folder`.
File parse_onnx(std::string_view bytes, const Path& folder, Reading reading = Reading::Everything);

/// Sizes and positions are kept as doubles, and the largest stand for "to the end".
int64_t whole(double value);

}  // namespace fovea::onnx
