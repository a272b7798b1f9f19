// Rung 2: shared-memory tiles.
//
// A block computes a 16 x 16 tile of outputs. Its threads first copy a tile of each input into
// shared memory, one value each, and then all read from there. Each value loaded now feeds 16
// multiply-adds, but each multiply-add still costs two loads from shared memory.
#include "kernels/conv/cuda/gemm_rung.cuh"

namespace fovea::kernels {
namespace {

struct SharedTiles {
  static constexpr const char* kName = "shared_tiles";
  static constexpr int kRung = 2;
  static constexpr int kTileSize = kTileThreads;

  // The padding spreads a column over the memory banks, for the threads that store down it.
  struct Shared {
    float a[kTileDepth][kTileSize + 2];
    float b[kTileDepth][kTileSize + 2];
  };

  template <class Gemm>
  __device__ static void multiply(const Gemm& gemm) {
    auto& tiles = shared_memory<Shared>();
    const TilePlace place(gemm, kTileSize);
    const int my_row = static_cast<int>(threadIdx.y);
    const int my_column = static_cast<int>(threadIdx.x);

    const auto row = gemm.row(place.first_row + place.load_lane);
    const auto column = gemm.column(place.first_column + place.load_lane);
    const Extents3 extents = gemm.depth_extents();
    const Index3 step = extents.unravel(kTileDepth);
    Index3 depth = extents.unravel(gemm.depth_begin() + place.load_depth);

    float sum = 0;
    for (int done = gemm.depth_begin(); done < gemm.depth_end(); done += kTileDepth) {
      tiles.a[place.load_depth][place.load_lane] = gemm.a(row, depth);
      tiles.b[place.load_depth][place.load_lane] = gemm.b(column, depth);
      depth = extents.add(depth, step);
      __syncthreads();  // The tiles are complete.

#pragma unroll
      for (int k = 0; k < kTileDepth; ++k) sum += tiles.a[k][my_row] * tiles.b[k][my_column];
      __syncthreads();  // Nobody reads them any more.
    }
    gemm.store(place.first_row + my_row, place.first_column + my_column, sum);
  }
};

const GemmRows<SharedTiles> shared_tiles_rows;

}  // namespace
}  // namespace fovea::kernels
