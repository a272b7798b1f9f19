// Rung 3: register tiles.
//
// A block computes a 64 x 64 tile, and each thread keeps 4 x 4 of its outputs in registers. Two
// 16-byte loads from shared memory now feed 16 multiply-adds, and each global load feeds 64.
#include "kernels/conv/cuda/gemm_rung.cuh"

namespace fovea::kernels {
namespace {

struct RegisterTiles {
  static constexpr const char* kName = "register_tiles";
  static constexpr int kRung = 3;
  static constexpr int kThreadTile = 4;
  static constexpr int kTileSize = kTileThreads * kThreadTile;

  // The padding spreads a column over the memory banks, and keeps rows aligned for float4.
  struct alignas(16) Shared {
    float a[kTileDepth][kTileSize + 4];
    float b[kTileDepth][kTileSize + 4];
  };

  using Sums = float[kThreadTile][kThreadTile];

  __device__ static void add_products(const Shared& tiles, int my_row, int my_column, Sums& sums) {
#pragma unroll
    for (int k = 0; k < kTileDepth; ++k) {
      const float4 a4 = *reinterpret_cast<const float4*>(&tiles.a[k][my_row]);
      const float4 b4 = *reinterpret_cast<const float4*>(&tiles.b[k][my_column]);
      const float a[] = {a4.x, a4.y, a4.z, a4.w};
      const float b[] = {b4.x, b4.y, b4.z, b4.w};
#pragma unroll
      for (int i = 0; i < kThreadTile; ++i) {
#pragma unroll
        for (int j = 0; j < kThreadTile; ++j) sums[i][j] += a[i] * b[j];
      }
    }
  }

  template <class Gemm>
  __device__ static void multiply(const Gemm& gemm) {
    auto& tiles = shared_memory<Shared>();
    const TilePlace place(gemm, kTileSize);
    const int my_row = static_cast<int>(threadIdx.y) * kThreadTile;
    const int my_column = static_cast<int>(threadIdx.x) * kThreadTile;

    // Each thread loads four values of A and four of B, all at one depth.
    typename Gemm::RowCursor rows[kThreadTile];
    typename Gemm::ColumnCursor columns[kThreadTile];
#pragma unroll
    for (int i = 0; i < kThreadTile; ++i) {
      rows[i] = gemm.row(place.first_row + place.load_lane + i * kTileThreads);
      columns[i] = gemm.column(place.first_column + place.load_lane + i * kTileThreads);
    }
    const Extents3 extents = gemm.depth_extents();
    const Index3 step = extents.unravel(kTileDepth);
    Index3 depth = extents.unravel(gemm.depth_begin() + place.load_depth);

    Sums sums = {};
    for (int done = gemm.depth_begin(); done < gemm.depth_end(); done += kTileDepth) {
#pragma unroll
      for (int i = 0; i < kThreadTile; ++i) {
        const int lane = place.load_lane + i * kTileThreads;
        tiles.a[place.load_depth][lane] = gemm.a(rows[i], depth);
        tiles.b[place.load_depth][lane] = gemm.b(columns[i], depth);
      }
      depth = extents.add(depth, step);
      __syncthreads();
      add_products(tiles, my_row, my_column, sums);
      __syncthreads();
    }

#pragma unroll
    for (int i = 0; i < kThreadTile; ++i) {
#pragma unroll
      for (int j = 0; j < kThreadTile; ++j) {
        gemm.store(place.first_row + my_row + i, place.first_column + my_column + j, sums[i][j]);
      }
    }
  }
};

const GemmRows<RegisterTiles> register_tiles_rows;

}  // namespace
}  // namespace fovea::kernels
