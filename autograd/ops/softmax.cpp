#include "kernels/ops/softmax/softmax.h"

#include "autograd/ops/op.h"
#include "kernels/dispatch.h"
#include "kernels/ops/binary/binary.h"
#include "tensor/error.h"

namespace fovea {
Shape op::Softmax::shape(const Variables& in) {
  resolve_axis(in[0].shape(), -1);  // A single value has no last axis.
  return in[0].shape();
}

Variable op::Softmax::run(const Variables& in) const {
  const Tensor y = in[0].value().empty_like();
  kernels::run(kernels::SoftmaxForward{logarithm, in[0].value(), y});
  return record(
      name(), in, y,
      [is_log = logarithm, output = Saved(y)](const Tensor& dy, InputGradients& inputs) {
        kernels::run(kernels::SoftmaxBackward{is_log, output.get(), dy, inputs.destination(0)});
      });
}

Variable softmax(const Variable& x) { return call_op(op::Softmax{}, {x}); }
Variable log_softmax(const Variable& x) { return call_op(op::Softmax{.logarithm = true}, {x}); }

Shape op::CrossEntropy::shape(const Variables& in) const {
  const Variable& logits = in[Logits];
  const Variable& labels = in[Labels];
  const DType dtype = labels.is_pending() ? DType::F32 : labels.value().dtype();
  if (logits.shape().size() != 2 || labels.shape() != Shape{logits.dim(0)} || dtype != DType::I32) {
    fail(
        "cross_entropy: expected logits of [batch, classes] and I32 labels of [batch], but got {} "
        "and {} {}",
        to_string(logits.shape()), to_string(dtype), to_string(labels.shape()));
  }
  if (smoothing < 0 || smoothing > 1) {
    fail("cross_entropy: smoothing must be from 0 to 1, not {}", smoothing);
  }
  return labels.shape();
}

Variable op::CrossEntropy::run(const Variables& in) const {
  const Tensor& logits = in[Logits].value();
  const Tensor losses = Tensor::empty(shape(in), logits.device(), at_least_32_bits(logits.dtype()));
  const Tensor gradient = losses.new_empty(logits.shape());
  kernels::run(kernels::CrossEntropy{smoothing, logits, in[Labels].value(), losses, gradient});
  return record(name(), in, losses,
                [gradient = Saved(gradient, "gradient")](const Tensor& dy, InputGradients& inputs) {
                  kernels::run(kernels::Binary{kernels::BinaryKind::Multiply, gradient.get(),
                                               dy.reshape({-1, 1}), inputs.destination(Logits)});
                });
}

Variable cross_entropy_rows(const Variable& logits, const Tensor& labels, float smoothing) {
  return call_op(op::CrossEntropy{smoothing}, {logits, labels});
}

}  // namespace fovea
