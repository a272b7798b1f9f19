// What emulated kernel code can ask of the block that runs it.
#pragma once

#include <bit>
#include <cstdint>

#include "kernels/emulator/emulator.h"

namespace fovea::kernels::emulator {

constexpr int kWarpSize = 32;
constexpr int kMaxBlockThreads = 1024;
constexpr unsigned kFullWarp = 0xFFFFFFFF;

template <class Action>
void for_each_lane(unsigned lanes, Action action) {
  for (; lanes != 0; lanes &= lanes - 1) action(std::countr_zero(lanes));
}

/// Threads pass a block's barrier only if they all wait at the same site. Fovea's kernels give its
/// line. A program's give its return address, which differs for each call of an inlined helper.
struct CallSite {
  const char* file = "";
  int line = 0;
  const void* code = nullptr;
  uint64_t turns = 0;  ///< A hash of how often each loop around it has gone round.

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
