#include "kernels/emulator/traffic_counts.h"

#include <algorithm>
#include <set>

namespace fovea::kernels::emulator {
namespace {

/// Sorts, and counts the different values.
int64_t count_distinct(std::vector<uintptr_t>& values) {
  std::ranges::sort(values);
  return std::ranges::unique(values).begin() - values.begin();
}

/// Of two that waste as much, the one with more lanes shows more.
std::pair<int64_t, size_t> waste(const WarpAccess& lanes, Counts (*count)(const WarpAccess&)) {
  if (lanes.empty()) return {-1, 0};
  const Counts counts = count(lanes);
  return {counts.sectors_touched - counts.sectors_needed + counts.bank_conflicts, lanes.size()};
}

void keep_worse(WarpAccess& kept, const WarpAccess& other, Counts (*count)(const WarpAccess&)) {
  if (!other.empty() && waste(other, count) > waste(kept, count)) kept = other;
}

}  // namespace

Counts& Counts::operator+=(const Counts& other) {
  sectors_touched += other.sectors_touched;
  sectors_needed += other.sectors_needed;
  bytes_used += other.bytes_used;
  shared_accesses += other.shared_accesses;
  bank_conflicts += other.bank_conflicts;
  barriers += other.barriers;
  return *this;
}

void SiteTraffic::add(const SiteTraffic& other) {
  *this += other;
  keep_worse(worst_global, other.worst_global, count_global);
  keep_worse(worst_shared, other.worst_shared, count_shared);
}

Counts count_global(const WarpAccess& lanes) {
  std::vector<uintptr_t> bytes;
  std::vector<uintptr_t> sectors;
  for (const auto& [lane, address, size] : lanes) {
    for (uintptr_t byte = address; byte < address + size; ++byte) bytes.push_back(byte);
    for (uintptr_t sector = address / kSectorBytes; sector * kSectorBytes < address + size;
         ++sector)
      sectors.push_back(sector);
  }
  const int64_t used = count_distinct(bytes);
  constexpr auto kSector = static_cast<int64_t>(kSectorBytes);
  return {count_distinct(sectors), (used + kSector - 1) / kSector, used};
}

// Wide accesses take their lanes in groups of 128 bytes, and only lanes of one group can conflict.
Counts count_shared(const WarpAccess& lanes) {
  const size_t group_lanes =
      kBanks * kBankBytes / std::clamp<size_t>(lanes.front().size, kBankBytes, 16);
  std::map<size_t, std::map<size_t, std::set<uintptr_t>>> words;  // By group and bank.
  for (const auto& [lane, address, size] : lanes) {
    for (uintptr_t word = address / kBankBytes; word * kBankBytes < address + size; ++word)
      words[lane / group_lanes][word % kBanks].insert(word);
  }
  Counts counts{.shared_accesses = 1};
  for (const auto& [group, banks] : words) {
    int64_t turns = 1;
    for (const auto& [bank, wanted] : banks) turns = std::max<int64_t>(turns, std::ssize(wanted));
    counts.bank_conflicts += turns - 1;
  }
  return counts;
}

}  // namespace fovea::kernels::emulator
