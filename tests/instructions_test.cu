// The emulator's asynchronous copies, atomics and counters, proved by kernels that misuse them.
#include "kernels/conv/cudnn/padding.cuh"
#include "kernels/cuda/ptx.cuh"
#include "kernels/emulator/traffic_counts.h"
#include "kernels/runtime/checker.h"
#include "tests/cards.h"
#include "tests/support.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("instructions");

using kernels::launch;
using kernels::shared_memory;
using kernels::thread_item;
using kernels::uint4;
namespace emulator = kernels::emulator;
namespace ptx = kernels::ptx;

const doctest::skip needs_hooks(!emulator::is_watching());

enum class Mistake : uint8_t { None, NoCommit, WaitsTooLittle, NoBarrier, ReadsWhileCopying };

__global__ void reverse_chunks(Mistake mistake, uint4* data) {
  auto& chunks = shared_memory<uint4[64]>();
  if (mistake == Mistake::ReadsWhileCopying) {
    chunks[threadIdx.x] = {};
    __syncthreads();
    data[threadIdx.x] = chunks[63 - threadIdx.x];
  }
  ptx::copy_async(&chunks[threadIdx.x], data + threadIdx.x, threadIdx.x > 0);
  if (mistake != Mistake::NoCommit) ptx::commit_copies();
  if (mistake == Mistake::NoBarrier) __syncthreads();  // On the wrong side of the wait.
  mistake == Mistake::WaitsTooLittle ? ptx::wait_for_copies<1>() : ptx::wait_for_copies<0>();
  if (mistake != Mistake::NoBarrier) __syncthreads();
  data[threadIdx.x] = chunks[63 - threadIdx.x];
}

Floats reversed(Mistake mistake) {
  const Tensor data = Tensor::full({256}, 7, Device::Emu);
  launch(reverse_chunks, {1, 64, 1024}, {}, mistake, reinterpret_cast<uint4*>(data.data()));
  return data.to_vector();
}

TEST_CASE("cp.async lands only at its wait" * needs_hooks) {
  CHECK_FAILS(reversed(Mistake::None), "sm_75 has no cp.async");
  const Imitating imitating("sm_80");
  CHECK(reversed(Mistake::None).front() == 7);
  CHECK(reversed(Mistake::None).back() == 0);
  CHECK(std::isnan(reversed(Mistake::NoCommit).front()));
  CHECK(std::isnan(reversed(Mistake::WaitsTooLittle).front()));
  CHECK_FAILS(reversed(Mistake::NoBarrier), "race");
  CHECK_FAILS(reversed(Mistake::ReadsWhileCopying), "race");
}

__global__ void multiply_in_bf16(int lanes) {
  float sums[4] = {};
  const unsigned a[4] = {};
  if (static_cast<int>(threadIdx.x) < lanes) ptx::mma<Precision::Bf16>(sums, a, 0, 0);
}

__global__ void load_from_global(const uint4* data) {
  unsigned registers[4];
  ptx::load_matrices<false>(registers, data);
}

TEST_CASE("mma needs its card and its whole warp, and ldmatrix needs shared memory") {
  CHECK_FAILS(launch(multiply_in_bf16, {1, 32}, {}, 32), "sm_75 has no such mma in bf16");
  const Imitating imitating("sm_80");
  CHECK_FAILS(launch(multiply_in_bf16, {1, 32}, {}, 32), "no error");
  CHECK_FAILS(launch(multiply_in_bf16, {1, 32}, {}, 16), "divergent");
  const Tensor data = Tensor::zeros({4}, Device::Emu);
  CHECK_FAILS(launch(load_from_global, {1, 32, 16}, {}, reinterpret_cast<uint4*>(data.data())),
              "needs an address in shared memory");
}

__global__ void start_early(bool waits_first, float* value) {
  if (waits_first) kernels::wait_for_earlier_kernels();
  *value = 1;
}

TEST_CASE("a kernel that starts early must wait before it touches a tensor" * needs_hooks) {
  const Tensor value = Tensor::zeros({}, Device::Emu);
  const kernels::Geometry early = kernels::Geometry{1, 1}.early();
  CHECK_FAILS(launch(start_early, early, {}, false, value.data()), "early access");
  launch(start_early, early, {}, true, value.data());
  CHECK(value.item() == 1);
}

