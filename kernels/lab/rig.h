// One call of one op, set up on a device so that any of its variants can be checked and timed.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "kernels/runtime/checker.h"

namespace fovea::kernels {

struct Contender {
  VariantId id;
  int rung;
  bool is_vendor;
  bool is_deterministic;
  bool is_default;  ///< Whether run() would choose it for this call.
  double tolerance;
};

class Rig {
 public:
  virtual ~Rig() = default;

  /// The variants that can serve the call, by rung.
  virtual std::vector<Contender> contenders() const = 0;
  virtual Cost cost() const = 0;

  /// Makes this the variant that the rest is about, and fills the outputs with NaN.
  virtual void select(std::string_view variant) = 0;
  virtual int64_t workspace_bytes() const = 0;
  virtual std::string detail() const = 0;

  /// On a GPU there are enough copies of the tensors to outsize its L2 cache.
  virtual int copies() const = 0;
  virtual void launch(int copy, bool library_call_only) = 0;

  /// Of the first copy's outputs against fp64. Large convolutions are sampled.
  virtual double error() const = 0;
};

/// A call, before any memory is spent on it.
struct Case {
  std::string layer;
  std::string op;
  std::string shape;  ///< The op's key(), if it has one.
  int count = 1;      ///< How many layers of the model are like it.
  std::function<std::unique_ptr<Rig>(Device)> set_up = nullptr;
};

}  // namespace fovea::kernels
