// An access to memory, and the memory that it falls in.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "kernels/emulator/fault.h"
#include "tensor/memory/emu_memory.h"

namespace fovea::kernels::emulator {

/// All but plain accesses may meet each other with no barrier between.
enum class Manner : uint8_t {
  Plain,
  Volatile,
  Exchange,  ///< This and the rest are atomic.
  Sum,
  Update,  ///< A minimum, a maximum or an operation on bits.
  CompareAndSwap,
};

struct Access {
  uintptr_t address;
  size_t size;
  size_t alignment;  ///< 1 for a struct or a memcpy.
  bool is_write;
  const void* code;  ///< Where the call to the emulator returns to, which gives the source line.
  const void* instruction = code;  ///< Tells a warp's accesses apart. Null ones are not counted.
  Manner manner = Manner::Plain;
};

inline char* bytes_at(uintptr_t address) {
  return reinterpret_cast<char*>(address);  // NOLINT(performance-no-int-to-ptr)
}

enum class Space : uint8_t { Global, Shared, Constant };

/// The type of an array's items. Its alignment decides how wide nvcc's loads and stores are.
struct Element {
  size_t bytes = 0;  ///< 0 if the type is unknown.
  size_t alignment = 0;
};

/// A program's new memory holds this NaN, which no arithmetic gives.
constexpr uint32_t kUnwrittenWord = 0xFFD5A7C3;

struct Allocation {
  emu_memory::Range range;
  std::string name;
  Space space = Space::Global;
  Element element = {};
  /// For each byte, the Program::period of its last write, or 0. Empty if it starts with a value.
  std::vector<uint8_t> written = {};
  bool is_host_visible = false;
  bool is_freed = false;
};

/// What a launch has besides if it comes from a program that `fovea cuda` compiled.
struct Program {
  /// The last allocation that starts at or before the address, or null.
  Allocation* before(uintptr_t address) {
    const auto after = allocations.upper_bound(address);
    return after == allocations.begin() ? nullptr : &std::prev(after)->second;
  }

  std::map<uintptr_t, Allocation> allocations;
  std::vector<emu_memory::Range> read_only;  ///< String literals, constants and virtual tables.
  std::vector<uintptr_t>
      host_arguments;         ///< Of this launch. Even constants there are out of reach.
  bool allows_races = false;  ///< They are then warnings.
  std::byte* dynamic_shared = nullptr;
  uint8_t period = 2;  ///< It changes whenever the host waits for the device. 1 is long ago.
  int64_t bytes_to_host = 0;
  std::function<void(const Fault&)> warn;
  std::set<const void*> warned;  ///< The barriers and shuffles that have had their warning.
};

}  // namespace fovea::kernels::emulator
