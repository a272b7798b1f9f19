// The corners of CUDA's syntax and library. Each assertion holds on a GPU too.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <math_constants.h>
#include <mma.h>

#include <cassert>
#include <cstdio>

namespace cg = cooperative_groups;

#define LAUNCH(kernel, ...) kernel<<<1, 64>>>(__VA_ARGS__)

constexpr unsigned kAll = 0xFFFFFFFF;

struct Pair {
  __host__ __device__ bool operator<(const Pair& other) const { return a < other.a; }
  int a, b;
};

namespace course {
__device__ int counters[3], total = 5;
static __constant__ Pair pairs[] = {{1, 2}, {3, 4}};
__managed__ float shared_with_host;
__shared__ int for_every_kernel;

template <class T, int kFactor = 2>
__global__ void __launch_bounds__(64, 2) scale(T* value, Pair) {
  alignas(16) static __shared__ T cells[64];
  extern __shared__ T rows[][4];
  cells[threadIdx.x] = rows[threadIdx.x][3] = *value;
  __syncthreads();
  if (threadIdx.x == 0) *value = (cells[63] + rows[1][3]) / 2 * kFactor;
}
}  // namespace course

__device__ __noinline__ int factorial(int n) { return n > 1 ? n * factorial(n - 1) : 1; }
__device__ int (*chosen)(int) = factorial;

__global__ void variables(Pair pair, const char* absent) {
  using namespace course;
  if (threadIdx.x == 0) for_every_kernel = chosen(4);
  __syncthreads();
  assert(for_every_kernel == 24 && absent == nullptr && pairs[0] < pair && "a>>>("[1] == '>');
  atomicAdd(&counters[1], pairs[1].b);
  atomicAdd(&shared_with_host, 0.5F);
  atomicDec(reinterpret_cast<unsigned*>(&total), 9);
}

__global__ void warps() {
  const int lane = threadIdx.x % 32;
  assert(__shfl_up_sync(kAll, lane, 3, 8) == (lane % 8 < 3 ? lane : lane - 3));
  assert(__shfl_down_sync(kAll, 0.5 * lane, 3, 16) == 0.5 * (lane % 16 > 12 ? lane : lane + 3));
  assert(__shfl_sync(kAll, lane, 9, 8) == lane / 8 * 8 + 1);
  assert(__match_any_sync(kAll, lane / 4) == 15U << lane / 4 * 4);
  assert(__all_sync(kAll, lane < 32) && !__all_sync(kAll, lane) && __any_sync(kAll, lane == 31));
  assert(__reduce_min_sync(kAll, lane - 5) == -5 && __reduce_add_sync(kAll, 1U) == 32);
  assert(__syncthreads_count(lane < 3) == 6 && !__syncthreads_and(lane) && __syncthreads_or(!lane));

  const auto tile = cg::tiled_partition<8>(cg::this_thread_block());
  assert(tile.meta_group_rank() == threadIdx.x / 8 && tile.ballot(lane % 8 == 2) == 4);
  assert(cg::reduce(tile, lane, cg::greater<int>()) == (lane | 7));
  assert(cg::exclusive_scan(tile, 2) == lane % 8 * 2);
  const cg::thread_group four = cg::tiled_partition(cg::this_thread_block(), 4);
  assert(four.size() == 4 && four.thread_rank() == threadIdx.x % 4);
  four.sync();
  const auto thirds =
      cg::labeled_partition(cg::tiled_partition<32>(cg::this_thread_block()), lane % 3);
  assert(thirds.thread_rank() == lane / 3U && thirds.shfl(lane, 1) == lane % 3 + 3);
}

