// The emulator's wgmma and TMA, proved by kernels that misuse it.
#include "kernels/cuda/pack.cuh"
#include "kernels/cuda/tma.cuh"
#include "kernels/emulator/source_lines.h"
#include "tensor/error.h"
#include "tests/cards.h"
#include "tests/support.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("warpgroup");

using kernels::uint4;
namespace ptx = kernels::ptx;

enum class Mistake : uint8_t {
  None,
  NoProxyFence,
  NoBarrier,
  NoBegin,
  NoCommit,
  WaitsTooLittle,
  RefillsTooSoon,
  ReadsPastTheEnd
};

/// Both factors are one tile of ones, so each sum is the depth.
__global__ void multiply_ones(Mistake mistake, float* results) {
  auto& tile = kernels::shared_memory<uint4[512]>();
  const unsigned ones = kernels::round_pair<BF16>(1, 1);
  const auto fill = [&] {
    for (unsigned i = threadIdx.x; i < 512; i += blockDim.x) tile[i] = {ones, ones, ones, ones};
  };
  fill();
  if (mistake != Mistake::NoProxyFence) ptx::fence_async_proxy();
  if (mistake != Mistake::NoBarrier) __syncthreads();

  alignas(16) float sums[8][4] = {};
  const uint64_t factor =
      ptx::describe_factor(tile + (mistake == Mistake::ReadsPastTheEnd ? 64 : 0), 0);
  if (mistake != Mistake::NoBegin) ptx::begin_products();
  for (int step = 0; step < 2; ++step)
    ptx::wgmma<Precision::Bf16, false, false>(sums, factor, factor);
  if (mistake != Mistake::NoCommit) ptx::commit_products();
  if (mistake == Mistake::RefillsTooSoon) {
    __syncthreads();
    fill();
  }
  mistake == Mistake::WaitsTooLittle ? ptx::wait_for_products<1>() : ptx::wait_for_products<0>();
  results[threadIdx.x] = sums[7][3];
}

float last_sum(Mistake mistake, unsigned threads = 128) {
  const Tensor results = Tensor::zeros({threads}, Device::Emu);
  kernels::launch(multiply_ones, {1, threads, 8192}, {}, mistake, results.data());
  return results.to_vector().back();
}

TEST_CASE("wgmma needs its card, its warpgroup and its fence, and lands only at its wait") {
  CHECK_FAILS(last_sum(Mistake::None), "only sm_90 has wgmma");
  const Imitating imitating("sm_90");
  CHECK(last_sum(Mistake::None) == 32);
  CHECK(std::isnan(last_sum(Mistake::NoCommit)));
  CHECK(std::isnan(last_sum(Mistake::WaitsTooLittle)));
  CHECK_FAILS(last_sum(Mistake::None, 64), "whole warpgroups");
  CHECK_FAILS(last_sum(Mistake::NoBegin), "must begin with wgmma.fence");
  CHECK_FAILS(last_sum(Mistake::ReadsPastTheEnd), "needs an address in shared memory");
}

TEST_CASE("wgmma's factors must be fenced before it, and left alone until its wait" *
          doctest::skip(!kernels::emulator::is_watching())) {
  const Imitating imitating("sm_90");
  CHECK_FAILS(last_sum(Mistake::NoProxyFence), "no proxy fence");
  CHECK_FAILS(last_sum(Mistake::NoBarrier), "barrier");
  CHECK_THROWS_AS(last_sum(Mistake::RefillsTooSoon), Error);
}

enum class Slip : uint8_t {
  None,
  NoBarrier,
  NoWait,
  WrongParity,
  TooManyBytes,
  TooFewBytes,
  RefillsTooSoon
};

struct BoxAndBarrier {
  uint4 lines[64];
  ptx::Mbarrier filled;
};

/// Each thread takes one chunk of a box that starts in the padding.
__global__ void copy_a_box(Slip slip, ptx::TensorMap map, uint4* chunks) {
  auto& shared = kernels::shared_memory<BoxAndBarrier>();
  const auto start_copy = [&] {
    const int bytes = slip == Slip::TooManyBytes ? 2048 : 1024;
    ptx::arrive_and_expect(&shared.filled, slip == Slip::TooFewBytes ? 0 : bytes);
    ptx::copy_patches(shared.lines, map, {0, -1, -1, 0}, 1, 0, &shared.filled);
  };
  if (threadIdx.x == 0) ptx::init_mbarrier(&shared.filled, 1);
  if (slip != Slip::NoBarrier) __syncthreads();
  if (threadIdx.x == 0) start_copy();
  if (slip == Slip::NoWait || slip == Slip::WrongParity) __syncthreads();
  if (slip != Slip::NoWait) ptx::wait_for_phase(&shared.filled, 0);
  if (slip == Slip::WrongParity) ptx::wait_for_phase(&shared.filled, 1);
  chunks[threadIdx.x] = shared.lines[threadIdx.x ^ threadIdx.x / 8];
  if (slip == Slip::RefillsTooSoon && threadIdx.x == 0) start_copy();
}

kernels::BoxedTensor patches_of(const Tensor& image) {
  return {image.data(), true, 1, 2, 3, 32, 8, true, {-1, 0}, {-1, 2}};
}

