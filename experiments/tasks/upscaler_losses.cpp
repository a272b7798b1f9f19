#include "experiments/tasks/upscaler_losses.h"

#include <numeric>

#include "kernels/copy/copy.h"
#include "nn/losses.h"
#include "tensor/error.h"

namespace fovea {
namespace {

Variable loss_of_verdict(const Variable& logits, bool should_be_real) {
  const Tensor target = Tensor::empty(logits.shape(), logits.value().device(),
                                      at_least_32_bits(logits.value().dtype()));
  kernels::fill(target, should_be_real ? 1 : 0);
  return bce_with_logits(logits, target);
}

Variable without_learning(Module& network, const Variable& images) {
  for (Variable& parameter : network.parameters()) parameter.set_requires_grad(false);
  Variable logits = network(images);
  for (Variable& parameter : network.parameters()) parameter.set_requires_grad(true);
  return logits;
}

}  // namespace

Variable grid_loss(const Variable& made, const Tensor& real) {
  const int64_t side = std::gcd(std::gcd(real.dim(1), real.dim(2)), 32);
  const int64_t period = std::gcd(side, 4);
  const int64_t row = real.dim(2) * real.dim(3);
  const Variable down = mean(reshape(made - real, {-1, side / period, period * row}), {1});
  return mean(square(mean(reshape(down, {-1, side / period, period * real.dim(3)}), {1})));
}

std::string UpscalerLosses::describe() const {
  std::string text = l1_weight > 0 ? "L1" : fmt::format("{} MSE", mse_weight);
  if (grid_weight > 0) text += fmt::format(" + {} grid", grid_weight);
  if (vgg) text += " + " + vgg->name();
  if (discriminator) text += fmt::format(" + {} adversarial", adversarial_weight);
  return text;
}

Variable UpscalerLosses::of_generator(const Variable& made, const Tensor& real) {
  Variable loss = mse_weight * mse_loss(made, real);
  if (l1_weight > 0) loss = loss + l1_weight * l1_loss(made, real);
  if (grid_weight > 0) loss = loss + grid_weight * grid_loss(made, real);
  if (vgg) loss = loss + (*vgg)(made, real);
  if (discriminator)
    loss = loss + adversarial_weight * loss_of_verdict(without_learning(*discriminator, made),
                                                       /*should_be_real=*/true);
  return loss;
}

Variable UpscalerLosses::of_discriminator(const Tensor& made, const Tensor& real) {
  if (!discriminator) fail("there is no discriminator");
  const Variable on_real = loss_of_verdict((*discriminator)(real), /*should_be_real=*/true);
  return on_real + loss_of_verdict((*discriminator)(made), /*should_be_real=*/false);
}

}  // namespace fovea
