#include "kernels/softmax/softmax.h"

#include "autograd/graph.h"
#include "autograd/ops.h"
#include "kernels/binary/binary.h"
#include "kernels/dispatch.h"
#include "tensor/error.h"

namespace fovea {
namespace {

Variable normalise_rows(std::string_view name, bool logarithm, const Variable& x) {
  const Tensor y = x.value().empty_like();
  kernels::run(kernels::SoftmaxForward{logarithm, x.value(), y});
  return record(
      {name}, {x}, y, [logarithm, output = Saved(y)](const Tensor& dy, InputGradients& inputs) {
        kernels::run(kernels::SoftmaxBackward{logarithm, output.get(), dy, inputs.destination(0)});
      });
}

}  // namespace

Variable softmax(const Variable& x) { return normalise_rows("softmax", false, x); }
Variable log_softmax(const Variable& x) { return normalise_rows("log_softmax", true, x); }

Variable cross_entropy_rows(const Variable& logits, const Tensor& labels, float smoothing) {
  if (logits.shape().size() != 2 || labels.shape() != Shape{logits.dim(0)} ||
      labels.dtype() != DType::I32) {
    fail(
        "cross_entropy: expected logits of [batch, classes] and I32 labels of [batch], but got {} "
        "and {} {}",
        to_string(logits.shape()), to_string(labels.dtype()), to_string(labels.shape()));
  }
  if (smoothing < 0 || smoothing > 1) {
    fail("cross_entropy: smoothing must be from 0 to 1, not {}", smoothing);
  }
  const Tensor losses = Tensor::empty(labels.shape(), logits.value().device(),
                                      at_least_32_bits(logits.value().dtype()));
  const Tensor gradient = losses.new_empty(logits.shape());
  kernels::run(kernels::CrossEntropy{smoothing, logits.value(), labels, losses, gradient});
  return record({"cross_entropy", {{"smoothing", numbers(smoothing)}}}, {logits, labels}, losses,
                [gradient = Saved(gradient, "gradient")](const Tensor& dy, InputGradients& inputs) {
                  kernels::run(kernels::Binary{kernels::BinaryKind::Multiply, gradient.get(),
                                               dy.reshape({-1, 1}), inputs.destination(0)});
                });
}

}  // namespace fovea
