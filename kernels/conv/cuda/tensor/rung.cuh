// Turns tensor-core product kernels into table rows for convolution's three passes.
#pragma once

#include <span>

#include "kernels/card.h"
#include "kernels/conv/cuda/tensor/packing.cuh"
#include "kernels/conv/cuda/tensor/tiles.cuh"

namespace fovea::kernels {
inline namespace FOVEA_GPU {

/// One tile shape of one rung, in every precision.
struct ProductKernel {
  template <class Product>
  using Launcher = void (*)(const Product&, Precision, int64_t slices, const Context&);

  const char* name;
  int rows;
  int columns;
  /// A guess at its speed on full tiles, against the others. Tuning measures it.
  double efficiency;
  size_t (*shared_bytes)();
  Launcher<ForwardProduct> forward;
  Launcher<DataGradientProduct> data_gradient;
  Launcher<WeightGradientProduct> weight_gradient;
};

/// A Rung has `template <class Shape, class Tile> static void multiply(Tile&)`, for a BlockTile.
/// A multiprocessor holds two blocks or more, so that one multiplies while another stores.
template <class Rung, class Shape, Precision kPrecision, class Product>
__global__ void __launch_bounds__(kProductThreads, 2)
    product_kernel(const __grid_constant__ Product product, const __grid_constant__ Radix grid) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
  if constexpr (kPrecision == Precision::Fp16)  // It would never launch the others.
#endif
  {
    BlockTile<Shape, kPrecision, Product> tile(product, grid);
    Rung::template multiply<Shape>(tile);
  }
}

/// The ring, which is two stages at most on sm_75, and afterwards the results.
template <class Shape>
size_t shared_bytes_of() {
  const bool has_async_copies = card_of(kThisDevice).architecture >= 80;
  const int stages = has_async_copies || Shape::kStages < 2 ? Shape::kStages : 2;
  return std::max(stages * sizeof(typename Shape::Stage), sizeof(typename Shape::Results::Shared));
}

template <class Rung, class Shape, class Product>
void launch_product(const Product& product, Precision precision, int64_t slices,
                    const Context& context) {
  auto kernel = product_kernel<Rung, Shape, Precision::Fp16, Product>;
  if (precision == Precision::Bf16) kernel = product_kernel<Rung, Shape, Precision::Bf16, Product>;
  if (precision == Precision::Tf32) kernel = product_kernel<Rung, Shape, Precision::Tf32, Product>;
  const int64_t across = ceil_div(product.columns, Shape::kColumns);
  const int64_t tiles = ceil_div(product.rows, Shape::kRows) * across;
  launch(kernel,
         {dim3(blocks_for(tiles, 1), blocks_for(slices, 1)), kProductThreads,
          shared_bytes_of<Shape>()},
         context, product, Radix(1, across));
}

template <class Rung, class Shape>
constexpr ProductKernel product_kernel_of(const char* name, double efficiency) {
  return {name,
          Shape::kRows,
          Shape::kColumns,
          efficiency,
          shared_bytes_of<Shape>,
          launch_product<Rung, Shape, ForwardProduct>,
          launch_product<Rung, Shape, DataGradientProduct>,
          launch_product<Rung, Shape, WeightGradientProduct>};
}

std::span<const ProductKernel> pipelined_kernels();

/// How a variant serves the passes. Of its kernels, each call takes the one that should be fastest.
class TensorCorePasses {
 public:
  explicit TensorCorePasses(std::span<const ProductKernel> kernels, Fold fold = Fold::None)
      : kernels_(kernels), fold_(fold) {}

  bool fuses_statistics() const { return fold_ != Fold::IntoOutputs; }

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
  int64_t run_on_plain_filters(const ConvDataGradient& call, const Context* context) const;

  std::span<const ProductKernel> kernels_;
  Fold fold_;
};

template <TensorCorePasses (*kPasses)()>
class TensorCoreRows {
 public:
  TensorCoreRows(const char* name, int rung) {
    add_row<ConvForward>(name, rung);
    add_row<ConvDataGradient>(name, rung);
    add_row<ConvWeightGradient>(name, rung);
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
         .example = tiled_example<Pass>,
         .describe = [](const Pass& call) { return kPasses().describe(call); },
         .takes_16_bits = true,
         .fuses_on_request = true});
  }
};

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
