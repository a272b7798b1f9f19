// The vocabulary of the tensor-core rungs: a stage's tiles in shared memory, and a warp's tile of
// sums in registers. One body serves tf32, bf16 and fp16,
// because in bytes their layouts are the same.
#pragma once

#include "kernels/conv/cuda/tensor/products.cuh"
#include "kernels/cuda/ptx.cuh"

namespace fovea::kernels {
inline namespace FOVEA_GPU {

/// The C++ type of storage_type(kPrecision).
template <Precision kPrecision>
using StorageOf = std::conditional_t<kPrecision == Precision::Bf16, BF16,
                                     std::conditional_t<kPrecision == Precision::Fp16, F16, float>>;

/// A block computes kRows x kColumns results with four warps. The larger a warp's share, the more
/// often it uses each fragment that it loads from shared memory.
template <int kRowCount, int kColumnCount, int kStageCount>
struct TileShape {
  static constexpr int kRows = kRowCount;
  static constexpr int kColumns = kColumnCount;
  static constexpr int kStages = kStageCount;
  static constexpr int kBlocks = 2;
  static constexpr int kWarpsAcross = kColumns >= 64 ? 2 : 1;
  static constexpr int kWarpRows = kRows * kWarpsAcross / 4;
  static constexpr int kWarpColumns = kColumns / kWarpsAcross;

  struct Stage {
    uint4 left[kRows * kStageChunks];
    uint4 right[kColumns * kStageChunks];
  };
  using Results = ResultTile<kRows, kColumns>;
};

/// One factor's tile of one stage: kSize rows or columns of the product, by 64 bytes of depth.
template <int kSize, Precision kPrecision, bool kChunksRunAlongDepth>
struct SharedTile {
  using Walk = TileWalk<kSize, chunk_values(kPrecision), kChunksRunAlongDepth>;

  /// The swizzle. Eight chunks span all 32 banks, and ldmatrix reads the same chunk of eight lines,
  /// which would crowd into a few banks. So each line permutes its chunks by an XOR of its own.
  /// In long lines its bits are reversed, so that the copies and tf32's reads spread out too.
  __device__ static unsigned index(unsigned line, unsigned chunk) {
    const unsigned reversed = (line & 1) << 2 | (line & 2) | (line >> 2 & 1);
    return line * Walk::kLineChunks + (chunk ^ (Walk::kLineChunks == 4 ? line / 2 % 4 : reversed));
  }

  /// Where this thread's chunk of a pass goes.
  __device__ static unsigned index(int pass) { return index(Walk::line(pass), Walk::chunk(pass)); }

  /// Loads the nth 16 rows from `first`, by 32 bytes of depth, as four quarters: in mma's order for
  /// A, and for two of its Bs if kIsRight.
  template <bool kIsRight>
  __device__ static void load(unsigned (&registers)[4], const uint4* tile, unsigned first,
                              unsigned n, unsigned step) {
    const unsigned lane = threadIdx.x % kWarpThreads;
    const auto row_of = [](unsigned quarter) { return 8 * (kIsRight ? quarter / 2 : quarter % 2); };
    const auto depth_of = [](unsigned quarter) { return kIsRight ? quarter % 2 : quarter / 2; };
    // The swizzle repeats every eight lines, so whole groups of them are a constant in the address.
    constexpr unsigned kEightLines = 8 * Walk::kLineChunks;
    if constexpr (kChunksRunAlongDepth) {
      const unsigned line = first + row_of(lane / 8) + lane % 8;
      ptx::load_matrices<false>(
          registers, tile + index(line, 2 * step + depth_of(lane / 8)) + 2 * n * kEightLines);
    } else if constexpr (kPrecision != Precision::Tf32) {
      const unsigned chunk = (first + 16 * n + row_of(lane / 8)) / 8;
      ptx::load_matrices<true>(registers, tile + index(8 * depth_of(lane / 8) + lane % 8, chunk) +
                                              2 * step * kEightLines);
    } else {  // ldmatrix can transpose only 16-bit values.
#pragma unroll
      for (unsigned quarter = 0; quarter < 4; ++quarter) {
        const unsigned row = first + 16 * n + row_of(quarter) + lane / 4;
        const uint4* chunk =
            tile + index(4 * depth_of(quarter) + lane % 4, row / 4) + step * kEightLines;
        registers[quarter] = reinterpret_cast<const unsigned*>(chunk)[row % 4];
      }
    }
  }
};

/// Through registers, and done when it returns.
__device__ inline uint4 fetch(Chunk chunk) {
  uint4 value{};
  if (chunk.is_present) value = *chunk.address;
  return value;
}

/// What a block does, apart from the order in which it loads and multiplies. That is the rung's.
template <class Shape, Precision kPrecision, class Product>
class BlockTile {
  using Stage = typename Shape::Stage;
  using Left = SharedTile<Shape::kRows, kPrecision, Product::kLeftRunsAlongDepth>;
  using Right = SharedTile<Shape::kColumns, kPrecision, Product::kRightRunsAlongDepth>;
  static constexpr int kLeftCopies = Left::Walk::kPasses;

 public:
  /// The chunks that a thread copies for each stage.
  static constexpr int kCopies = kLeftCopies + Right::Walk::kPasses;

  // Neighbouring blocks share their rows, which then come from the L2 cache.
  __device__ BlockTile(const Product& product, const Extents3& grid)
      : product_(product),
        results_{grid.unravel(static_cast<int>(blockIdx.x)).outer * Shape::kRows,
                 grid.unravel(static_cast<int>(blockIdx.x)).inner * Shape::kColumns},
        left_(product.left, results_.first_row, product.first_depth()),
        right_(product.right, results_.first_column, product.first_depth()),
        stages_to_load_(stages()) {}

  __device__ int stages() const { return product_.stages(chunk_values(kPrecision)); }

  /// One of this thread's chunks of the stage that is to be loaded next.
  /// Past the end they are zeros.
  __device__ Chunk source(int copy) const {
    const Chunk chunk = copy < kLeftCopies ? left_.at(product_.left, copy)
                                           : right_.at(product_.right, copy - kLeftCopies);
    return {chunk.address, chunk.is_present && (!Product::kIsSliced || stages_to_load_ > 0)};
  }
  __device__ static uint4* destination(Stage& stage, int copy) {
    return copy < kLeftCopies ? stage.left + Left::index(copy)
                              : stage.right + Right::index(copy - kLeftCopies);
  }
  __device__ void advance() {
    left_.advance(product_.left);
    right_.advance(product_.right);
    stages_to_load_ -= 1;
  }

  /// Copies the next stage, and waits for it.
  __device__ void load(Stage& stage) {
#pragma unroll
    for (int copy = 0; copy < kCopies; ++copy) *destination(stage, copy) = fetch(source(copy));
    advance();
  }

  /// In tf32, rounds the chunks that this thread has copied: once a value, where rounding fragments
  /// among the multiplies would do it in every warp that uses them. Weights come rounded.
  __device__ static void round(Stage& stage) {
    if constexpr (kPrecision == Precision::Tf32) {
      constexpr bool kRightIsWeights = Product::kLeftRunsAlongDepth;
#pragma unroll
      for (int copy = 0; copy < (kRightIsWeights ? kLeftCopies : kCopies); ++copy) {
        auto* words = reinterpret_cast<unsigned*>(destination(stage, copy));
        auto chunk = Pack<4, unsigned>::load(words);
#pragma unroll
        for (unsigned& bits : chunk.values) bits = ptx::round_to_tf32(bits);
        chunk.store(words);
      }
    }
  }

  /// Multiplies a stage, and calls start_copy(copy) for each copy,
  /// at even intervals among the mmas.
  template <class StartCopy>
  __device__ void multiply(const Stage& stage, StartCopy start_copy) {
    constexpr int kIntervals = kSteps * kDown;
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      const Fragments factors = load_fragments(stage, step);
#pragma unroll
      for (int m = 0; m < kDown; ++m) {
#pragma unroll
        for (int n = 0; n < kAcross; ++n) {
          const unsigned* b = factors.b[n / 2] + n % 2 * 2;
          ptx::multiply_add<kPrecision>(sums_[m][n], factors.a[m], b[0], b[1]);
        }
#pragma unroll
        for (int copy = 0; copy < kCopies; ++copy) {
          if (copy * kIntervals / kCopies == step * kDown + m) start_copy(copy);
        }
      }
      if (sums_rows()) add_row_sums(factors);
    }
  }
  __device__ void multiply(const Stage& stage) {
    multiply(stage, [](int /*copy*/) {});
  }

  /// Shared memory must be free: no copy on its way, and a barrier since the last multiply.
  __device__ void finish() {
    let_next_kernel_start();
#pragma unroll
    for (int half = 0; half < 2 * kDown; ++half) {
#pragma unroll
      for (int n = 0; n < kAcross; ++n) {
        const float* pair = sums_[half / 2][n] + half % 2 * 2;
        Pack<2>{{pair[0], pair[1]}}.store(
            results_.at(warp_row() + group(), warp_column() + 8 * n + 2 * member()) +
            8 * half * Shape::kColumns);
      }
    }
    store_row_sums();
    __syncthreads();
    product_.template finish<StorageOf<kPrecision>>(results_);
  }

 private:
  static constexpr int kSteps = kStageChunks / 2;
  static constexpr int kDown = Shape::kWarpRows / 16;  ///< A warp has a grid of mma's 16 x 8 tiles.
  static constexpr int kAcross = Shape::kWarpColumns / 8;

  struct Fragments {
    unsigned a[kDown][4];
    unsigned b[kAcross / 2][4];
  };

  __device__ static unsigned warp_row() {
    return threadIdx.x / kWarpThreads / Shape::kWarpsAcross * Shape::kWarpRows;
  }
  __device__ static unsigned warp_column() {
    return threadIdx.x / kWarpThreads % Shape::kWarpsAcross * Shape::kWarpColumns;
  }
  __device__ static unsigned group() { return threadIdx.x % kWarpThreads / 4; }
  __device__ static unsigned member() { return threadIdx.x % 4; }

  __device__ static Fragments load_fragments(const Stage& stage, int step) {
    Fragments factors;
#pragma unroll
    for (int n = 0; n < kAcross / 2; ++n)
      Right::template load<true>(factors.b[n], stage.right, warp_column(), n, step);
#pragma unroll
    for (int m = 0; m < kDown; ++m)
      Left::template load<false>(factors.a[m], stage.left, warp_row(), m, step);
    return factors;
  }

  /// The warps that hold the first column see every value of the left factor once.
  __device__ bool sums_rows() const {
    if constexpr (Product::kMaySumRows)
      return product_.row_sums != nullptr && results_.first_column + warp_column() == 0;
    return false;
  }

  __device__ static unsigned ones_in_a_register() {
    if constexpr (kPrecision == Precision::Tf32) {
      return __float_as_uint(1);
    } else {
      return round_pair<StorageOf<kPrecision>>(1, 1);
    }
  }

  /// A product with a factor of ones.
  __device__ void add_row_sums(const Fragments& factors) {
    const unsigned ones = ones_in_a_register();
#pragma unroll
    for (int m = 0; m < kDown; ++m)
      ptx::multiply_add<kPrecision>(row_sums_[m], factors.a[m], ones, ones);
  }

  __device__ void store_row_sums() const {
    if constexpr (Product::kMaySumRows) {
      if (!sums_rows() || member() != 0) return;
#pragma unroll
      for (int half = 0; half < 2 * kDown; ++half) {
        product_.store_row_sum(results_.first_row + warp_row() + 8 * half + group(),
                               row_sums_[half / 2][half % 2 * 2]);
      }
    }
  }

  const Product& product_;
  typename Shape::Results results_;
  typename decltype(Product::left)::template Loader<typename Left::Walk> left_;
  typename decltype(Product::right)::template Loader<typename Right::Walk> right_;
  int stages_to_load_;
  float sums_[kDown][kAcross][4] = {};
  float row_sums_[kDown][4] = {};
};

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
