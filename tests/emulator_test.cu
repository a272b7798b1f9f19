// Each of the emulator's checks, proved by a kernel that is broken on purpose.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "kernels/cuda/launch.cuh"
#include "tests/support.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("emulator");

using kernels::dim3;
using kernels::float4;
using kernels::Geometry;
using kernels::kAllLanes;
using kernels::launch;
using kernels::shared_memory;
namespace emulator = kernels::emulator;

constexpr int kThreads = 64;
using Cells = float[kThreads];

/// A sanitizer build has no memory hooks.
const doctest::skip needs_hooks(!emulator::is_watching());

Tensor counting() {
  Floats values(kThreads);
  for (int i = 0; i < kThreads; ++i) values[i] = static_cast<float>(i);
  return Tensor::from(values, {kThreads}).to(Device::Emu);
}

/// The `inspect` test checks those, where the build knows them.
std::string without_source_lines(std::string fault) {
  for (size_t at = fault.find(") at "); at != std::string::npos; at = fault.find(") at ", at + 1))
    fault.erase(at + 1, fault.find(' ', fault.find(".cu:", at)) - at - 1);
  return fault;
}

/// Launches four times, as the emulator changes the order of threads and blocks in that cycle.
/// The verdict must not depend on the order.
void expect(const std::string& verdict, void (*kernel)(float*),
            const Geometry& geometry = {1, kThreads, sizeof(Cells)}) {
  for (int turn = 0; turn < 4; ++turn) {
    const std::string fault = error_of([&] { launch(kernel, geometry, {}, counting().data()); });
    CHECK_CONTAINS(without_source_lines(fault), verdict);
  }
}

// NOLINTBEGIN(readability-non-const-parameter): the kernels share one signature.

template <bool kBarrier>
__global__ void reverse(float* data) {
  auto& cells = shared_memory<Cells>();
  cells[threadIdx.x] = 0;
  __syncthreads();
  cells[threadIdx.x] = data[threadIdx.x];
  if (kBarrier) __syncthreads();
  data[threadIdx.x] = cells[kThreads - 1 - threadIdx.x];
}

TEST_CASE("a right kernel runs, watched or not") {
  expect("no error", reverse<true>);
  for (const bool watch : {false, true}) {
    emulator::settings().watch = watch;
    const Tensor data = counting();
    launch(reverse<true>, {1, kThreads, sizeof(Cells)}, {}, data.data());
    CHECK(data.to_vector().front() == 63);
    CHECK(data.to_vector().back() == 0);
  }
}

__global__ void overwrite_while_read(float* data) {
  auto& cells = shared_memory<Cells>();
  if (threadIdx.x == 0) cells[0] = 1;
  __syncthreads();
  data[threadIdx.x] = cells[0];
  __syncwarp();  // Not enough: the other warp may still be reading.
  if (threadIdx.x == 0) cells[0] = 2;
}

template <unsigned kPartner>
__global__ void swap_after_syncwarp(float* data) {
  const float mine = data[threadIdx.x];
  __syncwarp();
  data[threadIdx.x ^ kPartner] = mine;
}

__global__ void swap_after_shuffle(float* data) {
  data[threadIdx.x ^ 1] = __shfl_xor_sync(kAllLanes, data[threadIdx.x], 2);
}

__global__ void all_add_to_one(float* data) { data[0] += 1; }
__global__ void write_own_thread(float* data) { data[threadIdx.x] = 1; }
__global__ void write_own_byte(float* data) { reinterpret_cast<char*>(data)[threadIdx.x] = 1; }

TEST_CASE("races" * needs_hooks) {
  expect("race: thread", reverse<false>);
  expect("of shared memory", reverse<false>);
  expect("race", overwrite_while_read);
  expect("of a tensor", all_add_to_one);
  expect("no error", swap_after_syncwarp<1>);
  expect("race", swap_after_syncwarp<32>);
  expect("race", swap_after_shuffle);
  expect("no error", write_own_thread);
  expect("of block (1, 0, 0)", write_own_thread, {2, kThreads});
  expect("no error", write_own_byte);
}

__global__ void read_next(float* data) {
  shared_memory<Cells>()[threadIdx.x] = data[threadIdx.x + 1];
}
__global__ void write_previous(float* data) { data[static_cast<int>(threadIdx.x) - 1] = 1; }
__global__ void write_far_away(float* data) { data[1'000'003] = 1; }

TEST_CASE("accesses out of bounds" * needs_hooks) {
  expect(
      "out of bounds: thread (63, 0, 0) of block (0, 0, 0) reads 4 bytes at offset 256 of a tensor "
      "(256 bytes)",
      read_next);
  expect("writes 4 bytes at offset -4 of a tensor", write_previous);
  expect("out of bounds", write_far_away, {1, 1});
  expect("at offset 252 of shared memory (252 bytes)", reverse<true>,
         {1, kThreads, sizeof(Cells) - 4});

  float* freed = counting().data();
  CHECK_FAILS(launch(write_own_thread, {1, 1}, {}, freed), "out of bounds");
}

