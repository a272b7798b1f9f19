// The solution to lab 7.
constexpr int kBlocks = 16;
constexpr int kThreads = 256;

__global__ void add_kernel(const float* a, const float* b, float* sum, int count) {
  const int grid_threads = gridDim.x * blockDim.x;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += grid_threads)
    sum[i] = a[i] + b[i];
}

void add(const float* a, const float* b, float* sum, int count) {
  add_kernel<<<kBlocks, kThreads>>>(a, b, sum, count);
}
