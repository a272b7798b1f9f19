#include "kernels/toolkit/counting/lockstep.h"

#include <algorithm>
#include <numeric>

namespace fovea::toolkit {
namespace {

/// More than this, between two barriers of a block, is counted in parts to save memory.
constexpr size_t kLongestTraces = 8 << 20;

/// g++ moves a struct in one piece. nvcc moves it in pieces as wide as its alignment.
size_t width_of(const Access& access, const Element& element) {
  const bool is_struct = element.bytes > element.alignment && access.size >= element.bytes;
  const size_t unknown = access.alignment > 1 ? 16 : 4;
  const bool is_typed = is_struct && (access.alignment == 1 || access.size == element.bytes);
  return std::gcd(access.size, is_typed ? std::min<size_t>(element.alignment, 16) : unknown);
}

}  // namespace

void LockstepCounter::step(const void* code, int thread) {
  if (++noted_ > kLongestTraces) settle();
  std::vector<Step>& steps = traces_[thread].steps;
  steps.push_back({steps.empty() ? flow_.node_at(code) : flow_.follow(steps.back().node, code)});
}

void LockstepCounter::waive_step(int thread) {
  if (!traces_[thread].steps.empty()) traces_[thread].steps.back().is_free = true;
}

void LockstepCounter::add(const Access& access, int thread, const Allocation* allocation) {
  if (allocation == nullptr) return;
  Trace& trace = traces_[thread];
  if (trace.steps.empty()) step(access.code, thread);
  const size_t width = width_of(access, allocation->element);
  for (size_t offset = 0; offset < access.size; offset += width) {
    trace.accesses.push_back({access.code, access.address + offset, allocation,
                              static_cast<uint8_t>(width), access.is_write,
                              access.manner == Manner::Plain, access.manner > Manner::Volatile});
    trace.steps.back().accesses += 1;
    noted_ += 1;
  }
}

void LockstepCounter::settle() {
  for (const Trace& trace : traces_) {
    if (!trace.steps.empty()) flow_.end_at(trace.steps.back().node);
  }
  for (size_t first = 0; first < traces_.size(); first += kWarpSize) {
    const size_t count = std::min<size_t>(kWarpSize, traces_.size() - first);
    replay(&traces_[first], kFullWarp >> (kWarpSize - count), ControlFlow::kExit);
  }
  for (Trace& trace : traces_) {
    trace.steps.clear();
    trace.accesses.clear();
    trace.step = trace.access = 0;
  }
  noted_ = 0;
}

unsigned LockstepCounter::lanes_at(const Trace* warp, unsigned lanes, int node) {
  unsigned found = 0;
  for_each_lane(lanes, [&](int lane) { found |= warp[lane].next_node() == node ? 1U << lane : 0; });
  return found;
}

void LockstepCounter::replay(Trace* warp, unsigned lanes, int until) {
  const auto first_node = [&](unsigned some) { return warp[std::countr_zero(some)].next_node(); };
  for (int last = ControlFlow::kExit;;) {
    lanes &= ~(lanes_at(warp, lanes, until) | lanes_at(warp, lanes, ControlFlow::kExit));
    if (lanes == 0) return;
    if (lanes_at(warp, lanes, first_node(lanes)) == lanes) {
      last = first_node(lanes);
      execute(warp, lanes, last);
      if (lanes_at(warp, lanes, first_node(lanes)) != lanes)
        add_counts(flow_.branch_of(last), {.divergent_branches = 1});
      continue;
    }
    const int joint = flow_.reconvergence(std::exchange(last, ControlFlow::kExit));
    for (unsigned left = lanes; left != 0;) {
      const unsigned side = lanes_at(warp, left, first_node(left));
      left &= ~side;
      replay(warp, side, joint);
    }
  }
}

void LockstepCounter::execute(Trace* warp, unsigned lanes, int node) {
  const Trace& leader = warp[std::countr_zero(lanes)];
  if (!leader.steps[leader.step].is_free) add_counts(flow_.code_of(node), instruction_by(lanes));
  instructions_.clear();
  for_each_lane(lanes, [&](int lane) {
    Trace& trace = warp[lane];
    for (int i = 0; i < trace.steps[trace.step].accesses; ++i)
      collect(trace.accesses[trace.access++], lane);
    trace.step += 1;
  });
  while (join_a_pair()) {
  }
  for (Instruction& one : instructions_) {
    count({one.first.code, one.first.allocation->space, one.first.is_atomic,
           std::move(one.accesses)});
  }
}

void LockstepCounter::collect(const Noted& noted, int lane) {
  auto found = std::ranges::find_if(instructions_, [&](const Instruction& one) {
    return one.first.code == noted.code && (one.lanes >> lane & 1) == 0 &&
           one.first.is_write == noted.is_write &&
           one.first.allocation->space == noted.allocation->space;
  });
  if (found == instructions_.end()) found = instructions_.insert(found, {noted, 0, {}});
  found->lanes |= 1U << lane;
  found->accesses.push_back({lane, noted.address, noted.size});
}

/// nvcc makes one access of those to neighbouring members of an aligned struct, such as a float4.
bool LockstepCounter::can_join(const Instruction& low, const Instruction& high) {
  const size_t size = low.first.size;
  const auto are_neighbours = [&](const LaneAccess& a, const LaneAccess& b) {
    return a.address % (2 * size) == 0 && a.address + size == b.address && a.size == b.size;
  };
  return low.first.is_plain && high.first.is_plain && low.lanes == high.lanes &&
         low.first.is_write == high.first.is_write &&
         std::ranges::equal(low.accesses, high.accesses, are_neighbours);
}

bool LockstepCounter::join_a_pair() {
  for (Instruction& low : instructions_) {
    if (size_t{2} * low.first.size > std::min<size_t>(low.first.allocation->element.alignment, 16))
      continue;
    const auto high = std::ranges::find_if(
        instructions_, [&](const Instruction& other) { return can_join(low, other); });
    if (high == instructions_.end()) continue;
    low.first.size *= 2;
    for (LaneAccess& access : low.accesses) access.size *= 2;
    instructions_.erase(high);
    return true;
  }
  return false;
}

}  // namespace fovea::toolkit
