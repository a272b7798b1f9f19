// Errors, events and the device's properties. All work is done when it is asked for, so a stream is
// only a name.
#include <algorithm>
#include <cstring>

#include "kernels/emulator/grid.h"
#include "kernels/toolkit/runtime/runtime.h"

namespace fovea::toolkit {
namespace {

struct ErrorName {
  cudaError_t error;
  const char* name;
  const char* text;
};

constexpr std::array<ErrorName, 8> kErrorNames{{
    {cudaSuccess, "cudaSuccess", "no error"},
    {cudaErrorInvalidValue, "cudaErrorInvalidValue", "invalid argument"},
    {cudaErrorMemoryAllocation, "cudaErrorMemoryAllocation", "out of memory"},
    {cudaErrorInvalidConfiguration, "cudaErrorInvalidConfiguration",
     "invalid configuration argument"},
    {cudaErrorInvalidDevice, "cudaErrorInvalidDevice", "invalid device ordinal"},
    {cudaErrorInvalidResourceHandle, "cudaErrorInvalidResourceHandle", "invalid resource handle"},
    {cudaErrorNotSupported, "cudaErrorNotSupported", "operation not supported"},
    {cudaErrorUnknown, "cudaErrorUnknown", "unknown error"},
}};

}  // namespace

const char* describe_error(cudaError_t error, bool by_name) {
  const std::scoped_lock lock(runtime().mutex);
  mark_as_seen(error);
  const ErrorName& found =
      *std::ranges::find(kErrorNames.begin(), kErrorNames.end() - 1, error, &ErrorName::error);
  return by_name ? found.name : found.text;
}

cudaError_t last_error(bool clears) {
  const std::scoped_lock lock(runtime().mutex);
  const cudaError_t error = runtime().last_error;
  mark_as_seen(error);
  if (clears) runtime().last_error = cudaSuccess;
  return error;
}

cudaError_t set_error(cudaError_t error) { return runtime().last_error = error; }

cudaError_t synchronize() {
  const std::scoped_lock lock(runtime().mutex);
  wait_for_device();
  return cudaSuccess;
}

double milliseconds_now() {
  return std::chrono::duration<double, std::milli>(
             std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

cudaDeviceProp properties() {
  const kernels::Card& card = runtime().card;
  const Multiprocessor multiprocessor(card);
  cudaDeviceProp properties;
  std::ranges::copy("Fovea's emulated " + card.name(), properties.name);
  properties.major = card.architecture / 10;
  properties.minor = card.architecture % 10;
  properties.totalGlobalMem = total_device_bytes();
  properties.multiProcessorCount = card.multiprocessors;
  properties.sharedMemPerBlockOptin = card.shared_bytes_per_block;
  properties.sharedMemPerMultiprocessor = multiprocessor.shared_bytes;
  properties.reservedSharedMemPerBlock = multiprocessor.reserved_bytes;
  properties.maxThreadsPerMultiProcessor = multiprocessor.warps * kWarpSize;
  properties.maxBlocksPerMultiProcessor = multiprocessor.blocks;
  return properties;
}

}  // namespace fovea::toolkit
