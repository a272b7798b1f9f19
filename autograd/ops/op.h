// Each op is a struct that holds its attributes and has three functions:
//
//   shape(inputs)  checks the inputs' shapes and gives the result's. It reads no values.
//   run(inputs)    launches the kernels, and gives record() the closure for the backward pass.
//   attributes()   names its fields, so that it can be compared, saved and loaded.
//
// They are defined in the file of the op's family, beside the function that users call.
#pragma once

#include <string>
#include <variant>

#include "autograd/node.h"
#include "autograd/ops.h"
#include "kernels/ops/binary/binary.h"
#include "kernels/ops/unary/unary.h"

namespace fovea {

using Attribute = std::variant<bool*, int*, int64_t*, float*, Size2*, Shape*, std::vector<int>*,
                               Activation*, DType*>;
using Attributes = std::vector<std::pair<std::string_view, Attribute>>;

/// Gives a batchnorm's inputs back later, without the residual.
using SavedNorm = std::function<kernels::BatchNormInputs()>;

namespace op {

/// How many inputs an op has. Those after the first `required` may be absent.
struct Arity {
  size_t required;
  size_t most = required;
};

/// For an op that has no attributes, and passes its one input on.
struct PassThrough {
  static constexpr Arity kArity{1};
  static Shape shape(const Variables& in) { return in[0].shape(); }
  static Attributes attributes() { return {}; }
};

// ---- arithmetic.cpp

struct Arithmetic {
  static constexpr Arity kArity{2};
  std::string_view name() const;
  Shape shape(const Variables& in) const;
  Variable run(const Variables& in) const;
  static Attributes attributes() { return {}; }

  kernels::BinaryKind kind;
};

// ---- indexing.cpp

struct Compare {
  static constexpr Arity kArity{1, 2};
  std::string_view name() const;
  Shape shape(const Variables& in) const;
  Variable run(const Variables& in) const;
  Attributes attributes() { return {{"number", &number}}; }

  Relation relation;
  float number = 0;  ///< It stands in for an absent second input.
};

struct Where {
  enum Input : uint8_t { Condition, IfTrue, IfFalse };
  static constexpr Arity kArity{3};
  static std::string_view name() { return "where"; }
  static Shape shape(const Variables& in);
  static Variable run(const Variables& in);
  static Attributes attributes() { return {}; }
};

struct ArgMax {
  static constexpr Arity kArity{1};
  static std::string_view name() { return "argmax"; }
  Shape shape(const Variables& in) const;
  Variable run(const Variables& in) const;
  Attributes attributes() { return {{"axis", &axis}, {"keep_axis", &keep_axis}}; }

  int axis = -1;
  bool keep_axis = false;
};

struct Gather {
  enum Input : uint8_t { X, Positions };
  static constexpr Arity kArity{2};
  std::string_view name() const { return takes_slices ? "index_select" : "gather"; }
  Shape shape(const Variables& in) const;
  Variable run(const Variables& in) const;
  Attributes attributes() { return {{"axis", &axis}}; }

  bool takes_slices = false;
  int axis = 0;
};

// ---- pointwise.cpp

struct Pointwise {
  static constexpr Arity kArity{1};
  std::string_view name() const;
  Shape shape(const Variables& in) const;
  Variable run(const Variables& in) const;
  Attributes attributes();

  kernels::UnaryFunction function;
};

struct Activate {
  enum Input : uint8_t { X, Slope };
  static constexpr Arity kArity{1, 2};
  std::string_view name() const;
  Shape shape(const Variables& in) const;
  Variable run(const Variables& in) const;
  Attributes attributes() { return {{"activation", &activation}}; }

  Activation activation;
};

// ---- reductions.cpp

struct Reduce {
  enum class Kind : uint8_t { Sum, Mean, Max };
  static constexpr Arity kArity{1};
  std::string_view name() const;
  Shape shape(const Variables& in) const;
  Variable run(const Variables& in) const;
  Attributes attributes() { return {{"axes", &axes}, {"keep_axes", &keep_axes}}; }

  Kind kind;
  std::vector<int> axes = {};
  bool keep_axes = false;
};

// ---- shapes.cpp

struct Identity : PassThrough {
  static std::string_view name() { return "identity"; }
  static Variable run(const Variables& in);
};

struct Detach : PassThrough {
  static std::string_view name() { return "detach"; }
  static Variable run(const Variables& in) { return in[0].value(); }
};

struct Cast {
  static constexpr Arity kArity{1};
  static std::string_view name() { return "cast"; }
  static Shape shape(const Variables& in) { return in[0].shape(); }
  Variable run(const Variables& in) const;
  Attributes attributes() { return {{"dtype", &dtype}}; }

  DType dtype = DType::F32;
};

struct Reshape {
  static constexpr Arity kArity{1};
  static std::string_view name() { return "reshape"; }
  Shape shape(const Variables& in) const;
  Variable run(const Variables& in) const;
  Attributes attributes() { return {{"sizes", &sizes}}; }

