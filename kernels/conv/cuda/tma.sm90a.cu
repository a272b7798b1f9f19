// Rung 7: Hopper's copy engine feeds wgmma.
//
// In rung 6 every thread works out addresses for every stage, and needs registers for them. Here
// two threads ask TMA for a stage, one for each factor, and the rest only wait for its mbarrier and
// start the products. That leaves room for a third block on each multiprocessor.
#include "kernels/conv/cuda/tensor/boxes.cuh"
#include "kernels/conv/cuda/tensor/float_tiles.cuh"
#include "kernels/conv/cuda/tensor/rung.cuh"

namespace fovea::kernels {
namespace {

template <class Shape>
struct Ring {
  typename Shape::Stage stages[Shape::kStages];
  ptx::Mbarrier filled[Shape::kStages];
};

template <class Shape, Precision kPrecision, class Product>
using TileFor = std::conditional_t<kPrecision == Precision::Tf32 && !Product::kLeftRunsAlongDepth,
                                   FloatGradientTile<Shape>,
                                   WarpgroupTile<Shape, kPrecision, Boxed<Shape, Product>>>;

template <class Shape, Precision kPrecision, class Product>
__global__ void __launch_bounds__(kProductThreads, Shape::kBlocks)
    tma_kernel(const __grid_constant__ Boxed<Shape, Product> product,
               const __grid_constant__ Extents3 grid) {
  constexpr int kStages = Shape::kStages;
  // A long ring can spare a stage whose products run on past the barrier. With the row sums'
  // mma in the loop, the compiler would wait for them anyway.
  constexpr int kInFlight = kStages > 3 && !Product::kMaySumRows ? 1 : 0;
  auto& ring = shared_memory<Ring<Shape>>();
  TileFor<Shape, kPrecision, Product> tile(product, grid);
  typename Boxed<Shape, Product>::template Feeder<kLineChunks * chunk_values(kPrecision)> feeder(
      product, tile.first_row(), tile.first_column());
  Slot<kStages> to_fill;
  const auto start_copies = [&] {
    auto& to = ring.stages[to_fill.index];
    ptx::Mbarrier* filled = &ring.filled[to_fill.index];
    if (threadIdx.x == 0) {
      ptx::arrive_and_expect(filled, sizeof(to.left));
      feeder.copy_left(product, to.left, filled);
    } else if (threadIdx.x == kWarpThreads) {
      ptx::arrive_and_expect(filled, sizeof(to.right));
      feeder.copy_right(product, to.right, filled);
    }
  };
  const auto advance = [&] {
    feeder.advance(product);
    to_fill.advance();
  };

  if (threadIdx.x < kStages) ptx::init_mbarrier(&ring.filled[threadIdx.x], 2);
  __syncthreads();
  wait_for_earlier_kernels();
  const int stages = wide_stages<kPrecision>(product);
#pragma unroll 1
  for (int stage = 0; stage < min(stages, kStages - kInFlight); ++stage) {
    if (stage > 0) advance();
    start_copies();
  }
  Slot<kStages> to_multiply;
#pragma unroll 1
  for (int stage = 0; stage < stages; ++stage) {
    ptx::wait_for_phase(&ring.filled[to_multiply.index], to_multiply.lap);
    tile.start_products(ring.stages[to_multiply.index]);
    to_multiply.advance();
    advance();  // Here the products hide it.
    ptx::wait_for_products<kInFlight>();
    __syncthreads();  // Nobody reads the slot to be filled any more.
    if (stage + kStages - kInFlight < stages) start_copies();
  }
  if constexpr (kInFlight > 0) {
    ptx::wait_for_products<0>();
    __syncthreads();
  }
  tile.finish();
}

struct Tma {
  static constexpr int64_t kChannelMultiple = kLineValues;
  static constexpr bool kTransposesTf32 = false;

  static bool is_available() { return has_warpgroups(); }
  static bool supports(const ConvProblem& p) { return suits_boxes(p); }

  template <class Shape>
  static size_t shared_bytes() {
    static_assert(sizeof(Ring<Shape>::stages) >= sizeof(typename Shape::Results::Shared));
    return sizeof(Ring<Shape>);
  }

  template <class Shape, class Product>
  static void launch(const Product& product, Precision precision, int64_t slices,
                     const Context& context) {
    auto kernel = precision == Precision::Bf16 ? tma_kernel<Shape, Precision::Bf16, Product>
                                               : tma_kernel<Shape, Precision::Fp16, Product>;
    if constexpr (!std::is_same_v<Product, DataGradientProduct>) {
      if (precision == Precision::Tf32) kernel = tma_kernel<Shape, Precision::Tf32, Product>;
    }
    launch_tiles<Shape>(kernel, shared_bytes<Shape>(), Boxed<Shape, Product>(product, precision),
                        slices, context);
  }
};

// Rows, columns, stages and blocks. On large layers, more blocks do better than a longer ring. The
// smallest tile is for layers that leave it alone on a multiprocessor,
// and there the ring must be long.
constexpr ProductKernel kKernels[] = {
    kernel_of<Tma, WarpgroupShape<128, 128, 2, 3>>("tma_128x128", 1),
    kernel_of<Tma, WarpgroupShape<128, 64, 2, 4>>("tma_128x64", 0.65),
    kernel_of<Tma, WarpgroupShape<64, 128, 3, 3>>("tma_64x128", 0.66),
    kernel_of<Tma, WarpgroupShape<64, 64, 6, 2>>("tma_64x64", 0.44),
};

TensorCorePasses any_tile() { return TensorCorePasses(kKernels); }

const TensorCoreRows<any_tile> rows("tma", 7);
const TileRows<kKernels> tile_rows;

}  // namespace
}  // namespace fovea::kernels
