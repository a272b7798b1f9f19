// The differentiable ops, which are defined in the folder ops. Images are [batch, height, width,
// channels].
//
// On a GPU in bf16 or fp16, conv2d's result has 16 bits, and the other ops keep their input's type.
// Where two types meet, and for a sum or a loss, the result is F32.
#pragma once

#include <vector>

#include "autograd/variable.h"
#include "kernels/conv/conv.h"
#include "kernels/ops/pool/pool.h"
#include "kernels/ops/resample/resample.h"

namespace fovea {

// ---- arithmetic.cpp. Shapes broadcast as in NumPy.

Variable operator+(const Variable& a, const Variable& b);
Variable operator-(const Variable& a, const Variable& b);
Variable operator*(const Variable& a, const Variable& b);
Variable operator/(const Variable& a, const Variable& b);

// ---- indexing.cpp. Positions are I32, and a negative one counts from the end.

enum class Relation : uint8_t { Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual };

/// 1 where the relation holds, and 0 elsewhere. It has no gradient.
Variable compare(const Variable& a, Relation relation, const Variable& b);
Variable compare(const Variable& a, Relation relation, float b);
/// `a` where the condition is not 0, and `b` elsewhere. All three broadcast.
Variable where(const Variable& condition, const Variable& a, const Variable& b);
/// The position of the first largest value along an axis.
Variable argmax(const Variable& x, int axis = -1, bool keep_axis = false);
/// One value of x for each position, as torch.gather. The two differ in shape only along the axis.
Variable gather(const Variable& x, int axis, const Variable& positions);
/// A whole slice of x for each position. The positions' axes take the place of that axis.
Variable index_select(const Variable& x, int axis, const Variable& positions);

// ---- pointwise.cpp

/// scale * x + shift
Variable affine(const Variable& x, float scale, float shift);
Variable pow(const Variable& x, float exponent);
Variable abs(const Variable& x);
Variable sqrt(const Variable& x);
Variable exp(const Variable& x);
Variable log(const Variable& x);
Variable clamp(const Variable& x, float low, float high);

Variable relu(const Variable& x);
Variable leaky_relu(const Variable& x, float slope = 0.01F);
/// `slope` holds one value, or one for each channel.
Variable prelu(const Variable& x, const Variable& slope);
/// Any activation. Only PReLU takes a `slope`.
Variable activate(const Variable& x, Activation activation, const Variable& slope = {});
/// x * sigmoid(x), also called swish. Many programs define their own, which wins over a template.
template <class = void>
Variable silu(const Variable& x) {
  return activate(x, Activation::silu());
}
inline Variable gelu(const Variable& x) { return activate(x, Activation::gelu()); }
inline Variable mish(const Variable& x) { return activate(x, Activation::mish()); }
inline Variable hardswish(const Variable& x) { return activate(x, Activation::hardswish()); }
inline Variable hardsigmoid(const Variable& x) { return activate(x, Activation::hardsigmoid()); }
inline Variable relu6(const Variable& x) { return activate(x, Activation::relu6()); }
Variable sigmoid(const Variable& x);
Variable tanh(const Variable& x);
Variable softplus(const Variable& x);

inline Variable square(const Variable& x) { return pow(x, 2); }
inline Variable operator-(const Variable& x) { return affine(x, -1, 0); }
inline Variable operator+(const Variable& x, float c) { return affine(x, 1, c); }
inline Variable operator-(const Variable& x, float c) { return affine(x, 1, -c); }
inline Variable operator*(const Variable& x, float c) { return affine(x, c, 0); }
inline Variable operator/(const Variable& x, float c) { return affine(x, 1 / c, 0); }
inline Variable operator+(float c, const Variable& x) { return affine(x, 1, c); }
inline Variable operator-(float c, const Variable& x) { return affine(x, -1, c); }
inline Variable operator*(float c, const Variable& x) { return affine(x, c, 0); }
inline Variable operator/(float c, const Variable& x) { return pow(x, -1) * c; }

// ---- reductions.cpp. No axes means all of them, and negative axes count from the end.

Variable sum(const Variable& x, const std::vector<int>& axes = {}, bool keep_axes = false);
Variable mean(const Variable& x, const std::vector<int>& axes = {}, bool keep_axes = false);
/// Equal values share the gradient.
Variable max(const Variable& x, const std::vector<int>& axes = {}, bool keep_axes = false);
Variable min(const Variable& x, const std::vector<int>& axes = {}, bool keep_axes = false);

// ---- shapes.cpp

/// Does nothing, but shows in a trace.
Variable identity(const Variable& x);
/// To F32, BF16 or F16, on x's device. Its gradient is cast back. Positions go through the host.
Variable cast(const Variable& x, DType dtype);
/// One size may be -1, for whatever is left. A size of 0 keeps x's size on that axis.
Variable reshape(const Variable& x, const Shape& shape);
/// Axis i of the result is axis order[i] of x.
Variable permute(const Variable& x, const std::vector<int>& order);
Variable slice(const Variable& x, int axis, int64_t start, int64_t length);
Variable concatenate(const std::vector<Variable>& parts, int axis);
/// To [batch, features]. Images flatten channel first, so that PyTorch's dense weights fit.
Variable flatten(const Variable& x);
/// [N, H, W, C * factor^2] to [N, H * factor, W * factor, C].
Variable pixel_shuffle(const Variable& x, int64_t factor);
/// The other way.
Variable pixel_unshuffle(const Variable& x, int64_t factor);

// ---- resampling.cpp

/// Resizes images as PyTorch's interpolate does, with no antialiasing.
Variable interpolate(const Variable& x, Size2 size, Interpolation how = Interpolation::Nearest);
Variable upsample(const Variable& x, Size2 factor, Interpolation how = Interpolation::Nearest);
/// Adds rows and columns `before` the top left and `after` the bottom right of each image.
Variable pad(const Variable& x, Size2 before, Size2 after, Edge edge = Edge::Constant,
             float value = 0);

// ---- dense.cpp

/// Multiplies the last two axes. Any before them are a batch, and broadcast.
Variable matmul(const Variable& a, const Variable& b);
/// x is [..., in], weight is [out, in], and the optional bias is [out].
Variable dense(const Variable& x, const Variable& weight, const Variable& bias = {});

// ---- convolution.cpp

/// activation(x convolved with weight + bias + residual). weight is [out, height, width,
/// in / groups], the optional bias is [out], and the optional residual is shaped as the result.
Variable conv2d(const Variable& x, const Variable& weight, const Variable& bias = {},
                const ConvGeometry& geometry = {}, Activation activation = {},
                const Variable& residual = {});

/// Enlarges x to what conv2d would shrink to its size, plus `output_padding` at the bottom right.
/// weight is [in, height, width, out / groups].
Variable conv_transpose2d(const Variable& x, const Variable& weight, const Variable& bias = {},
                          const ConvGeometry& geometry = {}, Size2 output_padding = 0);

// ---- pooling.cpp

Variable max_pool(const Variable& x, const PoolGeometry& geometry = {});
Variable avg_pool(const Variable& x, const PoolGeometry& geometry = {});
/// Averages over the windows that give a result of `size`, as PyTorch chooses them.
Variable adaptive_avg_pool(const Variable& x, Size2 size);
/// To [batch, channels].
Variable global_avg_pool(const Variable& x);
Variable global_max_pool(const Variable& x);

// ---- batchnorm.cpp

struct BatchNormOptions {
  /// Use the batch's statistics and update the running ones; otherwise use the running ones.
  bool training = true;
  float momentum = 0.1F;
  float epsilon = 1e-5F;
  Activation activation = {};
};

struct BatchNormTensors {
  Variable weight;
  Variable bias;
  Variable running_mean;  ///< The running pair is optional in training.
  Variable running_variance;
  Variable batches_seen;  ///< One I64; optional.
};

/// activation(normalised x * weight + bias + residual), for each entry of the last axis.
Variable batch_norm(const Variable& x, const BatchNormTensors& tensors,
                    const BatchNormOptions& options = {}, const Variable& residual = {});

// ---- group_norm.cpp. The weight and the bias have a value for each entry of the last axis.

/// Normalises each group of neighbouring channels over one whole sample.
Variable group_norm(const Variable& x, int64_t groups, const Variable& weight, const Variable& bias,
                    float epsilon = 1e-5F);
/// Normalises along the last axis, which in an image is each pixel's channels.
Variable layer_norm(const Variable& x, const Variable& weight, const Variable& bias,
                    float epsilon = 1e-5F);

// ---- dropout.cpp

/// `counter` is one I64 on x's device. It is advanced, so that the next call draws another mask.
Variable dropout(const Variable& x, float probability, uint64_t seed, const Tensor& counter);

// ---- softmax.cpp. These work along the last axis.

Variable softmax(const Variable& x);
Variable log_softmax(const Variable& x);
/// A loss for each row of logits. `labels` holds I32 class numbers, on the logits' device.
Variable cross_entropy_rows(const Variable& logits, const Tensor& labels, float smoothing = 0);

// ---- graph/fusion.cpp

/// With fusion off, every op runs as soon as it is called, and every residual, activation and
/// batch's statistics has a kernel of its own. Results agree to rounding.
void set_fusion(bool enabled);
bool fusion_enabled();

}  // namespace fovea
