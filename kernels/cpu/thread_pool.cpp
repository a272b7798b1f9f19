#include "kernels/cpu/thread_pool.h"

#include <chrono>
#include <exception>

namespace fovea::kernels {
namespace {

/// Waking from sleep takes longer than most gaps between jobs, so it watches for a moment first.
void wait_for_change(const std::atomic<int>& value, int old) {
  constexpr std::chrono::microseconds kWatch(500);
  const auto start = std::chrono::steady_clock::now();
  while (value == old && std::chrono::steady_clock::now() - start < kWatch) {
    // Pausing leaves the core to its other hardware thread, and reading the clock does not.
    for (int pause = 0; pause < 64 && value == old; ++pause) {
#ifdef __x86_64__
      __builtin_ia32_pause();
#endif
    }
  }
  value.wait(old);
}

}  // namespace

/// Each thread starts on its own share of the tasks, so that from job to job it meets the same part
/// of a tensor, which may still be in its cache. Then it helps with the others' shares.
class ThreadPool::Job {
 public:
  Job(int64_t count, int threads, const std::function<void(int64_t)>& task)
      : task_(task), shares_(threads) {
    for (int i = 0; i < threads; ++i) {
      shares_[i].next = count * i / threads;
      shares_[i].end = count * (i + 1) / threads;
    }
  }

  void work(size_t self) {
    for (size_t turn = 0; turn < shares_.size(); ++turn) {
      Share& share = shares_[(self + turn) % shares_.size()];
      if (share.next >= share.end) continue;
      for (int64_t index = share.next++; index < share.end; index = share.next++) attempt(index);
    }
  }

  void rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  struct alignas(64) Share {
    std::atomic<int64_t> next;
    int64_t end;
  };

  void attempt(int64_t index) {
    try {
      task_(index);
    } catch (...) {
      if (!has_failed_.exchange(true)) error_ = std::current_exception();
    }
  }

  const std::function<void(int64_t)>& task_;
  std::vector<Share> shares_;
  std::atomic<bool> has_failed_ = false;
  std::exception_ptr error_;
};

// Delegating makes the destructor run if the system refuses a thread.
ThreadPool::ThreadPool(int threads) : ThreadPool() {
  for (int self = 1; self < threads; ++self) workers_.emplace_back(&ThreadPool::serve, this, self);
}

ThreadPool::~ThreadPool() {
  is_closing_ = true;
  jobs_posted_ += 1;
  jobs_posted_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::run(int64_t count, const std::function<void(int64_t)>& task) {
  Job job(count, size(), task);
  job_ = &job;
  jobs_posted_ += 1;
  jobs_posted_.notify_all();
  job.work(0);
  job_ = nullptr;
  for (int busy = helpers_; busy > 0; busy = helpers_) wait_for_change(helpers_, busy);
  job.rethrow();
}

void ThreadPool::serve(int self) {
  for (int seen = jobs_posted_; !is_closing_; seen = jobs_posted_) {
    helpers_ += 1;
    if (Job* job = job_) job->work(self);
    helpers_ -= 1;
    helpers_.notify_one();
    wait_for_change(jobs_posted_, seen);
  }
}

}  // namespace fovea::kernels
