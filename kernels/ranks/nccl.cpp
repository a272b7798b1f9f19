// Sums run on a stream of their own, so that backward goes on beside them. That stream waits
// on the main one and is waited for, so a capture of the main one takes it in.
#include <cuda_runtime_api.h>
#include <nccl.h>

#include "kernels/cuda/vendor_library.h"
#include "kernels/ranks/transport.h"
#include "tensor/memory/backend.h"
#include "tensor/memory/recording.h"

namespace fovea::ranks::nccl {
namespace {

const kernels::VendorLibrary& library() {
  static const kernels::VendorLibrary instance("libnccl.so.2", FOVEA_VENDOR_FOLDER);
  return instance;
}

#define FOVEA_NCCL(name) FOVEA_VENDOR_FUNCTION(library(), name)

void check(ncclResult_t status) {
  if (status != ncclSuccess)
    fail("NCCL: {}; it needs a GPU for each rank, and NCCL_DEBUG=WARN says more",
         FOVEA_NCCL(ncclGetErrorString)(status));
}

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Clears the error, which a later call would report as its own.
  fail("CUDA: {}", cudaGetErrorString(status));
}

struct Connection {
  Connection() {
    Recording::forbid("connect the GPUs: run it once first");
    ncclUniqueId id{};
    if (is_leader()) check(FOVEA_NCCL(ncclGetUniqueId)(&id));
    mpi::broadcast(std::as_writable_bytes(std::span(&id, 1)));
    check(FOVEA_NCCL(ncclCommInitRank)(&communicator, count(), id, rank()));
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  }

  ncclComm_t communicator = nullptr;
  cudaStream_t stream = nullptr;
};

/// Later work on `waiter` comes after the work that is on `awaited` now.
void order(cudaStream_t awaited, cudaStream_t waiter) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  check(cudaEventRecord(event, awaited));
  check(cudaStreamWaitEvent(waiter, event, 0));
  check(cudaEventDestroy(event));
}

}  // namespace

void choose_gpu(int nth) {
  int gpus = 0;
  if (cudaGetDeviceCount(&gpus) == cudaSuccess && gpus > 0) check(cudaSetDevice(nth % gpus));
}

PendingSum start_sum(const Tensor& tensor) {
  static const Connection connection;
  auto* const work = static_cast<cudaStream_t>(backend(Device::Cuda).stream());
  order(work, connection.stream);
  check(FOVEA_NCCL(ncclAllReduce)(tensor.data(), tensor.data(), tensor.size(), ncclFloat, ncclSum,
                                  connection.communicator, connection.stream));
  return {[] {}, [work] { order(connection.stream, work); }};
}

}  // namespace fovea::ranks::nccl