template <int kOffset>
__global__ void load_float4(float* data) {
  const float4 four = *reinterpret_cast<const float4*>(data + kOffset);
  data[32] = four.x + four.y + four.z + four.w;
}

__global__ void store_between_floats(float* data) {
  *reinterpret_cast<float*>(reinterpret_cast<char*>(data) + 2) = 1;
}

TEST_CASE("misaligned accesses, a float4 being one access" * needs_hooks) {
  expect("no error", load_float4<4>, {1, 1});
  expect("misaligned access: thread (0, 0, 0) of block (0, 0, 0) reads 16 bytes", load_float4<2>,
         {1, 1});
  expect("not a multiple of 4", store_between_floats, {1, 1});
}

/// Only block 0 fills its shared memory; block 1 must not inherit it.
__global__ void read_unwritten(float* data) {
  auto& cells = shared_memory<Cells>();
  if (blockIdx.x == 0) cells[threadIdx.x] = 1;
  __syncthreads();
  if (threadIdx.x == 0) data[blockIdx.x] = cells[5];
}

TEST_CASE("reads of unwritten shared memory" * needs_hooks) {
  expect("no error", read_unwritten);
  expect("unwritten shared memory: thread (0, 0, 0) of block (1, 0, 0)", read_unwritten,
         {2, kThreads, sizeof(Cells)});
}

TEST_CASE("unwatched, unwritten memory reads as NaN") {
  emulator::settings().watch = false;
  const Tensor data = counting();
  launch(read_unwritten, {2, kThreads, sizeof(Cells)}, {}, data.data());
  emulator::settings().watch = true;
  CHECK(data.to_vector()[0] == 1);
  CHECK(std::isnan(data.to_vector()[1]));
  CHECK(std::isnan(Tensor::empty({1}, Device::Emu).item()));
}

TEST_CASE("a host pointer in a kernel" * needs_hooks) {
  const Tensor on_host = Tensor::zeros({1});
  CHECK_FAILS(launch(all_add_to_one, {1, 1}, {}, on_host.data()), "host pointer");
  CHECK(on_host.item() == 0);
}

TEST_CASE("a device pointer on the host") {
  const Tensor data = counting();
  const volatile float* pointer = data.data();
  const pid_t child = fork();
  if (child == 0) {
    const rlimit no_core_file{};
    setrlimit(RLIMIT_CORE, &no_core_file);
    std::signal(SIGSEGV, SIG_DFL);
    _exit(static_cast<int>(*pointer));
  }
  int status = 0;
  waitpid(child, &status, 0);
  CHECK(WIFSIGNALED(status));
  CHECK(WTERMSIG(status) == SIGSEGV);
}

__global__ void return_before_barrier(float* /*data*/) {
  if (threadIdx.x >= 40) return;
  __syncthreads();
}

__global__ void two_barriers(float* /*data*/) {
  if (threadIdx.x < 32) {  // NOLINT(bugprone-branch-clone)
    __syncthreads();
  } else {
    __syncthreads();
  }
}

__global__ void half_a_warp_shuffles(float* data) {
  if (threadIdx.x < 16) data[threadIdx.x] = __shfl_sync(kAllLanes, 1.0F, 0);
  __syncthreads();
}

TEST_CASE("divergent barriers") {
  expect("no error", return_before_barrier);  // Legal since sm_70.
  expect("divergent barrier: in block (0, 0, 0)", two_barriers);
  expect("but thread (32, 0, 0) waits at", two_barriers);
  expect("but thread (16, 0, 0) waits at", half_a_warp_shuffles);
  expect("emulator_test.cu:", two_barriers);
}

__global__ void sum_warps(float* data) {
  float value = data[threadIdx.x];
  for (int distance = 16; distance > 0; distance /= 2)
    value += __shfl_xor_sync(kAllLanes, value, distance);
  data[threadIdx.x] = value;
}

TEST_CASE("shuffles stay within their warp") {
  const Tensor data = counting();
  launch(sum_warps, {1, kThreads}, {}, data.data());
  Floats expected(32, 496);
  expected.resize(64, 1520);
  CHECK(data.to_vector() == expected);
}

__global__ void idle(float* /*data*/) {}

TEST_CASE("illegal launches") {
  expect("no error", idle, {1, 1024, size_t{64} << 10});
  expect("illegal launch: grid (0, 1, 1)", idle, {0, 1});
  expect("illegal launch: grid (1, 65536, 1)", idle, {dim3(1, 65'536), 1});
  expect("illegal launch: block (1, 1, 65)", idle, {1, dim3(1, 1, 65)});
  expect("a block of 1056 threads", idle, {1, dim3(32, 33)});
  expect("sm_75's limit of 65536", idle, {1, 1, size_t{99} << 10});

  emulator::settings().card = emulator::card_named("sm_86");
  expect("no error", idle, {1, 1, size_t{99} << 10});
  expect("sm_86's limit", idle, {1, 1, size_t{100} << 10});
  emulator::settings() = {};
}

// NOLINTEND(readability-non-const-parameter)

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
