#include "experiments/fit.h"

#include <cmath>

#include "autograd/ops.h"
#include "data/progress.h"
#include "data/resident_images.h"
#include "experiments/step_queue.h"
#include "nn/gradient_averager.h"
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
    if (first_batch == 0) result_ = {.epoch = first_step / epoch_steps_ + 1, .steps = first_step};
    Loader loader(samples_, preprocessing_,
                  {options_.batch_size, /*shuffle=*/true, options_.augmentation, options_.seed,
                   result_.epoch, resident_.has_value(), first_batch});
    // One for each epoch, so that validation can have the memory that a recording holds.
    StepQueue queue(network_.device(), std::bind_front(&Trainer::step, this),
                    std::bind_front(&Trainer::count, this));
    for (int64_t step = result_.steps; step < options_.steps; ++step) {
      const std::optional<Batch> batch = next_batch(loader, queue);
      if (!batch) break;
      if (step > first_step && options_.checkpoint_is_due && options_.checkpoint_is_due(step)) {
        queue.finish();
        options_.save_checkpoint(result_);
      }
      if (options_.schedule) optimizer_.set_learning_rate(options_.schedule(step));
      Tensors inputs = resident_ ? Tensors{batch->labels, batch->picks, batch->warps}
                                 : Tensors{batch->labels, batch->images};
      if (ranks::count() > 1) inputs.push_back(Tensor::full({}, batch->share.weight));
      shares_.push_back(batch->share);
      queue.push(inputs);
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
  std::optional<Batch> next_batch(Loader& loader, StepQueue& queue) {
    try {
      return loader.next();
    } catch (const LostImage&) {
      queue.finish();
      if (options_.save_checkpoint) options_.save_checkpoint(result_);
      throw;
    }
  }

  Tensors step(const Tensors& batch) {
    const Tensor& labels = batch[0];
    const Tensor images = resident_ ? resident_->gather(batch[1], batch[2]) : batch[1];
    const auto [loss, logits] =
        train_step(network_, optimizer_, images, labels, options_.label_smoothing,
                   ranks::count() > 1 ? batch.back() : Tensor());
    return {loss, logits, labels};
  }

  void count(const Tensors& outputs) {
    const Share share = shares_.front();
    shares_.pop_front();
    const double loss = share.whole_mean(outputs[0].item());
    const Tensor labels = share.whole_rows(outputs[2]);
    result_.steps += 1;
    if (!std::isfinite(loss))
      fail("the loss became {} at step {}: try a lower learning rate, or --find-nan", loss,
           result_.steps);
    result_.train.add(loss, share.whole_rows(outputs[1]), labels);
    progress_.advance(labels.size(), fmt::format("epoch {}/{}  loss {:.3f}", result_.epoch,
                                                 kernels::ceil_div(options_.steps, epoch_steps_),
                                                 result_.train.loss()));
  }

  Module& network_;
  Optimizer& optimizer_;
  const Samples& samples_;
  const Preprocessing& preprocessing_;
  const FitOptions& options_;
  int64_t epoch_steps_;
  Progress progress_;
  std::optional<ResidentImages> resident_;
  std::deque<Share> shares_;  ///< Of the steps in the queue.
  EpochResult result_;
};

void judge(EpochResult& result, Module& network, const Samples& valid,
           const Preprocessing& preprocessing, const FitOptions& options) {
  copy_buffers_from_leader(network);  // So that all ranks judge the model that is saved.
  try {
    if (!valid.empty()) result.valid = evaluate(network, valid, preprocessing, options.batch_size);
  } catch (const LostImage&) {
    result.awaits_judging = true;
    if (options.save_checkpoint) options.save_checkpoint(result);
    throw;
  }
  result.awaits_judging = false;
  if (options.after_epoch) options.after_epoch(result);
}

}  // namespace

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
  if (data.train.empty()) fail("there are no images to train on");
  copy_from_leader(network);
  Trainer trainer(network, optimizer, data.train, preprocessing, options);
  EpochResult result = options.start;
  if (result.awaits_judging) judge(result, network, data.valid, preprocessing, options);
  while (result.steps < options.steps) {
    const bool is_due = options.checkpoint_is_due && options.checkpoint_is_due(result.steps);
    if (is_due && result.steps > options.start.steps) options.save_checkpoint(result);
    result = trainer.run_epoch();
    judge(result, network, data.valid, preprocessing, options);
  }
  return result;
}

}  // namespace fovea