/// The first channel of each line. A pixel's value is its number, from 1.
Floats copied(Slip slip) {
  Tensor image = Tensor::zeros({1, 2, 3, 32});
  for (int64_t pixel = 0; pixel < 6; ++pixel)
    image.mutable_values()[32 * pixel] = static_cast<float>(pixel + 1);
  image = image.to(Device::Emu);
  const Tensor box = Tensor::zeros({8, 32}, Device::Emu);
  kernels::launch(copy_a_box, {1, 64, sizeof(BoxAndBarrier)}, {}, slip,
                  ptx::tensor_map(patches_of(image)), reinterpret_cast<uint4*>(box.data()));
  Floats firsts(8);
  for (size_t line = 0; line < firsts.size(); ++line) firsts[line] = box.to_vector()[32 * line];
  return firsts;
}

TEST_CASE("TMA walks an image with its padding, and a phase that cannot end is named") {
  CHECK_FAILS(copied(Slip::None), "only sm_90 has TMA");
  const Imitating imitating("sm_90");
  CHECK(copied(Slip::None) == Floats{0, 1, 2, 3, 0, 4, 5, 6});
  CHECK_FAILS(copied(Slip::TooManyBytes), "phase never ends");
  CHECK_FAILS(copied(Slip::WrongParity), "phase never ends");

  const Tensor image = Tensor::zeros({1, 2, 3, 32}, Device::Emu);
  kernels::BoxedTensor far = patches_of(image);
  far.down.first = -129;
  CHECK_FAILS(ptx::tensor_map(far), "out of range");
  kernels::BoxedTensor odd = patches_of(image);
  odd.channels = 3;
  CHECK_FAILS(ptx::tensor_map(odd), "multiples of 16 bytes");
}

TEST_CASE("a box may be touched only between its phase's end and the next copy" *
          doctest::skip(!kernels::emulator::is_watching())) {
  const Imitating imitating("sm_90");
  CHECK_FAILS(copied(Slip::NoBarrier), "barrier");
  CHECK_FAILS(copied(Slip::NoWait), "has not waited for its mbarrier");
  CHECK_FAILS(copied(Slip::TooFewBytes), "has not waited for its mbarrier");
  CHECK_THROWS_AS(copied(Slip::RefillsTooSoon), Error);
}

enum class Lapse : uint8_t {
  None,
  NoWaitForReaders,
  WrongParity,
  OneWarpArrives,
  NoWarpgroupBarrier
};

struct Handover {
  float cells[128];
  float swapped[128];
  ptx::Mbarrier filled;
  ptx::Mbarrier emptied;
};

/// One warpgroup fills a slot twice, and the other adds up what it finds there.
__global__ void hand_over(Lapse lapse, float* sums) {
  auto& shared = kernels::shared_memory<Handover>();
  const unsigned t = threadIdx.x;
  if (t == 0)
    ptx::init_mbarrier(threadIdx.y == 0 ? &shared.filled : &shared.emptied,
                       lapse == Lapse::OneWarpArrives && threadIdx.y == 1 ? 32 : 128);
  __syncthreads();
  float sum = 0;
  for (unsigned lap = 0; lap < 2; ++lap) {
    if (threadIdx.y == 0) {
      if (lapse != Lapse::NoWaitForReaders)
        ptx::wait_for_phase(&shared.emptied, lapse == Lapse::WrongParity ? lap : lap ^ 1);
      shared.cells[t] = static_cast<float>(lap + 1);
      ptx::arrive(&shared.filled);
    } else {
      ptx::wait_for_phase(&shared.filled, lap);
      sum += shared.cells[127 - t];
      if (lapse != Lapse::OneWarpArrives || t < 32) ptx::arrive(&shared.emptied);
    }
  }
  if (threadIdx.y == 0) return;
  shared.swapped[t] = sum;
  if (lapse != Lapse::NoWarpgroupBarrier) ptx::sync_warpgroup();
  sums[t] = shared.swapped[127 - t];
}

float handed_over(Lapse lapse) {
  const Tensor sums = Tensor::zeros({128}, Device::Emu);
  kernels::launch(hand_over, {1, {128, 2}, sizeof(Handover)}, {}, lapse, sums.data());
  return sums.to_vector().front();
}

TEST_CASE("mbarriers and a warpgroup's barrier order the threads that they join, and no others" *
          doctest::skip(!kernels::emulator::is_watching())) {
  const Imitating imitating("sm_90");
  CHECK(handed_over(Lapse::None) == 3);
  CHECK_THROWS_AS(handed_over(Lapse::NoWaitForReaders), Error);
  CHECK_FAILS(handed_over(Lapse::WrongParity), "is the parity right?");
  CHECK_FAILS(handed_over(Lapse::OneWarpArrives), "race");
  CHECK_FAILS(handed_over(Lapse::NoWarpgroupBarrier), "barrier");
}

TEST_CASE("a missing fence, a wrong count of bytes and a wrong phase are named with their lines" *
          doctest::skip(!kernels::emulator::is_watching() ||
                        !kernels::emulator::knows_source_lines())) {
  const Imitating imitating("sm_90");
  CHECK_FAILS(last_sum(Mistake::NoProxyFence), "warpgroup_test.cu:");
  CHECK_FAILS(last_sum(Mistake::NoBegin), "warpgroup_test.cu:");
  CHECK_FAILS(copied(Slip::TooManyBytes), "warpgroup_test.cu:");
  CHECK_FAILS(copied(Slip::TooManyBytes), "expects 1024 bytes more than were copied");
  CHECK_FAILS(copied(Slip::WrongParity), "warpgroup_test.cu:");
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
