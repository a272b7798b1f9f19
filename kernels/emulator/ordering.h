// Which accesses of a launch are sure to come before which others: the happens-before relation.
//
// A clock ticks at each barrier and fence, and each access is stamped with its thread and the time.
// So a race is found whatever order the threads happened to run in.
#pragma once

#include <array>
#include <map>
#include <tuple>
#include <vector>

#include "kernels/emulator/access.h"
#include "kernels/emulator/intrinsics.h"

namespace fovea::kernels::emulator {

/// Who made an access, how and when. Time 0 means that nobody has.
struct Stamp {
  uint32_t block = 0;
  uint16_t thread = 0;
  Manner manner = Manner::Plain;
  bool is_write = false;
  uint32_t time = 0;
  int32_t code = 0;  ///< As a distance from the kernel's start, to keep histories small.
};

/// For each thread of a block, the time before which its accesses are known of.
using VectorClock = std::vector<uint32_t>;

class Ordering {
 public:
  struct Fence {
    int thread;
    bool is_device_wide;
    std::array<uint32_t, 3> times;  ///< Its own, and its warp's and its block's last barriers'.
  };

  /// What one block has been through.
  struct Clocks {
    uint32_t block = 0;
    uint32_t barrier = 0;
    std::array<uint32_t, kMaxBlockThreads / kWarpSize> warp_barriers{};
    /// When each thread last met each lane of its warp. Empty until a partial mask is used.
    std::vector<std::array<uint32_t, kWarpSize>> meetings;
    std::array<uint32_t, kMaxBlockThreads / kWarpSize> acquired{};
    std::vector<VectorClock> learnt;  ///< By each thread, from mbarriers. Empty until then.
    std::vector<Fence> fences;        ///< That no flag has followed yet.
  };

  void enter(Clocks& clocks) { clocks_ = &clocks; }
  uint32_t time() const { return clock_; }

  void grid_barrier() { grid_barrier_ = ++clock_; }
  void block_barrier();
  void warp_barrier(int warp, unsigned lanes);

  /// A thread that arrives at an mbarrier leaves there all that it knows of, and one that has
  /// waited for the mbarrier learns it.
  void arrive(int thread, VectorClock& left);
  void learn(int thread, const VectorClock& left);

  // A thread can also hand data on without a barrier. It writes the data, passes a fence, and sets
  // a flag with a volatile or atomic write, which is a release. Another thread then reads a flag,
  // which is an acquire. Any flag counts: the emulator does not ask whether it was the same one.
  void fence(int thread, bool is_device_wide);
  [[gnu::noinline]] void release(int thread);
  void acquire(int thread) { clocks_->acquired[thread / kWarpSize] = clock_; }

  /// Whether `earlier` comes before what this thread of the entered block does now.
  bool is_ordered(const Stamp& earlier, uint32_t thread) const {
    if (earlier.time < grid_barrier_) return true;
    if (earlier.block == clocks_->block &&
        (earlier.thread == thread || earlier.time < clocks_->barrier))
      return true;
    return has_met(earlier, thread) || (!releases_.empty() && was_released(earlier, thread));
  }

 private:
  struct Release {
    uint32_t covers;  ///< The accesses before this time.
    uint32_t time;
  };

  /// A block, whether others can see it, and a thread, a warp or the whole block.
  using Releaser = std::tuple<uint32_t, bool, int>;

  bool has_met(const Stamp& earlier, uint32_t thread) const;
  [[gnu::noinline]] bool was_released(const Stamp& earlier, uint32_t thread) const;

  Clocks* clocks_ = nullptr;
  uint32_t clock_ = 1;
  uint32_t grid_barrier_ = 1;
  std::map<Releaser, std::vector<Release>> releases_;
};

}  // namespace fovea::kernels::emulator
