// The threads behind parallel_for. A job ends when its tasks are done, and not, as with OpenMP,
// when every thread has come by.
// So a thread that has lost its core to another program is not waited for.
#pragma once

#include <atomic>
#include <functional>
#include <thread>
#include <vector>

namespace fovea::kernels {

class ThreadPool {
 public:
  /// The thread that calls run() is one of them.
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int size() const { return static_cast<int>(workers_.size()) + 1; }

  /// For one caller at a time. Rethrows an exception from a task.
  void run(int64_t count, const std::function<void(int64_t)>& task);

 private:
  ThreadPool() = default;

  class Job;

  void serve(int self);

  std::atomic<Job*> job_ = nullptr;
  std::atomic<int> jobs_posted_ = 0;
  std::atomic<int> helpers_ = 0;  ///< Workers that may be looking at the job.
  std::atomic<bool> is_closing_ = false;
  std::vector<std::thread> workers_;
};

}  // namespace fovea::kernels
