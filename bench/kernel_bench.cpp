// The kernel lab's cases under Google Benchmark: every variant on every case that it serves, on the
// CPU and on a GPU if there is one. Names are DEVICE/OP/VARIANT/LAYER/SHAPE, for
// --benchmark_filter.
//
//   fovea_bench [SUBJECT...] [PRECISION] [--op OP] [--benchmark_...]
//
// A subject is a workload, an architecture or a shape, as for `fovea kernels`.
#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "experiments/timing/lab_cases.h"
#include "kernels/lab/measure.h"

namespace fovea::kernels {
namespace {

bool any_failed = false;

void time_variant(benchmark::State& state, const Case& one, const Contender& contender) {
  const std::unique_ptr<Rig> rig = one.set_up(contender.id.device);
  Round round(*rig, contender);
  double best = INFINITY;
  while (state.KeepRunning()) {
    const double seconds = round.run();
    state.SetIterationTime(seconds);
    best = std::min(best, seconds);
  }
  double error = 0;
  if (const std::string failure = check_after_timing(*rig, contender, best, error);
      !failure.empty()) {
    any_failed = true;
    return state.SkipWithError(failure.c_str());
  }
  const auto rate = [](int64_t amount) {
    return benchmark::Counter(static_cast<double>(amount),
                              benchmark::Counter::kIsIterationInvariantRate);
  };
  state.counters = {
      {"FLOP/s", rate(rig->cost().flops)}, {"bytes/s", rate(rig->cost().bytes)}, {"error", error}};
}

void register_cases(const Cases& cases, Device device) {
  for (const Case& one : cases) {
    for (const Contender& contender : one.set_up(device)->contenders()) {
      if (contender.rung == 0 && !contender.is_vendor && !contender.is_default) continue;
      const std::string name = fmt::format("{}/{}/{}/{}/{}", to_string(device), one.op,
                                           contender.id.variant, one.layer, one.shape);
      benchmark::RegisterBenchmark(name.c_str(), time_variant, one, contender)
          ->UseManualTime()
          ->Iterations(20)
          ->Unit(benchmark::kMillisecond);
    }
  }
}

int run_benchmarks(std::vector<std::string> words) {
  const bool has_gpu = device_status(Device::Cuda).available;
  CaseOptions options{.ops = "all", .device = has_gpu ? Device::Cuda : Device::Cpu};
  const auto op = std::ranges::find(words, "--op");
  const bool names_op = words.end() - op >= 2;
  if (names_op) {
    options.ops = op[1];
    words.erase(op, op + 2);
  }
  set_precision(usual_precision(options.device));
  if (!words.empty() &&
      std::set<std::string>{"fp32", "tf32", "bf16", "fp16"}.contains(words.back())) {
    set_precision(precision_named(words.back()));
    words.pop_back();
  }
  if (words.empty()) words = {"train-cnn18"};
  for (const std::string& subject : words) {
    if (!names_op) options.ops = subject.find('=') != std::string::npos ? "conv" : "all";
    const Cases cases = cases_of(subject, options);
    register_cases(cases, Device::Cpu);
    if (has_gpu) register_cases(cases, Device::Cuda);
  }
  return benchmark::RunSpecifiedBenchmarks() == 0 || any_failed ? 1 : 0;
}

}  // namespace
}  // namespace fovea::kernels

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  return fovea::kernels::run_benchmarks({argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
