// Says where a block's threads are when it cannot go on.
#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "kernels/emulator/fibers.h"
#include "kernels/emulator/source_lines.h"

namespace fovea::kernels::emulator {
namespace {

/// From the site outwards, through the calls that led to it.
std::vector<SourceLine> lines_of(const CallSite& site) {
  return site.code != nullptr ? own_lines(site.code)
                              : std::vector{SourceLine{site.file, site.line}};
}

std::string place_of(const CallSite& site) {
  std::string text;
  for (const SourceLine& line : lines_of(site))
    text += (text.empty() ? "" : ", called from ") + to_string(line);
  return text;
}

}  // namespace

// To leave by `return` is a decision. To come to the end by a way round the barrier is seldom one.
void Block::warn_if_skipped(const CallSite& barrier) const {
  const std::span all(threads_, thread_count_);
  const auto skipper = std::ranges::find(all, true, &Thread::has_reached_end);
  if (skipper == all.end() || !launch_.program->warned.insert(barrier.code).second) return;
  launch_.program->warn(
      {"divergent barrier", source_line(barrier.code),
       fmt::format(
           "in block {}, thread {} goes round the barrier at {} and ends; cards since sm_70 do not "
           "wait for it, but CUDA asks that all threads reach a barrier or none",
           to_string(block_index_), to_string(skipper->index), place_of(barrier))});
}

void Block::fail_at_mbarrier() const {
  // A wrong count of bytes is the cause, if there is one. Other mbarriers then only wait for that
  // one.
  const Thread& stuck =
      *std::ranges::max_element(std::span(threads_, thread_count_), {}, [](const Thread& one) {
        const bool waits = one.state == State::AtMbarrier;
        return std::pair(waits, waits && one.awaited->awaited_bytes != 0);
      });
  const Mbarrier& barrier = *stuck.awaited;
  const void* code = stuck.meeting.site.code;
  const std::string cause =
      barrier.awaited_bytes != 0
          ? fmt::format("it expects {} bytes {} than were copied", std::abs(barrier.awaited_bytes),
                        barrier.awaited_bytes > 0 ? "more" : "fewer")
          : fmt::format("phase {} has {} of its {} arrivals; is the parity right?", barrier.phase,
                        barrier.arrived, barrier.arrivals);
  throw Fault(
      "deadlock", source_line(code),
      fmt::format("{} waits for an mbarrier whose phase never ends: {}",
                  describe_thread(launch_, index_, static_cast<int>(&stuck - threads_), code),
                  cause));
}

void Block::fail_divergent() const {
  const std::span all(threads_, thread_count_);
  if (std::ranges::count(all, State::AtMbarrier, &Thread::state) > 0) fail_at_mbarrier();
  // A warp that cannot meet is the cause, if there is one; the block's barrier then only waits.
  auto stuck = std::ranges::find(all, State::AtWarpMeeting, &Thread::state);
  const bool in_warp = stuck != all.end();
  if (!in_warp) stuck = std::ranges::min_element(all, {}, &Thread::state);
  const Meeting& meeting = stuck->meeting;
  const auto is_missed = [&](int thread) {
    const Thread& other = all[thread];
    if (in_warp && (meeting.mask >> thread % kWarpSize & 1) == 0) return false;
    if (other.state == State::Finished) return in_warp && meeting.kind == Meeting::Kind::WholeWarp;
    return other.state != stuck->state || other.meeting.site != meeting.site ||
           (in_warp && other.meeting.mask != meeting.mask);
  };
  const int waiter = static_cast<int>(stuck - all.begin());
  int other = in_warp ? waiter / kWarpSize * kWarpSize : 0;
  while (other + 1 < thread_count_ && !is_missed(other)) ++other;
  const CallSite& site = all[other].meeting.site;
  const bool is_in_other_turn = site.code == meeting.site.code && site.turns != meeting.site.turns;
  throw Fault(
      "divergent barrier", lines_of(meeting.site).front(),
      fmt::format("in block {}, thread {} {}, but thread {} {}{}", to_string(block_index_),
                  to_string(stuck->index), describe_state(waiter), to_string(all[other].index),
                  describe_state(other), is_in_other_turn ? " in another turn of a loop" : ""));
}

std::string Block::describe_state(int thread) const {
  const auto& [kind, mask, site] = threads_[thread].meeting;
  switch (threads_[thread].state) {
    case State::Finished: return "has returned";
    case State::Ready: return site.code == nullptr ? "has not started" : "is at " + place_of(site);
    case State::AtWarpMeeting:
      return fmt::format("waits at {} for the lanes {:#010x}", place_of(site), mask);
    default: return "waits at " + place_of(site);
  }
}

std::string Block::describe_running(const void* code) const {
  return describe_thread(launch_, index_, current_, code);
}

std::string Block::describe_threads() const {
  std::map<std::pair<State, const void*>, std::vector<int>> groups;
  for (int thread = 0; thread < thread_count_; ++thread) {
    const Thread& self = threads_[thread];
    const void* code = self.state == State::Finished ? nullptr : self.meeting.site.code;
    if (thread != current_) groups[{self.state, code}].push_back(thread);
  }
  std::string text;
  for (const auto& [place, threads] : groups) {
    text += fmt::format("; thread {} {}", to_string(threads_[threads[0]].index),
                        describe_state(threads[0]));
    if (threads.size() > 1) text += fmt::format(", like {} more", threads.size() - 1);
  }
  return text;
}

}  // namespace fovea::kernels::emulator
