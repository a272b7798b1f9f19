// Overlapping copies with kernels. The data lies in pinned memory and goes in chunks through
// several streams, so one chunk can upload while another computes; events join the streams. The
// kernel scales and shifts bfloat16 values in half2 arithmetic, two to an instruction.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#define CHECK(call) check_status((call), #call)

constexpr int kPairs = 10007;
constexpr int kPairsPerChunk = 1500;
constexpr int kStreams = 3;
constexpr int kThreads = 128;
constexpr float kScale = 0.5f, kShift = 3.0f;

inline void check_status(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  fprintf(stderr, "%s failed with %s\n", call, cudaGetErrorName(status));
  exit(EXIT_FAILURE);
}

__global__ void scale_and_shift(const __nv_bfloat16* in, half2* out, int pairs) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= pairs) return;
  const half2 x = __floats2half2_rn(__bfloat162float(in[2 * i]), __bfloat162float(in[2 * i + 1]));
  out[i] = __hfma2(x, __float2half2_rn(kScale), __float2half2_rn(kShift));
}

struct Buffers {
  __nv_bfloat16* in;
  half2* out;
};

// A stream keeps its own work in order. Chunks do not overlap, so streams need no order among them.
void enqueue_chunk(Buffers host, Buffers device, int first, int pairs, cudaStream_t stream) {
  CHECK(cudaMemcpyAsync(device.in + 2 * first, host.in + 2 * first,
                        2 * pairs * sizeof(__nv_bfloat16), cudaMemcpyHostToDevice, stream));
  const int blocks = (pairs + kThreads - 1) / kThreads;
  scale_and_shift<<<blocks, kThreads, 0, stream>>>(device.in + 2 * first, device.out + first,
                                                   pairs);
  CHECK(cudaGetLastError());
  CHECK(cudaMemcpyAsync(host.out + first, device.out + first, pairs * sizeof(half2),
                        cudaMemcpyDeviceToHost, stream));
}

void run_pipeline(Buffers host, Buffers device) {
  cudaStream_t streams[kStreams];
  cudaEvent_t finished[kStreams];
  for (int s = 0; s < kStreams; ++s) {
    CHECK(cudaStreamCreateWithFlags(&streams[s], cudaStreamNonBlocking));
    CHECK(cudaEventCreateWithFlags(&finished[s], cudaEventDisableTiming));
  }
  for (int chunk = 0, first = 0; first < kPairs; ++chunk, first += kPairsPerChunk) {
    const int pairs = std::min(kPairsPerChunk, kPairs - first);
    enqueue_chunk(host, device, first, pairs, streams[chunk % kStreams]);
  }

  // Stream 0 waits for the others on the device, so the host has one event to wait for.
  for (int s = 1; s < kStreams; ++s) {
    CHECK(cudaEventRecord(finished[s], streams[s]));
    CHECK(cudaStreamWaitEvent(streams[0], finished[s], 0));
  }
  CHECK(cudaEventRecord(finished[0], streams[0]));
  CHECK(cudaEventSynchronize(finished[0]));

  for (cudaEvent_t event : finished) CHECK(cudaEventDestroy(event));
  for (cudaStream_t stream : streams) CHECK(cudaStreamDestroy(stream));
}

// Small integers are exact in both 16-bit formats, and so are the results in half.
float input_at(int i) { return static_cast<float>(i % 251 - 125); }

int main() {
  Buffers host, device;
  CHECK(cudaMallocHost(&host.in, 2 * kPairs * sizeof(__nv_bfloat16)));
  CHECK(cudaHostAlloc(&host.out, kPairs * sizeof(half2), cudaHostAllocDefault));
  CHECK(cudaMalloc(&device.in, 2 * kPairs * sizeof(__nv_bfloat16)));
  CHECK(cudaMalloc(&device.out, kPairs * sizeof(half2)));
  for (int i = 0; i < 2 * kPairs; ++i) host.in[i] = __float2bfloat16(input_at(i));

  run_pipeline(host, device);

  bool right = true;
  for (int i = 0; i < kPairs; ++i) {
    right &= __low2float(host.out[i]) == input_at(2 * i) * kScale + kShift;
    right &= __high2float(host.out[i]) == input_at(2 * i + 1) * kScale + kShift;
  }
  CHECK(cudaFreeHost(host.in));
  CHECK(cudaFreeHost(host.out));
  CHECK(cudaFree(device.in));
  CHECK(cudaFree(device.out));
  printf("%d values through %d streams: %s\n", 2 * kPairs, kStreams, right ? "right" : "WRONG");
  return right ? 0 : 1;
}
