#include "experiments/training/step_queue.h"

#include <algorithm>
#include <utility>

#include "kernels/ranks/ranks.h"
#include "tensor/error.h"
#include "tensor/memory/backend.h"

namespace fovea {

// After an error, copies may still be on their way to the pinned memory.
StepQueue::~StepQueue() {
  try {
    synchronize(device_);
  } catch (const Error&) {
    return;  // A device that has failed is copying nothing.
  }
}

void StepQueue::push(const Tensors& batch) {
  if (device_ == Device::Cpu) return receive_(step_(batch));
  // NCCL needs all ranks to record together,
  // though a last batch may change only some ranks' shapes.
  const bool is_as_before = std::ranges::equal(batch, inputs_, {}, &Tensor::shape, &Tensor::shape);
  if (ranks::largest(is_as_before ? 0 : 1) > 0) prepare_for(batch);
  Slot& slot = slots_[next_];
  next_ = 1 - next_;
  collect(slot);

  for (size_t i = 0; i < batch.size(); ++i) {
    slot.uploads[i].upload_ahead(batch[i], slot.arrivals[i]);
    inputs_[i].copy_from(slot.arrivals[i]);
  }
  if (replayed_) (*replayed_)();
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (i == slot.downloads.size()) slot.downloads.emplace_back(device_, outputs_[i]);
    slot.downloads[i].download(outputs_[i]);
  }
  slot.wait = backend(device_).fence();
}

void StepQueue::finish() {
  collect(slots_[next_]);
  collect(slots_[1 - next_]);
}

void StepQueue::prepare_for(const Tensors& batch) {
  finish();
  // Copies overtake queued work, which may still be using the memory that they are about to get.
  synchronize(device_);
  replayed_.emplace(device_, [this] { outputs_ = step_(inputs_); });
  inputs_.clear();
  slots_ = {};
  for (const Tensor& tensor : batch) {
    inputs_.push_back(Tensor::empty(tensor.shape(), device_, tensor.dtype()));
    for (Slot& slot : slots_) {
      slot.uploads.emplace_back(device_, tensor);
      slot.arrivals.push_back(inputs_.back().empty_like());
    }
  }
}

void StepQueue::collect(Slot& slot) {
  if (!slot.wait) return;
  std::exchange(slot.wait, nullptr)();
  Tensors results;
  results.reserve(slot.downloads.size());
  for (const Pinned& download : slot.downloads) results.push_back(download.read());
  receive_(results);
}

}  // namespace fovea