__global__ void arithmetic() {
  assert(__brev(6) == 0x60000000 && __clz(0) == 32 && __clz(5) == 29 && __ffs(8) == 4);
  assert(__byte_perm(0x33221100, 0x77665544, 0x0257) == 0x00225577 && __mul24(-3, 5) == -15);
  assert(min(-1, 2U) == 2 && max(1.5F, CUDART_NAN_F) == 1.5F && __float2int_rn(2.5F) == 2);
  assert(fabsf(rsqrtf(4) + __expf(0) + cospif(1) - 0.5F) < 1e-6F && __saturatef(3) == 1);
  const half big = __float2half(2048);
  assert(__half2float(big + __float2half(1)) == 2048 && __hlt(-big, big));
  assert(__bfloat162float(__float2bfloat16(257)) == 256);
  const half2 both = __hmul2(__floats2half2_rn(1, 2), __float2half2_rn(3));
  assert(__high2float(__shfl_xor_sync(kAll, both, 1)) == 6);
}

// With A[i][k] = i, the identity in the upper rows of B, and C[i][j] = j stored by columns.
template <int kM, int kN, int kK, class Factor, class Stored>
__global__ void tensor_cores() {
  using namespace nvcuda::wmma;
  __shared__ __align__(32) Stored a[kM][kK], b[kK][kN];
  __shared__ __align__(32) float c[kN][kM], d[kM][kN];
  for (int i = threadIdx.x; i < kM * kK; i += 32) a[i / kK][i % kK] = static_cast<float>(i / kK);
  for (int i = threadIdx.x; i < kK * kN; i += 32)
    b[i / kN][i % kN] = i / kN == i % kN ? 1.0F : 0.0F;
  for (int i = threadIdx.x; i < kM * kN; i += 32) c[i / kM][i % kM] = i / kM;
  __syncwarp();
  fragment<matrix_a, kM, kN, kK, Factor, row_major> left;
  fragment<matrix_b, kM, kN, kK, Factor, row_major> right;
  fragment<accumulator, kM, kN, kK, float> sums;
  load_matrix_sync(left, a[0], kK);
  load_matrix_sync(right, b[0], kN);
  load_matrix_sync(sums, c[0], kM, mem_col_major);
  mma_sync(sums, left, right, sums);
  store_matrix_sync(d[0], sums, kN, mem_row_major);
  __syncwarp();
  for (int i = threadIdx.x; i < kM * kN; i += 32)
    assert(d[i / kN][i % kN] == i % kN + (i % kN < kK ? i / kN : 0));
}

__host__ __device__ int side() {
#ifdef __CUDA_ARCH__
  return threadIdx.x + 1;
#else
  return -1;
#endif
}

__global__ void by_reference(double& value) {
  static int calls = 0;
  value += side() + ++calls;
}

__global__ void greet(int number) { printf("%s %d of %d\n", "thread", threadIdx.x, number); }

int main(int count, char**) {
  double* value;
  cudaMallocManaged(&value, sizeof(double));
  *value = 3;
  // clang-format off
  for (int i = 0; i < 2; ++i)
    if (i == 0)
      ::course::scale<<<dim3{1, 1}, 128 >> 1, sizeof(double[64][4])>>>(value, Pair{});
    else
      course::scale<double, 5><<<1, 64, sizeof(double[64][4]), 0>>>(value, {1, 2});
  // clang-format on
  LAUNCH(variables, {2, 0}, NULL);
  LAUNCH(warps);
  LAUNCH(arithmetic);
  tensor_cores<32, 8, 16, half, half><<<1, 32>>>();
  tensor_cores<8, 32, 16, __nv_bfloat16, __nv_bfloat16><<<1, 32>>>();
  tensor_cores<16, 16, 8, nvcuda::wmma::precision::tf32, float><<<1, 32>>>();
  by_reference<<<1, 1>>>(*value);
  greet<<<1, 2>>>(count++);  // An argument is worked out once.
  cudaDeviceSynchronize();

  int counter, total;
  cudaMemcpyFromSymbol(&counter, course::counters, sizeof(int), sizeof(int));
  cudaMemcpyFromSymbol(&total, course::total, sizeof(int));
  assert(side() == -1 && *value == 32 && counter == 256 && total == 1 &&
         course::shared_with_host == 32);
  assert(cudaMalloc(&value, size_t{1} << 50) == cudaErrorMemoryAllocation);
  printf("%s\n", cudaGetErrorName(cudaGetLastError()));
  return count;
}