  /// As in ONNX, 0 is the input's size on that axis, and -1 is whatever is left.
  Shape sizes;
};

struct Permute {
  static constexpr Arity kArity{1};
  static std::string_view name() { return "permute"; }
  Shape shape(const Variables& in) const;
  Variable run(const Variables& in) const;
  Attributes attributes() { return {{"order", &order}}; }

  std::vector<int> order;
};

struct Slice {
  static constexpr Arity kArity{1};
  static constexpr int64_t kToTheEnd = INT64_MAX;
  static std::string_view name() { return "slice"; }
  Shape shape(const Variables& in) const;
  Variable run(const Variables& in) const;
  Attributes attributes() { return {{"axis", &axis}, {"start", &start}, {"end", &end}}; }

  int axis = 0;
  int64_t start = 0;  ///< As in Python, a negative position counts from the end.
  int64_t end = kToTheEnd;
};

struct Concatenate {
  static constexpr Arity kArity{1, SIZE_MAX};
  static std::string_view name() { return "concatenate"; }
  Shape shape(const Variables& in) const;
  Variable run(const Variables& in) const;
  Attributes attributes() { return {{"axis", &axis}}; }

  int axis = 0;
};

struct PixelShuffle {
  enum Input : uint8_t { X, Slope };
  static constexpr Arity kArity{1, 2};
  static std::string_view name() { return "pixel_shuffle"; }
  Shape shape(const Variables& in) const;
  Variable run(const Variables& in) const;
  Attributes attributes() { return {{"factor", &factor}, {"activation", &activation}}; }

  int64_t factor = 1;
  Activation activation = {};
};

struct PixelUnshuffle {
  static constexpr Arity kArity{1};
  static std::string_view name() { return "pixel_unshuffle"; }
  Shape shape(const Variables& in) const;
  Variable run(const Variables& in) const;
  Attributes attributes() { return {{"factor", &factor}}; }

  int64_t factor = 1;
};

// ---- resampling.cpp

struct Interpolate {
  static constexpr Arity kArity{1};
  std::string_view name() const;
  Shape shape(const Variables& in) const;
  Variable run(const Variables& in) const;
  Attributes attributes() { return {{"size", &size}, {"is_factor", &is_factor}}; }

  Interpolation interpolation;
  Size2 size = 1;
  bool is_factor = false;  ///< Whether `size` multiplies the input's.
};

struct Pad {
  static constexpr Arity kArity{1};
  std::string_view name() const;
  Shape shape(const Variables& in) const;
  Variable run(const Variables& in) const;
  Attributes attributes() { return {{"before", &before}, {"after", &after}, {"value", &value}}; }

  Edge edge;
  Size2 before = 0;
  Size2 after = 0;
  float value = 0;
};

// ---- dense.cpp

struct Matmul {
  enum Input : uint8_t { Left, Right, Bias };
  static constexpr Arity kArity{2, 3};
  std::string_view name() const { return transposes_right ? "dense" : "matmul"; }
  Shape shape(const Variables& in) const;
  Variable run(const Variables& in) const;
  static Attributes attributes() { return {}; }

  bool transposes_right = false;
};

// ---- convolution.cpp

struct Conv2d {
  enum Input : uint8_t { X, Weight, Bias, Residual };
  static constexpr Arity kArity{2, 4};
  std::string_view name() const { return pools ? "conv2d_max_pool" : "conv2d"; }
  Shape shape(const Variables& in) const;
  Variable run(const Variables& in) const;
  Attributes attributes();

  ConvGeometry geometry = {};
  Activation activation = {};
  /// Fusion sets this to have the result's statistics measured on the way, for a batchnorm.
  std::shared_ptr<kernels::BatchNormStatistics> statistics = nullptr;
  /// Fusion sets this if the batchnorm before may leave its work to this op.
  std::shared_ptr<SavedNorm> input_norm = nullptr;
  bool pools = false;  ///< Fusion sets this for a max-pool of 2 x 2 before the epilogue.
};

struct ConvTranspose2d {
  enum Input : uint8_t { X, Weight, Bias };
  static constexpr Arity kArity{2, 3};
  static std::string_view name() { return "conv_transpose2d"; }
  Shape shape(const Variables& in) const;
  Variable run(const Variables& in) const;
  Attributes attributes();

  ConvGeometry geometry = {};
  Size2 output_padding = 0;
};

// ---- pooling.cpp

struct Pool {
  enum class Kind : uint8_t { Max, Average };
  static constexpr Arity kArity{1};
  std::string_view name() const { return kind == Kind::Max ? "max_pool" : "avg_pool"; }
  Shape shape(const Variables& in) const;
  Variable run(const Variables& in) const;
  Attributes attributes();

  Kind kind;
  PoolGeometry geometry = {};
};

struct AdaptiveAvgPool {
  static constexpr Arity kArity{1};
  static std::string_view name() { return "adaptive_avg_pool"; }
  Shape shape(const Variables& in) const;
  Variable run(const Variables& in) const;
  Attributes attributes() { return {{"size", &size}}; }

