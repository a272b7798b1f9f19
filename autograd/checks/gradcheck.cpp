#include "autograd/gradcheck.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>

#include "kernels/runtime/precision.h"
#include "tensor/error.h"
#include "tensor/random.h"

namespace fovea {
namespace {

/// While it lives, a GPU multiplies in fp32. Rounded factors would drown the differences.
struct InFp32 {
  InFp32() { set_precision(Precision::Fp32); }
  ~InFp32() { set_precision(before); }

  std::optional<Precision> before = chosen_precision();
};

Tensor convert(const Tensor& tensor, DType dtype, Device device) {
  return tensor.to(dtype).to(dtype == DType::F64 ? Device::Cpu : device);
}

/// How the weighted sum of the output changes with each element of one input.
std::vector<double> central_differences(const Function& function, std::vector<Variable> inputs,
                                        size_t varied, const std::vector<double>& weights,
                                        double step) {
  const NoGrad no_grad;
  const Tensor original = inputs[varied].value();
  const auto evaluate = [&](size_t element, double shift) {
    std::vector<double> values = original.to_vector<double>();
    values[element] += shift;
    inputs[varied] =
        convert(Tensor::from(values, original.shape()), original.dtype(), original.device());
    const std::vector<double> output = function(inputs).value().to_vector<double>();
    return std::inner_product(output.begin(), output.end(), weights.begin(), 0.0);
  };
  std::vector<double> slopes(original.size());
  for (size_t i = 0; i < slopes.size(); ++i) {
    slopes[i] = (evaluate(i, step) - evaluate(i, -step)) / (2 * step);
  }
  return slopes;
}

/// Roughly how far rounding in the output moves one central difference.
double rounding_noise(const Tensor& output, double step) {
  const std::vector<double> values = output.to_vector<double>();
  const double norm =
      std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
  return 4 * (output.dtype() == DType::F64 ? DBL_EPSILON : FLT_EPSILON) * norm / step;
}

/// Infinite if anything is NaN.
double relative_error(const std::vector<double>& actual, const std::vector<double>& expected,
                      double floor) {
  double distance = 0;
  double norm = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    distance = std::hypot(distance, actual[i] - expected[i]);
    norm = std::hypot(norm, expected[i]);
  }
  if (!std::isfinite(distance + floor)) return INFINITY;
  return distance == 0 ? 0 : distance / std::max(norm, floor);
}

std::string describe_worst(const std::vector<double>& actual, const std::vector<double>& expected) {
  const auto distance = [&](size_t i) {
    return std::isnan(actual[i] - expected[i]) ? INFINITY : std::abs(actual[i] - expected[i]);
  };
  size_t worst = 0;
  for (size_t i = 1; i < actual.size(); ++i) {
    if (distance(i) > distance(worst)) worst = i;
  }
  return fmt::format("at element {}, backward gives {:.6g} and differences give {:.6g}", worst,
                     actual[worst], expected[worst]);
}

}  // namespace

GradcheckResult gradcheck(const Function& function, const std::vector<Tensor>& inputs,
                          const GradcheckOptions& options) {
  const InFp32 in_fp32;
  std::vector<Variable> leaves;
  leaves.reserve(inputs.size());
  for (const Tensor& input : inputs) {
    leaves.emplace_back(convert(input, options.dtype, input.device()), true);
  }

  const Variable output = function(leaves);
  const Tensor weights = Random({0}).normal_tensor(output.shape());
  output.backward(convert(weights, options.dtype, output.value().device()));

  const double noise = rounding_noise(output.value(), options.step);
  GradcheckResult result;
  for (size_t i = 0; i < leaves.size() && result; ++i) {
    const Shape& shape = leaves[i].shape();
    const Tensor actual = leaves[i].grad() ? leaves[i].grad() : Tensor::zeros(shape);
    const std::vector<double> expected =
        central_differences(function, leaves, i, weights.to_vector<double>(), options.step);
    // A gradient that is truly zero, as a bias has before batchnorm, has no relative error. So
    // the norm that divides is at least large enough to hide the differences' own rounding.
    const double floor = noise * std::sqrt(expected.size()) / options.tolerance;
    const double error = relative_error(actual.to_vector<double>(), expected, floor);
    result.error = std::max(result.error, error);
    if (error > options.tolerance) {
      result.failure = fmt::format("input {} has a relative error of {:.2g}: {}", i, error,
                                   describe_worst(actual.to_vector<double>(), expected));
    }
  }
  return result;
}

}  // namespace fovea
