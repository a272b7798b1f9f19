// Convolution's three passes. Activations are [N, H, W, C] and weights [K, R, S, C / groups].
#pragma once

#include "kernels/activation.h"
#include "kernels/ops/batchnorm/batchnorm.h"
#include "kernels/runtime/precision.h"
#include "kernels/window.h"

namespace fovea {

struct ConvGeometry {
  Size2 stride = 1;
  Size2 padding = 0;
  Size2 dilation = 1;
  int64_t groups = 1;
};

namespace kernels {

struct ConvProblem {
  /// In the chosen precision, or fp32. Throws if the shapes do not go together.
  static ConvProblem from(const Shape& input, const Shape& weight, const ConvGeometry& geometry);

  FOVEA_HOST_DEVICE int64_t group_inputs() const { return in_channels / groups; }
  FOVEA_HOST_DEVICE int64_t group_outputs() const { return out_channels / groups; }

  FOVEA_HOST_DEVICE Nhwc x() const { return {batch, rows.input, columns.input, in_channels}; }
  FOVEA_HOST_DEVICE Nhwc y() const { return {batch, rows.output, columns.output, out_channels}; }
  FOVEA_HOST_DEVICE Nhwc w() const {
    return {out_channels, rows.taps, columns.taps, group_inputs()};
  }

  /// What a max-pool of 2 x 2 leaves of y.
  Nhwc pooled() const { return {batch, rows.output / 2, columns.output / 2, out_channels}; }

  /// Of one pass, a multiply-add counting as two.
  int64_t flops() const { return 2 * y().size() * rows.taps * columns.taps * group_inputs(); }

  /// Of x and y, on a GPU.
  DType storage() const { return storage_type(precision); }

  /// As parse() takes it, and then the precision, as in
  /// "n=8,h=32,w=32,c=3,k=16,r=3,s=3,stride=1,pad=1 fp32".
  std::string key() const;
  /// n (batch), h, c (inputs), k (outputs) and r (window) are needed. w is h, s is r, stride is 1
  /// and pad is r / 2 unless they are given.
  /// stride, pad and dilation may be HxW; there is also groups.
  static ConvProblem parse(const std::string& text);

  int64_t batch;
  int64_t in_channels;
  int64_t out_channels;
  int64_t groups;
  Axis rows;
  Axis columns;
  Precision precision = Precision::Fp32;  ///< The least that will do; a variant may be more exact.
  /// They are not being trained, so a packed copy is worth keeping.
  bool has_fixed_weights = false;
};

/// A batchnorm with a rectifier or no activation, which a kernel applies to its input as it reads
/// it. It is wanted if `mean` is set. Its `x` and `residual` are not used.
struct InputNorm : BatchNormInputs {
  Fusions fusions() const { return mean ? FusesInputNorm : NoFusion; }
  /// As an op of its own, if it is wanted.
  Tensor applied_to(const Tensor& input) const;
};

/// A max-pool of 2 x 2 that follows the convolution. The large result then never reaches memory,
/// and neither does its gradient, of which three quarters would be zeros.
struct FusedPool {
  /// The winner where a ReLU has made the result 0, so that no gradient passes.
  static constexpr int32_t kNoWinner = -1;

  Fusions fusions() const { return is_wanted ? FusesPooling : NoFusion; }
  /// As an op of its own, if it is wanted: the gradient before the pooling.
  Tensor spread(const ConvProblem& problem, const Tensor& dy) const;

  bool is_wanted = false;
  Tensor winners = {};  ///< As in MaxPoolForward. The forward pass may do without.
};

/// y = activation(pool(conv(norm(x), w)) + bias + residual). With a pool there is no residual.
struct ConvForward {
  static constexpr const char* kName = "conv_forward";

  ConvProblem problem;
  Activation activation;
  Tensor x;
  Tensor w;
  Tensor bias;  ///< Optional.
  Tensor y;
  Tensor residual = {};  ///< Optional; shaped as y.

  /// Of y, for a batchnorm that follows. They are wanted if `mean` is set; its `x` is not used.
  BatchNormStatistics statistics = {};
  InputNorm input_norm = {};
  FusedPool pool = {};

