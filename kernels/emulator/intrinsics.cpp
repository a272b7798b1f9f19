#include "kernels/emulator/intrinsics.h"

#include <atomic>

#include "kernels/emulator/block.h"

namespace fovea::kernels::emulator {

namespace {

/// To the watcher an atomic is a read: it races with a plain write, and not with another atomic.
template <class T>
[[gnu::always_inline]] inline std::atomic_ref<T> atomically(T* address) {
  Block::running->access({reinterpret_cast<uintptr_t>(address), sizeof(T), sizeof(T), false,
                          __builtin_return_address(0)});
  return std::atomic_ref<T>(*address);
}

}  // namespace

Dim3 thread_index() { return Block::running->thread_index(); }
Dim3 block_index() { return Block::running->block_index(); }
Dim3 block_size() { return Block::running->launch().block; }
Dim3 grid_size() { return Block::running->launch().grid; }
int lane_index() { return Block::running->lane(); }
void* shared_memory_base() { return Block::running->shared_memory(); }

void wait_for_earlier_kernels() { Block::running->wait_for_earlier_kernels(); }
void sync_block(CallSite site) { Block::running->sync_block(site); }
void sync_warp(unsigned mask, CallSite site) { Block::running->sync_warp(mask, site); }

uint64_t exchange(unsigned mask, uint64_t value, int source_lane, CallSite site) {
  const Offer mine{static_cast<uint32_t>(value), static_cast<uint32_t>(value >> 32)};
  const Offer& theirs = Block::running->share(mask, mine, site)[source_lane];
  return uint64_t{theirs[1]} << 32 | theirs[0];
}

float atomic_add(float* address, float value) { return atomically(address).fetch_add(value); }
int atomic_add(int* address, int value) { return atomically(address).fetch_add(value); }
int atomic_or(int* address, int value) { return atomically(address).fetch_or(value); }

}  // namespace fovea::kernels::emulator
