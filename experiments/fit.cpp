#include "experiments/fit.h"

#include <cmath>

#include "data/progress.h"
#include "data/resident_images.h"
#include "experiments/step_queue.h"
#include "nn/losses.h"
#include "tensor/error.h"

namespace fovea {
namespace {

class Trainer {
 public:
  Trainer(Module& network, Optimizer& optimizer, const Samples& samples,
          const Preprocessing& preprocessing, const FitOptions& options)
      : network_(network),
        optimizer_(optimizer),
        samples_(samples),
        preprocessing_(preprocessing),
        options_(options),
        epoch_steps_(Loader::batch_count(std::ssize(samples), options.batch_size)),
        progress_(options.steps - options.start.steps),
        result_(options.start) {
    if (ResidentImages::suits(samples, preprocessing, network.device()))
      resident_.emplace(samples, preprocessing, network.device());
  }

  /// Its result has no validation score yet.
  EpochResult run_epoch() {
    const Stopwatch stopwatch;
    const int64_t first_step = result_.steps;
    const int64_t first_batch = first_step % epoch_steps_;
    if (first_batch == 0) result_ = {.epoch = result_.epoch + 1, .steps = first_step};
    Loader loader(samples_, preprocessing_,
                  {options_.batch_size, /*shuffle=*/true, options_.augmentation, options_.seed,
                   result_.epoch, resident_.has_value(), first_batch});
    // One for each epoch, so that validation can have the memory that a recording holds.
    StepQueue queue(network_.device(), std::bind_front(&Trainer::step, this),
                    std::bind_front(&Trainer::count, this));
    for (int64_t step = result_.steps; step < options_.steps; ++step) {
      const std::optional<Batch> batch = loader.next();
      if (!batch) break;
      if (step > first_step && options_.checkpoint_is_due && options_.checkpoint_is_due(step)) {
        queue.finish();
        options_.save_checkpoint(result_);
      }
      if (options_.schedule) optimizer_.set_learning_rate(options_.schedule(step));
      queue.push(resident_ ? Tensors{batch->labels, batch->picks, batch->warps}
                           : Tensors{batch->labels, batch->images});
    }
    queue.finish();
    progress_.clear();
    result_.learning_rate = optimizer_.learning_rate();
    // Of a resumed epoch, as if all of it had gone at this pace.
    result_.seconds = stopwatch.seconds() *
                      static_cast<double>(result_.steps - first_step + first_batch) /
                      static_cast<double>(result_.steps - first_step);
    return result_;
  }

 private:
  Tensors step(const Tensors& batch) {
    const Tensor& labels = batch[0];
    const Tensor images = resident_ ? resident_->gather(batch[1], batch[2]) : batch[1];
    const auto [loss, logits] =
        train_step(network_, optimizer_, images, labels, options_.label_smoothing);
    return {loss, logits, labels};
  }

  void count(const Tensors& outputs) {
    const double loss = outputs[0].item();
    result_.steps += 1;
    if (!std::isfinite(loss))
      fail("the loss became {} at step {}: try a lower learning rate", loss, result_.steps);
    result_.train.add(loss, outputs[1], outputs[2]);
    progress_.advance(
        outputs[2].size(),
        fmt::format("epoch {}/{}  loss {:.3f}", result_.epoch,
                    kernels::ceil_div(options_.steps, epoch_steps_), result_.train.loss()));
  }

  Module& network_;
  Optimizer& optimizer_;
  const Samples& samples_;
  const Preprocessing& preprocessing_;
  const FitOptions& options_;
  int64_t epoch_steps_;
  Progress progress_;
  std::optional<ResidentImages> resident_;
  EpochResult result_;
};

}  // namespace

StepResult train_step(Module& network, Optimizer& optimizer, const Tensor& images,
                      const Tensor& labels, float label_smoothing) {
  const Variable logits = network(images);
  const Variable loss = cross_entropy(logits, labels, label_smoothing);
  optimizer.backward(loss);
  optimizer.step();
  return {loss.value(), logits.value()};
}

EpochResult fit(Module& network, Optimizer& optimizer, const Dataset& data,
                const Preprocessing& preprocessing, const FitOptions& options) {
  if (data.train.empty()) fail("there are no images to train on");
  Trainer trainer(network, optimizer, data.train, preprocessing, options);
  EpochResult result = options.start;
  while (result.steps < options.steps) {
    const bool is_due = options.checkpoint_is_due && options.checkpoint_is_due(result.steps);
    if (is_due && result.steps > options.start.steps) options.save_checkpoint(result);
    result = trainer.run_epoch();
    if (!data.valid.empty())
      result.valid = evaluate(network, data.valid, preprocessing, options.batch_size);
    if (options.after_epoch) options.after_epoch(result);
  }
  return result;
}

}  // namespace fovea
