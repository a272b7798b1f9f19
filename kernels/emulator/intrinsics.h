// What emulated kernel code can ask of the block that runs it.
#pragma once

#include <cstdint>

#include "kernels/emulator/emulator.h"

namespace fovea::kernels::emulator {

constexpr int kWarpSize = 32;
constexpr int kMaxBlockThreads = 1024;
constexpr unsigned kFullWarp = 0xFFFFFFFF;

/// Threads meet only if they wait at the same line.
struct CallSite {
  const char* file = "";
  int line = 0;

  bool operator==(const CallSite&) const = default;
};

Dim3 thread_index();
Dim3 block_index();
Dim3 block_size();
Dim3 grid_size();
int lane_index();
void* shared_memory_base();

void wait_for_earlier_kernels();
void sync_block(CallSite site);
void sync_warp(unsigned mask, CallSite site);
/// Offers a value to the warp and returns the one that `source_lane` offered.
uint64_t exchange(unsigned mask, uint64_t value, int source_lane, CallSite site);

float atomic_add(float* address, float value);
int atomic_add(int* address, int value);
int atomic_or(int* address, int value);

}  // namespace fovea::kernels::emulator
