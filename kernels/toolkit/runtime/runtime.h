// The state of the library that a CUDA program links in place of NVIDIA's runtime.
#pragma once

#include <cuda_runtime.h>

#include <chrono>
#include <mutex>

#include "kernels/emulator/hooks.h"
#include "kernels/toolkit/findings.h"

// Only a function that the program calls itself has its line for a return address.
#define FOVEA_CALLER __builtin_return_address(0)

namespace fovea::toolkit {

using namespace kernels::emulator;

struct Runtime {
  std::recursive_mutex mutex;  ///< The program may call from several threads.
  kernels::Card card = card_named("sm_80");
  Program program;
  Findings findings;
  bool is_inspecting = false;
  std::vector<std::vector<Traffic>> traffic;  ///< Of each kernel in `findings`.

  cudaError_t last_error = cudaSuccess;
  /// Misuses of the API, with their errors. Each is a fault unless the program looks at it.
  std::vector<std::pair<cudaError_t, Fault>> unseen_errors;

  std::string kernel;  ///< The name of the one that is running.
};

Runtime& runtime();

/// The address of the basic block that this thread of the program entered last.
inline constinit thread_local const void* last_step = nullptr;

// In verdict.cpp.
void warn(const Fault& fault);
/// Prints the fault, writes the findings and ends the program.
[[noreturn]] void end_with(const Fault& fault);
/// The same for host code. The message goes on from "the host at LINE".
[[noreturn]] void end_on_host(const char* kind, const void* code, const std::string& what_it_does);
/// Sets the last error and returns it.
cudaError_t misuse(cudaError_t error, const char* kind, const void* code,
                   const std::string& details);
void mark_as_seen(cudaError_t error);

/// In launch.cpp. A kernel may take a reference to threadIdx and the like.
void declare_indices();

// In limits.cpp.
void watch_for_crashes();
void set_time_limit(double seconds);
/// A block has begun, so the program does not hang.
void note_progress();

// In memory.cpp.
void check_host_access(const Access& access);
void wait_for_device();
/// With no bytes, the block has been freed.
void note_host_block(void* block, size_t bytes);
void* allocate_in_kernel(size_t bytes);
void free_in_kernel(void* block, const void* code);

}  // namespace fovea::toolkit
