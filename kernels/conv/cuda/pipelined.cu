// Rung 5: a pipeline.
//
// Shared memory is a ring of stages. cp.async fills the later ones, without passing through
// registers, while the tensor cores work on the oldest, so the wait for global memory is hidden. It
// also takes one barrier a stage instead of two. sm_75 has no cp.async, and copies as rung 4 does.
#include <tuple>

#include "kernels/conv/cuda/tensor_rung.cuh"
#include "kernels/conv/cuda/tensor_tiles.cuh"

namespace fovea::kernels {
namespace {

struct CopyLater {
  __device__ void operator()(uint4* to, Chunk from) const {
    if (FOVEA_HAS_SM80) return ptx::copy_async(to, from.address, from.is_present);
    CopyNow()(to, from);
  }
};

struct Pipelined {
  template <class Shape, Precision kPrecision, class Product>
  __device__ static void multiply(const Product& product) {
    constexpr int kStages = Shape::kStages;
    auto& ring = shared_memory<typename Shape::Shared>();
    BlockTile<Shape, kPrecision, Product> tile(product);
    const int stages = tile.stages();
    // Past the end a group is empty, so that the count of groups in flight stays the same.
    const auto start = [&](int stage) {
      if (stage < stages) tile.load(ring[stage % kStages], CopyLater());
      ptx::commit_copies();
    };

#pragma unroll
    for (int stage = 0; stage < kStages - 1; ++stage) start(stage);
    for (int stage = 0; stage < stages; ++stage) {
      ptx::wait_for_copies<kStages - 2>();
      __syncthreads();  // This stage is complete, and nobody reads the one before it any more.
      start(stage + kStages - 1);
      tile.multiply(ring[stage % kStages]);
    }
    tile.finish();
  }
};

// Rows, columns, a warp's rows, and stages. All but the first two fit in sm_75's 64 KB.
constexpr ProductKernel kKernels[] = {
    product_kernel_of<Pipelined, TileShape<128, 128, 64, 3>>("pipelined_128x128x3", 1),
    product_kernel_of<Pipelined, TileShape<128, 64, 64, 3>>("pipelined_128x64x3", 0.85),
    product_kernel_of<Pipelined, TileShape<128, 128, 64, 2>>("pipelined_128x128x2", 0.9),
    product_kernel_of<Pipelined, TileShape<64, 64, 32, 4>>("pipelined_64x64x4", 0.65),
    product_kernel_of<Pipelined, TileShape<128, 32, 32, 3>>("pipelined_128x32x3", 0.55),
};

TensorCorePasses any_tile() { return TensorCorePasses(kKernels); }

const TensorCoreRows<any_tile> rows("pipelined", 5);

/// Each tile is also a variant of its own, so that it can be checked, timed and tuned for.
template <int kIndex>
struct OneTile {
  static TensorCorePasses passes() {
    return TensorCorePasses(std::span(kKernels).subspan(kIndex, 1));
  }

  TensorCoreRows<passes> rows{kKernels[kIndex].name, 0};
};

const std::tuple<OneTile<0>, OneTile<1>, OneTile<2>, OneTile<3>, OneTile<4>> tile_rows;

}  // namespace

inline namespace FOVEA_GPU {

std::span<const ProductKernel> pipelined_kernels() { return kKernels; }

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
