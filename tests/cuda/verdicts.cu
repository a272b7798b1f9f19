// Legal and broken kernels. The argument names the one to run. A comment `name: kind` marks the
// line of each one's fault, or with "warning" of its warning, and a legal one has no such comment.
// clang-format off: a mark must stay on its line.
#include <cooperative_groups.h>

#include <cassert>
#include <cstdio>
#include <map>
#include <string>

namespace cg = cooperative_groups;

constexpr unsigned kAll = 0xFFFFFFFF;
constexpr int kInts = 256;

// Barriers and masks.

__global__ void return_before_barrier(int* out) {
  __shared__ int cells[40];
  if (threadIdx.x >= 40) return;
  cells[threadIdx.x] = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = cells[39 - threadIdx.x];
  assert(out[threadIdx.x] == 39 - threadIdx.x);
}

__global__ void return_before_shuffle(int*) {
  if (threadIdx.x >= 20) return;
  assert(__shfl_sync(kAll, threadIdx.x, 7) == 7);
}

__global__ void syncwarp_in_both_arms(int* out) {
  if (threadIdx.x % 2 == 0) {
    out[threadIdx.x] = 1;
    __syncwarp();
  } else {
    __syncwarp();
    assert(out[threadIdx.x - 1] == 1);
  }
}

__global__ void partial_masks(int* out) {
  const unsigned lane = threadIdx.x % 32;
  const unsigned mask = __ballot_sync(kAll, lane < 8);
  if (lane >= 8) return;
  out[threadIdx.x] = lane;
  __syncwarp(mask);
  assert(out[threadIdx.x ^ 1] == __shfl_xor_sync(mask, lane, 1));
}

__global__ void outside_the_mask(int* out) {
  out[threadIdx.x] = 1;
  __syncwarp(threadIdx.x % 32 < 16 ? 0x0000FFFF : 0xFFFF0000);
  out[64 + threadIdx.x] = out[threadIdx.x ^ 16];  // outside_the_mask: race
}

__global__ void mask_without_self(int* out) {
  out[threadIdx.x] = __shfl_sync(1, 1, 0);  // mask_without_self: wrong mask
}

__global__ void half_a_warp_shuffles(int* out) {
  if (threadIdx.x < 16) out[0] = __shfl_sync(kAll, 1, 0);  // half_a_warp_shuffles: divergent barrier
  __syncthreads();
}

__device__ void wait_for_block() {
  __syncthreads();  // shared_helper: divergent barrier
}

__global__ void shared_helper(int*) {
  if (threadIdx.x < 32) {
    wait_for_block();
  } else {
    wait_for_block();
  }
}

__global__ void helper_in_a_loop(int*) {
  for (int i = 0; i < 3; ++i) {
    for (unsigned j = 0; j < threadIdx.x; ++j) __threadfence_block();
    wait_for_block();
  }
}

__global__ void turns_of_a_loop(int*) {
  for (int turn = 0; turn < 2; ++turn) {
    if (threadIdx.x / 32 == turn) __syncthreads();  // turns_of_a_loop: divergent barrier
  }
}

__global__ void grid_barrier_in_plain_launch(int*) {
  cg::this_grid().sync();  // grid_barrier_in_plain_launch: divergent barrier
}

__global__ void round_a_barrier(int*) {
  if (threadIdx.x < 32) __syncthreads();  // round_a_barrier: warning
}

__global__ void absent_lane(int* out) {
  if (threadIdx.x < 20) out[threadIdx.x] = __shfl_down_sync(kAll, 1, 16);  // absent_lane: warning
}

// Handing data on without a barrier.

__device__ unsigned blocks_done;

template <bool kFence>
__global__ void last_block(int* out) {
  __shared__ bool is_last;
  if (threadIdx.x == 0) {
    out[blockIdx.x] = 1;
    if (kFence) __threadfence();
    is_last = atomicInc(&blocks_done, gridDim.x) == gridDim.x - 1;
  }
  __syncthreads();
  if (is_last && threadIdx.x < gridDim.x) assert(out[threadIdx.x] == 1);  // no_fence: race
}

__global__ void polling_warp(int*) {
  __shared__ int message;
  __shared__ volatile int is_ready;
  if (threadIdx.x == 0) is_ready = 0;
  __syncthreads();
  if (threadIdx.x == 32) {
    message = 42;
    __threadfence_block();
    is_ready = 1;
  } else if (threadIdx.x < 32) {
    while (is_ready == 0) {
    }
    assert(message == 42);
  }
}

