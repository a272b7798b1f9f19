// Rung 4: tensor cores.
//
// One mma instruction has a warp multiply 16 x 8 results by 32 bytes of depth, and one ldmatrix
// fetches its factors from swizzled shared memory, with no bank conflicts. The arithmetic is now so
// quick that the block spends most of its time at the first barrier, waiting for global memory.
#include "kernels/conv/cuda/tensor/rung.cuh"

namespace fovea::kernels {
namespace {

struct Mma {
  template <class Shape, class Tile>
  __device__ static void multiply(Tile& tile) {
    auto& stage = shared_memory<typename Shape::Stage>();
    for (int left = tile.stages(); left > 0; --left) {
      tile.load(stage);
      tile.round(stage);
      __syncthreads();  // The stage is complete.
      tile.multiply(stage);
      __syncthreads();  // Nobody reads it any more.
    }
    tile.finish();
  }
};

constexpr ProductKernel kKernels[] = {kernel_of<MmaRung<Mma>, TileShape<64, 64, 1>>("64x64", 1)};

TensorCorePasses passes() { return TensorCorePasses(kKernels); }

const TensorCoreRows<passes> rows("mma", 4);

}  // namespace
}  // namespace fovea::kernels
