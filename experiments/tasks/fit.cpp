#include "experiments/fit.h"

#include "autograd/ops.h"
#include "experiments/tasks/classifier_task.h"
#include "nn/losses.h"

namespace fovea {

StepResult train_step(Module& network, Optimizer& optimizer, const Tensor& images,
                      const Tensor& labels, float label_smoothing, const Tensor& weight) {
  const Variable logits = network(images);
  const Variable loss = cross_entropy(logits, labels, label_smoothing);
  optimizer.backward(weight ? loss * weight : loss);
  optimizer.step();
  return {loss.value(), logits.value()};
}

EpochResult fit(Module& network, Optimizer& optimizer, const Dataset& data,
                const Preprocessing& preprocessing, const FitOptions& options) {
  ClassifierTask task(network, optimizer, data, preprocessing, options);
  const auto save = [&] {
    if (options.save_checkpoint) options.save_checkpoint(task.result());
  };
  run_rounds(task, {options.checkpoint_is_due, save});
  return task.result();
}

}  // namespace fovea