  Operands operands() {
    return {{&x, &w, &bias, &residual, &input_norm.mean, &input_norm.variance, &input_norm.weight,
             &input_norm.bias, &input_norm.slope},
            {&y, &statistics.mean, &statistics.variance, &statistics.running_mean,
             &statistics.running_variance, &statistics.batches, &pool.winners},
            {&x, &y, &residual},
            {},
            problem.storage()};
  }
  Fusions fusions() const { return input_norm.fusions() | pool.fusions(); }
  ConvForward without_fusion() const {
    return {problem, activation, x, w, bias, y, residual, statistics};
  }
  void finish_unfused() const;
  void reference() const;
  static ConvForward example(Example& draw);
  static ConvForward example_for(const ConvProblem& p, Example& draw);
  int64_t flops() const { return problem.flops(); }
  std::string key() const { return problem.key(); }
};

struct ConvDataGradient {
  static constexpr const char* kName = "conv_data_gradient";

  ConvProblem problem;
  Tensor dy;
  Tensor w;
  Output dx;

  /// For a batchnorm whose result is x, if this call completes its gradient. They are wanted if
  /// `sums` is set.
  BatchNormSums norm = {};
  FusedPool pool = {};  ///< With it, dy is the pooled result's gradient.

  Operands operands() {
    return {{&dy, &w, &norm.in.x, &norm.in.mean, &norm.in.variance, &norm.in.weight, &norm.in.bias,
             &norm.in.slope, &norm.y, &pool.winners},
            {&dx.tensor, &norm.sums},
            {&dy, &dx.tensor, &norm.in.x, &norm.y},
            {},
            problem.storage()};
  }
  Fusions fusions() const { return (norm.sums ? FusesSums : NoFusion) | pool.fusions(); }
  ConvDataGradient without_fusion() const { return {problem, dy, w, dx}; }
  void reference() const;
  static ConvDataGradient example(Example& draw);
  static ConvDataGradient example_for(const ConvProblem& p, Example& draw);
  int64_t flops() const { return problem.flops(); }
  std::string key() const { return problem.key(); }
};

struct ConvWeightGradient {
  static constexpr const char* kName = "conv_weight_gradient";

  ConvProblem problem;
  Tensor x;
  Tensor dy;
  Output dw;
  Output dbias = {};  ///< Optional: the sum of dy over its pixels.
  InputNorm input_norm = {};
  FusedPool pool = {};  ///< With it, dy is the pooled result's gradient.

  Operands operands() {
    return {{&x, &dy, &input_norm.mean, &input_norm.variance, &input_norm.weight, &input_norm.bias,
             &input_norm.slope, &pool.winners},
            {&dw.tensor, &dbias.tensor},
            {&x, &dy},
            {},
            problem.storage()};
  }
  Fusions fusions() const {
    return (dbias.tensor ? FusesSums : NoFusion) | input_norm.fusions() | pool.fusions();
  }
  ConvWeightGradient without_fusion() const { return {problem, x, dy, dw}; }
  void reference() const;
  static ConvWeightGradient example(Example& draw);
  static ConvWeightGradient example_for(const ConvProblem& p, Example& draw);
  int64_t flops() const { return problem.flops(); }
  std::string key() const { return problem.key(); }
};

/// For a variant that serves any call, but does no neighbour's work for a grouped one.
template <class Pass>
bool fuses_only_ungrouped(const Pass& call) {
  return call.problem.groups == 1 || call.fusions() == NoFusion;
}

/// For the tensor cores' variants. Two in three are the op's own examples. The rest have what those
/// seldom do: whole chunks of channels, whole tiles, and the fusion that a pass may ask for.
template <class Pass>
Pass tiled_example(Example& draw);

/// For the CPU's variants: gives an example some of the `offered` fusions.
void add_fusions(ConvForward& call, Fusions offered, Example& draw);
void add_fusions(ConvDataGradient& call, Fusions offered, Example& draw);
void add_fusions(ConvWeightGradient& call, Fusions offered, Example& draw);

template <auto kPlainExample, Fusions kOffered>
auto fused_example(Example& draw) {
  auto call = kPlainExample(draw);
  if (call.problem.groups == 1) add_fusions(call, kOffered, draw);
  return call;
}

/// For the variants that serve depthwise and grouped layers.
ConvProblem draw_grouped(Example& draw);
template <class Pass>
Pass grouped_example(Example& draw) {
  return Pass::example_for(draw_grouped(draw), draw);
}

}  // namespace kernels
}  // namespace fovea