__global__ void count_threads(bool one_is_plain, float* total) {
  if (one_is_plain && thread_item() == 5) {
    *total += 1;
  } else {
    atomicAdd(total, 1.0F);
  }
}

TEST_CASE("atomics do not race with each other, but do with a plain write" * needs_hooks) {
  const Tensor total = Tensor::zeros({}, Device::Emu);
  launch(count_threads, kernels::thread_each(512), {}, false, total.data());
  CHECK(total.item() == 512);
  CHECK_FAILS(launch(count_threads, kernels::thread_each(512), {}, true, total.data()), "race");
}

__global__ void strided_copy(int stride, const float* data) {
  const int64_t index = int64_t{threadIdx.x} * stride;
  shared_memory<float[2048]>()[index] = data[index];
}

TEST_CASE("traffic counts sectors and bank conflicts" * needs_hooks) {
  const Tensor data = Tensor::zeros({2048}, Device::Emu);
  const auto traffic = [&](int stride) {
    std::vector<emulator::Traffic> launches;
    emulator::settings().traffic = &launches;
    launch(strided_copy, {1, 32, 8192}, {}, stride, data.data());
    emulator::settings().traffic = nullptr;
    return Shape{launches.at(0).sectors_touched, launches[0].bytes_used,
                 launches[0].bank_conflicts};
  };
  CHECK(traffic(1) == Shape{4, 128, 0});
  CHECK(traffic(2) == Shape{8, 128, 1});
  CHECK(traffic(32) == Shape{32, 128, 31});
  CHECK(traffic(33) == Shape{32, 128, 0});
}

TEST_CASE("a tensor goes to a library's padded format and comes back") {
  for (const DType dtype : {DType::F32, DType::BF16, DType::F16}) {
    for (const int64_t channels : {3, 8}) {  // Eight come back in vectors.
      const kernels::Nhwc sizes{1, 1, 3, channels};
      const Tensor values = Random({1}).uniform_tensor(sizes.shape(), -9, 9).to(DType::I32);
      const Tensor ours = values.to(dtype).to(Device::Emu);
      const Tensor memory = Tensor::empty({2, 1, 3, 16}, Device::Emu, dtype);
      const kernels::Padded theirs{memory.raw_data(), dtype, {2, 1, 3, 16}};
      kernels::pad(ours, sizes, theirs, {});
      CHECK(memory.to_vector()[16] == values.to_vector()[channels]);
      CHECK(memory.to_vector().back() == 0);

      const Tensor bias = Tensor::full({channels}, 0.5, Device::Emu);
      kernels::unpad(theirs, {bias, ours.clone(), Activation::relu()}, {ours}, sizes, {});
      Floats expected = values.to_vector();
      for (float& value : expected) value = std::max(2 * value + 0.5F, 0.0F);
      CHECK(ours.to_vector() == expected);
    }
  }
}

__global__ void add_product(float start, float a, float b, float* result) {
  float sums[4] = {start, start, start, start};
  const unsigned first = threadIdx.x % 4 == 0 ? kernels::round_pair<F16>(a, 0) : 0;
  const unsigned rows[4] = {first, first, 0, 0};
  ptx::mma<Precision::Fp16>(sums, rows, kernels::round_pair<F16>(b, 0), 0);
  if (threadIdx.x == 0) *result = sums[0];
}

TEST_CASE("tensor cores truncate their sums, where other cores round them") {
  const Imitating imitating("sm_80");
  const auto sum = [](float start, float a, float b) {
    const Tensor result = Tensor::zeros({}, Device::Emu);
    launch(add_product, {1, 32}, {}, start, a, b, result.data());
    return result.item();
  };
  CHECK(sum(3, 0.5, -4) == 1);
  // Three quarters of the last place, which rounding would make a whole one.
  CHECK(sum(1, 0x3p-13F, 0x1p-12F) == 1);
  CHECK(sum(-1, -0x3p-13F, 0x1p-12F) == -1);
  CHECK(sum(1, 0x7p-13F, 0x1p-12F) == 1 + 0x1p-23);
  CHECK(std::isnan(sum(NAN, 1, 1)));
  CHECK(sum(1, INFINITY, 1) == INFINITY);
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
