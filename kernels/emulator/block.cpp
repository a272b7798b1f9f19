#include "kernels/emulator/block.h"

#include <algorithm>
#include <boost/context/fiber.hpp>
#include <cstring>
#include <memory>
#include <span>
#include <utility>

#include "kernels/emulator/source_lines.h"
#include "tensor/error.h"
#include "tensor/memory/emu_memory.h"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_UNPOISON_MEMORY_REGION(address, size)
#endif

namespace fovea::kernels::emulator {
namespace {

using Fiber = boost::context::fiber;

// Not a power of two, so that the tops of the stacks fall in different cache sets.
constexpr size_t kStackBytes = 65 * 1024 + 256;

/// Lends Boost a stack that outlives the fiber.
struct LentStack {
  std::byte* bottom;

  boost::context::stack_context allocate() const {
    ASAN_UNPOISON_MEMORY_REGION(bottom, kStackBytes);
    boost::context::stack_context stack;
    stack.size = kStackBytes;
    stack.sp = bottom + kStackBytes;
    return stack;
  }
  void deallocate(boost::context::stack_context& /*stack*/) const {}
};

struct SharedWindow {
  alignas(1024) std::byte bytes[3 * kSharedMargin];
};

std::byte* shared_window_middle() {
  thread_local const auto window = std::make_unique_for_overwrite<SharedWindow>();
  return window->bytes + kSharedMargin;
}

std::array<Offer*, 2> offer_sets() {
  thread_local std::vector<Offer> offers(size_t{2} * kMaxBlockThreads);
  return {offers.data(), &offers[kMaxBlockThreads]};
}

}  // namespace

/// A fiber that is never destroyed. Destroying one unwinds its stack, which cannot be done from
/// inside a memory hook, so the threads of a failed block are simply overwritten by the next.
union FiberSlot {
  FiberSlot() : fiber() {}
  ~FiberSlot() {}  // NOLINT(modernize-use-equals-default): that would be deleted.
  Fiber fiber;
};

struct Block::Thread {
  State state;
  CallSite site;
  bool orders_memory;
  Dim3 index;
  int exchanges;
  CopyQueue copies;
  ProductQueue products;
  int proxy_fences;
  bool may_touch_tensors;
  FiberSlot self;
  FiberSlot scheduler;
  alignas(64) std::byte stack[kStackBytes];
};

constinit thread_local Block* Block::running = nullptr;

Block::Thread* Block::thread_pool() {
  thread_local const auto pool = std::make_unique_for_overwrite<Thread[]>(kMaxBlockThreads);
  return pool.get();
}

Block::Block(const Launch& launch, int64_t index, Watcher* watcher, TrafficCounter* counter)

