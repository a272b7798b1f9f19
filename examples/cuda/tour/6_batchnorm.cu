// Chapter 6 of the CUDA tour. Batchnorm's forward pass, as in training. In NHWC the batch is a
// matrix with a row for each pixel and a column for each channel.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int kRows = 300, kChannels = 128;
constexpr int kCount = kRows * kChannels;
constexpr float kEpsilon = 1e-5f;
constexpr int kBlockChannels = 32, kBlockRows = 8;
constexpr int kThreads = 256;
static_assert(kChannels % kBlockChannels == 0);

// threadIdx.x picks a channel, so that a warp reads along a row. threadIdx.y shares out the rows.
__global__ void statistics(const float* x, float* mean, float* inverse_deviation) {
  __shared__ float sums[kBlockRows][kBlockChannels];
  __shared__ float squares[kBlockRows][kBlockChannels];
  const int channel = blockIdx.x * kBlockChannels + threadIdx.x;
  const float pivot = x[channel];  // Near the mean, so that the squares stay small.
  float sum = 0, square = 0;
  for (int row = threadIdx.y; row < kRows; row += kBlockRows) {
    const float distance = x[row * kChannels + channel] - pivot;
    sum += distance;
    square += distance * distance;
  }
  sums[threadIdx.y][threadIdx.x] = sum;
  squares[threadIdx.y][threadIdx.x] = square;
  __syncthreads();  // The first warp now adds what the others found.
  if (threadIdx.y > 0) return;
  for (int other = 1; other < kBlockRows; ++other) {
    sum += sums[other][threadIdx.x];
    square += squares[other][threadIdx.x];
  }
  const float offset = sum / kRows;
  const float variance = square / kRows - offset * offset;
  mean[channel] = pivot + offset;
  inverse_deviation[channel] = rsqrtf(variance + kEpsilon);
}

__global__ void normalise(const float* x, const float* mean, const float* inverse_deviation,
                          const float* weight, const float* bias, float* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= kCount) return;
  const int channel = i % kChannels;
  const float normalised = (x[i] - mean[channel]) * inverse_deviation[channel];
  y[i] = normalised * weight[channel] + bias[channel];
}

// By the definition, in double precision.
bool is_channel_right(const std::vector<float>& x, const std::vector<float>& y, int channel,
                      float weight, float bias) {
  double mean = 0, variance = 0;
  for (int i = channel; i < kCount; i += kChannels) mean += double{x[i]} / kRows;
  for (int i = channel; i < kCount; i += kChannels) variance += std::pow(x[i] - mean, 2) / kRows;
  bool right = true;
  for (int i = channel; i < kCount; i += kChannels) {
    const double expected = (x[i] - mean) / std::sqrt(variance + kEpsilon) * weight + bias;
    right &= std::abs(y[i] - expected) < 1e-3;
  }
  return right;
}

// Each lies within 1 of the centre.
std::vector<float> random_values(int count, float centre) {
  std::vector<float> values(count);
  for (float& value : values) value = centre + (std::rand() % 2001 - 1000) / 1000.0f;
  return values;
}

float* to_device(const std::vector<float>& values) {
  float* copy;
  cudaMalloc(&copy, values.size() * sizeof(float));
  cudaMemcpy(copy, values.data(), values.size() * sizeof(float), cudaMemcpyHostToDevice);
  return copy;
}

int main() {
  const std::vector<float> batch = random_values(kCount, 1000);  // A large mean is the hard case.
  const std::vector<float> weights = random_values(kChannels, 1);
  const std::vector<float> biases = random_values(kChannels, 0);
  float* x = to_device(batch);
  float* weight = to_device(weights);
  float* bias = to_device(biases);
  float *mean, *inverse_deviation, *y;
  cudaMalloc(&mean, kChannels * sizeof(float));
  cudaMalloc(&inverse_deviation, kChannels * sizeof(float));
  cudaMalloc(&y, kCount * sizeof(float));

  const dim3 block(kBlockChannels, kBlockRows);
  const int blocks = (kCount + kThreads - 1) / kThreads;
  statistics<<<kChannels / kBlockChannels, block>>>(x, mean, inverse_deviation);
  normalise<<<blocks, kThreads>>>(x, mean, inverse_deviation, weight, bias, y);

  std::vector<float> result(kCount);
  cudaMemcpy(result.data(), y, kCount * sizeof(float), cudaMemcpyDeviceToHost);
  for (float* buffer : {x, weight, bias, mean, inverse_deviation, y}) cudaFree(buffer);

  bool right = cudaGetLastError() == cudaSuccess;
  for (int channel = 0; channel < kChannels; ++channel)
    right &= is_channel_right(batch, result, channel, weights[channel], biases[channel]);
  std::printf("batchnorm of %d channels: %s\n", kChannels, right ? "right" : "WRONG");
  return right ? 0 : 1;
}
