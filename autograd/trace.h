// A list of the ops that a forward pass ran, with or without gradients.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "autograd/variable.h"

namespace fovea {

struct OpDescription {
  std::string_view name;  ///< A string literal.
  std::map<std::string_view, std::vector<double>> attributes = {};
  int64_t flops = 0;  ///< Of convolutions and matrix products, a multiply-add counting as two.
};

/// An attribute's value.
std::vector<double> numbers(auto... values) { return {static_cast<double>(values)...}; }

/// " + ReLU" or " + LeakyReLU" if the op has one fused in, and else nothing.
std::string_view fused_activation(const OpDescription& op);

/// A module that an op ran in.
struct Scope {
  bool operator==(const Scope&) const = default;

  std::string path;
  std::string type;
  bool has_parts = false;
};

struct TracedOp {
  const Scope& scope() const { return scopes.back(); }

  OpDescription description;
  std::vector<Scope> scopes;     ///< From the outermost module in.
  std::vector<uint64_t> inputs;  ///< Variable::id() of each.
  uint64_t output;
  Shape shape;
  std::vector<Shape> input_shapes = {};
  /// For backward, each as "input", "output" or its name. Empty if it needs no gradient.
  std::vector<std::pair<std::string, Tensor>> saved = {};
};

/// Records this thread's ops while it lives.
class Tracer {
 public:
  Tracer();
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  ~Tracer();

  /// Null if nothing is being traced.
  static Tracer* active();

  const std::vector<TracedOp>& ops() const { return ops_; }

  /// The inputs that no traced op made, by id: the data, parameters and constants.
  const std::map<uint64_t, Tensor>& leaves() const { return leaves_; }

  /// Notes a tensor that the next op to be added has saved.
  void add_saved(const Tensor& tensor, std::string_view name) { saved_.emplace_back(name, tensor); }
  void add(OpDescription op, const std::vector<Variable>& inputs, const Variable& output);
  void enter(const std::string& name, std::string type, bool has_parts);
  void leave() { scopes_.pop_back(); }

 private:
  Tracer* outer_;
  std::vector<Scope> scopes_;
  std::vector<std::pair<std::string, Tensor>> saved_;
  std::set<uint64_t> outputs_;
  std::map<uint64_t, Tensor> leaves_;
  std::vector<TracedOp> ops_;
};

}  // namespace fovea
