// Beyond rung 7: a persistent kernel, with a warpgroup for each job.
//
// In rung 7 each block fills its ring, multiplies one tile and stores it, and only other blocks can
// keep the tensor cores busy meanwhile. Here one block stays on each multiprocessor, and takes tile
// after tile. A producer does nothing but keep a long ring full. Two consumers take tiles in turn,
// so that one multiplies while the other stores, which is called ping-pong.
//
// No card has run this yet, so it serves only when it is asked for or tuned for. Its waits are
// limited, so that a mistake gives NaN and fails the first-run check, and does not hang it.
#include "kernels/conv/cuda/tensor/boxes.cuh"
#include "kernels/conv/cuda/tensor/rung.cuh"

namespace fovea::kernels {
namespace {

constexpr unsigned kConsumers = 2;
constexpr int kWarpgroupWarps = kProductThreads / kWarpThreads;

/// To the choice of slices, each consumer counts as a block.
struct PingPong : WarpgroupShape<128, 128, 5, kConsumers> {
  struct Results : ResultTile<kRows, kColumns, 2> {
    __device__ static void sync() { ptx::sync_warpgroup(); }
  };
};

struct Pipeline {
  PingPong::Results::Shared results;  ///< First, where the epilogue looks for it.
  PingPong::Stage stages[PingPong::kStages];
  ptx::Mbarrier filled[PingPong::kStages];
  ptx::Mbarrier emptied[PingPong::kStages];
  ptx::Mbarrier may_multiply[kConsumers];
  ptx::Mbarrier may_store[kConsumers];
};

/// After a wait that has run out, a thread waits for nothing more.
struct Patience {
  __device__ bool wait(ptx::Mbarrier* barrier, unsigned parity) {
    constexpr unsigned kTries = 1 << 24;
    if (!ptx::try_for_phase(barrier, parity, is_left ? kTries : 1)) is_left = false;
    return is_left;
  }

