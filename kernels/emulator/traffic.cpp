#include "kernels/emulator/traffic.h"

#include <algorithm>
#include <bit>
#include <set>

namespace fovea::kernels::emulator {
namespace {

constexpr size_t kSectorBytes = 32;
constexpr size_t kBanks = 32;
constexpr size_t kBankBytes = 4;

}  // namespace

void TrafficCounter::add(const Access& access, int thread, bool is_shared) {
  if (access.instruction == nullptr) return;
  const int visit = visits_[{thread, access.instruction}]++;
  // The rest are reads of the kernel's arguments.
  if (access.size == 0 || (!is_shared && !emu_memory::address_space().holds(access.address)))
    return;
  accesses_[{is_shared, thread / kWarpSize, access.instruction, visit}].push_back(
      {thread % kWarpSize, access.address, access.size});
}

void TrafficCounter::settle() {
  for (const auto& [key, lanes] : accesses_) {
    if (std::get<0>(key)) {
      count_conflicts(lanes);
    } else {
      count_sectors(lanes);
    }
  }
  accesses_.clear();
  visits_.clear();
}

void TrafficCounter::count_sectors(const WarpAccess& lanes) {
  std::map<uintptr_t, uint32_t> used;  // A bit for each byte of each sector.
  for (const LaneAccess& lane : lanes) {
    for (uintptr_t byte = lane.address; byte < lane.address + lane.size; ++byte) {
      used[byte / kSectorBytes] |= 1U << byte % kSectorBytes;
    }
  }
  totals_.sectors_touched += std::ssize(used);
  for (const auto& [sector, bytes] : used) totals_.bytes_used += std::popcount(bytes);
}

/// Shared memory gives one word from each bank in a turn. Wide accesses take their lanes in groups
/// of 128 bytes, and only lanes of one group can conflict.
void TrafficCounter::count_conflicts(const WarpAccess& lanes) {
  const size_t group_lanes =
      kBanks * kBankBytes / std::clamp<size_t>(lanes.front().size, kBankBytes, 16);
  std::map<size_t, std::map<size_t, std::set<uintptr_t>>> words;  // By group and bank.
  for (const LaneAccess& lane : lanes) {
    for (uintptr_t word = lane.address / kBankBytes; word * kBankBytes < lane.address + lane.size;
         ++word) {
      words[lane.lane / group_lanes][word % kBanks].insert(word);
    }
  }
  totals_.shared_accesses += 1;
  for (const auto& [group, banks] : words) {
    int64_t turns = 1;
    for (const auto& [bank, wanted] : banks) turns = std::max(turns, std::ssize(wanted));
    totals_.bank_conflicts += turns - 1;
  }
}

}  // namespace fovea::kernels::emulator
