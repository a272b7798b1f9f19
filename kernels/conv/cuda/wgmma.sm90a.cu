// Rung 6: Hopper's warpgroup products, in bf16 and fp16.
//
// One wgmma has four warps multiply 64 x 128 results, and reads both factors straight from shared
// memory, with no ldmatrix. It also runs in the background, so the threads are free to start the
// next copies meanwhile.
#include "kernels/conv/cuda/tensor/rung.cuh"
#include "kernels/conv/cuda/tensor/warpgroup_tiles.cuh"

namespace fovea::kernels {
namespace {

/// How a block's threads share out one factor's tile; see TileWalk. Eight of them copy each line,
/// so that they read a whole line of the cache. Along the depth, a pass moves down the lines.
/// Across it, a pass moves to the next panel, and a round down the lines.
template <int kSize, bool kAlongDepth>
struct LineWalk {
  static constexpr bool kChunksRunAlongDepth = kAlongDepth;
  static constexpr int kLinesAtOnce = kProductThreads / kLineChunks;
  static constexpr int kDepth = kAlongDepth ? kLineChunks : kLinesAtOnce;
  static constexpr int kRounds = kAlongDepth ? 1 : kLineValues / kLinesAtOnce;
  static constexpr unsigned kPlacesAtOnce = kAlongDepth ? kLinesAtOnce : kLineChunks;
  static constexpr int kPassLines = kAlongDepth ? kLinesAtOnce : kLineValues;
  static constexpr int kPasses = kSize / kPassLines;

  __device__ static unsigned line() { return threadIdx.x / kLineChunks; }
  __device__ static unsigned chunk() { return threadIdx.x % kLineChunks; }
  __device__ static int depth() { return static_cast<int>(kAlongDepth ? chunk() : line()); }
  __device__ static int place(int pass) {
    return static_cast<int>((kAlongDepth ? line() : chunk()) + pass * kPlacesAtOnce);
  }
  __device__ static int first_place(int first) { return kAlongDepth ? first : first / 8; }
};

/// Starts this thread's copies of one factor, a stage at a time.
template <class Factor, class Walk>
class Copier {
 public:
  __device__ Copier(const Factor& factor, int first, int first_depth)
      : factor_(factor), loader_(factor, first, first_depth) {}

  __device__ void start(uint4* tile) {
    uint4* mine = tile + swizzled(Walk::line(), Walk::chunk());
#pragma unroll
    for (int round = 0; round < Walk::kRounds; ++round) {
#pragma unroll
      for (int pass = 0; pass < Walk::kPasses; ++pass) {
        const Chunk from = loader_.at(factor_, pass);
        ptx::copy_async(lines_from(mine, round * Walk::kLinesAtOnce + pass * Walk::kPassLines),
                        from.address, from.is_present);
      }
      loader_.advance(factor_);
    }
  }

 private:
  const Factor& factor_;
  typename Factor::template Loader<Walk> loader_;
};

template <class Shape, Precision kPrecision, class Product>
__global__ void __launch_bounds__(kProductThreads, Shape::kBlocks)
    wgmma_kernel(const __grid_constant__ Product product, const __grid_constant__ Extents3 grid) {
  constexpr unsigned kStages = Shape::kStages;
  auto& ring = shared_memory<typename Shape::Stage[kStages]>();
  WarpgroupTile<Shape, kPrecision, Product> tile(product, grid);
  Copier<decltype(Product::left), LineWalk<Shape::kRows, Product::kLeftRunsAlongDepth>> left(
      product.left, tile.first_row(), product.first_depth());
  Copier<decltype(Product::right), LineWalk<Shape::kColumns, Product::kRightRunsAlongDepth>> right(
      product.right, tile.first_column(), product.first_depth());
  const unsigned stages = wide_stages<kPrecision>(product);
  const auto start_copies = [&](unsigned stage) {
    if (stage < stages) {
      left.start(ring[stage % kStages].left);
      right.start(ring[stage % kStages].right);
    }
    ptx::commit_copies();
  };

  wait_for_earlier_kernels();
#pragma unroll 1
  for (unsigned stage = 0; stage < kStages - 1; ++stage) start_copies(stage);
#pragma unroll 1
  for (unsigned stage = 0; stage < stages; ++stage) {
    ptx::wait_for_copies<kStages - 2>();
    ptx::fence_async_proxy();
    __syncthreads();  // This stage is complete, and nobody reads the one before it any more.
    tile.start_products(ring[stage % kStages]);
    start_copies(stage + kStages - 1);
    ptx::wait_for_products<0>();
  }
  __syncthreads();  // The ring is free for the results.
  tile.finish();
}

struct Wgmma {
  static constexpr int64_t kChannelMultiple = 1;
  static constexpr bool kTransposesTf32 = false;

  static bool is_available() { return has_warpgroups(); }
  static bool supports(const ConvProblem& p) { return is_16_bit(p.storage()); }

  template <class Shape>
  static size_t shared_bytes() {
    return Shape::kStages * sizeof(typename Shape::Stage);
  }

  template <class Shape, class Product>
  static void launch(const Product& product, Precision precision, int64_t slices,
                     const Context& context) {
    const auto kernel = precision == Precision::Bf16
                            ? wgmma_kernel<Shape, Precision::Bf16, Product>
                            : wgmma_kernel<Shape, Precision::Fp16, Product>;
    launch_tiles<Shape>(kernel, shared_bytes<Shape>(), product, slices, context);
  }
};

constexpr ProductKernel kKernels[] = {
    kernel_of<Wgmma, WarpgroupShape<128, 128, 3, 2>>("128x128", 1)};

TensorCorePasses passes() { return TensorCorePasses(kKernels); }

/// It has one tile, so smaller layers do better on the rung below.
bool fills_tiles(const ConvProblem& p) {
  return std::min(p.in_channels, p.out_channels) >= 96 && p.y().size() >= int64_t{256} * 128 * 128;
}

const TensorCoreRows<passes, fills_tiles> rows("wgmma", 6);

}  // namespace
}  // namespace fovea::kernels
