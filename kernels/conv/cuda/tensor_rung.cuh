// Turns tensor-core product kernels into table rows for convolution's three passes.
#pragma once

#include <span>

#include "kernels/conv/cuda/packing.cuh"
#include "kernels/cuda/ptx.cuh"

namespace fovea::kernels {
inline namespace FOVEA_GPU {

/// One tile shape of one rung, in every precision.
struct ProductKernel {
  template <class Product>
  using Launcher = void (*)(const Product&, Precision, int64_t slices, const Context&);

  const char* name;
  int rows;
  int columns;
  int warp_rows;
  size_t shared_bytes;
  double
      efficiency;  ///< A guess at its speed on full tiles, against the others. Tuning measures it.
  Launcher<CorrelationProduct> correlate;
  Launcher<WeightGradientProduct> weight_gradient;  ///< Null if the tile is too narrow to swizzle.
};

/// A Rung has `template <class Shape, Precision, class Product> static void multiply(product)`.
/// On sm_75 it asks for only one block at a time: there ptxas would spill to make room for more.
template <class Rung, class Shape, Precision kPrecision, class Product>
__global__ void __launch_bounds__(Shape::kThreads, FOVEA_HAS_SM80 ? 0 : 1)
    product_kernel(const __grid_constant__ Product product) {
  Rung::template multiply<Shape, kPrecision>(product);
}

template <class Rung, class Shape, class Product>
void launch_product(const Product& product, Precision precision, int64_t slices,
                    const Context& context) {
  auto kernel = product_kernel<Rung, Shape, Precision::Fp16, Product>;
  if (precision == Precision::Bf16) kernel = product_kernel<Rung, Shape, Precision::Bf16, Product>;
  if (precision == Precision::Tf32) kernel = product_kernel<Rung, Shape, Precision::Tf32, Product>;
  const int64_t tiles =
      ceil_div(product.rows, Shape::kRows) * ceil_div(product.columns, Shape::kColumns);
  launch(kernel,
         {dim3(blocks_for(tiles, 1), blocks_for(slices, 1)), Shape::kThreads,
          sizeof(typename Shape::Shared)},
         context, product);
}

template <class Rung, class Shape>
constexpr ProductKernel product_kernel_of(const char* name, double efficiency) {
  ProductKernel kernel{name,
                       Shape::kRows,
                       Shape::kColumns,
                       Shape::kWarpRows,
                       sizeof(typename Shape::Shared),
                       efficiency,
                       launch_product<Rung, Shape, CorrelationProduct>,
                       nullptr};
  if constexpr (Shape::kColumns >= 64)
    kernel.weight_gradient = launch_product<Rung, Shape, WeightGradientProduct>;
  return kernel;
}

std::span<const ProductKernel> pipelined_kernels();

/// How a variant serves the passes. Of its kernels, each call takes the one that should be fastest.
class TensorCorePasses {
 public:
  explicit TensorCorePasses(std::span<const ProductKernel> kernels, Fold fold = Fold::None)
      : kernels_(kernels), fold_(fold) {}

  bool fits_card() const;
  bool fuses_statistics() const { return fold_ != Fold::IntoOutputs; }
  bool has_weight_gradient() const { return kernels_.front().weight_gradient != nullptr; }

  // For the three passes.
  template <class Pass>
  bool supports(const Pass& call) const;
  template <class Pass>
  std::string describe(const Pass& call) const;

  /// Each returns the floats of workspace that it takes. With no context, it queues nothing.
  int64_t run(const ConvForward& call, const Context* context) const;
  int64_t run(const ConvDataGradient& call, const Context* context) const;
  int64_t run(const ConvWeightGradient& call, const Context* context) const;

 private:
  std::span<const ProductKernel> kernels_;
  Fold fold_;
};

template <TensorCorePasses (*kPasses)()>
class TensorCoreRows {
 public:
  TensorCoreRows(const char* name, int rung) {
    add_row<ConvForward>(name, rung);
    add_row<ConvDataGradient>(name, rung);
    if (kPasses().has_weight_gradient()) add_row<ConvWeightGradient>(name, rung);
  }

 private:
  template <class Pass>
  static void add_row(const char* name, int rung) {
    table<Pass>().push_back(
        {.name = name,
         .device = kThisDevice,
         .rung = rung,
         .supports = [](const Pass& call) { return kPasses().supports(call); },
         .workspace = [](const Pass& call) { return kPasses().run(call, nullptr); },
         .launch = [](const Pass& call, const Context& context) { kPasses().run(call, &context); },
         .fuses_everything = kPasses().fuses_statistics(),
         .tolerance = 1e-4,  // Tensor cores cut their sums short, where other cores round them.
         .is_available = [] { return kPasses().fits_card(); },
         .describe = [](const Pass& call) { return kPasses().describe(call); }});
  }
};

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
