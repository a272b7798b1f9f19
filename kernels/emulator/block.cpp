#include "kernels/emulator/block.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

#include "kernels/emulator/fibers.h"
#include "kernels/emulator/source_lines.h"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_UNPOISON_MEMORY_REGION(address, size)
#endif

namespace fovea::kernels::emulator {
namespace {

// Not powers of two, so that the tops of the stacks fall in different cache sets. CUDA allows a
// thread 512 KiB, and Fovea's own kernels use next to none.
constexpr size_t kStackBytes = 65 * 1024 + 256;
constexpr size_t kProgramStackBytes = 577 * 1024 + 256;
constexpr size_t kEmulatorsOwnStackBytes = size_t{48} << 10;

/// Lends Boost a stack that outlives the fiber.
struct LentStack {
  emu_memory::Range range;

  boost::context::stack_context allocate() const {
    ASAN_UNPOISON_MEMORY_REGION(bytes_at(range.begin), range.bytes);
    boost::context::stack_context stack;
    stack.size = range.bytes;
    stack.sp = bytes_at(range.begin + range.bytes);
    return stack;
  }
  void deallocate(boost::context::stack_context& /*stack*/) const {}
};

struct SharedWindow {
  alignas(1024) std::byte bytes[3 * kSharedMargin];
};

}  // namespace

std::byte* shared_window(const Launch& launch) {
  if (launch.program != nullptr) return launch.program->dynamic_shared;
  thread_local const auto window = std::make_unique_for_overwrite<SharedWindow>();
  return window->bytes + kSharedMargin;
}

constinit thread_local Block* Block::running = nullptr;

std::vector<std::unique_ptr<Block::Crew>>& Block::idle_crews() {
  thread_local std::vector<std::unique_ptr<Crew>> crews;
  return crews;
}

Block::Block(const Launch& launch, int64_t index, uint64_t turn, Watcher* watcher,
             TrafficCounter* counter)
    : launch_(launch),
      index_(index),
      block_index_(launch.grid.position(index)),
      thread_count_(static_cast<int>(launch.block.volume())),
      round_(turn + index),
      watcher_(watcher),
      watched_{{.block = static_cast<uint32_t>(index)}},
      counter_(counter),
      shared_(shared_window(launch)),
      shared_writes_(watcher != nullptr ? (launch.shared_bytes + 15) / 16 : 0) {
  const size_t absent_lanes = -thread_count_ & (kWarpSize - 1);
  const size_t lanes = thread_count_ + absent_lanes;
  if (!idle_crews().empty()) {
    crew_ = std::move(idle_crews().back());
    idle_crews().pop_back();
  }
  if (!crew_ || crew_->threads.size() < lanes)
    crew_ = std::make_unique<Crew>(lanes, launch.program ? kProgramStackBytes : kStackBytes);
  threads_ = crew_->threads.data();
  std::memset(shared_, emu_memory::kPoisonByte, launch.shared_bytes);
  std::memset(crew_->shown.data() + thread_count_, emu_memory::kPoisonByte,
              absent_lanes * sizeof(Offer));
  for (int thread = 0; thread < thread_count_; ++thread) start_thread(thread);
}

Block::~Block() { idle_crews().push_back(std::move(crew_)); }

void Block::start_thread(int thread) {
  Thread& self = threads_[thread];
  self.state = State::Ready;
  self.meeting = {};
  self.index = launch_.block.position(thread);
  self.loop_turns = 0;
  self.has_reached_end = false;
  self.last_poll = {};
  self.copies.pending.clear();
  self.copies.committed_groups = 0;
  self.products = {};
  self.proxy_fences = 0;
  self.may_touch_tensors = !launch_.starts_early;
  std::construct_at(&self.self.fiber, std::allocator_arg, LentStack{crew_->stack(thread)},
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

bool Block::run() {
  constexpr int kPatience = 16;  // Rounds of polling, before other blocks get their turn.
  if (watcher_ != nullptr) watcher_->enter(watched_);
  for (int polls = 0; finished_ < thread_count_ && polls < kPatience;) {
    run_round();
    if (std::exchange(has_woken_, false) || finished_ == thread_count_) continue;
    if (std::exchange(has_polled_, false)) polls += 1;
    const bool has_yielded = std::exchange(has_yielded_, false);
    if (release_waiters() || has_yielded) continue;
    if (grid_barrier()) break;
    fail_divergent();
  }
  if (counter_ != nullptr) counter_->settle();
  if (finished_ == thread_count_) return true;
  watcher_->pause();
  return false;
}

// The order flips from round to round, so a kernel that relies on one order goes wrong even
// unwatched. A program is always watched, and prints in the order that its author expects.
void Block::run_round() {
  const bool is_backwards = launch_.program == nullptr && round_++ % 2 != 0;
  for (int step = 0; step < thread_count_; ++step) {
    const int thread = is_backwards ? thread_count_ - 1 - step : step;
    if (threads_[thread].state == State::Ready) resume(thread);
  }
}

void Block::resume(int thread) {
  current_ = thread;
  stack_ = crew_->stack(thread);
  show_indices(threads_[thread].index, block_index_);
  Fiber& fiber = threads_[thread].self.fiber;
  fiber = std::move(fiber).resume();
  if (fault_) std::rethrow_exception(fault_);
  if (watcher_ != nullptr) watcher_->settle();
}

void Block::wait(State state) {
  running = nullptr;
  Thread& self = threads_[current_];
  self.state = state;
  self.scheduler.fiber = std::move(self.scheduler.fiber).resume();
  running = this;
}

// These return to the scheduler for good, which then throws `fault_`.
void Block::fault(const std::string& message) {
  running = nullptr;
  fault_ = std::make_exception_ptr(Error(message));
  wait(State::Finished);
}

void Block::fault(const Fault& fault) {
  running = nullptr;
  fault_ = std::make_exception_ptr(fault);
  wait(State::Finished);
}

void Block::fault(const char* kind, const void* code, std::string_view what_it_does) {
  running = nullptr;
  fault(Fault(kind, source_line(code), fmt::format("{} {}", describe_running(code), what_it_does)));
}

Dim3 Block::thread_index() const { return threads_[current_].index; }

uint64_t& Block::loop_turns() { return threads_[current_].loop_turns; }

void Block::reach_end() { threads_[current_].has_reached_end = true; }

void Block::yield(uintptr_t address, const void* code) {
  Thread& self = threads_[current_];
  self.meeting.site = {.code = code};
  has_yielded_ = true;
  if (std::exchange(self.last_poll, {address, code}) == std::pair(address, code))
    has_polled_ = true;
  wait(State::Ready);
}

void Block::step(const void* code) {
  const auto frame = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  if (frame < stack_.begin + kEmulatorsOwnStackBytes)
    fault("stack overflow", code, "needs more than a thread's 512 KiB of local memory");
  if (counter_ == nullptr) return;
  running = nullptr;
  counter_->step(code, current_);
  running = this;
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

void Block::wait_at_mbarrier(const Mbarrier& barrier, const void* code) {
  threads_[current_].awaited = &barrier;
  threads_[current_].meeting.site = {.code = code};
  wait(State::AtMbarrier);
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

[[gnu::always_inline]] inline const Allocation* Block::watch(const Access& access) {
  const Allocation* allocation = watcher_->check(access, current_);
  const Thread& self = threads_[current_];
  if (!self.may_touch_tensors && emu_memory::address_space().holds(access.address)) {
    fail("early access: {} before wait_for_earlier_kernels(), in a kernel that starts early",
         watcher_->describe(access));
  }
  const size_t offset = access.address - reinterpret_cast<uintptr_t>(shared_);
  if (offset >= launch_.shared_bytes) return allocation;
  SharedWrite& last = shared_writes_[offset / 16];
  // A producer does not wait for its copies. If it refills too soon, it races with their readers.
  const bool is_refill = access.is_write && access.instruction == nullptr;
  if (last.barrier != nullptr &&
      (is_refill ? last.barrier->phase : last.barrier->phases_seen[current_]) <= last.phase)
    fail("race: {} of a copy by TMA, and has not waited for its mbarrier",
         watcher_->describe(access));
  if (access.is_write) last = {current_, self.proxy_fences};
  return allocation;
}

void Block::access(const Access& access) {
  if (watcher_ == nullptr) return;
  const bool is_own = is_local(access.address);
  if (is_own && (access.address & (access.alignment - 1)) == 0) return;
  if (is_own && launch_.program != nullptr) return;  // nvcc would keep it in registers.
  if (access.manner == Manner::Volatile) yield(access.address, access.code);

  // The linker may share an inline function between kernel files and the watcher. With `running`
  // null, the accesses that such a function reports are ignored.
  Block* const before = std::exchange(running, nullptr);
  try {
    if (is_own) fault("misaligned access", access.code, "uses a local array as a wider type");
    const Allocation* allocation = access.size > 0 ? watch(access) : nullptr;
    if (counter_ != nullptr) counter_->add(access, current_, allocation);
  } catch (...) {
    fault_ = std::current_exception();
  }
  if (fault_) wait(State::Finished);
  running = before;
}

}  // namespace fovea::kernels::emulator