  bool is_left = true;
};

/// One arrival for the warp, once all its lanes are done.
__device__ void arrive_as_warp(ptx::Mbarrier* barrier) {
  __syncwarp();
  if (threadIdx.x % kWarpThreads == 0) ptx::arrive(barrier);
}

template <class Product>
__device__ void produce(const Product& product, const Extents3& grid, int tiles, int stages,
                        Pipeline& pipeline) {
  Patience patience;
  Slot<PingPong::kStages> slot;
#pragma unroll 1
  for (unsigned tile = blockIdx.x; tile < static_cast<unsigned>(tiles); tile += gridDim.x) {
    const Index3 place = grid.unravel(static_cast<int>(tile));
    typename Product::template Feeder<kLineValues> feeder(product, place.outer * PingPong::kRows,
                                                          place.inner * PingPong::kColumns);
#pragma unroll 1
    for (int stage = 0; stage < stages; ++stage, slot.advance(), feeder.advance(product)) {
      // A new mbarrier counts as having ended an odd phase, so the first lap does not wait.
      if (!patience.wait(&pipeline.emptied[slot.index], slot.lap ^ 1)) return;
      ptx::Mbarrier* filled = &pipeline.filled[slot.index];
      ptx::arrive_and_expect(filled, sizeof(PingPong::Stage));
      feeder.copy_left(product, pipeline.stages[slot.index].left, filled);
      feeder.copy_right(product, pipeline.stages[slot.index].right, filled);
    }
  }
}

/// `first_stage` counts all the stages that have gone through the ring.
template <class Product, class Tile>
__device__ void multiply(Tile& tile, unsigned first_stage, int stages, Pipeline& pipeline,
                         Patience& patience) {
  // With the row sums' mma in the loop, the compiler would wait for each stage's products anyway.
  constexpr int kInFlight = Product::kMaySumRows ? 0 : 1;
  Slot<PingPong::kStages> slot{first_stage % PingPong::kStages,
                               first_stage / PingPong::kStages % 2};
  Slot<PingPong::kStages> done = slot;
#pragma unroll 1
  for (int stage = 0; stage < stages; ++stage, slot.advance()) {
    patience.wait(&pipeline.filled[slot.index], slot.lap);
    tile.start_products(pipeline.stages[slot.index]);
    ptx::wait_for_products<kInFlight>();
    if (stage < kInFlight) continue;
    arrive_as_warp(&pipeline.emptied[done.index]);
    done.advance();
  }
  arrive_as_warp(&pipeline.may_multiply[threadIdx.y ^ 1]);
  ptx::wait_for_products<0>();
  if (kInFlight > 0 && stages > 0) arrive_as_warp(&pipeline.emptied[done.index]);
}

template <Precision kPrecision, class Product>
__device__ void consume(const Product& product, const Extents3& grid, int tiles, int stages,
                        Pipeline& pipeline) {
  Patience patience;
  const unsigned me = threadIdx.y;
#pragma unroll 1
  for (unsigned turn = me; blockIdx.x + turn * gridDim.x < static_cast<unsigned>(tiles);
       turn += kConsumers) {
    WarpgroupTile<PingPong, kPrecision, Product> tile(
        product, grid, static_cast<int>(blockIdx.x + turn * gridDim.x));
    // A parity tells only two laps apart, so the consumers must use the ring strictly in turn.
    // Consumer 0 starts with the odd phase, which does not wait.
    const unsigned parity = (turn + 3) / kConsumers % 2;
    patience.wait(&pipeline.may_multiply[me], parity);
    multiply<Product>(tile, turn * stages, stages, pipeline, patience);
    if (!patience.wait(&pipeline.may_store[me], parity)) tile.spoil();
    tile.finish();
    arrive_as_warp(&pipeline.may_store[me ^ 1]);
  }
}

template <Precision kPrecision, class Product>
__global__ void __launch_bounds__((kConsumers + 1) * kProductThreads, 1)
    persistent_kernel(const __grid_constant__ Boxed<PingPong, Product> product,
                      const __grid_constant__ Extents3 grid, int tiles) {
  auto& pipeline = shared_memory<Pipeline>();
  if (threadIdx.y == 0 && threadIdx.x < PingPong::kStages) {
    ptx::init_mbarrier(&pipeline.filled[threadIdx.x], 1);
    ptx::init_mbarrier(&pipeline.emptied[threadIdx.x], kWarpgroupWarps);
  }
  if (threadIdx.y < kConsumers && threadIdx.x == 0) {
    ptx::init_mbarrier(&pipeline.may_multiply[threadIdx.y], kWarpgroupWarps);
    ptx::init_mbarrier(&pipeline.may_store[threadIdx.y], kWarpgroupWarps);
  }
  __syncthreads();
  const int stages = wide_stages<kPrecision>(product);
  // Through a shuffle, the compiler knows that a warp's lanes all take one side.
  if (__shfl_sync(kAllLanes, threadIdx.y, 0) < kConsumers) {
    consume<kPrecision>(product, grid, tiles, stages, pipeline);
  } else if (threadIdx.x == 0) {
    produce(product, grid, tiles, stages, pipeline);
  }
}

struct Persistent {
  static constexpr int64_t kChannelMultiple = kLineValues;
  static constexpr bool kTransposesTf32 = false;

  static bool is_available() { return has_warpgroups(); }
  static bool supports(const ConvProblem& p) { return is_16_bit(p.storage()) && suits_boxes(p); }

  template <class Shape>
  static size_t shared_bytes() {
    return sizeof(Pipeline);
  }

  /// The slices share out the multiprocessors, and each block gets a tile for both its consumers.
  template <class Shape, class Product>
  static void launch(const Product& product, Precision precision, int64_t slices,
                     const Context& context) {
    const int64_t across = ceil_div(product.columns, Shape::kColumns);
    const int64_t tiles = ceil_div(product.rows, Shape::kRows) * across;
    const int64_t blocks = std::clamp<int64_t>(card_of(kThisDevice).multiprocessors / slices, 1,
                                               ceil_div(tiles, kConsumers));
    const auto kernel = precision == Precision::Bf16 ? persistent_kernel<Precision::Bf16, Product>
                                                     : persistent_kernel<Precision::Fp16, Product>;
    const Geometry geometry{dim3(blocks_for(blocks, 1), blocks_for(slices, 1)),
                            dim3(kProductThreads, kConsumers + 1), sizeof(Pipeline)};
    kernels::launch(kernel, geometry, context, Boxed<Shape, Product>(product, precision),
                    Extents3(1, across), static_cast<int>(tiles));
  }
};

constexpr ProductKernel kKernels[] = {kernel_of<Persistent, PingPong>("128x128", 1)};

TensorCorePasses passes() { return TensorCorePasses(kKernels); }

const TensorCoreRows<passes> rows("persistent", 0);

}  // namespace
}  // namespace fovea::kernels
