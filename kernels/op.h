// What an op is, and the table of its variants.
//
// An op is a struct that describes one call: its sizes, options and tensors. It also has
//   kName        its name in tables and on the command line;
//   operands()   which of its tensors are read and which are written;
//   reference()  the plainest implementation, on F64 tensors, which defines the right answer;
//   example()    a random call, for the checker. Examples 0 to kQuickExamples - 1 are doctor's
//                quick check, so they should reach every variant.
// It may also have
//   flops()            its arithmetic, if that matters more than its memory traffic;
//   key()              its shape as text for a tuning table, if its tensors' shapes are too little;
//   finish_unfused()   optional work, which runs after a variant that does not fuse it;
//   fusions()          what it holds of its neighbours' work, which only some variants take on.
//                      without_fusion() is then the call without that work.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tensor/tensor.h"

namespace fovea::kernels {

class Example;

FOVEA_HOST_DEVICE constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
FOVEA_HOST_DEVICE constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

/// A result that either replaces a tensor's values or is added to them. Adding lets gradients
/// that meet at a join be summed with no extra pass.
struct Output {
  Tensor tensor;
  bool accumulate = false;
};

/// An Output as a kernel sees it.
template <class T>
struct OutputView {
  using Value = std::conditional_t<sizeof(T) == 2, float, T>;

  explicit OutputView(const Output& output)
      : data(output.tensor.data<T>()), accumulate(output.accumulate) {}
  explicit OutputView(T* data) : data(data), accumulate(false) {}

  FOVEA_HOST_DEVICE void store(int64_t index, Value value) const {
    data[index] = accumulate ? data[index] + value : value;
  }

  T* data;
  bool accumulate;
};

/// A tensor that is updated in place is an output. Optional tensors may be empty.
struct Operands {
  std::vector<Tensor*> inputs;
  std::vector<Tensor*> outputs;

  // Those of them that may have 16 bits. Dispatch casts all others to F32; see storage.h.
  std::vector<Tensor*> activations = {};  ///< They share one storage type.
  std::vector<Tensor*> any_type = {};     ///< Each has a type of its own.
  std::optional<DType> storage = {};      ///< If it is not set, that of the first activation.
};

/// What it takes to read or write each of these once.
inline int64_t bytes_moved(int64_t bytes) { return bytes; }
inline int64_t bytes_moved(const Tensor& tensor) { return static_cast<int64_t>(tensor.bytes()); }
inline int64_t bytes_moved(const Output& output) {
  return (output.accumulate ? 2 : 1) * bytes_moved(output.tensor);
}

/// Where a launcher queues its work, and the scratch memory that its row asked for.
struct Context {
  /// For a launch that must read or write these tensors, outputs and numbers of bytes.
  Context moving(const auto&... parts) const {
    return {stream, workspace, library_call_only, (bytes_moved(parts) + ...)};
  }

  Stream stream = nullptr;
  float* workspace = nullptr;
  /// For timing a vendor's library fairly: the workspace still holds the operands as the last
  /// launch padded them, and nothing but the library is to run.
  bool library_call_only = false;
  /// What a dry run counts for a launch. Unless moving() says otherwise, every operand once.
  int64_t bytes = 0;
};

/// The largest relative L2 error that a variant may have, unless it declares another.
constexpr double kTolerance = 1e-5;

/// Work that an op can do for a neighbour, to save a pass over memory. They combine with `|`.
enum Fusion : uint8_t {
  NoFusion = 0,
  FusesSums = 1,         ///< The sums for a bias's or a batchnorm's gradients.
  FusesInputNorm = 2,    ///< A batchnorm of the input.
  FusesPooling = 4,      ///< A max-pool of the result.
  FusesRoundedCopy = 8,  ///< The copy of the weights that tensor cores read.
};
using Fusions = unsigned;

/// One implementation of an op. Of those that support a call, the highest rung serves it. One of
/// rung 0 is used only when it is asked for, or as a last resort.
template <class Op>
struct Variant {
  const char* name = "";
  Device device = Device::Cpu;
  int rung = 1;
  bool (*supports)(const Op&) = nullptr;      ///< Null: every call.
  int64_t (*workspace)(const Op&) = nullptr;  ///< In floats. Null: none.
  void (*launch)(const Op&, const Context&) = nullptr;

  // What a variant may declare about itself.
  bool fuses_everything = false;  ///< It does the work of the op's finish_unfused() too.
  bool is_deterministic = true;   ///< False if it adds floats with atomics.
  bool is_vendor = false;
  double tolerance = kTolerance;
  Op (*example)(Example&) = nullptr;  ///< For one that supports too few of the op's own examples.
  bool (*is_worthwhile)(const Op&) = nullptr;  ///< Where it is not, the variant is of rung 0.
  bool (*is_available)() = nullptr;            ///< For one that needs a library or a certain card.
  std::string (*describe)(const Op&) = nullptr;  ///< How it serves a call: its tile or engine.
  bool takes_16_bits = false;           ///< If it does not, it gets F32 copies of such tensors.
  Fusions fuses_on_request = NoFusion;  ///< It serves no call whose fusions() go beyond these.
};

/// The op's table, which training, tests and benchmarks all read.
template <class Op>
std::vector<Variant<Op>>& table() {
  static std::vector<Variant<Op>> rows;
  return rows;
}

/// Defining a Row at the foot of a kernel's file puts the variant in its op's table.
template <class Op>
struct Row {
  explicit Row(const Variant<Op>& variant) { table<Op>().push_back(variant); }
};

}  // namespace fovea::kernels
