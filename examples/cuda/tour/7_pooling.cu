// Chapter 7 of the CUDA tour. Max pooling of one square image, and its gradient in two ways.
// Every array is [row][column][channel]. The windows overlap, and there is no padding.
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int kWindow = 3, kStride = 2, kChannels = 32;
constexpr int kInSide = 17, kOutSide = (kInSide - kWindow) / kStride + 1;
constexpr int kInputs = kInSide * kInSide * kChannels;
constexpr int kOutputs = kOutSide * kOutSide * kChannels;
constexpr int kThreads = 256;

struct Place {
  int row, column, channel;
};

// The channel changes fastest, so neighbouring threads get neighbouring addresses.
__host__ __device__ Place place_of(int index, int side) {
  return {index / kChannels / side, index / kChannels % side, index % kChannels};
}

__host__ __device__ int index_of(int row, int column, int channel, int side) {
  return (row * side + column) * kChannels + channel;
}

struct Winner {
  int index;
  float value;
};

// The largest input in an output's window. The first wins a tie.
__host__ __device__ Winner find_winner(const float* x, int out) {
  const Place at = place_of(out, kOutSide);
  Winner winner{-1, 0};
  for (int r = 0; r < kWindow; ++r) {
    for (int s = 0; s < kWindow; ++s) {
      const int in = index_of(at.row * kStride + r, at.column * kStride + s, at.channel, kInSide);
      const float value = x[in];
      if (winner.index < 0 || value > winner.value) winner = {in, value};
    }
  }
  return winner;
}

__global__ void forward(const float* x, float* y, int* winners) {
  const int out = blockIdx.x * blockDim.x + threadIdx.x;
  if (out >= kOutputs) return;
  const Winner winner = find_winner(x, out);
  y[out] = winner.value;
  winners[out] = winner.index;
}

// A thread for each output. dx must start as zeros, and one input can win several windows.
__global__ void backward_scatter(const float* dy, const int* winners, float* dx) {
  const int out = blockIdx.x * blockDim.x + threadIdx.x;
  if (out < kOutputs) atomicAdd(&dx[winners[out]], dy[out]);
}

// The first and last windows that cover an input, along one axis.
__device__ int first_window(int in) { return in < kWindow ? 0 : (in - kWindow) / kStride + 1; }
__device__ int last_window(int in) { return min(in / kStride, kOutSide - 1); }

// A thread for each input, so each element of dx has one writer.
__global__ void backward_gather(const float* dy, const int* winners, float* dx) {
  const int in = blockIdx.x * blockDim.x + threadIdx.x;
  if (in >= kInputs) return;
  const Place at = place_of(in, kInSide);
  float sum = 0;
  for (int row = first_window(at.row); row <= last_window(at.row); ++row) {
    for (int column = first_window(at.column); column <= last_window(at.column); ++column) {
      const int out = index_of(row, column, at.channel, kOutSide);
      if (winners[out] == in) sum += dy[out];
    }
  }
  dx[in] = sum;
}

int blocks_for(int count) { return (count + kThreads - 1) / kThreads; }

// Whole numbers add exactly, so the check can be exact too.
std::vector<float> whole_numbers(int count) {
  std::vector<float> values(count);
  for (float& value : values) value = std::rand() % 1000;
  return values;
}

float* to_device(const std::vector<float>& values) {
  float* copy;
  cudaMalloc(&copy, values.size() * sizeof(float));
  cudaMemcpy(copy, values.data(), values.size() * sizeof(float), cudaMemcpyHostToDevice);
  return copy;
}

// Fetches a result, and clears it so that no kernel can pass on the work of the one before.
std::vector<float> take(float* on_device, int count) {
  std::vector<float> values(count);
  cudaMemcpy(values.data(), on_device, count * sizeof(float), cudaMemcpyDeviceToHost);
  cudaMemset(on_device, 0, count * sizeof(float));
  return values;
}

int main() {
  const std::vector<float> image = whole_numbers(kInputs), gradient = whole_numbers(kOutputs);
  std::vector<float> expected_y(kOutputs), expected_dx(kInputs);
  for (int out = 0; out < kOutputs; ++out) {
    const Winner winner = find_winner(image.data(), out);
    expected_y[out] = winner.value;
    expected_dx[winner.index] += gradient[out];
  }
  float* x = to_device(image);
  float* dy = to_device(gradient);
  float *y, *dx;
  int* winners;
  cudaMalloc(&y, kOutputs * sizeof(float));
  cudaMalloc(&dx, kInputs * sizeof(float));
  cudaMalloc(&winners, kOutputs * sizeof(int));

  forward<<<blocks_for(kOutputs), kThreads>>>(x, y, winners);
  bool right = take(y, kOutputs) == expected_y;
  cudaMemset(dx, 0, kInputs * sizeof(float));
  backward_scatter<<<blocks_for(kOutputs), kThreads>>>(dy, winners, dx);
  right &= take(dx, kInputs) == expected_dx;
  backward_gather<<<blocks_for(kInputs), kThreads>>>(dy, winners, dx);
  right &= take(dx, kInputs) == expected_dx;
  for (float* buffer : {x, dy, y, dx}) cudaFree(buffer);
  cudaFree(winners);

  right &= cudaGetLastError() == cudaSuccess;
  std::printf("max pooling, forward and backward: %s\n", right ? "right" : "WRONG");
  return right ? 0 : 1;
}
