// Counts a program's work as a GPU would do it. Each thread leaves a trace of its basic blocks and
// accesses, and a warp's 32 traces are then replayed in step. Where lanes take different sides of a
// branch, each side runs alone until they join again.
#pragma once

#include "kernels/emulator/traffic.h"
#include "kernels/toolkit/counting/control_flow.h"

namespace fovea::toolkit {

using namespace kernels::emulator;

class LockstepCounter final : public TrafficCounter {
 public:
  LockstepCounter(Traffic& totals, int64_t block_threads)
      : TrafficCounter(totals), traces_(block_threads) {}

  void add(const Access& access, int thread, const Allocation* allocation) override;
  void step(const void* code, int thread) override;
  void waive_step(int thread) override;
  void settle() override;

 private:
  struct Noted {
    const void* code;
    uintptr_t address;
    const Allocation* allocation;
    uint8_t size;
    bool is_write;
    bool is_plain;
    bool is_atomic;
  };

  struct Step {
    int node;
    int accesses = 0;
    bool is_free = false;
  };

  struct Trace {
    int next_node() const { return step < steps.size() ? steps[step].node : ControlFlow::kExit; }

    std::vector<Step> steps;
    std::vector<Noted> accesses;
    size_t step = 0;  ///< These two say how far the replay has come.
    size_t access = 0;
  };

  /// One instruction of the basic block that is being replayed.
  struct Instruction {
    Noted first;
    unsigned lanes;
    WarpAccess accesses;
  };

  static unsigned lanes_at(const Trace* warp, unsigned lanes, int node);
  static bool can_join(const Instruction& low, const Instruction& high);
  void replay(Trace* warp, unsigned lanes, int until);
  void execute(Trace* warp, unsigned lanes, int node);
  void collect(const Noted& noted, int lane);
  bool join_a_pair();

  ControlFlow flow_;
  std::vector<Trace> traces_;
  std::vector<Instruction> instructions_;
  size_t noted_ = 0;
};

}  // namespace fovea::toolkit
