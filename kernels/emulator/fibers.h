// A block's threads and their stacks. Only the files of Block include this.
#pragma once

#include <sys/mman.h>

#include <boost/context/fiber.hpp>

#include "kernels/emulator/block.h"

namespace fovea::kernels::emulator {

using Fiber = boost::context::fiber;

/// A fiber that is never destroyed. Destroying one unwinds its stack, which cannot be done from
/// inside a memory hook, so the threads of a failed block are simply overwritten by the next.
union FiberSlot {
  FiberSlot() : fiber() {}
  ~FiberSlot() {}  // NOLINT(modernize-use-equals-default): that would be deleted.
  Fiber fiber;
};

struct Block::Thread {
  State state;
  bool vote;
  bool has_reached_end;
  bool may_touch_tensors;
  unsigned met;     ///< The lanes of its last meeting.
  Meeting meeting;  ///< Its site is where the thread is, whatever it does there.
  Dim3 index;
  int proxy_fences;
  FiberSlot self;
  FiberSlot scheduler;
  const Mbarrier* awaited;
  uint64_t loop_turns;
  std::pair<uintptr_t, const void*> last_poll;
  CopyQueue copies;
  ProductQueue products;
};

/// Enough for one block, and kept for the next.
struct Block::Crew {
  Crew(size_t count, size_t stack_bytes)
      : stack_bytes(stack_bytes),
        threads(count),
        offered(count),
        shown(count),
        stacks(mmap(nullptr, mapped_bytes(), PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {
    if (stacks == MAP_FAILED) throw std::bad_alloc();
#ifdef MADV_NOHUGEPAGE
    madvise(stacks, mapped_bytes(), MADV_NOHUGEPAGE);  // Only the top of each stack is used.
#endif
  }
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew() { munmap(stacks, mapped_bytes()); }

  /// There is a spare stack below the first, for a thread that outgrows it to land on.
  size_t mapped_bytes() const { return (threads.size() + 1) * stack_bytes; }
  emu_memory::Range stack(int thread) const {
    return {reinterpret_cast<uintptr_t>(stacks) + (thread + 1) * stack_bytes, stack_bytes};
  }

  size_t stack_bytes;
  std::vector<Thread> threads;
  std::vector<Offer> offered;
  /// Copied when lanes meet, as one may make its next offer while another still reads the last.
  std::vector<Offer> shown;
  void* stacks;
};

}  // namespace fovea::kernels::emulator
