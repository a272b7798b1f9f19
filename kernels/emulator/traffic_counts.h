// How well a launch used memory, counted for each access that a warp makes together.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace fovea::kernels::emulator {

constexpr size_t kSectorBytes = 32;  ///< Global memory moves in whole sectors.
constexpr size_t kBanks = 32;        ///< Shared memory gives one word from each bank in a turn.
constexpr size_t kBankBytes = 4;

struct Counts {
  Counts& operator+=(const Counts& other);

  int64_t sectors_touched = 0;
  int64_t sectors_needed = 0;  ///< If the same bytes had lain side by side.
  int64_t bytes_used = 0;
  int64_t shared_accesses = 0;
  int64_t bank_conflicts = 0;  ///< Extra turns, because lanes wanted different words of one bank.
  int64_t barriers = 0;        ///< One for each block that passes a __syncthreads().
};

struct LaneAccess {
  int lane;
  uintptr_t address;
  size_t size;
};

using WarpAccess = std::vector<LaneAccess>;

/// The counts of one instruction or line, and its first access with the most waste.
struct SiteTraffic : Counts {
  void add(const SiteTraffic& other);

  WarpAccess worst_global = {};
  WarpAccess worst_shared = {};
};

Counts count_global(const WarpAccess& lanes);
Counts count_shared(const WarpAccess& lanes);

struct SourceLine {
  auto operator<=>(const SourceLine&) const = default;

  std::string file;  ///< Empty if it is unknown.
  int line = 0;
};

struct Traffic : Counts {
  int64_t mma_instructions = 0;
  std::map<const void*, SiteTraffic> instructions = {};  ///< By their return addresses.
  std::map<SourceLine, int64_t> barrier_lines = {};
};

}  // namespace fovea::kernels::emulator