__global__ void polling_block(int* out) {
  __shared__ int mine;
  if (threadIdx.x > 0) return;
  mine = blockIdx.x;
  while (blockIdx.x + 1 < gridDim.x && atomicAdd(&out[blockIdx.x + 1], 0) == 0) {
  }
  assert(mine == blockIdx.x);
  atomicExch(&out[blockIdx.x], 1);
}

__global__ void spin_lock(int* out) {
  while (atomicCAS(&out[0], 0, 1) != 0) {
  }
  __threadfence();
  out[1] += 1;
  __threadfence();
  atomicExch(&out[0], 0);
}

__global__ void one_value_to_a_flag(int* out) {
  out[0] = 1;  // one_value_to_a_flag: warning
}

__global__ void many_values_to_a_flag(int* out) {
  out[0] = threadIdx.x;  // many_values_to_a_flag: race
}

__global__ void warp_in_step(int*) {
  __shared__ volatile int sums[64];
  sums[threadIdx.x] = 1;
  __syncthreads();
  if (threadIdx.x >= 32) return;
  for (int half = 32; half > 0; half /= 2) sums[threadIdx.x] += sums[threadIdx.x + half];  // warp_in_step: warning
  assert(threadIdx.x > 0 || sums[0] == 64);
}

__global__ void volatile_across_warps(int* out) {
  __shared__ volatile int cells[64];
  cells[threadIdx.x] = 1;
  out[threadIdx.x] = cells[63 - threadIdx.x];  // volatile_across_warps: warning
}

__global__ void read_beside_atomics(int* out) {
  atomicAdd(&out[0], 1);  // read_beside_atomics: race
  if (threadIdx.x == 0) out[1] = out[0];
}

// Memory.

__global__ void library_copies(int* out) {
  __shared__ int cells[64];
  if (threadIdx.x == 0) memset(cells, 0, 32 * sizeof(int));
  if (threadIdx.x == 1) memcpy(cells + 32, out, 32 * sizeof(int));
  __syncthreads();
  assert(cells[threadIdx.x] == 0);
}

__global__ void copy_out_of_bounds(int* out) {
  if (threadIdx.x == 0) memcpy(out + kInts - 1, out, 8);  // copy_out_of_bounds: out of bounds
}

__global__ void racing_copy(int* out) {
  memcpy(out + threadIdx.x + 1, out + threadIdx.x, 4);  // racing_copy: race
}

__global__ void large_local_array(int* out) {
  int local[20 << 10];
  for (int i = 0; i < 20 << 10; ++i) local[i] = i;
  assert(local[out[0] + threadIdx.x] == threadIdx.x);
}

__global__ void into_the_next_array(int* out) {
  __shared__ int first[64], second[64];
  second[threadIdx.x] = 0;
  first[threadIdx.x + 1] = 1;  // into_the_next_array: out of bounds
  __syncthreads();
  out[threadIdx.x] = first[1] + second[0];
}

__global__ void past_dynamic_shared(int*) {
  extern __shared__ int cells[];
  cells[threadIdx.x] = 1;  // past_dynamic_shared: out of bounds
}

__constant__ int taps[4] = {1, 2, 3, 4};

__global__ void past_a_constant(int* out) {
  out[threadIdx.x] = taps[threadIdx.x];  // past_a_constant: out of bounds
}

__global__ void read_first(int* out) {
  out[threadIdx.x] += 1;  // unwritten: unwritten global memory, freed: use after free, null: null pointer, host: host pointer, copied: unwritten global memory
}

__global__ void misaligned(int* out) {
  *reinterpret_cast<int4*>(out + 2) = make_int4(1, 2, 3, 4);  // misaligned: misaligned access
}

__global__ void heap(int*) {
  int* mine = new int[2];
  mine[2] = 0;  // heap: out of bounds
}

// Crashes and hangs.

__global__ void divide(int* out) {
  out[threadIdx.x] = 6 / (threadIdx.x - 5);  // divide: division by zero
}

__global__ void endless(int* out) {
  while (threadIdx.x == 5 && out[0] == 0) out[1] += 1;  // endless: time limit
  __syncthreads();
}

__global__ void failed_assertion(int*) {
  assert(threadIdx.x != 5);  // failed_assertion: assertion
}

