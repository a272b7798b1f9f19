// Counts what warps do. A GPU runs an instruction for a warp's 32 lanes at once, and the emulator
// runs them one by one, so a counter must work out which accesses belong together.
#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "kernels/emulator/access.h"
#include "kernels/emulator/intrinsics.h"

namespace fovea::kernels::emulator {

class TrafficCounter {
 public:
  explicit TrafficCounter(Traffic& totals) : totals_(totals) {}
  virtual ~TrafficCounter() = default;

  /// With no allocation, it only keeps a lane that sits out in step with the others.
  virtual void add(const Access& access, int thread, const Allocation* allocation) = 0;
  /// A thread enters a basic block.
  virtual void step(const void* /*code*/, int /*thread*/) {}
  virtual void waive_step(int /*thread*/) {}
  /// Counts the accesses so far. Call it when all lanes have caught up.
  virtual void settle() = 0;

  void add_barrier(CallSite site, int warps);
  void add_mma() { totals_.mma_instructions += 1; }
  void add_counts(const void* code, const Counts& counts);

 protected:
  /// An access that a warp makes together.
  struct Together {
    const void* code;
    Space space;
    bool is_atomic;
    WarpAccess lanes = {};
  };

  void count(const Together& access);

 private:
  Traffic& totals_;
};

/// For Fovea's kernels: the nth time that each lane reaches an instruction is one access.
class VisitCounter final : public TrafficCounter {
 public:
  using TrafficCounter::TrafficCounter;

  void add(const Access& access, int thread, const Allocation* allocation) override;
  void settle() override;

 private:
  std::map<std::pair<int, const void*>, int> visits_;  ///< By thread and instruction.
  /// By memory, warp, instruction and visit.
  std::map<std::tuple<Space, int, const void*, int>, Together> accesses_;
};

}  // namespace fovea::kernels::emulator
