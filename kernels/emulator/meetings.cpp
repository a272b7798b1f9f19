// How a block's threads meet, at barriers and warp operations. Since sm_70, nobody waits for a
// thread that has returned.
#include <algorithm>
#include <span>

#include "kernels/emulator/fibers.h"

namespace fovea::kernels::emulator {
namespace {

bool is_same_meeting(const Meeting& a, const Meeting& b) {
  return a.kind == b.kind && a.mask == b.mask &&
         (a.kind < Meeting::Kind::WholeWarp || a.site == b.site);
}

}  // namespace

void Block::wait_for_block(State state, CallSite site) {
  site.turns = loop_turns();
  threads_[current_].meeting.site = site;
  wait(state);
  if (site.code != nullptr) step(site.code);
}

int Block::sync_block(CallSite site, bool vote) {
  threads_[current_].vote = vote;
  wait_for_block(State::AtBlockBarrier, site);
  return votes_;
}

void Block::sync_grid(CallSite site) { wait_for_block(State::AtGridBarrier, site); }

Gathering Block::meet(const Meeting& meeting, const Offer& offer) {
  Thread& self = threads_[current_];
  if ((meeting.mask >> lane() & 1) == 0) {
    running = nullptr;
    fault("wrong mask", meeting.site.code,
          fmt::format("is lane {}, which its mask {:#010x} leaves out", lane(), meeting.mask));
  }
  self.meeting = meeting;
  crew_->offered[current_] = offer;
  wait(State::AtWarpMeeting);
  return {&crew_->shown[current_ - lane()], self.met};
}

/// A thread that waits in this way, if all that are left wait with it.
const Block::Thread* Block::common_barrier(State state) const {
  const Thread* first = nullptr;
  for (const Thread& thread : std::span(threads_, thread_count_)) {
    if (thread.state == State::Finished) continue;
    if (first == nullptr) first = &thread;
    if (thread.state != state || thread.meeting.site != first->meeting.site) return nullptr;
  }
  return first;
}

std::optional<CallSite> Block::grid_barrier() const {
  const Thread* first = common_barrier(State::AtGridBarrier);
  return first != nullptr ? std::optional(first->meeting.site) : std::nullopt;
}

void Block::pass_grid_barrier() {
  for (Thread& thread : std::span(threads_, thread_count_)) {
    if (thread.state == State::AtGridBarrier) thread.state = State::Ready;
  }
}

bool Block::release_block() {
  const Thread* first = common_barrier(State::AtBlockBarrier);
  if (first == nullptr) return false;
  if (finished_ > 0 && launch_.program != nullptr) warn_if_skipped(first->meeting.site);
  votes_ = 0;
  for (Thread& thread : std::span(threads_, thread_count_)) {
    if (thread.state == State::Finished) continue;
    thread.state = State::Ready;
    votes_ += thread.vote ? 1 : 0;
  }
  if (watcher_ != nullptr) watcher_->ordering().block_barrier();
  if (counter_ == nullptr) return true;
  counter_->add_barrier(first->meeting.site, (thread_count_ + kWarpSize - 1) / kWarpSize);
  counter_->settle();
  return true;
}

void Block::gather(int first, unsigned lanes, bool is_everyone) {
  const Meeting& meeting = threads_[first + std::countr_zero(lanes)].meeting;
  for_each_lane(lanes, [&](int lane) {
    threads_[first + lane].state = State::Ready;
    threads_[first + lane].met = lanes;
    crew_->shown[first + lane] = crew_->offered[first + lane];
  });
  if (counter_ != nullptr && meeting.site.code != nullptr)
    counter_->add_counts(meeting.site.code, instruction_by(lanes));
  // CUDA gives shuffles and votes no memory ordering.
  if (watcher_ != nullptr && meeting.kind == Meeting::Kind::Barrier)
    watcher_->ordering().warp_barrier(first / kWarpSize, is_everyone ? kFullWarp : lanes);
}

bool Block::release_warp(int first) {
  const Thread* warp = threads_ + first;
  const int count = std::min(kWarpSize, thread_count_ - first);
  unsigned alive = 0;
  unsigned waiting = 0;
  for (int lane = 0; lane < count; ++lane) {
    alive |= warp[lane].state != State::Finished ? 1U << lane : 0;
    waiting |= warp[lane].state == State::AtWarpMeeting ? 1U << lane : 0;
  }
  bool has_released = false;
  while (waiting != 0) {
    const Meeting& meeting = warp[std::countr_zero(waiting)].meeting;
    unsigned lanes = 0;
    for_each_lane(waiting, [&](int lane) {
      lanes |= is_same_meeting(warp[lane].meeting, meeting) ? 1U << lane : 0;
    });
    waiting &= ~lanes;
    const bool is_complete = meeting.kind == Meeting::Kind::WholeWarp
                                 ? std::popcount(lanes) == count
                                 : lanes == (meeting.mask & alive);
    if (!is_complete && meeting.kind != Meeting::Kind::Whoever) continue;
    gather(first, lanes, meeting.mask == kFullWarp);
    has_released = true;
  }
  return has_released;
}

bool Block::release_waiters() {
  if (release_block()) return true;
  bool has_released = false;
  for (int first = 0; first < thread_count_; first += kWarpSize)
    has_released |= release_warp(first);
  return has_released;
}

}  // namespace fovea::kernels::emulator
