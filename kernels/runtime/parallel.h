#pragma once

#include <cstdint>
#include <functional>

namespace fovea {

/// By default, one thread for each core that the affinity mask and any CPU quota allow.
int thread_count();
void set_thread_count(int threads);

/// Runs task(0) to task(count - 1) on any threads in any order, and rethrows an exception from
/// one of them. Sums keep the same bits if their tasks are cut by shape, never by thread count.
void parallel_for(int64_t count, const std::function<void(int64_t)>& task);

/// The same, but each thread goes through its share from the end. That is what it last touched in
/// the job before, and it ends where the next job will begin, so both may find their data cached.
void parallel_for_backwards(int64_t count, const std::function<void(int64_t)>& task);

/// Runs task(begin, end) over pieces of `grain` items.
void parallel_ranges(int64_t count, int64_t grain,
                     const std::function<void(int64_t, int64_t)>& task);

/// How many items of `item_size` floats make a task worth handing to a thread.
constexpr int64_t grain_for(int64_t item_size) {
  constexpr int64_t kTaskFloats = 16384;
  return item_size >= kTaskFloats ? 1 : kTaskFloats / item_size;
}

}  // namespace fovea
