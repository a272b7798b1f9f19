// These ops do little for each value, so the reference can check all of their outputs.
#include "kernels/lab/cases.h"
#include "kernels/lab/rig_of.h"
#include "kernels/ops/batchnorm/batchnorm.h"
#include "kernels/ops/matmul/matmul.h"
#include "kernels/ops/pixel_shuffle/pixel_shuffle.h"

namespace fovea::kernels {
namespace {

template <class MakeCall>
Case whole_case(const std::string& layer, const std::string& shape, const MakeCall& make_call) {
  using Op = decltype(make_call());
  return {layer, Op::kName, shape, 1, [=](Device device) {
            const Op call = make_call();
            Op expected = call;
            widen(expected.operands());
            expected.reference();
            const auto judge = [expected](Op done) mutable {
              const std::vector<Tensor*> wanted = expected.operands().outputs;
              const std::vector<Tensor*> got = done.operands().outputs;
              double worst = 0;
              for (size_t i = 0; i < got.size(); ++i) {
                if (*got[i]) worst = std::max(worst, error_beyond_rounding(*got[i], *wanted[i]));
              }
              return worst;
            };
            return std::make_unique<RigOf<Op>>(call, judge, device);
          }};
}

/// Away from zero, so that its means and sums are too.
Tensor positive_random(const Shape& shape, uint64_t seed) {
  Tensor tensor = quick_random(shape, seed);
  for (float& value : tensor.mutable_values())
    value = round_to(chosen_precision().value_or(Precision::Fp32), value + 1.5F);
  return tensor;
}

/// With no activation: among millions of values, some would fall on its kink.
BatchNormInputs batchnorm_inputs(const Shape& input) {
  const Shape channels{input.back()};
  return {1e-5F,
          {},
          positive_random(input, 1),
          quick_random(channels, 2),
          positive_random(channels, 3),
          quick_random(channels, 4),
          quick_random(channels, 5)};
}

MaxPoolForward max_pool_call(const PoolProblem& p) {
  return {p, quick_random(p.x().shape(), 1), Tensor::zeros(p.y().shape()),
          Tensor::zeros(p.y().shape(), Device::Cpu, DType::I32)};
}

}  // namespace

Cases batchnorm_cases(const std::string& layer, const Shape& input) {
  const std::string shape = to_string(input);
  const auto per_channel = [channels = input.back()] { return Tensor::zeros({channels}); };
  return {
      whole_case(layer, shape,
                 [=] {
                   return BatchNormStatistics{0, positive_random(input, 1), per_channel(),
                                              per_channel()};
                 }),
      whole_case(layer, shape,
                 [=] { return BatchNormForward{batchnorm_inputs(input), Tensor::zeros(input)}; }),
      whole_case(layer, shape, [=] {
        return BatchNormBackward{batchnorm_inputs(input),   true,
                                 positive_random(input, 6), {Tensor::zeros(input)},
                                 {per_channel()},           {per_channel()}};
      })};
}

Cases max_pool_cases(const std::string& layer, const PoolProblem& problem) {
  const std::string shape = fmt::format("{} by {}x{}", to_string(problem.x().shape()),
                                        problem.rows.taps, problem.columns.taps);
  return {whole_case(layer, shape, [=] { return max_pool_call(problem); }),
          whole_case(layer, shape, [=] {
            const MaxPoolForward forward = max_pool_call(problem);
            run(forward);
            return MaxPoolBackward{problem, forward.y, forward.winners, {forward.x}};
          })};
}

Cases pixel_shuffle_cases(const std::string& layer, const Nhwc& deep, int64_t factor) {
  return {whole_case(layer, to_string(deep.shape()), [=] {
    PixelShuffle call{
        deep, factor, /*to_wide=*/true, quick_random(deep.shape(), 1), {}, Tensor::full({1}, 0.25)};
    call.to = {Tensor::zeros(call.wide().shape())};
    return call;
  })};
}

Cases dense_cases(const std::string& layer, int64_t batch, int64_t inputs, int64_t outputs) {
  return {whole_case(layer, fmt::format("{} of {} to {}", batch, inputs, outputs), [=] {
    return Matmul{{quick_random({batch, inputs}, 1)},
                  {quick_random({outputs, inputs}, 2), /*is_transposed=*/true},
                  {},
                  {Tensor::zeros({batch, outputs})}};
  })};
}

}  // namespace fovea::kernels
