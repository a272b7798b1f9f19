#include "kernels/lab/measure.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>

#include <thread>
#include "kernels/copy/copy.h"
#include "kernels/lab/oracle.h"
#include "kernels/ops/reduce/reduce.h"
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

int launches_for_a_round(Rig& rig, const Contender& contender, bool is_cold) {
  constexpr double kRoundSeconds = 0.002;
  rig.select(contender.id.variant);
  for (int copy = 0; copy < rig.copies(); ++copy) rig.launch(copy, /*library_call_only=*/false);
  if (is_cold) return 1;
  const double one = seconds_of(contender.id.device, [&] { rig.launch(0, contender.is_vendor); });
  const auto wanted = static_cast<int64_t>(std::clamp(kRoundSeconds / one, 1.0, 256.0));
  return static_cast<int>(round_up(wanted, rig.copies()));
}

Tensor larger_than_caches(Device device) {
  return quick_random({device == Device::Emu ? 1 << 12 : 1 << 26}, 1).to(device);
}

void summarise(std::vector<double> times, Measurement& result) {
  std::ranges::sort(times);
  result.median_ms = times[times.size() / 2];
  result.spread = (times[times.size() * 3 / 4] - times[times.size() / 4]) / result.median_ms;
  // For normal noise, a median's standard error is 0.93 of the quartiles' distance over root n.
  result.noise = 0.93 * result.spread / std::sqrt(times.size());
}

void time_until_steady(Round& round, double seconds, Measurement& result) {
  constexpr double kSmallNoise = 0.01;
  constexpr size_t kFewestForNoise = 8;
  std::vector<double> times;
  double spent = 0;
  for (int stretch = 1; stretch <= 10; ++stretch) {
    while (times.size() < 3 || spent < stretch * seconds)
      spent += seconds_of(result.contender.id.device, [&] { times.push_back(1000 * round.run()); });
    summarise(times, result);
    if (result.noise < kSmallNoise && times.size() >= kFewestForNoise) return;
  }
}

KernelResources launch_and_note_resources(Rig& rig) {
  std::vector<KernelResources> notes{{}};
  resource_notes = &notes;
  const std::shared_ptr<void> stop_noting(nullptr, [](void*) { resource_notes = nullptr; });
  rig.launch(0, /*library_call_only=*/false);
  return std::ranges::max(notes, {}, [](const KernelResources& one) {
    return std::tuple(one.registers, one.shared_bytes, one.occupancy);
  });
}

void time_and_check(Rig& rig, const Timer& timer, Measurement& result) {
  const Contender& contender = result.contender;
  rig.select(contender.id.variant);
  const KernelResources resources = launch_and_note_resources(rig);
  if (!contender.is_vendor) result.resources = resources;
  result.workspace_bytes = rig.workspace_bytes();
  result.detail = rig.detail();
  result.failure = check_outputs(rig, contender, result.error);
  if (!result.failure.empty()) return;
  Round round(rig, contender, timer.is_cold);
  time_until_steady(round, timer.seconds, result);
  result.failure = check_after_timing(rig, contender, result.median_ms / 1000, result.error);
}

/// A brief call's work hides in what a lone launch costs anyway. So its lone launches are compared
/// with each other: after the same inputs are written again, and after others are.
bool is_quicker_on_the_same_inputs(Rig& rig, Device device) {
  const auto seconds_with = [&](Values values) {
    rig.disturb(values);
    return seconds_of(device, [&] { rig.launch(0, /*library_call_only=*/false); });
  };
  double changed = INFINITY;
  double same = INFINITY;
  for (int i = 0; i < 64; ++i) {
    const Values values = i % 2 == 0 ? Values::Timed : Values::Fresh;
    seconds_with(i % 2 == 0 ? Values::Fresh : Values::Timed);
    changed = std::min(changed, seconds_with(values));
    same = std::min(same, seconds_with(values));
    if (i >= 3 && changed <= 2 * same + 1e-6) return false;
  }
  return true;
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
  const Tensor from = larger_than_caches(device);
  Tensor to = from.empty_like();
  // Each device's fastest way: on the CPU that takes all the threads.
  const auto copy = [&] { device == Device::Cpu ? broadcast(from, {to}) : to.copy_from(from); };
  return 2 * static_cast<double>(from.bytes()) / best_seconds_of(device, copy);
}

}  // namespace

