// How well a launch used memory, counted for each access that a warp makes together.
#pragma once

#include <array>
#include <bit>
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
  int64_t bank_conflicts = 0;    ///< Extra turns, because lanes wanted different words of one bank.
  int64_t barriers = 0;          ///< One for each block that passes a __syncthreads().
  int64_t waiting_warps = 0;     ///< At those barriers.
  int64_t atomic_conflicts = 0;  ///< Extra turns, because lanes updated one address.
  int64_t mma_instructions = 0;
  int64_t instructions = 0;  ///< A warp's accesses, its operations and its basic blocks.
  int64_t lanes = 0;         ///< That took part in them.
  int64_t divergent_branches = 0;
};

struct CountField {
  const char* key;
  int64_t Counts::* member;
};

inline constexpr std::array<CountField, 12> kCountFields{{
    {"sectors_touched", &Counts::sectors_touched},
    {"sectors_needed", &Counts::sectors_needed},
    {"bytes_used", &Counts::bytes_used},
    {"shared_accesses", &Counts::shared_accesses},
    {"bank_conflicts", &Counts::bank_conflicts},
    {"barriers", &Counts::barriers},
    {"waiting_warps", &Counts::waiting_warps},
    {"atomic_conflicts", &Counts::atomic_conflicts},
    {"mma_instructions", &Counts::mma_instructions},
    {"instructions", &Counts::instructions},
    {"lanes", &Counts::lanes},
    {"divergent_branches", &Counts::divergent_branches},
}};

inline Counts instruction_by(unsigned lanes) {
  return {.instructions = 1, .lanes = std::popcount(lanes)};
}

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
/// Constant memory gives a warp one address in a turn.
Counts count_constant(const WarpAccess& lanes);
int64_t count_atomic_conflicts(const WarpAccess& lanes);

struct SourceLine {
  auto operator<=>(const SourceLine&) const = default;

  std::string file;  ///< Empty if it is unknown.
  int line = 0;
};

struct Traffic : Counts {
  std::map<const void*, SiteTraffic> sites = {};  ///< By their return addresses.
  std::map<SourceLine, int64_t> barrier_lines = {};
};

}  // namespace fovea::kernels::emulator
