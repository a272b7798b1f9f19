#include "kernels/runtime/parallel.h"

#include <algorithm>
#include <memory>
#include "kernels/cpu/cores.h"
#include "kernels/cpu/thread_pool.h"
#include "kernels/op.h"
#include "tensor/error.h"

namespace fovea {
namespace {

std::atomic<int>& threads_setting() {
  static std::atomic<int> threads = kernels::usable_cores();
  return threads;
}

/// The right to use the pool. A call from inside a task, or beside another, does not get it.
class PoolTurn {
 public:
  PoolTurn() : is_mine_(!is_taken.exchange(true)) {}
  PoolTurn(const PoolTurn&) = delete;
  PoolTurn& operator=(const PoolTurn&) = delete;
  ~PoolTurn() {
    if (is_mine_) is_taken = false;
  }

  /// Null without the right.
  kernels::ThreadPool* pool() const {
    static std::unique_ptr<kernels::ThreadPool> threads;
    if (!is_mine_) return nullptr;
    if (!threads || threads->size() != thread_count())
      threads = std::make_unique<kernels::ThreadPool>(thread_count());
    return threads.get();
  }

 private:
  static inline std::atomic<bool> is_taken = false;
  bool is_mine_;
};

}  // namespace

int thread_count() { return threads_setting(); }

void set_thread_count(int threads) {
  if (threads < 1) fail("the number of threads must be at least 1, not {}", threads);
  threads_setting() = threads;
}

void parallel_for(int64_t count, const std::function<void(int64_t)>& task) {
  if (count == 1) return task(0);
  const PoolTurn turn;
  if (kernels::ThreadPool* pool = turn.pool()) return pool->run(count, task);
  for (int64_t index = 0; index < count; ++index) task(index);
}

void parallel_for_backwards(int64_t count, const std::function<void(int64_t)>& task) {
  parallel_for(count, [&, threads = int64_t{thread_count()}](int64_t index) {
    const int64_t share = ((index + 1) * threads - 1) / count;
    task(count * share / threads + count * (share + 1) / threads - 1 - index);
  });
}

void parallel_ranges(int64_t count, int64_t grain,
                     const std::function<void(int64_t, int64_t)>& task) {
  parallel_for(kernels::ceil_div(count, grain),
               [&](int64_t piece) { task(piece * grain, std::min(count, (piece + 1) * grain)); });
}

}  // namespace fovea