    : launch_(launch),
      index_(index),
      block_index_(launch.grid.position(index)),
      thread_count_(static_cast<int>(launch.block.volume())),
      watcher_(watcher),
      counter_(counter),
      threads_(thread_pool()),
      offers_(offer_sets()),
      shared_(shared_window_middle()),
      shared_writes_(watcher != nullptr ? (launch.shared_bytes + 15) / 16 : 0) {
  std::memset(shared_, emu_memory::kPoisonByte, launch.shared_bytes);
  const int absent_lanes = -thread_count_ & (kWarpSize - 1);
  for (Offer* set : offers_)
    std::memset(set + thread_count_, emu_memory::kPoisonByte, absent_lanes * sizeof(Offer));
  if (watcher_ != nullptr) watcher_->begin_block(index_, shared_);
  for (int thread = 0; thread < thread_count_; ++thread) start_thread(thread);
}

void Block::start_thread(int thread) {
  Thread& self = threads_[thread];
  self.state = State::Ready;
  self.index = launch_.block.position(thread);
  self.exchanges = 0;
  self.copies.pending.clear();
  self.copies.committed_groups = 0;
  self.products = {};
  self.proxy_fences = 0;
  self.may_touch_tensors = !launch_.starts_early;
  std::construct_at(&self.self.fiber, std::allocator_arg, LentStack{self.stack},
                    [this, &self, arguments = launch_.arguments.get()](Fiber&& scheduler) {
                      std::construct_at(&self.scheduler.fiber, std::move(scheduler));
                      running = this;
                      launch_.thread_main(arguments);
                      running = nullptr;
                      self.state = State::Finished;
                      finished_ += 1;
                      return std::move(self.scheduler.fiber);
                    });
}

void Block::run(uint64_t turn) {
  // The order flips from round to round, so a kernel that relies on one order goes wrong.
  for (uint64_t round = turn + index_; finished_ < thread_count_; ++round) {
    for (int step = 0; step < thread_count_; ++step) {
      const int thread = round % 2 == 0 ? step : thread_count_ - 1 - step;
      if (threads_[thread].state == State::Ready) resume(thread);
    }
    if (std::exchange(has_woken_, false)) continue;
    if (finished_ < thread_count_ && !release_waiters()) fail_divergent();
  }
  if (counter_ != nullptr) counter_->settle();
}

void Block::resume(int thread) {
  current_ = thread;
  show_to_debugger(threads_[thread].index, block_index_);
  Fiber& fiber = threads_[thread].self.fiber;
  fiber = std::move(fiber).resume();
  if (!fault_.empty()) throw Error(fault_);
}

void Block::wait(State state, CallSite site) {
  running = nullptr;
  Thread& self = threads_[current_];
  self.state = state;
  self.site = site;
  self.scheduler.fiber = std::move(self.scheduler.fiber).resume();
  running = this;
}

// It returns to the scheduler for good, which then throws `fault_`.
void Block::fault(std::string message) {
  running = nullptr;
  fault_ = std::move(message);
  wait(State::Finished, {});
}

/// Wakes a group of threads if all of them wait, in the same way, at the same line.
bool Block::release(int first, int end, State state) {
  const std::span group(threads_ + first, threads_ + end);
  const bool all_arrived = std::ranges::all_of(group, [&](const Thread& thread) {
    return thread.state == state && thread.site == group.front().site;
  });
  if (!all_arrived) return false;
  for (Thread& thread : group) thread.state = State::Ready;
  return true;
}

bool Block::release_waiters() {
  if (release(0, thread_count_, State::AtBlockBarrier)) {
    if (watcher_ != nullptr) watcher_->block_barrier();
    if (counter_ == nullptr) return true;
    counter_->add_barrier(threads_[0].site);
    counter_->settle();
    return true;
  }
  bool any = false;
  for (int first = 0; first < thread_count_; first += kWarpSize) {
    if (!release(first, std::min(first + kWarpSize, thread_count_), State::AtWarpMeeting)) continue;
    if (watcher_ != nullptr && threads_[first].orders_memory) watcher_->warp_barrier(first);
    any = true;
  }
  return any;
}

void Block::fail_divergent() const {
  // A warp that cannot meet is the cause, if there is one; the block's barrier then only waits.
  const std::span all(threads_, thread_count_);
  if (std::ranges::count(all, State::AtMbarrier, &Thread::state) > 0) {
    fail(
        "deadlock in block {}: an mbarrier's phase never ends; check its arrivals, bytes and "
        "parity",
        to_string(block_index_));
  }
  auto stuck = std::ranges::find(all, State::AtWarpMeeting, &Thread::state);
  const bool in_warp = stuck != all.end();
  if (!in_warp) stuck = std::ranges::find(all, State::AtBlockBarrier, &Thread::state);
  const int waiter = static_cast<int>(stuck - all.begin());
  int other = in_warp ? waiter / kWarpSize * kWarpSize : 0;
  while (all[other].state == stuck->state && all[other].site == stuck->site) ++other;
  fail("divergent barrier in block {}: {}, but {}", to_string(block_index_), describe_state(waiter),
       describe_state(other));
}

std::string Block::describe_state(int thread) const {
  const Thread& self = threads_[thread];
  const std::string name = "thread " + to_string(self.index);
  if (self.state == State::Finished) return name + " has returned";
  return fmt::format("{} waits at {}", name, to_string(SourceLine{self.site.file, self.site.line}));
}

Dim3 Block::thread_index() const { return threads_[current_].index; }

void Block::sync_block(CallSite site) { wait(State::AtBlockBarrier, site); }

void Block::meet_warp(unsigned mask, CallSite site) {
  if (mask != kFullWarp) {
    running = nullptr;
    fault(fmt::format("{}:{}: only full warp masks are emulated", site.file, site.line));
  }
  wait(State::AtWarpMeeting, site);
}

void Block::sync_warp(unsigned mask, CallSite site) {
  threads_[current_].orders_memory = true;
  meet_warp(mask, site);
}

const Offer* Block::share(unsigned mask, const Offer& offer, CallSite site) {
  Thread& self = threads_[current_];
  Offer* set = offers_[self.exchanges++ % 2];
  const Offer* warp = set + (current_ - lane());
  set[current_] = offer;
  self.orders_memory = false;  // CUDA gives shuffles no memory ordering.
  meet_warp(mask, site);
  return warp;
}

CopyQueue& Block::copies() { return threads_[current_].copies; }

ProductQueue& Block::products() { return threads_[current_].products; }

void Block::wait_for_earlier_kernels() { threads_[current_].may_touch_tensors = true; }

void Block::fence_shared_writes() { threads_[current_].proxy_fences += 1; }

bool Block::is_fenced(size_t address) const {
  if (shared_writes_.empty()) return true;
  const SharedWrite& write = shared_writes_[address / 16];
  return threads_[write.thread].proxy_fences > write.fences_before;
}

void Block::hand_to_mbarrier(const std::byte* chunk, const Mbarrier& barrier) {
  if (watcher_ == nullptr) return;
  watcher_->publish(chunk - shared_, 16);
  shared_writes_[(chunk - shared_) / 16] = {.barrier = &barrier, .phase = barrier.phase};
}

void Block::wait_at_mbarrier() {
  wait(State::AtMbarrier, {});
  running = nullptr;  // The caller is not kernel code.
}

void Block::wake_mbarrier_waiters() {
  has_woken_ = true;
  for (Thread& thread : std::span(threads_, thread_count_)) {
    if (thread.state == State::AtMbarrier) thread.state = State::Ready;
  }
}

bool Block::is_shared(const void* address) const {
  return static_cast<size_t>(static_cast<const std::byte*>(address) - shared_) <
         launch_.shared_bytes;
}

void Block::watch(const Access& access) {
  watcher_->check(access, current_);
  const Thread& self = threads_[current_];
  if (!self.may_touch_tensors && emu_memory::address_space().holds(access.address)) {
    fail("early access: {} before wait_for_earlier_kernels(), in a kernel that starts early",
         watcher_->describe(access));
  }
  const size_t offset = access.address - reinterpret_cast<uintptr_t>(shared_);
  if (offset >= launch_.shared_bytes) return;
  SharedWrite& last = shared_writes_[offset / 16];
  if (last.barrier != nullptr && last.barrier->phases_seen[current_] <= last.phase)
    fail("race: {} of a copy by TMA, and has not waited for its mbarrier",
         watcher_->describe(access));
  if (access.is_write) last = {current_, self.proxy_fences};
}

void Block::access(const Access& access) {
  if (watcher_ == nullptr) return;
  const auto stack = reinterpret_cast<uintptr_t>(threads_[current_].stack);
  if (access.address - stack < kStackBytes && access.address % access.alignment == 0) return;

  // The linker may share an inline function between kernel files and the watcher. With `running`
  // null, the accesses that such a function reports are ignored.
  Block* const before = std::exchange(running, nullptr);
  try {
    if (access.size > 0) watch(access);
  } catch (const Error& error) {
    fault_ = error.what();
  }
  if (!fault_.empty()) wait(State::Finished, {});
  if (counter_ != nullptr)
    counter_->add(access, current_,
                  access.address - reinterpret_cast<uintptr_t>(shared_) < launch_.shared_bytes);
  running = before;
}

}  // namespace fovea::kernels::emulator