Round::Round(Rig& rig, const Contender& contender, bool is_cold)
    : device_(contender.id.device),
      launches_(launches_for_a_round(rig, contender, is_cold)),
      replayed_(device_,
                [&rig, launches = launches_, library_call_only = contender.is_vendor] {
                  for (int i = 0; i < launches; ++i)
                    rig.launch(i % rig.copies(), library_call_only);
                }),
      other_data_(is_cold ? larger_than_caches(device_) : Tensor()) {
  for (int i = 0; i < 2 && device_ != Device::Cpu; ++i) replayed_();
}

double Round::run() {
  if (other_data_) {
    reduce_to(ReduceKind::Sum, other_data_, {Tensor::empty({1}, device_)});
    // Fovea's threads spin for a while after a job, and would keep a vendor's off the cores.
    if (device_ == Device::Cpu) std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return seconds_of(device_, [&] { replayed_(); }) / launches_;
}

std::string check_outputs(Rig& rig, const Contender& contender, double& worst_error) {
  // Real layers have far longer sums than the checker's examples, and round that much more.
  constexpr double kLongSums = 5;
  constexpr double kWorstOfMany = 10;
  if (!rig.has_its_inputs()) return "it changed one of its inputs";
  const auto [error, worst, where] = rig.deviation();
  worst_error = std::max(worst_error, error);
  const double tolerance = kLongSums * contender.tolerance;
  if (error <= tolerance && worst <= kWorstOfMany * tolerance) return "";
  return fmt::format("its relative error is {:.2g}, and {:.2g} at {}", error, worst, where);
}

std::string check_after_timing(Rig& rig, const Contender& contender, double timed_seconds,
                               double& worst_error) {
  const auto launch = [&] { rig.launch(0, /*library_call_only=*/false); };
  rig.load(Values::Fresh);
  launch();
  const std::string failure = check_outputs(rig, contender, worst_error);
  if (!failure.empty()) return "after it was timed, " + failure;
  constexpr double kBriefSeconds = 2e-4;
  if (!contender.is_vendor && timed_seconds < kBriefSeconds &&
      is_quicker_on_the_same_inputs(rig, contender.id.device))
    return "it skips work when it is repeated: new inputs take over twice as long";
  // One that remembers its last answer is right every time, but only quick when nothing changes.
  // The margin is for cold caches and a launch's own cost, and the tries for a busy machine.
  constexpr int kTries = 8;
  double best = INFINITY;
  for (int i = 0; i < kTries && !contender.is_vendor; ++i) {
    rig.disturb(i % 2 == 0 ? Values::Timed : Values::Fresh);
    best = std::min(best, seconds_of(contender.id.device, launch));
    if (best <= 8 * timed_seconds + kBriefSeconds) return "";
  }
  if (contender.is_vendor) return "";
  return fmt::format("it skips work when it is repeated: new inputs take {:.3g} ms, not {:.3g}",
                     1000 * best, 1000 * timed_seconds);
}

Measurement measure(Rig& rig, const Contender& contender, const Timer& timer) {
  const ProfilerRange range(contender.id.variant);
  Measurement result{contender};
  try {
    time_and_check(rig, timer, result);
  } catch (const std::exception& error) {
    result.failure = error.what();
    check_device_survived(contender.id, result.failure);
  }
  return result;
}

bool is_surely_faster(Rig& rig, const Contender& challenger, const Contender& holder,
                      const Timer& timer) {
  constexpr int kTurns = 9;
  const auto time_of = [&](const Contender& contender) {
    Round round(rig, contender, timer.is_cold);
    Measurement result{contender};
    time_until_steady(round, timer.seconds / 20, result);
    return result.median_ms;
  };
  std::array<double, kTurns> ratios{};
  for (double& ratio : ratios) ratio = time_of(holder) / time_of(challenger);
  std::ranges::sort(ratios);
  return ratios[1] > 1 && ratios[kTurns / 2] > 1.03;
}

double Roofline::floor_ms(Cost cost) const {
  return 1000 * std::max(static_cast<double>(cost.flops) / flops_per_second,
                         static_cast<double>(cost.bytes) / bytes_per_second);
}

Roofline measure_roofline(Device device, Precision precision) {
  return {peak_flops(device, precision), peak_bandwidth(device)};
}

}  // namespace fovea::kernels