// The host's mistakes.

__global__ void write_ones(int* out) { out[threadIdx.x] = 1; }

const int kOnHost[] = {1, 2};
__global__ void read_constant(const int* in, int* out) {
  *out = *in;  // host_constant: host pointer
}

void run_on_host(const std::string& name, int* out) {
  int* other = nullptr;
  int on_host[kInts + 1] = {};
  if (name == "null") read_first<<<1, 1>>>(NULL);
  if (name == "host") read_first<<<1, 1>>>(on_host);
  if (name == "freed") cudaFree(out), read_first<<<1, 1>>>(out);
  if (name == "unwritten") cudaMalloc(&other, 4), read_first<<<1, 1>>>(other);
  if (name == "follow") printf("%d", out[0]);  // follow: device pointer
  if (name == "too_wide") write_ones<<<1, 2048>>>(out);  // too_wide: illegal launch
  if (name == "too_shared") write_ones<<<1, 1, 50 << 10>>>(out);  // too_shared: illegal launch
  if (name == "checked") write_ones<<<1, 2048>>>(out), assert(cudaGetLastError());  // checked: warning
  if (name == "long_copy") cudaMemcpy(on_host, out, sizeof(on_host), cudaMemcpyDeviceToHost);  // long_copy: out of bounds
  if (name == "backwards") cudaMemcpy(on_host, out, 4, cudaMemcpyHostToDevice);  // backwards: invalid argument
  if (name == "copied") cudaMalloc(&other, 4), cudaMemcpy(out, other, 4, cudaMemcpyDeviceToDevice), read_first<<<1, 1>>>(out);
  if (name == "short_array") cudaMemcpy(malloc(kInts), out, 4 * kInts, cudaMemcpyDeviceToHost);  // short_array: out of bounds
  if (name == "symbol") taps[0] = 1;  // symbol: device pointer
  if (name == "symbol_argument") write_ones<<<1, 1>>>(taps);  // symbol_argument: host pointer
  if (name == "host_constant") read_constant<<<1, 1>>>(kOnHost, out);
  if (name == "twice") cudaFree(out), cudaFree(out);  // twice: invalid free
  if (name == "impatient" || name == "patient") {
    cudaMallocManaged(&other, 4);
    write_ones<<<1, 1>>>(other);
    if (name == "patient") cudaDeviceSynchronize();
    assert(*other == 1);  // impatient: race
  }
}

int main(int, char** arguments) {
  const std::string name = arguments[1];
  int* out;
  cudaMalloc(&out, kInts * sizeof(int));
  cudaMemset(out, 0, kInts * sizeof(int));
  using Kernels = std::map<std::string, void (*)(int*)>;
#define KERNEL(kernel) {#kernel, kernel}
  Kernels in_one_block{KERNEL(return_before_barrier), KERNEL(return_before_shuffle), KERNEL(syncwarp_in_both_arms),
      KERNEL(partial_masks), KERNEL(outside_the_mask), KERNEL(mask_without_self), KERNEL(half_a_warp_shuffles),
      KERNEL(shared_helper), KERNEL(helper_in_a_loop), KERNEL(turns_of_a_loop), KERNEL(grid_barrier_in_plain_launch),
      KERNEL(polling_warp), KERNEL(one_value_to_a_flag), KERNEL(many_values_to_a_flag), KERNEL(warp_in_step),
      KERNEL(read_beside_atomics), KERNEL(library_copies), KERNEL(copy_out_of_bounds), KERNEL(racing_copy),
      KERNEL(large_local_array), KERNEL(into_the_next_array), KERNEL(past_dynamic_shared), KERNEL(past_a_constant),
      KERNEL(round_a_barrier), KERNEL(absent_lane), KERNEL(volatile_across_warps),
      KERNEL(misaligned), KERNEL(heap), KERNEL(divide), KERNEL(endless), KERNEL(failed_assertion)};
  Kernels in_four_blocks{{"last_block", last_block<true>}, {"no_fence", last_block<false>}, KERNEL(polling_block), KERNEL(spin_lock)};
  if (in_one_block.count(name) > 0) in_one_block[name]<<<1, 64, 128>>>(out);
  if (in_four_blocks.count(name) > 0) in_four_blocks[name]<<<4, 64>>>(out);
  run_on_host(name, out);
}
