#include "experiments/tasks/classifier_task.h"

#include <cmath>

#include "autograd/ops.h"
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

Tensor in_reverse_order(const Tensor& rows) {
  const Tensor reversed = rows.empty_like();
  for (int64_t i = 0; i < rows.dim(0); ++i)
    reversed.rows(i, 1).copy_from(rows.rows(rows.dim(0) - 1 - i, 1));
  return reversed;
}

}  // namespace

ClassifierTask::ClassifierTask(Module& network, Optimizer& optimizer, const Dataset& data,
                               const Preprocessing& preprocessing, FitOptions options)
    : epoch(options.start),
      network_(network),
      optimizer_(optimizer),
      data_(data),
      preprocessing_(preprocessing),
      options_(std::move(options)),
      objective_{data.targets, options_.class_weights, options_.label_smoothing} {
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
  if (!resident_ && options_.augmentation.only_warps() &&
      ResidentImages::suits(samples, preprocessing_, network_.device()))
    resident_.emplace(samples, preprocessing_, network_.device());
  stopwatch_ = {};
  first_step_ = position.steps;
  const int64_t first_batch = first_step_ % steps_in_epoch();
  if (first_batch == 0)
    epoch = {.epoch = first_step_ / steps_in_epoch() + 1, .train = Score(data_.targets.task)};
  loader_.emplace(samples, preprocessing_,
                  LoaderOptions{options_.batch_size, /*shuffle=*/true, options_.augmentation,
                                options_.seed, epoch.epoch, resident_.has_value(), first_batch,
                                options_.balanced_sampling, data_.targets.masks});
  return first_step_ - first_batch + steps_in_epoch();
}

/// The targets and weights, those of the pictures that were mixed in, this rank's weight, and last
/// the images, or the picks and warps that make them.
Tensors ClassifierTask::next_batch(int64_t /*step*/) {
  const std::optional<Batch> batch = loader_ ? loader_->next() : std::nullopt;
  if (!batch) fail("the epoch has no more batches");
  Tensors inputs;
  const auto add_targets = [&](const Tensor& labels, float share) {
    const auto [targets, weights] = objective_.weigh(labels, share);
    inputs.insert(inputs.end(), {targets, weights});
  };
  add_targets(batch->labels, batch->own_share);
  if (options_.augmentation.mixes())
    add_targets(in_reverse_order(batch->labels), 1 - batch->own_share);
  if (ranks::count() > 1) inputs.push_back(Tensor::full({}, batch->share.weight));
  if (resident_) inputs.push_back(batch->picks);
  inputs.push_back(resident_ ? batch->warps : batch->images);
  under_way_.push_back({.labels = batch->labels, .share = batch->share});
  return inputs;
}

Tensors ClassifierTask::step(const Tensors& batch) {
  const Tensor images = resident_ ? resident_->gather(batch[batch.size() - 2], batch.back(),
                                                      options_.augmentation.reflects_edges())
                                  : batch.back();
  const Variable outputs = trained_part()(images);
  Variable loss = objective_.loss(outputs, {batch[0], batch[1]});
  const bool is_mixed = options_.augmentation.mixes();
  if (is_mixed) loss = loss + objective_.loss(outputs, {batch[2], batch[3]});
  optimizer_.backward(ranks::count() > 1 ? loss * batch[is_mixed ? 4 : 2] : loss);
  optimizer_.step();
  if (!data_.targets.are_classes()) return {loss.value()};
  return {loss.value(), outputs.value()};
}

StepSummary ClassifierTask::count(const Tensors& results) {
  const Batch batch = under_way_.front();
  under_way_.pop_front();
  const Share& share = batch.share;
  const double loss = share.whole_mean(results[0].item());
  const int64_t images = share.whole_count(batch.labels.dim(0));
  if (!data_.targets.are_classes()) {
    epoch.train.add_batch(loss, images);
  } else if (std::isfinite(loss)) {
    const Tensor labels = share.whole_rows(batch.labels);
    epoch.train.add(loss, share.whole_rows(results[1]), labels);
  }
  return {loss, images,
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
    epoch.valid = evaluate(trained_part(), valid, preprocessing_, options_.batch_size, /*views=*/1,
                           data_.targets);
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
