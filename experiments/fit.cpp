#include "experiments/fit.h"

#include <cmath>

#include "data/progress.h"
#include "nn/losses.h"
#include "tensor/error.h"

namespace fovea {
namespace {

void add_to_score(Score& score, const StepResult& result, const Tensor& labels, int64_t step) {
  const double loss = result.loss.item();
  if (!std::isfinite(loss)) {
    fail("the loss became {} at step {}: try a lower learning rate", loss, step);
  }
  score.add(loss, result.logits, labels);
}

}  // namespace

StepResult train_step(Module& network, Optimizer& optimizer, const Tensor& images,
                      const Tensor& labels, float label_smoothing) {
  const Variable logits = network(images);
  const Variable loss = cross_entropy(logits, labels, label_smoothing);
  loss.backward();
  optimizer.step();
  return {loss.value(), logits.value()};
}

EpochResult fit(Module& network, Optimizer& optimizer, const Dataset& data,
                const Preprocessing& preprocessing, const FitOptions& options) {
  if (data.train.empty()) fail("there are no images to train on");
  const Device device = network.device();
  const int64_t epochs = kernels::ceil_div(
      options.steps, Loader::batch_count(std::ssize(data.train), options.batch_size));
  Progress progress(options.steps);
  EpochResult result{};
  while (result.steps < options.steps) {
    const Stopwatch stopwatch;
    result.epoch += 1;
    Loader loader(
        data.train, preprocessing,
        {options.batch_size, /*shuffle=*/true, options.augmentation, options.seed, result.epoch});
    result.train = {};
    for (auto batch = loader.next(); batch && result.steps < options.steps; batch = loader.next()) {
      if (options.schedule) optimizer.set_learning_rate(options.schedule(result.steps));
      const StepResult step = train_step(network, optimizer, batch->images.to(device),
                                         batch->labels.to(device), options.label_smoothing);
      add_to_score(result.train, step, batch->labels, ++result.steps);
      progress.advance(batch->labels.size(), fmt::format("epoch {}/{}  loss {:.3f}", result.epoch,
                                                         epochs, result.train.loss()));
    }
    progress.clear();
    result.learning_rate = optimizer.learning_rate();
    result.seconds = stopwatch.seconds();
    if (!data.valid.empty()) {
      result.valid = evaluate(network, data.valid, preprocessing, options.batch_size);
    }
    if (options.after_epoch) options.after_epoch(result);
  }
  return result;
}

}  // namespace fovea
