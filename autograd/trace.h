// A list of the ops that a forward pass ran, with or without gradients.
#pragma once

#include <map>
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

/// The module that an op ran in.
struct Scope {
  std::string path;
  std::string type;
};

struct TracedOp {
  OpDescription description;
  Scope scope;
  std::vector<uint64_t> inputs;  ///< Variable::id() of each.
  uint64_t output;
  Shape shape;
  std::vector<Shape> input_shapes = {};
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

  void add(OpDescription op, const std::vector<Variable>& inputs, const Variable& output);
  void enter(const std::string& name, std::string type);
  void leave() { scopes_.pop_back(); }

 private:
  Tracer* outer_;
  std::vector<Scope> scopes_{Scope{}};
  std::vector<TracedOp> ops_;
};

}  // namespace fovea
