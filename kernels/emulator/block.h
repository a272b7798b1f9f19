// One thread block. Each CUDA thread is a fiber that runs until it ends or has to wait for
// others, at a barrier or a warp operation. A block stays on one thread of the host.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "kernels/emulator/emulator.h"
#include "kernels/emulator/intrinsics.h"
#include "kernels/emulator/traffic.h"
#include "kernels/emulator/warpgroup.h"
#include "kernels/emulator/watcher.h"

namespace fovea::kernels::emulator {

/// What one lane shows to the others in a warp operation.
using Offer = std::array<uint32_t, 12>;

/// A cp.async that has been issued. Its bytes land only when the thread waits for its group.
struct PendingCopy {
  void* to;
  std::array<std::byte, 16> bytes;
  int group;
};

struct CopyQueue {
  std::vector<PendingCopy> pending;
  int committed_groups = 0;
};

struct Mbarrier {
  int arrivals = 0;  ///< That each phase needs.
  int arrived = 0;
  int awaited_bytes = 0;
  int phase = 0;                 ///< How many have ended.
  std::vector<int> phases_seen;  ///< By each thread.
};

/// Sets fovea::threadIdx and fovea::blockIdx, which only gdb reads.
void show_to_debugger(Dim3 thread, Dim3 block);

class Block {
 public:
  /// `watcher` and `counter` may be null.
  Block(const Launch& launch, int64_t index, Watcher* watcher, TrafficCounter* counter);

  /// `turn` varies the order of the threads. Throws an Error at the first fault.
  void run(uint64_t turn);

  /// The block whose kernel code is running on this host thread; null in any other code.
  static constinit thread_local Block* running;

  // What the running thread can do.
  const Launch& launch() const { return launch_; }
  Dim3 block_index() const { return block_index_; }
  Dim3 thread_index() const;
  std::byte* shared_memory() const { return shared_; }
  void sync_block(CallSite site);
  void sync_warp(unsigned mask, CallSite site);
  /// Waits for the warp, and returns what each of its 32 lanes offered.
  const Offer* share(unsigned mask, const Offer& offer, CallSite site);
  int thread() const { return current_; }
  int lane() const { return current_ % kWarpSize; }
  int warp() const { return current_ / kWarpSize; }
  void wait_for_earlier_kernels();
  void access(const Access& access);
  bool is_shared(const void* address) const;
  CopyQueue& copies();
  ProductQueue& products();
  void fence_shared_writes();
  /// Whether the last thread to write this chunk of shared memory has passed a proxy fence since.
  bool is_fenced(size_t address) const;
  std::map<const void*, Mbarrier>& mbarriers() { return mbarriers_; }
  /// Only a thread that has seen the current phase end may touch this chunk of shared memory.
  void hand_to_mbarrier(const std::byte* chunk, const Mbarrier& barrier);
  void wait_at_mbarrier();
  void wake_mbarrier_waiters();
  TrafficCounter* counter() const { return counter_; }
  /// Ends the launch with an error.
  void fault(std::string message);

 private:
  struct Thread;
  enum class State : uint8_t { Ready, AtBlockBarrier, AtWarpMeeting, AtMbarrier, Finished };

  struct SharedWrite {
    int thread = 0;
    int fences_before = -1;
    const Mbarrier* barrier = nullptr;  ///< If TMA wrote it.
    int phase = 0;
  };

  static Thread* thread_pool();
  void watch(const Access& access);
  void start_thread(int thread);
  void resume(int thread);
  void wait(State state, CallSite site);
  void meet_warp(unsigned mask, CallSite site);
  bool release(int first, int end, State state);
  bool release_waiters();

  [[noreturn]] void fail_divergent() const;
  std::string describe_state(int thread) const;

  const Launch& launch_;
  int64_t index_;
  Dim3 block_index_;
  int thread_count_;
  Watcher* watcher_;
  TrafficCounter* counter_;
  Thread* threads_;
  /// Two sets: a thread may make its next offer while a slower one still reads the last.
  std::array<Offer*, 2> offers_;
  std::byte* shared_;
  std::vector<SharedWrite> shared_writes_;  ///< The last to each 16 bytes, if watched.
  std::map<const void*, Mbarrier> mbarriers_;
  bool has_woken_ = false;
  int current_ = 0;
  int finished_ = 0;
  std::string fault_;
};

}  // namespace fovea::kernels::emulator
