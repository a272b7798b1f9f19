#include "kernels/lab/measure.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "kernels/copy/copy.h"
#include "kernels/lab/rig_of.h"
#include "kernels/runtime/doctor.h"
#include "tensor/error.h"
#include "tensor/memory/backend.h"

namespace fovea::kernels {
namespace {

double seconds_of(Device device, const std::function<void()>& work) {
  synchronize(device);
  const auto start = std::chrono::steady_clock::now();
  work();
  synchronize(device);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double best_seconds_of(Device device, const std::function<void()>& work) {
  double best = INFINITY;
  for (int i = 0; i < 8; ++i) best = std::min(best, seconds_of(device, work));
  return best;
}

int launches_for_a_round(Rig& rig, const Contender& contender) {
  constexpr double kRoundSeconds = 0.002;
  rig.select(contender.id.variant);
  for (int copy = 0; copy < rig.copies(); ++copy) rig.launch(copy, /*library_call_only=*/false);
  const double one = seconds_of(contender.id.device, [&] { rig.launch(0, contender.is_vendor); });
  const auto wanted = static_cast<int64_t>(std::clamp(kRoundSeconds / one, 1.0, 256.0));
  return static_cast<int>(round_up(wanted, rig.copies()));
}

void time_and_check(Rig& rig, double seconds, Measurement& result) {
  const Contender& contender = result.contender;
  Round round(rig, contender);
  result.workspace_bytes = rig.workspace_bytes();
  result.detail = rig.detail();
  result.failure = check_outputs(rig, contender, result.error);
  if (!result.failure.empty()) return;

  std::vector<double> times;
  for (double spent = 0; times.size() < 3 || spent < seconds;) {
    spent += seconds_of(contender.id.device, [&] { times.push_back(1000 * round.run()); });
  }
  if (contender.is_vendor) rig.launch(0, /*library_call_only=*/false);
  result.failure = check_outputs(rig, contender, result.error);
  std::ranges::sort(times);
  result.median_ms = times[times.size() / 2];
  result.spread = (times[times.size() * 3 / 4] - times[times.size() / 4]) / result.median_ms;
}

double peak_flops(Device device, Precision precision) {
  const Tensor sink = Tensor::zeros({1}, device);
  int64_t flops = 0;
  const PeakLoop loop{precision, device == Device::Emu ? 1 : 1 << 14, sink.data(), &flops};
  const Variant<PeakLoop>& variant = choose_variant(loop, device);
  const double seconds =
      best_seconds_of(device, [&] { variant.launch(loop, {backend(device).stream()}); });
  return static_cast<double>(flops) / seconds;
}

/// Of a copy that outsizes every cache, counting bytes read and written.
double peak_bandwidth(Device device) {
  const Tensor from = quick_random({device == Device::Emu ? 1 << 12 : 1 << 26}, 1).to(device);
  Tensor to = from.empty_like();
  // Each device's fastest way: on the CPU that takes all the threads.
  const auto copy = [&] { device == Device::Cpu ? broadcast(from, {to}) : to.copy_from(from); };
  return 2 * static_cast<double>(from.bytes()) / best_seconds_of(device, copy);
}

}  // namespace

Round::Round(Rig& rig, const Contender& contender)
    : device_(contender.id.device),
      launches_(launches_for_a_round(rig, contender)),
      replayed_(device_, [&rig, launches = launches_, library_call_only = contender.is_vendor] {
        for (int i = 0; i < launches; ++i) rig.launch(i % rig.copies(), library_call_only);
      }) {
  for (int i = 0; i < 2 && device_ != Device::Cpu; ++i) replayed_();
}

double Round::run() {
  return seconds_of(device_, [&] { replayed_(); }) / launches_;
}

std::string check_outputs(const Rig& rig, const Contender& contender, double& worst_error) {
  // Real layers have far longer sums than the checker's examples, and round that much more.
  constexpr double kLongSums = 5;
  const double error = rig.error();
  worst_error = std::max(worst_error, error);
  return error <= kLongSums * contender.tolerance
             ? ""
             : fmt::format("its relative error is {:.2g}", error);
}

Measurement measure(Rig& rig, const Contender& contender, double seconds) {
  Measurement result{contender};
  try {
    time_and_check(rig, seconds, result);
  } catch (const Error& error) {
    result.failure = error.what();
    check_device_survived(contender.id, result.failure);
  }
  return result;
}

double Roofline::floor_ms(Cost cost) const {
  return 1000 * std::max(static_cast<double>(cost.flops) / flops_per_second,
                         static_cast<double>(cost.bytes) / bytes_per_second);
}

Roofline measure_roofline(Device device, Precision precision) {
  return {peak_flops(device, precision), peak_bandwidth(device)};
}

}  // namespace fovea::kernels
