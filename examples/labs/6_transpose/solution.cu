// The solution to lab 6.
constexpr int kSide = 32;

__global__ void transpose_kernel(const float* in, float* out, int rows, int columns) {
  __shared__ float tile[kSide][kSide + 1];  // With the padding, a column lies in 32 banks.
  const int top = blockIdx.y * kSide;
  const int left = blockIdx.x * kSide;
  const int x = threadIdx.x;
  const int y = threadIdx.y;
  if (top + y < rows && left + x < columns) tile[y][x] = in[(top + y) * columns + left + x];
  __syncthreads();  // Each thread now takes a value that another has stored.
  if (left + y < columns && top + x < rows) out[(left + y) * rows + top + x] = tile[x][y];
}

void transpose(const float* in, float* out, int rows, int columns) {
  const dim3 grid((columns + kSide - 1) / kSide, (rows + kSide - 1) / kSide);
  transpose_kernel<<<grid, dim3(kSide, kSide)>>>(in, out, rows, columns);
}
