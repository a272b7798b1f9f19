// A sparse matrix times a vector (SpMV), in compressed sparse row (CSR) form. A warp takes a row,
// so its lanes read consecutive nonzeros and the loads coalesce; shuffles add up the lanes' sums.
#include <cuda_runtime.h>

#include <cmath>
#include <cstdio>
#include <vector>

constexpr int kRows = 301;
constexpr int kColumns = 257;
constexpr int kWarpsPerBlock = 4;
constexpr unsigned kFullMask = 0xffffffffu;

template <typename T>
struct CsrMatrix {
  int rows;
  const int* row_starts;  // Row r owns the nonzeros from row_starts[r] up to row_starts[r + 1].
  const int* columns;
  const T* values;
};

template <typename T>
__device__ T warp_sum(T value) {
  for (int offset = warpSize / 2; offset > 0; offset /= 2)
    value += __shfl_down_sync(kFullMask, value, offset);
  return value;  // Lane 0 holds the total.
}

template <typename T>
__global__ void multiply(CsrMatrix<T> a, const T* __restrict__ x, T* __restrict__ y) {
  const int row = (blockIdx.x * blockDim.x + threadIdx.x) / warpSize;
  const int lane = threadIdx.x % warpSize;
  if (row >= a.rows) return;  // Whole warps leave, so the full mask stays valid.

  const int end = a.row_starts[row + 1];
  T sum = 0;
  for (int i = a.row_starts[row] + lane; i < end; i += warpSize)
    sum += a.values[i] * __ldg(&x[a.columns[i]]);
  sum = warp_sum(sum);
  if (lane == 0) y[row] = sum;
}

template <typename T>
T* upload(const std::vector<T>& host) {
  T* device = nullptr;
  cudaMalloc(&device, host.size() * sizeof(T));
  cudaMemcpy(device, host.data(), host.size() * sizeof(T), cudaMemcpyHostToDevice);
  return device;
}

int main() {
  std::vector<int> row_starts{0}, columns;
  std::vector<double> values, x(kColumns), y(kRows, NAN), expected(kRows);
  for (int column = 0; column < kColumns; ++column) x[column] = std::sin(column);
  for (int row = 0; row < kRows; ++row) {
    const int nonzeros = row * 13 % 80;  // From empty rows to rows longer than two warps.
    for (int k = 0; k < nonzeros; ++k) {
      columns.push_back(row % 19 + 3 * k);
      values.push_back(std::cos(row + 2 * k));
      expected[row] += values.back() * x[columns.back()];
    }
    row_starts.push_back(static_cast<int>(columns.size()));
  }

  int *d_row_starts = upload(row_starts), *d_columns = upload(columns);
  double *d_values = upload(values), *d_x = upload(x), *d_y = upload(y);
  const CsrMatrix<double> a{kRows, d_row_starts, d_columns, d_values};
  multiply<<<(kRows + kWarpsPerBlock - 1) / kWarpsPerBlock, 32 * kWarpsPerBlock>>>(a, d_x, d_y);
  cudaMemcpy(y.data(), d_y, kRows * sizeof(double), cudaMemcpyDeviceToHost);
  for (int* buffer : {d_row_starts, d_columns}) cudaFree(buffer);
  for (double* buffer : {d_values, d_x, d_y}) cudaFree(buffer);

  bool right = cudaGetLastError() == cudaSuccess;
  for (int row = 0; row < kRows; ++row) right &= std::abs(y[row] - expected[row]) < 1e-10;
  std::printf("CSR product with %zu nonzeros: %s\n", values.size(), right ? "right" : "WRONG");
  return right ? 0 : 1;
}
