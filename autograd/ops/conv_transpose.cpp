// A transposed convolution is an ordinary one run backwards. Its forward pass is that one's data
// gradient, its own data gradient is that one's forward pass, and they share a weight gradient.
#include "autograd/ops/op.h"
#include "kernels/copy/copy.h"
#include "kernels/dispatch.h"
#include "kernels/ops/reduce/reduce.h"
#include "tensor/error.h"

namespace fovea {

Attributes op::ConvTranspose2d::attributes() {
  return {{"stride", &geometry.stride},
          {"padding", &geometry.padding},
          {"dilation", &geometry.dilation},
          {"groups", &geometry.groups},
          {"output_padding", &output_padding}};
}

Shape op::ConvTranspose2d::shape(const Variables& in) const {
  const kernels::Nhwc x = kernels::image_sizes(name(), in[X].shape());
  const Shape& filters = in[Weight].shape();
  if (filters.size() != 4 || filters[0] != x.channels) {
    fail("conv_transpose2d: the input {} needs weights of [{}, height, width, out], not {}",
         to_string(x.shape()), x.channels, to_string(filters));
  }
  const auto enlarged = [&](int64_t size, int64_t taps, int64_t Size2::* side) {
    if (output_padding.*side < 0 || output_padding.*side >= geometry.stride.*side)
      fail("conv_transpose2d: the output padding must be from 0 to under the stride");
    return (size - 1) * geometry.stride.*side + (taps - 1) * geometry.dilation.*side + 1 -
           2 * geometry.padding.*side + output_padding.*side;
  };
  Shape result{x.batch, enlarged(x.height, filters[1], &Size2::height),
               enlarged(x.width, filters[2], &Size2::width), filters[3] * geometry.groups};
  if (std::min(result[1], result[2]) < 1)
    fail("conv_transpose2d: the padding leaves nothing of {}", to_string(x.shape()));
  kernels::ConvProblem::from(result, filters, geometry);  // It checks the geometry.
  if (in[Bias] && in[Bias].shape() != Shape{result[3]}) {
    fail("conv_transpose2d: the bias is {}, but there are {} outputs", to_string(in[Bias].shape()),
         result[3]);
  }
  return result;
}

Variable op::ConvTranspose2d::run(const Variables& in) const {
  const Tensor& weight = in[Weight].value();
  auto problem = kernels::ConvProblem::from(shape(in), weight.shape(), geometry);
  problem.precision = precision_on(weight.device());
  problem.has_fixed_weights = !needs_gradient(in[Weight]);
  const DType given = in[X].value().dtype();
  const Tensor x =
      in[X].value().to(at_least_32_bits(given) == DType::F32 ? problem.storage() : given);
  const Tensor y = x.new_empty(problem.x().shape());
  if (in[Bias]) kernels::broadcast(in[Bias].value(), {y});
  kernels::run(kernels::ConvDataGradient{problem, x, weight, {y, static_cast<bool>(in[Bias])}});

  auto backward = [problem, input = Saved(needs_gradient(in[Weight]) ? x : Tensor()),
                   filters = Saved(weight)](const Tensor& dy, InputGradients& inputs) {
    if (inputs.wanted(Weight))
      kernels::run(
          kernels::ConvWeightGradient{problem, dy, input.get(), inputs.destination(Weight)});
    if (inputs.wanted(Bias))
      kernels::reduce_to(kernels::ReduceKind::Sum, dy, inputs.destination(Bias));
    if (!inputs.wanted(X)) return;
    const Tensor dx = dy.new_empty(problem.y().shape());
    kernels::run(kernels::ConvForward{problem, {}, dy, filters.get(), {}, dx});
    inputs.add(X, dx);
  };
  return record(name(), in, y, backward);
}

Variable conv_transpose2d(const Variable& x, const Variable& weight, const Variable& bias,
                          const ConvGeometry& geometry, Size2 output_padding) {
  return call_op(op::ConvTranspose2d{geometry, output_padding}, {x, weight, bias});
}

}  // namespace fovea
