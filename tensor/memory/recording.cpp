#include "tensor/memory/recording.h"

#include <exception>
#include <utility>

#include "tensor/error.h"
#include "tensor/memory/backend.h"

namespace fovea {
namespace {

thread_local Recording* active_recording = nullptr;
bool replay_enabled = true;
void (*preparation)(Device) = nullptr;

/// Null if the action returns.
std::exception_ptr error_from(const std::function<void()>& action) {
  try {
    action();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

}  // namespace

Recording::Recording(Device device, const std::function<void()>& step) : device_(device) {
  if (device == Device::Cpu) fail("the CPU runs its work at once, and cannot record it");
  forbid("record another step");
  if (preparation != nullptr) preparation(device);
  backend(device).begin_recording();
  allocator(device).set_private_pool(&pool_);
  active_recording = this;
  const std::exception_ptr in_step = error_from(step);

  // Even after an error, the device must leave its recording mode.
  active_recording = nullptr;
  allocator(device).set_private_pool(nullptr);
  const std::exception_ptr in_device =
      error_from([&] { queue_work_ = backend(device).end_recording(); });
  if (!in_step && !in_device) return;
  allocator(device).dissolve(pool_);
  std::rethrow_exception(in_step ? in_step : in_device);
}

Recording::~Recording() { allocator(device_).dissolve(pool_); }

void Recording::replay() {
  forbid("replay another step");
  for (const std::function<void()>& prelude : preludes_) prelude();
  queue_work_();
  for (auto& [block, outside] : outside_) {
    for (int write = 0; write < outside.writes; ++write) outside.tensor.mark_changed();
  }
}

Recording* Recording::active() { return active_recording; }

void Recording::forbid(std::string_view action) {
  if (active() != nullptr) fail("a step that is being recorded for replay cannot {}", action);
}

void Recording::note(const Tensor& tensor, void* block, bool is_written) {
  if (tensor.device() != device_ || allocator(device_).is_in(pool_, block)) return;
  outside_.try_emplace(block, Outside{tensor}).first->second.writes += is_written ? 1 : 0;
}

void Recording::set_preparation(void (*action)(Device)) { preparation = action; }

void Replayed::operator()() {
  if (device_ == Device::Cpu || !replay_enabled || !std::exchange(is_warm_, true)) return step_();
  if (!recording_) recording_ = std::make_shared<Recording>(device_, step_);
  recording_->replay();
}

void set_replay(bool enabled) { replay_enabled = enabled; }

}  // namespace fovea
