// Every CUDA file includes this, and compiles twice: with nvcc, and as C++ for the emulator.
// Launches and shared memory go through the wrappers here; the rest is ordinary CUDA.
//
// Code in .cuh headers sits in `inline namespace FOVEA_GPU`, which keeps the two compilations
// apart at link time. A .cu file uses an anonymous namespace.
#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/op.h"
#include "kernels/runtime/card.h"

#ifdef __CUDACC__
#define FOVEA_GPU gpu
#else
#define FOVEA_GPU emu
#include "kernels/emulator/cuda_language.h"
#endif

namespace fovea::kernels {
inline namespace FOVEA_GPU {

struct Geometry {
  /// Lets the kernel start while the one before it still runs, which hides the gap between small
  /// launches. It must then call wait_for_earlier_kernels() before it touches global memory.
  Geometry early() const { return {grid, block, shared_bytes, true}; }

  dim3 grid;
  dim3 block;
  size_t shared_bytes = 0;
  bool starts_early = false;
};

#ifdef __CUDACC__

constexpr Device kThisDevice = Device::Cuda;

/// Throws an Error unless the status is cudaSuccess.
void check_cuda(cudaError_t status);
void note_resources(const void* kernel, dim3 block, size_t shared_bytes);

/// The block's shared memory, as a T. The launch must ask for sizeof(T) bytes.
template <class T>
__device__ T& shared_memory() {
  extern __shared__ __align__(1024) unsigned char shared_bytes[];
  return *reinterpret_cast<T*>(shared_bytes);
}

/// CUDA calls this programmatic dependent launch. Cards before sm_90 never start a kernel early.
__device__ __forceinline__ void wait_for_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// Once every block has called this or ended, the next kernel may start, if it can start early.
__device__ __forceinline__ void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

template <class... Parameters>
void launch(void (*kernel)(Parameters...), const Geometry& geometry, const Context& context,
            std::type_identity_t<Parameters>... arguments) {
  cudaGetLastError();  // A library's failed call may have left an error that is not this launch's.
  if (geometry.shared_bytes > 48 * 1024) {  // Anything more has to be asked for.
    check_cuda(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                    static_cast<int>(geometry.shared_bytes)));
  }
  if (resource_notes != nullptr)
    note_resources(reinterpret_cast<const void*>(kernel), geometry.block, geometry.shared_bytes);
  cudaLaunchAttribute early{cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = 1;
  const bool is_early = geometry.starts_early && card_of(kThisDevice).starts_kernels_early;
  const cudaLaunchConfig_t config{geometry.grid,
                                  geometry.block,
                                  geometry.shared_bytes,
                                  static_cast<cudaStream_t>(context.stream),
                                  &early,
                                  is_early};
  check_cuda(cudaLaunchKernelEx(&config, kernel, arguments...));
}

#else

constexpr Device kThisDevice = Device::Emu;

using emulator::wait_for_earlier_kernels;
inline void let_next_kernel_start() {}

template <class T>
T& shared_memory() {
  return *static_cast<T*>(emulator::shared_memory_base());
}

template <class... Parameters>
void launch(void (*kernel)(Parameters...), const Geometry& geometry, const Context& context,
            std::type_identity_t<Parameters>... arguments) {
  static_assert((std::is_trivially_copyable_v<Parameters> && ...),
                "a kernel's arguments are copied to the device byte by byte");
  const auto call = [kernel, arguments...] { kernel(arguments...); };
  const auto thread_main = [](const void* erased) { (*static_cast<decltype(&call)>(erased))(); };
  emulator::run_grid({geometry.grid, geometry.block, geometry.shared_bytes, thread_main,
                      std::make_shared<decltype(call)>(call), sizeof(call),
                      reinterpret_cast<const void*>(kernel), context.bytes, geometry.starts_early,
                      FOVEA_HAS_HOOKS});
}

#endif

constexpr int kBlockThreads = 256;
constexpr int kWarpThreads = 32;
constexpr unsigned kAllLanes = 0xFFFFFFFF;

/// Calls `action` with a value of the C++ type that stores `dtype`, to choose a kernel's template.
template <class Action>
void with_storage(DType dtype, Action action) {
  if (dtype == DType::BF16) return action(BF16{});
  if (dtype == DType::F16) return action(F16{});
  action(float{});
}

/// Whether 16-byte accesses can start here. A view of a tensor's rows may start anywhere.
inline bool is_aligned(const void* address) {
  return reinterpret_cast<uintptr_t>(address) % 16 == 0;
}

template <class Op>
bool operands_are_aligned(Op call) {
  const Operands operands = call.operands();
  for (const auto* tensors : {&operands.inputs, &operands.outputs}) {
    for (const Tensor* tensor : *tensors) {
      if (*tensor && tensor->size() > 1 && !is_aligned(tensor->raw_data())) return false;
    }
  }
  return true;
}

/// A grid's side. A count past 32 bits saturates, so that the launch is refused, not cut short.
inline unsigned blocks_for(int64_t count, int64_t per_block) {
  const int64_t blocks = ceil_div(count, per_block);
  return blocks > UINT32_MAX ? UINT32_MAX : static_cast<unsigned>(blocks);
}

/// For a kernel that gives each of `count` items a thread, which finds it with thread_item().
inline Geometry thread_each(int64_t count) {
  return {blocks_for(count, kBlockThreads), kBlockThreads};
}

__device__ inline int64_t thread_item() {
  return int64_t{blockIdx.x} * kBlockThreads + threadIdx.x;
}

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
