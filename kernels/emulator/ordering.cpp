#include "kernels/emulator/ordering.h"

#include <algorithm>

namespace fovea::kernels::emulator {
namespace {

/// Numbers for a thread, its warp and its block, in the order of Fence::times.
std::array<int, 3> groups_of(int thread) {
  return {thread, kMaxBlockThreads + thread / kWarpSize, -1};
}

}  // namespace

void Ordering::block_barrier() {
  clocks_->barrier = ++clock_;
  if (!releases_.empty()) clocks_->acquired.fill(std::ranges::max(clocks_->acquired));
}

void Ordering::warp_barrier(int warp, unsigned lanes) {
  ++clock_;
  if (lanes == kFullWarp) {
    clocks_->warp_barriers[warp] = clock_;
    return;
  }
  // The lanes also pass on whom they have met before, as in a vector clock.
  clocks_->meetings.resize(kMaxBlockThreads);
  std::array<uint32_t, kWarpSize> known{};
  for_each_lane(lanes, [&](int lane) {
    std::ranges::transform(known, clocks_->meetings[warp * kWarpSize + lane], known.begin(),
                           std::ranges::max);
    known[lane] = clock_;
  });
  for_each_lane(lanes, [&](int lane) { clocks_->meetings[warp * kWarpSize + lane] = known; });
}

void Ordering::arrive(int thread, VectorClock& left) {
  learn(thread, VectorClock(left.size()));
  std::ranges::transform(left, clocks_->learnt[thread], left.begin(), std::ranges::max);
  const int warp = thread / kWarpSize;
  for (int other = warp * kWarpSize;
       other < std::min<int64_t>(int64_t{warp + 1} * kWarpSize, std::ssize(left)); ++other)
    left[other] = std::max(left[other], clocks_->warp_barriers[warp]);
  left[thread] = ++clock_;
}

void Ordering::learn(int thread, const VectorClock& left) {
  if (clocks_->learnt.empty()) clocks_->learnt.assign(left.size(), VectorClock(left.size()));
  VectorClock& known = clocks_->learnt[thread];
  std::ranges::transform(known, left, known.begin(), std::ranges::max);
}

void Ordering::fence(int thread, bool is_device_wide) {
  clocks_->fences.push_back(
      {thread,
       is_device_wide,
       {++clock_, clocks_->warp_barriers[thread / kWarpSize], clocks_->barrier}});
}

void Ordering::release(int thread) {
  std::erase_if(clocks_->fences, [&](const Fence& fence) {
    const Stamp stamp{.block = clocks_->block,
                      .thread = static_cast<uint16_t>(fence.thread),
                      .time = fence.times[0]};
    if (!is_ordered(stamp, thread)) return false;
    ++clock_;
    for (size_t i = 0; i < fence.times.size(); ++i) {
      auto& list = releases_[{clocks_->block, fence.is_device_wide, groups_of(fence.thread)[i]}];
      if (list.empty() || list.back().covers < fence.times[i])
        list.push_back({fence.times[i], clock_});
    }
    return true;
  });
}

bool Ordering::has_met(const Stamp& earlier, uint32_t thread) const {
  const uint32_t warp = thread / kWarpSize;
  if (earlier.block != clocks_->block) return false;
  if (!clocks_->learnt.empty() && earlier.time < clocks_->learnt[thread][earlier.thread])
    return true;
  if (earlier.thread / kWarpSize != warp) return false;
  return earlier.time < clocks_->warp_barriers[warp] ||
         (!clocks_->meetings.empty() &&
          earlier.time < clocks_->meetings[thread][earlier.thread % kWarpSize]);
}

bool Ordering::was_released(const Stamp& earlier, uint32_t thread) const {
  const auto is_acquired = [&](const Releaser& releaser) {
    const auto list = releases_.find(releaser);
    if (list == releases_.end()) return false;
    const auto first = std::ranges::upper_bound(list->second, earlier.time, {}, &Release::covers);
    return first != list->second.end() && first->time <= clocks_->acquired[thread / kWarpSize];
  };
  return std::ranges::any_of(groups_of(earlier.thread), [&](int group) {
    return is_acquired({earlier.block, true, group}) ||
           (earlier.block == clocks_->block && is_acquired({earlier.block, false, group}));
  });
}

}  // namespace fovea::kernels::emulator
