// The solution to lab 8.
constexpr int kBlocks = 16;
constexpr int kThreads = 256;
constexpr int kWarp = 32;
constexpr unsigned kAllLanes = 0xffffffff;

// There is no atomicMax for floats, but those that are not negative have the order of their bits.
__device__ void atomic_max(float* largest, float value) {
  atomicMax(reinterpret_cast<int*>(largest), __float_as_int(value));
}

__global__ void errors_kernel(const float* prediction, const float* target, int count,
                              float* squares, float* largest) {
  float my_squares = 0, my_largest = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    const float error = fabsf(prediction[i] - target[i]);
    my_squares += error * error;
    my_largest = fmaxf(my_largest, error);
  }
  // Threads that had no element take part too, with zeros.
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    my_squares += __shfl_down_sync(kAllLanes, my_squares, distance);
    my_largest = fmaxf(my_largest, __shfl_down_sync(kAllLanes, my_largest, distance));
  }
  if (threadIdx.x % kWarp != 0) return;
  atomicAdd(squares, my_squares);
  atomic_max(largest, my_largest);
}

void measure_errors(const float* prediction, const float* target, int count, float* squares,
                    float* largest) {
  cudaMemset(squares, 0, sizeof(float));
  cudaMemset(largest, 0, sizeof(float));
  errors_kernel<<<kBlocks, kThreads>>>(prediction, target, count, squares, largest);
}
