// Lab 8. Measure how far a prediction is from its target, with two reductions: the sum of the
// squared errors, and the largest absolute error. This kernel is right, but every thread queues
// for the same two addresses. Combine values in registers and within warps first, and read each
// input only once.
constexpr int kThreads = 256;

// There is no atomicMax for floats, but those that are not negative have the order of their bits.
__device__ void atomic_max(float* largest, float value) {
  atomicMax(reinterpret_cast<int*>(largest), __float_as_int(value));
}

// Your turn.
__global__ void errors_kernel(const float* prediction, const float* target, int count,
                              float* squares, float* largest) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const float error = fabsf(prediction[i] - target[i]);
  atomicAdd(squares, error * error);
  atomic_max(largest, error);
}

// All four pointers are to the device. `squares` and `largest` are one float each.
void measure_errors(const float* prediction, const float* target, int count, float* squares,
                    float* largest) {
  cudaMemset(squares, 0, sizeof(float));
  cudaMemset(largest, 0, sizeof(float));
  const int blocks = (count + kThreads - 1) / kThreads;
  errors_kernel<<<blocks, kThreads>>>(prediction, target, count, squares, largest);
}
