// The peak of the ordinary cores, or of mma.sync. On sm_90, wgmma can go higher than that.
#include "kernels/cuda/ptx.cuh"
#include "kernels/lab/measure.h"
#include "kernels/runtime/card.h"

namespace fovea::kernels::peak_loop_cuda {
namespace {

constexpr int kTiles = 8;

template <Precision kPrecision>
__global__ void peak_kernel(int iterations, float* sink) {
  // Values that differ from lane to lane, as zeros would draw less power and run faster.
  const unsigned bits = 0x2E212E21U + threadIdx.x * 0x00010001U;
  const unsigned a[] = {bits, bits + 1, bits + 2, bits + 3};
  const float factor = 0.5F + *sink;
  float sums[kTiles][4];
#pragma unroll
  for (int i = 0; i < 4 * kTiles; ++i) sums[i / 4][i % 4] = static_cast<float>(threadIdx.x + i);
  for (int step = 0; step < iterations; ++step) {
#pragma unroll
    for (auto& tile : sums) {
      if constexpr (kPrecision == Precision::Fp32) {
#pragma unroll
        for (float& sum : tile) sum = fmaf(sum, factor, factor);
      } else {
        ptx::multiply_add<kPrecision>(tile, a, bits, bits);
      }
    }
  }
  float total = 0;
#pragma unroll
  for (int i = 0; i < 4 * kTiles; ++i) total += sums[i / 4][i % 4];
  if (total < 0) *sink = total;
}

void peak_loop(const PeakLoop& call, const Context& context) {
  void (*const kernels[])(int, float*) = {
      peak_kernel<Precision::Fp32>, peak_kernel<Precision::Tf32>, peak_kernel<Precision::Bf16>,
      peak_kernel<Precision::Fp16>};
  constexpr int64_t kMultiplyAddsOfAWarp[] = {128, 1024, 2048, 2048};
  const auto which = static_cast<int>(call.precision);
  const unsigned blocks = kThisDevice == Device::Emu ? 1 : 4 * card_of(kThisDevice).multiprocessors;
  launch(kernels[which], {blocks, kBlockThreads}, context, call.iterations, call.sink);
  *call.flops = 2 * kMultiplyAddsOfAWarp[which] * kTiles * call.iterations * blocks *
                (kBlockThreads / kWarpThreads);
}

const Row<PeakLoop> row({.name = "plain", .device = kThisDevice, .launch = peak_loop});

}  // namespace
}  // namespace fovea::kernels::peak_loop_cuda