  /// The first position and the end of one of the `count` windows along an axis.
  static std::pair<int64_t, int64_t> window(int64_t index, int64_t count, int64_t length) {
    return {index * length / count, kernels::ceil_div((index + 1) * length, count)};
  }

  Size2 size = 1;
};

// ---- batchnorm.cpp

struct BatchNorm {
  enum Input : uint8_t { X, Weight, Bias, Residual, Slope, Mean, Variance, BatchesSeen };
  static constexpr Arity kArity{3, 8};
  static std::string_view name() { return "batch_norm"; }
  Shape shape(const Variables& in) const;
  Variable run(const Variables& in) const;
  Attributes attributes();

  /// A request for the batch's statistics, with room for them. Meeting it moves the running ones.
  kernels::BatchNormStatistics request_statistics(const Variables& in) const;

  bool training = true;
  float momentum = 0;
  float epsilon = 0;
  Activation activation = {};
  /// Fusion sets this if the convolution before measures the statistics.
  std::shared_ptr<kernels::BatchNormStatistics> statistics = nullptr;
  /// Fusion sets this if only a convolution reads the result. The op may then pass x on as it is,
  /// and leave here what that convolution has to apply to it.
  std::shared_ptr<SavedNorm> left_to_convolution = nullptr;
};

// ---- group_norm.cpp

struct GroupNorm {
  enum Input : uint8_t { X, Weight, Bias };
  static constexpr Arity kArity{3};
  std::string_view name() const { return is_layer_norm ? "layer_norm" : "group_norm"; }
  Shape shape(const Variables& in) const;
  Variable run(const Variables& in) const;
  Attributes attributes() { return {{"groups", &groups}, {"epsilon", &epsilon}}; }

  bool is_layer_norm = false;  ///< Whether each pixel is a sample of its own.
  int64_t groups = 1;
  float epsilon = 0;
};

// ---- dropout.cpp

struct Dropout {
  enum Input : uint8_t { X, Counter };
  static constexpr Arity kArity{2};
  static std::string_view name() { return "dropout"; }
  Shape shape(const Variables& in) const;
  Variable run(const Variables& in) const;
  Attributes attributes() { return {{"probability", &probability}}; }

  float probability = 0;
  uint64_t seed = 0;  ///< It is not saved: a network draws new seeds whenever it is built.
};

// ---- softmax.cpp

struct Softmax {
  static constexpr Arity kArity{1};
  std::string_view name() const { return logarithm ? "log_softmax" : "softmax"; }
  static Shape shape(const Variables& in);
  Variable run(const Variables& in) const;
  static Attributes attributes() { return {}; }

  bool logarithm = false;
};

struct CrossEntropy {
  enum Input : uint8_t { Logits, Labels };
  static constexpr Arity kArity{2};
  static std::string_view name() { return "cross_entropy"; }
  Shape shape(const Variables& in) const;
  Variable run(const Variables& in) const;
  Attributes attributes() { return {{"smoothing", &smoothing}}; }

  float smoothing = 0;
};

// ---- Nodes of a Graph that the interpreter is given, and does not compute.

struct Input {};

/// A parameter, a buffer or a constant.
struct Leaf {
  std::string tensor = {};  ///< Its name, in a graph that is saved.
};

/// An op of the user's, which called record() with a closure of its own.
struct Custom {
  std::string name;
};

/// Fusion has moved this node's work into a later one.
struct Absorbed {};

}  // namespace op

using Op =
    std::variant<op::Input, op::Leaf, op::Custom, op::Absorbed, op::Arithmetic, op::Pointwise,
                 op::Activate, op::Reduce, op::Identity, op::Detach, op::Cast, op::Reshape,
                 op::Permute, op::Slice, op::Concatenate, op::PixelShuffle, op::Matmul, op::Conv2d,
                 op::Pool, op::AdaptiveAvgPool, op::BatchNorm, op::Dropout, op::Softmax,
                 op::CrossEntropy, op::Compare, op::Where, op::ArgMax, op::Gather,
                 op::PixelUnshuffle, op::Interpolate, op::Pad, op::ConvTranspose2d, op::GroupNorm>;

/// Checks the inputs and runs the op. Inside a module it is recorded instead, and runs a little
/// later, fused with its neighbours. Nothing else about an op depends on which of the two happens.
Variable call_op(Op op, Variables inputs);

std::string_view name_of(const Op& op);
Attributes attributes_of(Op& op);
bool is_same_op(Op one, Op other);

/// The activation that the op applies to its result. Null if it can have none.
Activation* epilogue_of(Op& op);

/// The op of that name, with default attributes. Throws if there is none.
Op op_named(std::string_view name);

// For the ops themselves.

/// Throws unless a slope is there just for PReLU, and suits a result of that shape.
void check_slope(Activation activation, const Variable& slope, const Shape& result);

/// An epilogue as ops of its own, for wherever the kernels cannot apply it.
Variable unfused_epilogue(const Variable& y, const Variable& residual, Activation activation,
                          const Variable& slope = {});

/// Words for a shape error, if the image would have fitted with its channels on axis 1.
std::string_view channels_first_hint(const Shape& image, int64_t wanted_channels);

}  // namespace fovea
