// Judges each memory access of one launch: is it in bounds, aligned, and free of races?
//
// Two accesses to a byte race if one is a write and nothing orders them. Only barriers order
// different threads, so a clock ticks at each barrier and every word of memory remembers who last
// wrote and read it, and when. Races are thus found whatever order the threads happened to run in.
#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "kernels/emulator/intrinsics.h"
#include "tensor/memory/emu_memory.h"

namespace fovea::kernels::emulator {

/// An access this near to shared memory is taken for a stray shared access.
constexpr size_t kSharedMargin = size_t{256} << 10;

struct Access {
  uintptr_t address;
  size_t size;
  size_t alignment;
  bool is_write;
  const void* code;  ///< Where the call to the emulator returns to, which gives the source line.
  const void* instruction = code;  ///< Tells a warp's accesses apart. Null ones are not counted.
};

std::string to_string(Dim3 size);

class Watcher {
 public:
  explicit Watcher(const Launch& launch);

  void begin_block(int64_t block, const std::byte* shared);
  void block_barrier() { block_barrier_time_ = ++clock_; }
  void warp_barrier(int thread) { warp_barrier_times_[thread / kWarpSize] = ++clock_; }

  /// Throws an Error that names the fault, the threads and their lines.
  void check(const Access& access, int thread);

  /// Shared memory that was just written, and whose readers something else keeps in order.
  void publish(size_t offset, size_t bytes);

  /// Of the access that was checked last.
  std::string describe(const Access& access) const;

  /// The bytes of global memory that have been read, plus those that have been written.
  int64_t touched_bytes() const;

 private:
  /// Who made an access, and when. Time 0 means that nobody has.
  struct Stamp {
    uint32_t block = 0;
    uint32_t thread = 0;
    uint32_t time = 0;
    int32_t code = 0;  ///< As a distance from the kernel's start, to keep histories small.
  };

  /// A write has to be ordered after all reads. Two are enough to tell: the oldest that may still
  /// race, and another from as far from it as possible.
  struct History {
    Stamp write;
    Stamp read;
    Stamp other_read;
  };

  struct Region {
    emu_memory::Range range;
    int cell_bytes_log2 = 2;  ///< A history for each word, until a narrower access comes.
    std::vector<History> cells;
  };

  Region& find_region(const Access& access);
  Region& find_tensor(const Access& access);
  static void halve_cells(Region& region);
  void record(History& history, const Access& access, const Region& region);
  void record_read(History& history) const;
  bool is_ordered(const Stamp& earlier) const;
  [[noreturn]] void fail_race(const Access& access, const Region& region, const Stamp& earlier,
                              std::string_view verb) const;
  std::string line_of(const Stamp& stamp) const;
  std::string describe(const Stamp& stamp) const;
  std::string describe(const Access& access, const Region& region) const;

  const Launch& launch_;
  emu_memory::Range arguments_;
  Region shared_;
  std::map<uintptr_t, Region> tensors_;
  Region* last_tensor_ = &shared_;
  Stamp now_;
  uint32_t clock_ = 1;
  uint32_t block_barrier_time_ = 0;
  std::array<uint32_t, kMaxBlockThreads / kWarpSize> warp_barrier_times_{};
};

}  // namespace fovea::kernels::emulator
