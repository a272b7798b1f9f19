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

/// How far a call's outputs are from the right ones. A NaN makes both infinite.
struct Deviation {
  double error = 0;  ///< The relative L2 error of the worst output.
  /// Of the worst single value, against its own size or its tensor's usual one. Among millions of
  /// values, one that is wrong would vanish in `error`.
  double worst = 0;
  std::string where = {};
};

/// A rig has two sets of random values, with a new seed in every run.
enum class Values : uint8_t { Timed, Fresh };

class Rig {
 public:
  virtual ~Rig() = default;

  /// The variants that can serve the call, by rung.
  virtual std::vector<Contender> contenders() const = 0;
  virtual Cost cost() const = 0;

  /// Makes this the variant that the rest is about, and loads the timed values.
  virtual void select(std::string_view variant) = 0;
  virtual int64_t workspace_bytes() const = 0;
  virtual std::string detail() const = 0;

  /// Writes the inputs of the first copy in place, and poisons its outputs with random values.
  virtual void load(Values values) = 0;
  /// The same, but of the inputs only the first, so that packed weights stay valid.
  virtual void disturb(Values values) = 0;

  /// On a GPU there are enough copies of the tensors to outsize its L2 cache.
  virtual int copies() const = 0;
  virtual void launch(int copy, bool library_call_only) = 0;

  /// Of the first copy, if it has been launched once since load().
  virtual Deviation deviation() = 0;
  virtual bool has_its_inputs() = 0;
};

/// A call, before any memory is spent on it.
struct Case {
  using SetUp = std::function<std::unique_ptr<Rig>(Device)>;

  std::string layer;
  std::string op;
  std::string shape;  ///< Its key in a tuning table.
  int count = 1;      ///< How many layers of the model are like it.
  SetUp set_up = nullptr;
  std::string epilogue = {};     ///< What it does besides, such as "bias, relu".
  SetUp set_up_plain = nullptr;  ///< Without that.
  std::string kind = {};         ///< What else tells it from calls on the same shapes.
  std::vector<std::pair<std::string, int64_t>> fields = {};  ///< Of its shape, such as n and c.
};

}  // namespace fovea::kernels
