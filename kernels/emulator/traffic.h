// Counts memory sectors and bank conflicts.
//
// A GPU runs an instruction for a warp's 32 lanes at once, and the emulator runs them one by one.
// So the nth time that each lane reaches an instruction is taken to be one access by the warp.
#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "kernels/emulator/traffic_counts.h"
#include "kernels/emulator/watcher.h"

namespace fovea::kernels::emulator {

class TrafficCounter {
 public:
  explicit TrafficCounter(Traffic& totals) : totals_(totals) {}

  /// An access of no bytes keeps a lane that sits out in step with the others.
  void add(const Access& access, int thread, bool is_shared);
  void add_barrier(CallSite site);
  void add_mma() { totals_.mma_instructions += 1; }

  /// Counts the accesses so far. Call it when all lanes have caught up.
  void settle();

 private:
  struct Together {
    const void* code;
    WarpAccess lanes;
  };

  Traffic& totals_;
  std::map<std::pair<int, const void*>, int> visits_;  ///< By thread and instruction.
  /// By whether it is in shared memory, warp, instruction and visit.
  std::map<std::tuple<bool, int, const void*, int>, Together> accesses_;
};

}  // namespace fovea::kernels::emulator
