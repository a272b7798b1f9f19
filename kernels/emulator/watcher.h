// Judges each memory access of one launch: is it in bounds, aligned, and free of races?
//
// Two accesses to a byte race if one is a write and nothing orders them. So every word of memory
// remembers who last wrote and read it, and when.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "kernels/emulator/ordering.h"

namespace fovea::kernels::emulator {

/// An access this near to shared memory is taken for a stray shared access.
constexpr size_t kSharedMargin = size_t{256} << 10;

class Watcher {
  /// A write has to be ordered after all reads. Two are enough to tell: the oldest that may still
  /// race, and another from as far from it as possible. Atomics, which need no order among
  /// themselves either, are kept as reads are.
  struct History {
    Stamp write;
    Stamp read;
    Stamp other_read;
  };

  struct Region {
    emu_memory::Range range;
    Allocation* allocation = nullptr;
    int cell_bytes_log2 = 2;  ///< A history for each word, until a narrower access comes.
    std::vector<History> cells = {};
    std::string saved = {};  ///< Of shared memory, while another block has its address.
  };

 public:
  /// What is remembered of one block while it lives.
  struct BlockState {
    Ordering::Clocks clocks;
    std::map<uintptr_t, Region> shared;
  };

  Watcher(const Launch& launch, std::byte* shared);

  /// A block starts or goes on. All have their shared memory at the same addresses, so it is put
  /// aside when one pauses.
  void enter(BlockState& block);
  void pause();

  Ordering& ordering() { return ordering_; }

  /// Throws a Fault that names the threads and their lines. The result is null for the kernel's
  /// arguments and for constants of the compiler's.
  const Allocation* check(const Access& access, int thread);

  /// Call it when a thread stops. A store that raced is judged once its value can be seen.
  void settle() {
    if (racing_store_) judge_racing_store();
  }

  /// Shared memory that was just written, and whose readers something else keeps in order.
  void publish(size_t offset, size_t bytes);

  /// Of the access that was checked last.
  std::string describe(const Access& access) const;

  /// The bytes of global memory that have been read, plus those that have been written.
  int64_t touched_bytes() const;
  /// The most that a block has used, in `__shared__` arrays of a fixed size.
  size_t static_shared_bytes() const { return static_shared_bytes_; }

 private:
  struct RacingStore {
    Access access;
    const Region* region;
    Stamp earlier;
    Stamp now;
    std::string bytes_before;
  };

  Region& find_region(const Access& access);
  // What is rare stays out of line, so that the rest can be inlined into the hook.
  [[gnu::noinline]] Region& open_region(const Access& access);
  Allocation* find_allocation(const Access& access);
  Allocation* allocation_before(uintptr_t address);
  bool is_read_only(const Access& access) const;
  void check_allocation(const Access& access, Allocation& allocation) const;
  void check_written(const Access& access, const Region& region) const;
  [[gnu::noinline]] static void halve_cells(Region& region);
  void record(History& history, Stamp now, const Access& access, const Region& region);
  void record_read(History& history, Stamp now) const;

  // In verdicts.cpp.
  [[noreturn, gnu::noinline]] void fail_stray(const Access& access);
  [[noreturn, gnu::noinline]] void fail_in(const char* kind, const Access& access,
                                           const Allocation& allocation,
                                           std::string_view remark = "") const;
  [[noreturn, gnu::noinline]] void fail_misaligned(const Access& access,
                                                   const Allocation& allocation,
                                                   size_t alignment) const;
  [[gnu::noinline]] void judge_race(const Access& access, const Region& region,
                                    const Stamp& earlier);
  [[gnu::noinline]] void judge_racing_store();
  Fault race(const Access& access, const Region& region, const Stamp& earlier,
             std::string_view remark = "") const;
  void warn_once(const Access& access, const Region& region, const Stamp& earlier,
                 std::string_view remark);
  std::string describe(const Stamp& stamp) const;
  std::string describe(const Access& access, const Allocation& allocation) const;

  const Launch& launch_;
  emu_memory::Range arguments_;
  Allocation dynamic_shared_;
  std::map<uintptr_t, Allocation> tensors_;
  std::map<uintptr_t, Region> global_;
  BlockState* block_ = nullptr;
  Region nowhere_;
  std::array<Region*, 4> recent_{};
  Ordering ordering_;
  Stamp now_;
  std::optional<RacingStore> racing_store_;
  std::set<std::pair<const void*, std::string_view>> warned_;
  size_t static_shared_bytes_ = 0;
};

}  // namespace fovea::kernels::emulator
