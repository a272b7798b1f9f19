#include "experiments/tasks/classifier_task.h"

#include <cmath>

#include "data/prepare.h"
#include "nn/whitening.h"

namespace fovea {
namespace {

/// One batch from all over the samples, with as many pixels as 5,000 of CIFAR-10's images have.
Tensor images_to_measure(const Samples& samples, const Preprocessing& preprocessing) {
  constexpr int64_t kPixels = int64_t{5000} * 32 * 32;
  const int64_t count = std::clamp<int64_t>(
      kPixels / (preprocessing.size.height * preprocessing.size.width), 1, std::ssize(samples));
  Tensor images = Tensor::empty(preprocessing.batch_shape(count));
  for (int64_t i = 0; i < count; ++i) {
    preprocessing.standardise(fitted_image(samples[i * std::ssize(samples) / count], preprocessing),
                              images.rows(i, 1).mutable_values());
  }
  return images;
}

}  // namespace

ClassifierTask::ClassifierTask(Module& network, Optimizer& optimizer, const Dataset& data,
                               const Preprocessing& preprocessing, FitOptions options)
    : epoch(options.start),
      network_(network),
      optimizer_(optimizer),
      data_(data),
      preprocessing_(preprocessing),
      options_(std::move(options)) {
  if (data.train.empty()) fail("there are no images to train on");
  position = {epoch.steps, epoch.awaits_judging};
}

int64_t ClassifierTask::steps_in_epoch() const {
  return Loader::batch_count(std::ssize(data_.train), options_.batch_size);
}

/// A whitening layer is measured before the first step. Its bias settles early, and freezing it
/// after three eighths of the run saves the next layer's data gradient.
void ClassifierTask::tend_whitening() {
  const int64_t epoch_start = position.steps / steps_in_epoch() * steps_in_epoch();
  network_.for_each_module([&](Module& module) {
    auto* whitening = dynamic_cast<Whitening*>(&module);
    if (whitening == nullptr) return;
    if (!whitening->is_measured())
      whitening->measure(images_to_measure(data_.train, preprocessing_));
    if (8 * epoch_start >= 3 * options_.steps) whitening->freeze();
  });
}

int64_t ClassifierTask::begin_round() {
  tend_whitening();
  const Samples& samples = trained_data().train;
  if (!resident_ && ResidentImages::suits(samples, preprocessing_, network_.device()))
    resident_.emplace(samples, preprocessing_, network_.device());
  stopwatch_ = {};
  first_step_ = position.steps;
  const int64_t first_batch = first_step_ % steps_in_epoch();
  if (first_batch == 0) epoch = {.epoch = first_step_ / steps_in_epoch() + 1};
  loader_.emplace(samples, preprocessing_,
                  LoaderOptions{options_.batch_size, /*shuffle=*/true, options_.augmentation,
                                options_.seed, epoch.epoch, resident_.has_value(), first_batch});
  return first_step_ - first_batch + steps_in_epoch();
}

Tensors ClassifierTask::next_batch(int64_t /*step*/) {
  const std::optional<Batch> batch = loader_ ? loader_->next() : std::nullopt;
  if (!batch) fail("the epoch has no more batches");
  Tensors inputs = resident_ ? Tensors{batch->labels, batch->picks, batch->warps}
                             : Tensors{batch->labels, batch->images};
  if (ranks::count() > 1) inputs.push_back(Tensor::full({}, batch->share.weight));
  shares_.push_back(batch->share);
  return inputs;
}

Tensors ClassifierTask::step(const Tensors& batch) {
  const Tensor& labels = batch[0];
  const Tensor images =
      resident_ ? resident_->gather(batch[1], batch[2], options_.augmentation.reflects_edges())
                : batch[1];
  const auto [loss, logits] =
      train_step(trained_part(), optimizer_, images, labels, options_.label_smoothing,
                 ranks::count() > 1 ? batch.back() : Tensor());
  return {loss, logits, labels};
}

StepSummary ClassifierTask::count(const Tensors& results) {
  const Share share = shares_.front();
  shares_.pop_front();
  const double loss = share.whole_mean(results[0].item());
  const Tensor labels = share.whole_rows(results[2]);
  if (std::isfinite(loss)) epoch.train.add(loss, share.whole_rows(results[1]), labels);
  return {loss, labels.size(),
          fmt::format("epoch {}/{}  loss {:.3f}", epoch.epoch,
                      kernels::ceil_div(options_.steps, steps_in_epoch()), epoch.train.loss())};
}

void ClassifierTask::judge() {
  if (loader_) {
    loader_.reset();
    epoch.learning_rate = optimizer_.learning_rate();
    // Of a resumed epoch, as if all of it had gone at this pace.
    const int64_t timed_steps = position.steps - first_step_;
    epoch.seconds = stopwatch_.seconds() *
                    static_cast<double>(timed_steps + first_step_ % steps_in_epoch()) /
                    static_cast<double>(timed_steps);
  }
  const Samples& valid = trained_data().valid;
  if (!valid.empty())
    epoch.valid = evaluate(trained_part(), valid, preprocessing_, options_.batch_size);
}

void ClassifierTask::report() {
  if (options_.after_epoch) options_.after_epoch(result());
}

EpochResult ClassifierTask::result() const {
  EpochResult now = epoch;
  now.steps = position.steps;
  now.awaits_judging = position.awaits_judging;
  return now;
}

}  // namespace fovea
