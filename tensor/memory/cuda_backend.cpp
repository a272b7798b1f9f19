#include <cuda_runtime_api.h>

#include "tensor/error.h"
#include "tensor/memory/backend.h"

namespace fovea {
namespace {

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Clears the error, which a later call would report as its own.
  fail("CUDA could not {}: {}", action, cudaGetErrorString(status));
}

/// The current GPU, which is the first unless a rank chose another, with one stream for its work.
/// Because all work shares that stream, a freed block can serve the next tensor while kernels that
/// read it are still queued.
class CudaBackend final : public Backend {
 public:
  CudaBackend() {
    const DeviceStatus status = cuda_status();
    if (!status.available) fail("cannot use device cuda: {}", status.description);
    for (cudaStream_t* stream : {&main_stream_, &side_stream_, &copy_stream_})
      check(cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking), "create a stream");
    check(cudaEventCreateWithFlags(&side_event_, cudaEventDisableTiming), "create an event");
    stream_ = main_stream_;
  }

  void* allocate(size_t bytes) override {
    void* block = nullptr;
    const cudaError_t status = cudaMalloc(&block, bytes);
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();
      return nullptr;
    }
    check(status, "allocate memory");
    return block;
  }

  void release(void* block) override { check(cudaFree(block), "free memory"); }

  void copy(void* to, const void* from, size_t bytes) override {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_), "copy memory");
  }

  Stream stream() override { return stream_; }
  void synchronize() override { check(cudaStreamSynchronize(stream_), "finish its work"); }

  std::function<void()> fence() override {
    return [event = event_on(stream_)] {
      check(cudaEventSynchronize(event.get()), "finish its work");
    };
  }

  std::shared_ptr<std::byte[]> allocate_pinned(size_t bytes) override {
    void* block = nullptr;
    check(cudaMallocHost(&block, bytes), "pin host memory");
    return {static_cast<std::byte*>(block), cudaFreeHost};
  }

  void copy_ahead(void* to, const void* from, size_t bytes) override {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, copy_stream_), "copy memory");
    check(cudaStreamWaitEvent(stream_, event_on(copy_stream_).get(), 0), "wait for a copy");
  }

  // Relaxed, because the allocator may need cudaMalloc meanwhile.
  void begin_recording() override {
    check(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeRelaxed), "begin a graph");
  }

  std::function<void()> end_recording() override {
    cudaGraph_t graph = nullptr;
    check(cudaStreamEndCapture(stream_, &graph), "capture a graph");
    cudaGraphExec_t executable = nullptr;
    const cudaError_t status = cudaGraphInstantiateWithFlags(&executable, graph, 0);
    cudaGraphDestroy(graph);
    check(status, "prepare a graph");
    return [this, owned = std::shared_ptr<CUgraphExec_st>(executable, cudaGraphExecDestroy)] {
      check(cudaGraphLaunch(owned.get(), stream_), "launch a graph");
    };
  }

  void fork() override {
    check(cudaEventRecord(side_event_, main_stream_), "record an event");
    check(cudaStreamWaitEvent(side_stream_, side_event_, 0), "wait for an event");
    stream_ = side_stream_;
  }

  void back_to_main_stream() override { stream_ = main_stream_; }

  // If this fails, so does end_recording(), as the graph has a loose end.
  void join() noexcept override {
    stream_ = main_stream_;
    cudaEventRecord(side_event_, side_stream_);
    cudaStreamWaitEvent(main_stream_, side_event_, 0);
  }

 private:
  /// CUDA keeps a destroyed event for as long as something waits on it.
  static std::shared_ptr<CUevent_st> event_on(cudaStream_t stream) {
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "create an event");
    std::shared_ptr<CUevent_st> owned(event, cudaEventDestroy);
    check(cudaEventRecord(event, stream), "record an event");
    return owned;
  }

  cudaStream_t stream_ = nullptr;  ///< Where work goes now: one of the next two.
  cudaStream_t main_stream_ = nullptr;
  cudaStream_t side_stream_ = nullptr;
  cudaEvent_t side_event_ = nullptr;
  cudaStream_t copy_stream_ = nullptr;
};

DeviceStatus query_gpu() {
  int driver = 0;
  int count = 0;
  cudaDriverGetVersion(&driver);
  const cudaError_t status = cudaGetDeviceCount(&count);
  // A machine with no driver at all reports an insufficient one.
  if (driver == 0 || status == cudaErrorNoDevice) return {false, "no NVIDIA GPU was found"};
  if (status != cudaSuccess) return {false, cudaGetErrorString(status)};

  int current = 0;
  check(cudaGetDevice(&current), "find the GPU");
  cudaDeviceProp card{};
  check(cudaGetDeviceProperties(&card, current), "describe the GPU");
  const int architecture = card.major * 10 + card.minor;
  if (architecture < 75) {
    return {false, fmt::format("{} is sm_{}, and sm_75 is needed", card.name, architecture)};
  }
  return {true, fmt::format("{} (sm_{}, {} GiB, driver for CUDA {}.{})", card.name, architecture,
                            card.totalGlobalMem >> 30, driver / 1000, driver % 1000 / 10)};
}

}  // namespace

Backend& cuda_backend() {
  static auto* const instance = new CudaBackend;
  return *instance;
}

DeviceStatus cuda_status() {
  static const DeviceStatus status = query_gpu();
  return status;
}

}  // namespace fovea
