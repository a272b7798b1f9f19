#include "experiments/cli/batched_outputs.h"

#include "experiments/evaluation.h"

namespace fovea::cli {

BatchedOutputs::BatchedOutputs(const std::vector<Path>& files, const Preprocessing& preprocessing,
                               std::function<Tensor(const Tensor&)> forward)
    : forward_(std::move(forward)),
      decoded_(
          [&, size = inference_batch(preprocessing)](int64_t batch) {
            return decode(preprocessing,
                          std::span(files).subspan(
                              batch * size, std::min(size, std::ssize(files) - batch * size)));
          },
          0, kernels::ceil_div(std::ssize(files), inference_batch(preprocessing))) {}

Tensor BatchedOutputs::of(size_t file) {
  while (file >= first_ + problems_.size()) run_next_batch();
  if (const std::exception_ptr& problem = problems_[file - first_]) std::rethrow_exception(problem);
  return outputs_.rows(static_cast<int64_t>(file - first_), 1).reshape({-1});
}

BatchedOutputs::Decoded BatchedOutputs::decode(const Preprocessing& preprocessing,
                                               std::span<const Path> files) {
  Decoded batch{Tensor::empty(preprocessing.batch_shape(std::ssize(files))),
                std::vector<std::exception_ptr>(files.size())};
  for (int64_t i = 0; i < std::ssize(files); ++i) {
    const std::span<float> row = batch.images.rows(i, 1).mutable_values();
    try {
      preprocessing.standardise(preprocessing.load(files[i]), row);
    } catch (const Error&) {
      std::ranges::fill(row, 0.0F);
      batch.problems[i] = std::current_exception();
    }
  }
  return batch;
}

void BatchedOutputs::run_next_batch() {
  const Decoded batch = decoded_.next().value_or(Decoded());
  first_ += std::exchange(problems_, batch.problems).size();
  try {
    outputs_ = forward_(batch.images).to(Device::Cpu);
  } catch (const Error&) {
    for (std::exception_ptr& problem : problems_)
      problem = problem ? problem : std::current_exception();
  }
}

}  // namespace fovea::cli
