// A launch as a whole: whether a card takes it, how many blocks it holds, and running them.
#pragma once

#include "kernels/emulator/traffic.h"
#include "kernels/emulator/watcher.h"

namespace fovea::kernels::emulator {

/// What one multiprocessor holds at a time, registers aside.
struct Multiprocessor {
  explicit Multiprocessor(const Card& card);

  int resident_blocks(int64_t block_threads, size_t block_shared_bytes) const;
  /// The share of its warps that such blocks fill.
  double occupancy(int64_t block_threads, size_t block_shared_bytes) const;

  int warps;
  int blocks;
  size_t reserved_bytes;  ///< Of shared memory, for each block.
  size_t shared_bytes;
};

/// Throws a Fault unless the card would take the launch.
void check_limits(const Launch& launch, const Card& card);

/// Runs one block after another. One that waits for others stays while they start, as long as the
/// card has room. `counter` may be null. An odd `turn` runs them backwards.
void run_watched(const Launch& launch, const Card& card, uint64_t turn, Watcher& watcher,
                 TrafficCounter* counter);

}  // namespace fovea::kernels::emulator
