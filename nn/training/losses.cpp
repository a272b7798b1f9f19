#include "nn/losses.h"

#include "autograd/ops.h"
#include "tensor/error.h"

namespace fovea {
namespace {

void check_same_shape(std::string_view loss, const Variable& prediction, const Variable& target) {
  if (prediction.shape() == target.shape()) return;
  fail("{}: the prediction is {}, but the target is {}", loss, to_string(prediction.shape()),
       to_string(target.shape()));
}

/// An F32 operand makes a loss's terms F32, where a square could overflow fp16.
Variable widened(const Variable& x) { return cast(x, at_least_32_bits(x.value().dtype())); }

}  // namespace

Variable cross_entropy(const Variable& logits, const Tensor& labels, float label_smoothing) {
  return mean(cross_entropy_rows(logits, labels, label_smoothing));
}

Variable mse_loss(const Variable& prediction, const Variable& target) {
  check_same_shape("mse_loss", prediction, target);
  return mean(square(prediction - widened(target)));
}

Variable l1_loss(const Variable& prediction, const Variable& target) {
  check_same_shape("l1_loss", prediction, target);
  return mean(abs(prediction - widened(target)));
}

Variable bce_with_logits(const Variable& logits, const Variable& target) {
  check_same_shape("bce_with_logits", logits, target);
  const Variable x = widened(logits);
  const Variable wanted = widened(target);
  // -log(sigmoid(x)) is softplus(-x), which stays finite where the sigmoid rounds to 0.
  return mean(wanted * softplus(-x) + (1 - wanted) * softplus(x));
}

}  // namespace fovea
