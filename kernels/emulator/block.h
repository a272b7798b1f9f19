// One thread block. Each CUDA thread is a fiber that runs until it ends or has to wait for
// others, at a barrier or a warp operation. A block stays on one thread of the host.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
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

inline Offer offer_of(uint64_t value) {
  return {static_cast<uint32_t>(value), static_cast<uint32_t>(value >> 32)};
}

/// A warp operation. Since sm_70, the lanes of a mask may reach one on different lines.
struct Meeting {
  enum class Kind : uint8_t {
    Barrier,
    Shuffle,
    Vote,
    WholeWarp,  ///< Such as mma, which every lane must reach at one site.
    Whoever,    ///< For __activemask(): the lanes that happen to be at one site.
  };

  Kind kind = Kind::Barrier;
  unsigned mask = kFullWarp;
  CallSite site = {};
};

/// What came of a meeting.
struct Gathering {
  /// A lane that took no part gives poison.
  uint64_t from(int lane) const {
    return (lanes >> lane & 1) != 0 ? uint64_t{offers[lane][1]} << 32 | offers[lane][0] : ~0ULL;
  }

  const Offer* offers;
  unsigned lanes;
};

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
  Mbarrier(int arrivals, size_t threads)
      : arrivals(arrivals), phases_seen(threads), arriving(threads), ended(threads) {}

  int arrivals;  ///< That each phase needs.
  int arrived = 0;
  int awaited_bytes = 0;
  int phase = 0;                 ///< How many have ended.
  std::vector<int> phases_seen;  ///< By each thread.
  VectorClock arriving;          ///< What this phase's arrivals know of.
  VectorClock ended;             ///< What those of the phases before it did.
};

/// Sets variables threadIdx and blockIdx: a program's own, or for Fovea's kernels two for gdb.
void show_indices(Dim3 thread, Dim3 block);

/// The shared memory that the launch asks for, on this thread of the host.
std::byte* shared_window(const Launch& launch);

class Block {
 public:
  /// `watcher` and `counter` may be null. `turn` varies the order of the threads.
  Block(const Launch& launch, int64_t index, uint64_t turn, Watcher* watcher,
        TrafficCounter* counter);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block();

  /// Returns false if the block waits for others, and must be run again. Throws the first Fault.
  bool run();
  /// Where all its threads wait for the grid, if they do.
  std::optional<CallSite> grid_barrier() const;
  void pass_grid_barrier();

  /// The block whose kernel code is running on this host thread; null in any other code.
  static constinit thread_local Block* running;

  // What the running thread can do.
  const Launch& launch() const { return launch_; }
  Dim3 block_index() const { return block_index_; }
  Dim3 thread_index() const;
  std::byte* shared_memory() const { return shared_; }
  /// Returns how many threads voted yes.
  int sync_block(CallSite site, bool vote = false);
  void sync_grid(CallSite site);
  Gathering meet(const Meeting& meeting, const Offer& offer);
  /// Waits for the warp, and returns what each of its 32 lanes offered.
  const Offer* share(unsigned mask, const Offer& offer, CallSite site) {
    return meet({Meeting::Kind::WholeWarp, mask, site}, offer).offers;
  }
  void fence(bool is_device_wide) { watcher_->ordering().fence(current_, is_device_wide); }
  /// Lets the others run, as this thread may be waiting for one of them to write the address.
  void yield(uintptr_t address, const void* code);
  /// A program's thread enters a basic block.
  void step(const void* code);
  uint64_t& loop_turns();
  void reach_end();
  int thread() const { return current_; }
  int lane() const { return current_ % kWarpSize; }
  int warp() const { return current_ / kWarpSize; }
  void wait_for_earlier_kernels();
  void access(const Access& access);
  bool is_local(uintptr_t address) const { return address - stack_.begin < stack_.bytes; }
  bool is_shared(const void* address) const;
  CopyQueue& copies();
  ProductQueue& products();
  void fence_shared_writes();
  /// Whether the last thread to write this chunk of shared memory has passed a proxy fence since.
  bool is_fenced(size_t address) const;
  std::map<const void*, Mbarrier>& mbarriers() { return mbarriers_; }
  /// Only a thread that has seen the current phase end may touch this chunk of shared memory.
  void hand_to_mbarrier(const std::byte* chunk, const Mbarrier& barrier);
  void wait_at_mbarrier(const Mbarrier& barrier, const void* code);
  /// Null if memory is not watched.
  Ordering* ordering() const { return watcher_ != nullptr ? &watcher_->ordering() : nullptr; }
  void wake_mbarrier_waiters();
  TrafficCounter* counter() const { return counter_; }

  /// These end the launch. The last goes on from "thread T of block B at LINE".
  void fault(const std::string& message);
  void fault(const Fault& fault);
  void fault(const char* kind, const void* code, std::string_view what_it_does);
  /// Of all but the running one, as in "; thread (32, 0, 0) waits at a.cu:7, like 31 more".
  std::string describe_threads() const;
  std::string describe_running(const void* code) const;

 private:
  struct Thread;
  struct Crew;
  enum class State : uint8_t {
    Ready,
    AtBlockBarrier,
    AtGridBarrier,
    AtWarpMeeting,
    AtMbarrier,
    Finished,
  };

  struct SharedWrite {
    int thread = 0;
    int fences_before = -1;
    const Mbarrier* barrier = nullptr;  ///< If TMA wrote it.
    int phase = 0;
  };

  static std::vector<std::unique_ptr<Crew>>& idle_crews();
  const Allocation* watch(const Access& access);
  void start_thread(int thread);
  void run_round();
  void resume(int thread);
  void wait(State state);
  void wait_for_block(State state, CallSite site);
  const Thread* common_barrier(State state) const;
  bool release_block();
  bool release_warp(int first);
  void gather(int first, unsigned lanes, bool is_everyone);
  bool release_waiters();

  // In standstill.cpp.
  [[noreturn]] void fail_divergent() const;
  void warn_if_skipped(const CallSite& barrier) const;
  [[noreturn]] void fail_at_mbarrier() const;
  std::string describe_state(int thread) const;

  const Launch& launch_;
  int64_t index_;
  Dim3 block_index_;
  int thread_count_;
  uint64_t round_;
  Watcher* watcher_;
  Watcher::BlockState watched_;
  TrafficCounter* counter_;
  std::unique_ptr<Crew> crew_;
  Thread* threads_;
  std::byte* shared_;
  std::vector<SharedWrite> shared_writes_;  ///< The last to each 16 bytes, if watched.
  std::map<const void*, Mbarrier> mbarriers_;
  bool has_woken_ = false;
  bool has_yielded_ = false;
  bool has_polled_ = false;
  int current_ = 0;
  emu_memory::Range stack_;  ///< Of the running thread.
  int finished_ = 0;
  int votes_ = 0;
  std::exception_ptr fault_;
};

}  // namespace fovea::kernels::emulator
