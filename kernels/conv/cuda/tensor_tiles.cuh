// The vocabulary of the tensor-core rungs: a stage's tiles in shared memory, and a warp's tile of
// results in registers. One body serves tf32, bf16 and fp16, because in bytes their layouts are the
// same.
#pragma once

#include "kernels/conv/cuda/chunk_gemm.cuh"
#include "kernels/cuda/ptx.cuh"

namespace fovea::kernels {
inline namespace FOVEA_GPU {

/// A block computes kRows x kColumns results, and each of its warps kWarpRows x 32 of them.
template <int kRowCount, int kColumnCount, int kWarpRowCount, int kStageCount>
struct TileShape {
  static constexpr int kRows = kRowCount;
  static constexpr int kColumns = kColumnCount;
  static constexpr int kWarpRows = kWarpRowCount;
  static constexpr int kWarpColumns = 32;
  static constexpr int kStages = kStageCount;
  static constexpr int kThreads = kRows / kWarpRows * (kColumns / kWarpColumns) * kWarpThreads;

  struct Stage {
    uint4 left[kRows * kStageChunks];
    uint4 right[kColumns * kStageChunks];
  };
  using Shared = Stage[kStages];
};

/// One factor's tile of one stage: kSize rows or columns of the product, by 128 bytes of depth.
template <int kSize, int kThreads, Precision kPrecision, bool kChunksRunAlongDepth>
struct SharedTile {
  static constexpr int kValues = chunk_values(kPrecision);
  using Walk = std::conditional_t<kChunksRunAlongDepth, TileWalk<kSize, kStageChunks, kThreads>,
                                  TileWalk<kStageChunks * kValues, kSize / kValues, kThreads>>;

  /// The swizzle. Eight chunks span all 32 banks, and ldmatrix reads the same chunk of eight lines,
  /// which would all lie in the same banks. So each line permutes its chunks by an XOR of its own.
  /// Its bits are rotated so that pairs of chunks in four lines, as tf32 reads below, differ too.
  __device__ static int index(int line, int chunk) {
    return line * Walk::kChunks + (chunk ^ ((line & 3) << 1 | (line >> 2 & 1)));
  }

  /// Calls copy(place in the tile, chunk) for this thread's share of the loader's next stage.
  template <class Product, class Loader, class Copy>
  __device__ static void fill(uint4* tile, const Product& product, Loader& loader, Copy copy) {
#pragma unroll
    for (int pass = 0; pass < Walk::kPasses; ++pass) {
      copy(tile + index(Walk::line(pass), Walk::chunk()), loader.next(product, pass));
    }
  }

  /// Loads 16 rows from `first` by 32 bytes of depth, as four quarters: in mma's order for A, and
  /// for two of its Bs if kIsRight.
  template <bool kIsRight>
  __device__ static void load(unsigned (&registers)[4], const uint4* tile, int first, int step) {
    const int lane = static_cast<int>(threadIdx.x % kWarpThreads);
    const auto row_of = [&](int quarter) {
      return first + 8 * (kIsRight ? quarter / 2 : quarter % 2);
    };
    const auto depth_of = [&](int quarter) {
      return 2 * step + (kIsRight ? quarter % 2 : quarter / 2);
    };
    if constexpr (kChunksRunAlongDepth) {
      ptx::load_matrices<false>(registers,
                                tile + index(row_of(lane / 8) + lane % 8, depth_of(lane / 8)));
    } else if constexpr (kPrecision != Precision::Tf32) {
      ptx::load_matrices<true>(
          registers, tile + index(8 * depth_of(lane / 8) + lane % 8, row_of(lane / 8) / 8));
    } else {  // ldmatrix can transpose only 16-bit values.
#pragma unroll
      for (int quarter = 0; quarter < 4; ++quarter) {
        const int row = row_of(quarter) + lane / 4;
        const uint4* chunk = tile + index(4 * depth_of(quarter) + lane % 4, row / 4);
        registers[quarter] = reinterpret_cast<const unsigned*>(chunk)[row % 4];
      }
    }
    if constexpr (kPrecision == Precision::Tf32) {
#pragma unroll
      for (unsigned& bits : registers) bits = ptx::round_to_tf32(bits);
    }
  }
};

/// A warp's results, as a grid of mma's 16 x 8 tiles.
template <int kRows, int kColumns>
struct WarpTile {
  static constexpr int kDown = kRows / 16;
  static constexpr int kAcross = kColumns / 8;

  __device__ static int group() { return static_cast<int>(threadIdx.x % kWarpThreads / 4); }
  __device__ static int member() { return static_cast<int>(threadIdx.x % 4); }

  /// For each of this lane's rows, calls prepare(row), and then visit(that, column, value, next
  /// value).
  template <class Prepare, class Visit>
  __device__ void for_each_row(Prepare prepare, Visit visit) {
#pragma unroll
    for (int half = 0; half < 2 * kDown; ++half) {
      const int prepared = prepare(first_row + 8 * half + group());
      const int place = half % 2 * 2;
#pragma unroll
      for (int n = 0; n < kAcross; ++n) {
        visit(prepared, first_column + 8 * n + 2 * member(), sums[half / 2][n][place],
              sums[half / 2][n][place + 1]);
      }
    }
  }

  /// Sums each column while it is still in registers, which saves batchnorm a pass over the tensor.
  __device__ void store_moments(int rows, int columns, SliceMoments* moments) const {
    if (first_row >= rows) return;
#pragma unroll
    for (int i = 0; i < 2 * kAcross; ++i) {
      SliceMoments slice{static_cast<float>(min(rows - first_row, kRows)),
                         __shfl_sync(kAllLanes, sums[0][i / 2][i % 2], member())};
#pragma unroll
      for (int half = 0; half < 2 * kDown; ++half) {
        const float value = sums[half / 2][i / 2][half % 2 * 2 + i % 2];
        const float offset = first_row + 8 * half + group() < rows ? value - slice.pivot : 0;
        slice.sum += offset;
        slice.squares += offset * offset;
      }
#pragma unroll
      for (int lanes = 4; lanes < kWarpThreads; lanes *= 2) {
        slice.sum += __shfl_xor_sync(kAllLanes, slice.sum, lanes);
        slice.squares += __shfl_xor_sync(kAllLanes, slice.squares, lanes);
      }
      const int column = first_column + i / 2 * 8 + 2 * member() + i % 2;
      if (group() == 0 && column < columns)
        moments[int64_t{first_row / kRows} * columns + column] = slice;
    }
  }

  int first_row;
  int first_column;
  float sums[kDown][kAcross][4] = {};
};

/// What a block does, apart from the order in which it loads and multiplies. That is the rung's.
template <class Shape, Precision kPrecision, class Product>
class BlockTile {
 public:
  __device__ explicit BlockTile(const Product& product)
      : BlockTile(product, (product.columns + Shape::kColumns - 1) / Shape::kColumns) {}

  __device__ int stages() const { return product_.stages(kValues); }

  /// Copies the next 128 bytes of depth into a stage.
  template <class Copy>
  __device__ void load(typename Shape::Stage& stage, Copy copy) {
    Left::fill(stage.left, product_, left_, copy);
    Right::fill(stage.right, product_, right_, copy);
  }

  __device__ void multiply(const typename Shape::Stage& stage) {
#pragma unroll
    for (int step = 0; step < kStageChunks / 2; ++step) {
      unsigned b[Warp::kAcross / 2][4];
#pragma unroll
      for (int n = 0; n < Warp::kAcross / 2; ++n)
        Right::template load<true>(b[n], stage.right, warp_column() + 16 * n, step);
#pragma unroll
      for (int m = 0; m < Warp::kDown; ++m) {
        unsigned a[4];
        Left::template load<false>(a, stage.left, warp_row() + 16 * m, step);
#pragma unroll
        for (int n = 0; n < Warp::kAcross; ++n) {
          const int place = n % 2 * 2;
          ptx::multiply_add<kPrecision>(warp_.sums[m][n], a, b[n / 2][place], b[n / 2][place + 1]);
        }
      }
    }
  }

  __device__ void finish() { product_.finish(warp_); }

 private:
  static constexpr int kValues = chunk_values(kPrecision);
  static constexpr int kWarpsAcross = Shape::kColumns / Shape::kWarpColumns;
  using Left = SharedTile<Shape::kRows, Shape::kThreads, kPrecision, Product::kChunksRunAlongDepth>;
  using Right =
      SharedTile<Shape::kColumns, Shape::kThreads, kPrecision, Product::kChunksRunAlongDepth>;
  using Warp = WarpTile<Shape::kWarpRows, Shape::kWarpColumns>;

  // Neighbouring blocks share their rows, which then come from the L2 cache.
  __device__ BlockTile(const Product& product, int tiles_across)
      : BlockTile(product, static_cast<int>(blockIdx.x) / tiles_across * Shape::kRows,
                  static_cast<int>(blockIdx.x) % tiles_across * Shape::kColumns) {}

  __device__ BlockTile(const Product& product, int first_row, int first_column)
      : product_(product),
        left_(product, first_row, kValues),
        right_(product, first_column, kValues),
        warp_{first_row + warp_row(), first_column + warp_column()} {}

  __device__ static int warp_row() {
    return static_cast<int>(threadIdx.x) / kWarpThreads / kWarpsAcross * Shape::kWarpRows;
  }
  __device__ static int warp_column() {
    return static_cast<int>(threadIdx.x) / kWarpThreads % kWarpsAcross * Shape::kWarpColumns;
  }

  const Product& product_;
  typename Product::template LeftLoader<typename Left::Walk> left_;
  typename Product::template RightLoader<typename Right::Walk> right_;
  Warp warp_;
};

/// Through registers, and done when it returns.
struct CopyNow {
  __device__ void operator()(uint4* to, Chunk from) const {
    uint4 value{};
    if (from.is_present) value = *from.address;
    *to = value;
  }
};

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
