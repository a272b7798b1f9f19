// Lab 6. Transpose a matrix. This kernel is right, but its warps write down a column, and so touch
// eight times the sectors that they need. Go through shared memory, so that they read and write
// along rows, with no race and no bank conflict. The sides need not be multiples of 32.
constexpr int kSide = 32;

// Your turn.
__global__ void transpose_kernel(const float* in, float* out, int rows, int columns) {
  const int row = blockIdx.y * kSide + threadIdx.y;
  const int column = blockIdx.x * kSide + threadIdx.x;
  if (row < rows && column < columns) out[column * rows + row] = in[row * columns + column];
}

// `in` and `out` are on the device.
void transpose(const float* in, float* out, int rows, int columns) {
  const dim3 grid((columns + kSide - 1) / kSide, (rows + kSide - 1) / kSide);
  transpose_kernel<<<grid, dim3(kSide, kSide)>>>(in, out, rows, columns);
}
