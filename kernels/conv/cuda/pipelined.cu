// Rung 5: a pipeline.
//
// Shared memory is a ring of stages. cp.async fills the later ones, without passing through
// registers, while the tensor cores work on the oldest, so the wait for global memory is hidden. It
// also takes one barrier a stage instead of two. sm_75 has no cp.async, so there the next stage
// waits in registers.
#include "kernels/conv/cuda/tensor/rung.cuh"

namespace fovea::kernels {
namespace {

struct Pipelined {
  template <class Shape, class Tile>
  __device__ static void multiply(Tile& tile) {
    if (FOVEA_HAS_SM80) {
      copy_ahead<Shape>(tile);
    } else {
      prefetch_in_registers<Shape>(tile);
    }
    __syncthreads();  // The ring is free for the results.
    tile.finish();
  }

  template <class Shape, class Tile>
  __device__ static void copy_ahead(Tile& tile) {
    constexpr unsigned kStages = Shape::kStages;
    auto& ring = shared_memory<typename Shape::Stage[kStages]>();
    const auto start_copy = [&](unsigned stage, int copy) {
      const Chunk from = tile.source(copy);
      ptx::copy_async(tile.destination(ring[stage % kStages], copy), from.address, from.is_present);
    };

#pragma unroll 1
    for (unsigned stage = 0; stage < kStages - 1; ++stage) {
#pragma unroll
      for (int copy = 0; copy < Tile::kCopies; ++copy) start_copy(stage, copy);
      ptx::commit_copies();
      tile.advance();
    }
    const unsigned stages = tile.stages();
#pragma unroll 1
    for (unsigned stage = 0; stage < stages; ++stage) {
      ptx::wait_for_copies<kStages - 2>();
      tile.round(ring[stage % kStages]);
      __syncthreads();  // This stage is complete, and nobody reads the one before it any more.
      tile.multiply(ring[stage % kStages],
                    [&](int copy) { start_copy(stage + kStages - 1, copy); });
      ptx::commit_copies();
      tile.advance();
    }
    ptx::wait_for_copies<0>();
  }

  template <class Shape, class Tile>
  __device__ static void prefetch_in_registers(Tile& tile) {
    auto& ring = shared_memory<typename Shape::Stage[2]>();
    tile.load(ring[0]);
    const unsigned stages = tile.stages();
#pragma unroll 1
    for (unsigned stage = 0; stage < stages; ++stage) {
      uint4 next[Tile::kCopies];
#pragma unroll
      for (int copy = 0; copy < Tile::kCopies; ++copy) next[copy] = fetch(tile.source(copy));
      tile.advance();
      __syncthreads();  // This stage is complete, and nobody reads the other any more.
      tile.multiply(ring[stage % 2]);
#pragma unroll
      for (int copy = 0; copy < Tile::kCopies; ++copy)
        *tile.destination(ring[1 - stage % 2], copy) = next[copy];
    }
  }
};

// Rows, columns and stages. The largest takes 64 KB, so two fit on sm_80.
constexpr ProductKernel kKernels[] = {
    kernel_of<MmaRung<Pipelined>, TileShape<128, 128, 4>>("pipelined_128x128", 1),
    kernel_of<MmaRung<Pipelined>, TileShape<128, 64, 4>>("pipelined_128x64", 0.8),
    kernel_of<MmaRung<Pipelined>, TileShape<64, 64, 4>>("pipelined_64x64", 0.6),
    kernel_of<MmaRung<Pipelined>, TileShape<128, 32, 4>>("pipelined_128x32", 0.5),
};

TensorCorePasses any_tile() { return TensorCorePasses(kKernels); }

const TensorCoreRows<any_tile> rows("pipelined", 5);
const TileRows<kKernels> tile_rows;

}  // namespace

inline namespace FOVEA_GPU {

std::span<const ProductKernel> pipelined_kernels() { return kKernels; }

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
