// Turns tensor-core product kernels into table rows for convolution's three passes.
#pragma once

#include <span>

#include "kernels/conv/cuda/tensor/packing.cuh"
#include "kernels/conv/cuda/tensor/tiles.cuh"
#include "kernels/example.h"
#include "kernels/runtime/card.h"

namespace fovea::kernels {
inline namespace FOVEA_GPU {

/// One tile shape of one rung, in every precision.
struct ProductKernel {
  template <class Product>
  using Launcher = void (*)(const Product&, Precision, int64_t slices, const Context&);

  const char* name;
  int rows;
  int columns;
  /// Its speed on full tiles against the others, roughly. Tuning measures it for a shape.
  double efficiency;
  size_t (*shared_bytes)();
  Launcher<ForwardProduct> forward;
  Launcher<DataGradientProduct> data_gradient;
  Launcher<WeightGradientProduct> weight_gradient;
  int stage_chunks;  ///< Of depth.
  int blocks;        ///< That a multiprocessor must hold.
  bool (*is_available)();
  bool (*supports)(const ConvProblem&);
  int64_t channel_multiple;  ///< Of the layers that it supports.
  bool transposes_tf32;      ///< Whether `data_gradient` serves tf32 too.
};

/// A Rung has the members that this takes from it.
template <class Rung, class Shape>
constexpr ProductKernel kernel_of(const char* name, double efficiency) {
  return {name,
          Shape::kRows,
          Shape::kColumns,
          efficiency,
          Rung::template shared_bytes<Shape>,
          Rung::template launch<Shape, ForwardProduct>,
          Rung::template launch<Shape, DataGradientProduct>,
          Rung::template launch<Shape, WeightGradientProduct>,
          sizeof(Shape::Stage::left) / sizeof(uint4) / Shape::kRows,
          Shape::kBlocks,
          Rung::is_available,
          Rung::supports,
          Rung::kChannelMultiple,
          Rung::kTransposesTf32};
}

/// A block for each tile of each slice.
template <class Shape, class Product>
void launch_tiles(void (*kernel)(Product, Extents3), size_t shared_bytes, const Product& product,
                  int64_t slices, const Context& context) {
  const int64_t across = ceil_div(product.columns, Shape::kColumns);
  const int64_t tiles = ceil_div(product.rows, Shape::kRows) * across;
  const dim3 grid(blocks_for(tiles, 1), blocks_for(slices, 1));
  // Blocks that start early crowd onto the first multiprocessors to fall free.
  const bool is_small = tiles * slices <= int64_t{2} * card_of(kThisDevice).multiprocessors;
  launch(kernel, {grid, kProductThreads, shared_bytes, /*starts_early=*/is_small}, context, product,
         Extents3(1, across));
}

/// A Loop has `template <class Shape, class Tile> static void multiply(Tile&)`, for a BlockTile.
/// A multiprocessor holds two blocks or more, so that one multiplies while another stores.
template <class Loop, class Shape, Precision kPrecision, class Product>
__global__ void __launch_bounds__(kProductThreads, Shape::kBlocks)
    product_kernel(const __grid_constant__ Product product, const __grid_constant__ Extents3 grid) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
  if constexpr (kPrecision == Precision::Fp16)  // It would never launch the others.
#endif
  {
    BlockTile<Shape, kPrecision, Product> tile(product, grid);
    wait_for_earlier_kernels();
    Loop::template multiply<Shape>(tile);
  }
}

/// The Rung of a Loop on mma, which every card has.
template <class Loop>
struct MmaRung {
  static constexpr int64_t kChannelMultiple = 1;
  static constexpr bool kTransposesTf32 = true;

  static bool is_available() { return true; }
  static bool supports(const ConvProblem& /*problem*/) { return true; }

  /// The ring, which is two stages at most on sm_75, and afterwards the results.
  template <class Shape>
  static size_t shared_bytes() {
    const bool has_async_copies = card_of(kThisDevice).architecture >= 80;
    const int stages = has_async_copies || Shape::kStages < 2 ? Shape::kStages : 2;
    return std::max(stages * sizeof(typename Shape::Stage),
                    sizeof(typename Shape::Results::Shared));
  }

  template <class Shape, class Product>
  static void launch(const Product& product, Precision precision, int64_t slices,
                     const Context& context) {
    auto kernel = product_kernel<Loop, Shape, Precision::Fp16, Product>;
    if (precision == Precision::Bf16)
      kernel = product_kernel<Loop, Shape, Precision::Bf16, Product>;
    if (precision == Precision::Tf32)
      kernel = product_kernel<Loop, Shape, Precision::Tf32, Product>;
    launch_tiles<Shape>(kernel, shared_bytes<Shape>(), product, slices, context);
  }
};

std::span<const ProductKernel> pipelined_kernels();

/// How a variant serves the passes. Of its kernels, each call takes the one that should be fastest.
class TensorCorePasses {
 public:
  explicit TensorCorePasses(std::span<const ProductKernel> kernels, Fold fold = Fold::None)
      : kernels_(kernels), fold_(fold) {}

  bool fuses_statistics() const { return fold_ != Fold::IntoOutputs; }

  int64_t channel_multiple() const { return kernels_.front().channel_multiple; }
  bool is_available() const { return kernels_.front().is_available(); }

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

inline bool always(const ConvProblem& /*problem*/) { return true; }

template <TensorCorePasses (*kPasses)(), bool (*kIsWorthwhile)(const ConvProblem&) = always>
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
         .example =
             [](Example& draw) {
               draw.use_packs_of(kPasses().channel_multiple());
               return tiled_example<Pass>(draw);
             },
         .is_worthwhile = [](const Pass& call) { return kIsWorthwhile(call.problem); },
         .is_available = [] { return kPasses().is_available(); },
         .describe = [](const Pass& call) { return kPasses().describe(call); },
         .takes_16_bits = true,
         .fuses_on_request = FusesSums});
  }
};

/// Each tile is also a variant of its own, so that it can be checked, timed and tuned for.
template <const auto& kKernels, size_t kCount = std::size(kKernels)>
struct TileRows : TileRows<kKernels, kCount - 1> {
  static TensorCorePasses passes() {
    return TensorCorePasses(std::span(kKernels).subspan(kCount - 1, 1));
  }

  TensorCoreRows<passes> rows{kKernels[kCount - 1].name, 0};
};

template <const auto& kKernels>
struct TileRows<kKernels, 0> {};

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
