// Lab 9. Compute C = A B, where A is rows x depth, B is depth x columns, and all are row-major.
// This kernel is right, but it loads two values from global memory for each multiply-add. Go
// through shared memory, and give each thread a tile of outputs in registers, such as 4 x 4.
// Neighbouring threads should still store neighbouring columns of C. The sizes need not be
// multiples of anything.
constexpr int kSide = 16;

// Your turn.
__global__ void multiply_kernel(const float* a, const float* b, float* c, int rows, int columns,
                                int depth) {
  const int row = blockIdx.y * kSide + threadIdx.y;
  const int column = blockIdx.x * kSide + threadIdx.x;
  if (row >= rows || column >= columns) return;
  float sum = 0;
  for (int k = 0; k < depth; ++k) sum += a[row * depth + k] * b[k * columns + column];
  c[row * columns + column] = sum;
}

// `a`, `b` and `c` are on the device.
void multiply(const float* a, const float* b, float* c, int rows, int columns, int depth) {
  const dim3 grid((columns + kSide - 1) / kSide, (rows + kSide - 1) / kSide);
  multiply_kernel<<<grid, dim3(kSide, kSide)>>>(a, b, c, rows, columns, depth);
}
