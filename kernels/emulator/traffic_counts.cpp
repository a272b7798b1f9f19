#include "kernels/emulator/traffic_counts.h"

#include <algorithm>

namespace fovea::kernels::emulator {
namespace {

WarpAccess by_address(WarpAccess lanes) {
  std::ranges::sort(lanes, {}, &LaneAccess::address);
  return lanes;
}

/// Calls `action(first, end)` for runs of the units that are touched, and for none twice.
template <class Action>
void for_each_unit(const WarpAccess& sorted, size_t unit_bytes, Action action) {
  uintptr_t reached = 0;
  for (const auto& [lane, address, size] : sorted) {
    const uintptr_t end = (address + size + unit_bytes - 1) / unit_bytes;
    if (end > reached) action(std::max(reached, address / unit_bytes), end);
    reached = std::max(reached, end);
  }
}

int64_t count_units(const WarpAccess& sorted, size_t unit_bytes) {
  uintptr_t count = 0;
  for_each_unit(sorted, unit_bytes, [&](uintptr_t first, uintptr_t end) { count += end - first; });
  return static_cast<int64_t>(count);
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
  for (const auto& [key, member] : kCountFields) this->*member += other.*member;
  return *this;
}

void SiteTraffic::add(const SiteTraffic& other) {
  *this += other;
  keep_worse(worst_global, other.worst_global, count_global);
  keep_worse(worst_shared, other.worst_shared, count_shared);
}

Counts count_global(const WarpAccess& lanes) {
  const WarpAccess sorted = by_address(lanes);
  const int64_t used = count_units(sorted, 1);
  constexpr auto kSector = static_cast<int64_t>(kSectorBytes);
  return {count_units(sorted, kSectorBytes), (used + kSector - 1) / kSector, used};
}

// Wide accesses take their lanes in groups of 128 bytes, and only lanes of one group can conflict.
Counts count_shared(const WarpAccess& lanes) {
  const auto group_lanes = static_cast<int>(kBanks * kBankBytes /
                                            std::clamp<size_t>(lanes.front().size, kBankBytes, 16));
  Counts counts{.shared_accesses = 1};
  for (int index = 0; index * group_lanes < 32; ++index) {
    WarpAccess group = lanes;
    std::erase_if(group, [&](const LaneAccess& one) { return one.lane / group_lanes != index; });
    std::array<int64_t, kBanks> words{};
    for_each_unit(by_address(std::move(group)), kBankBytes, [&](uintptr_t first, uintptr_t end) {
      for (uintptr_t word = first; word < end; ++word) words[word % kBanks] += 1;
    });
    counts.bank_conflicts += std::max<int64_t>(0, std::ranges::max(words) - 1);
  }
  return counts;
}

Counts count_constant(const WarpAccess& lanes) {
  const int64_t turns = count_units(by_address(lanes), lanes.front().size);
  return {.instructions = turns - 1};
}

int64_t count_atomic_conflicts(const WarpAccess& lanes) {
  int64_t most = 0;
  for (const LaneAccess& lane : lanes)
    most = std::max<int64_t>(most, std::ranges::count(lanes, lane.address, &LaneAccess::address));
  return most - 1;
}

}  // namespace fovea::kernels::emulator
