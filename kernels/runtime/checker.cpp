#include "kernels/runtime/checker.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "kernels/emulator/emulator.h"
#include "tensor/error.h"

namespace fovea::kernels {
namespace {

Tensor bits_on_host(const Tensor& tensor) {
  Tensor host = Tensor::empty(tensor.shape(), Device::Cpu, tensor.dtype());
  host.copy_from(tensor);
  return host;
}

/// A copy of a tensor on a device, with a recognisable NaN on both sides. A stray write changes
/// the guard, and a stray read spoils the result.
class Guarded {
 public:
  Guarded(const Tensor& source, Device device)
      : source_(source),
        // A guard would hide stray accesses from the emulator, which checks exact bounds.
        guard_(device == Device::Emu && emulator::is_watching() ? 0 : kGuardElements) {
    const Tensor host = Tensor::empty({source.size() + 2 * guard_}, Device::Cpu, source.dtype());
    std::fill_n(reinterpret_cast<uint16_t*>(host.raw_data()), host.bytes() / 2, kGuardBits);
    middle_of(host).copy_from(source);
    before_ = host.clone();
    whole_ = host.to(device);
  }

  Tensor tensor() const { return middle_of(whole_); }

  bool untouched() const { return equals_before(bits_on_host(whole_)); }

  bool guards_intact() const {
    const Tensor now = bits_on_host(whole_);
    middle_of(now).copy_from(source_);
    return equals_before(now);
  }

 private:
  static constexpr int64_t kGuardElements = 256;
  static constexpr uint16_t kGuardBits = 0x7FFD;  // Repeated, it is a NaN in every format.

  Tensor middle_of(const Tensor& whole) const {
    return whole.rows(guard_, source_.size()).reshape(source_.shape());
  }
  bool equals_before(const Tensor& now) const {
    return std::memcmp(now.raw_data(), before_.raw_data(), before_.bytes()) == 0;
  }

  Tensor source_;
  int64_t guard_;
  Tensor before_;
  Tensor whole_;
};

std::vector<Guarded> place(const std::vector<Tensor*>& tensors, Device device) {
  std::vector<Guarded> placed;
  for (Tensor* tensor : tensors) {
    if (*tensor) *tensor = placed.emplace_back(*tensor, device).tensor();
  }
  return placed;
}

Verdict compare_outputs(const Operands& trial, const Operands& expected, double tolerance) {
  Verdict verdict;
  for (size_t i = 0; i < trial.outputs.size(); ++i) {
    const Tensor& output = *trial.outputs[i];
    if (!output) continue;
    const double error = error_beyond_rounding(output, *expected.outputs[i]);
    verdict.error = std::max(verdict.error, error);
    if (error > (is_floating(output.dtype()) ? tolerance : 0)) {
      verdict.failure = fmt::format("output {} has a relative error of {:.2g}", i, error);
    }
  }
  return verdict;
}

}  // namespace

double unrounded(DType dtype, double actual, double wanted) {
  const bool is_bf16 = dtype == DType::BF16;
  if (std::isinf(actual) && !is_bf16 && std::isinf(F16(static_cast<float>(wanted))) &&
      actual * wanted > 0)
    return wanted;
  if (!std::isfinite(actual) || !std::isfinite(wanted)) return actual;
  const int exponent = std::max(std::ilogb(wanted), is_bf16 ? -126 : -14);
  const double half_step = std::ldexp(0.5, exponent - (is_bf16 ? 7 : 10));
  return std::clamp(wanted, actual - half_step, actual + half_step);
}

double relative_error(const Tensor& actual, const Tensor& expected) {
  constexpr double kInfinite = std::numeric_limits<double>::infinity();
  if (actual.shape() != expected.shape()) return kInfinite;
  const std::vector<double> got = actual.to_vector<double>();
  const std::vector<double> wanted = expected.to_vector<double>();
  double difference = 0;
  double norm = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    if (std::isfinite(got[i]) && std::isfinite(wanted[i])) {
      difference += (got[i] - wanted[i]) * (got[i] - wanted[i]);
      norm += wanted[i] * wanted[i];
    } else if (got[i] != wanted[i] && !(std::isnan(got[i]) && std::isnan(wanted[i]))) {
      return kInfinite;
    }
  }
  return difference == 0 ? 0 : std::sqrt(difference / norm);
}

double error_beyond_rounding(const Tensor& actual, const Tensor& expected) {
  if (!is_16_bit(actual.dtype()) || actual.shape() != expected.shape())
    return relative_error(actual, expected);
  std::vector<double> values = actual.to_vector<double>();
  std::ranges::transform(
      values, expected.to_vector<double>(), values.begin(),
      [&](double value, double wanted) { return unrounded(actual.dtype(), value, wanted); });
  return relative_error(Tensor::from(values, actual.shape()), expected);
}

void copy_operands(const Operands& operands, Device device) {
  for (const auto* tensors : {&operands.inputs, &operands.outputs}) {
    for (Tensor* tensor : *tensors) {
      if (*tensor) *tensor = tensor->device() == device ? tensor->clone() : tensor->to(device);
    }
  }
}

bool outputs_are_identical(const Operands& a, const Operands& b) {
  return std::ranges::equal(a.outputs, b.outputs, [](const Tensor* one, const Tensor* other) {
    return !*one || std::memcmp(bits_on_host(*one).raw_data(), bits_on_host(*other).raw_data(),
                                one->bytes()) == 0;
  });
}

Verdict judge(const Operands& trial, const Operands& expected, Device device, double tolerance,
              const std::function<void()>& launch) {
  try {
    const std::vector<Guarded> inputs = place(trial.inputs, device);
    const std::vector<Guarded> outputs = place(trial.outputs, device);
    launch();
    if (!std::ranges::all_of(inputs, &Guarded::untouched)) return {0, "it wrote to an input"};
    if (!std::ranges::all_of(outputs, &Guarded::guards_intact)) {
      return {0, "it wrote outside an output"};
    }
    return compare_outputs(trial, expected, tolerance);
  } catch (const Error& error) {
    return {0, error.what()};
  }
}

}  // namespace fovea::kernels
