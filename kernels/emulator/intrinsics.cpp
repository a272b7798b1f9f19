#include "kernels/emulator/intrinsics.h"

#include <atomic>

#include "kernels/emulator/block.h"

namespace fovea::kernels::emulator {

namespace {

template <class T>
[[gnu::always_inline]] inline std::atomic_ref<T> atomically(T* address, Manner manner) {
  Block::running->access({reinterpret_cast<uintptr_t>(address), sizeof(T), sizeof(T), true,
                          __builtin_return_address(0), __builtin_return_address(0), manner});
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
void sync_warp(unsigned mask, CallSite site) {
  Block::running->meet({Meeting::Kind::Barrier, mask, site}, {});
}

uint64_t exchange(unsigned mask, uint64_t value, int source_lane, CallSite site) {
  return Block::running->meet({Meeting::Kind::Shuffle, mask, site}, offer_of(value))
      .from(source_lane);
}

float atomic_add(float* address, float value) {
  return atomically(address, Manner::Sum).fetch_add(value);
}
int atomic_add(int* address, int value) {
  return atomically(address, Manner::Sum).fetch_add(value);
}
int atomic_or(int* address, int value) {
  return atomically(address, Manner::Update).fetch_or(value);
}

}  // namespace fovea::kernels::emulator
