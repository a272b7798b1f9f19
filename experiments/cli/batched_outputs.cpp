#include "experiments/cli/batched_outputs.h"

#include "autograd/ops.h"
#include "experiments/evaluation.h"

namespace fovea::cli {

BatchedOutputs::BatchedOutputs(const std::vector<Path>& files, const Preprocessing& preprocessing,
                               std::function<Tensor(const Tensor&)> forward)
    : forward_(std::move(forward)),
      batch_size_(inference_batch(preprocessing)),
      decoded_([&](int64_t i) { return decode(preprocessing, files[i]); }, 0, std::ssize(files)) {}

Tensor BatchedOutputs::of(size_t file) {
  while (file >= first_ + batch_.size()) run_next_batch();
  const Picture& picture = batch_[file - first_];
  if (picture.problem) std::rethrow_exception(picture.problem);
  return picture.outputs;
}

BatchedOutputs::Picture BatchedOutputs::decode(const Preprocessing& preprocessing,
                                               const Path& file) {
  try {
    return {preprocessing.to_tensor(file)};
  } catch (const Error&) {
    return {.problem = std::current_exception()};
  }
}

void BatchedOutputs::run_next_batch() {
  first_ += std::exchange(batch_, {}).size();
  Variables inputs;
  while (std::ssize(batch_) < batch_size_) {
    std::optional<Picture> picture = decoded_.next();
    if (!picture) break;
    if (picture->input) inputs.emplace_back(picture->input);
    batch_.push_back(std::move(*picture));
  }
  if (inputs.empty()) return;
  try {
    const Tensor outputs = forward_(concatenate(inputs, 0).value()).to(Device::Cpu);
    int64_t row = 0;
    for (Picture& picture : batch_) {
      if (picture.input) picture.outputs = outputs.rows(row++, 1).reshape({-1});
    }
  } catch (const Error&) {
    for (Picture& picture : batch_)
      picture.problem = picture.problem ? picture.problem : std::current_exception();
  }
}

}  // namespace fovea::cli
