// The kernel lab's cases under Google Benchmark: every variant on every layer of a workload, on the
// CPU and on a GPU if there is one. Names are DEVICE/OP/VARIANT/LAYER, for --benchmark_filter.
//
//   fovea_bench [WORKLOAD [PRECISION]] [--benchmark_...]
#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <algorithm>

#include "experiments/timing/lab_cases.h"
#include "experiments/timing/workloads.h"
#include "kernels/lab/measure.h"
#include "kernels/runtime/catalogue.h"

namespace fovea::kernels {
namespace {

bool any_failed = false;

void time_variant(benchmark::State& state, const Case& one, const VariantId& id) {
  const std::unique_ptr<Rig> rig = one.set_up(id.device);
  const std::vector<Contender> contenders = rig->contenders();
  const auto contender = std::ranges::find(contenders, id, &Contender::id);
  if (contender == contenders.end()) return state.SkipWithError("it does not serve this shape");

  Round round(*rig, *contender);
  while (state.KeepRunning()) state.SetIterationTime(round.run());
  double error = 0;
  if (const std::string failure = check_outputs(*rig, *contender, error); !failure.empty()) {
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
    for (const VariantEntry& variant : list_variants(device)) {
      if (variant.id.op != one.op || (variant.rung == 0 && !variant.is_vendor)) continue;
      const std::string name =
          fmt::format("{}/{}/{}/{}", to_string(device), one.op, variant.id.variant, one.layer);
      benchmark::RegisterBenchmark(name.c_str(), time_variant, one, variant.id)
          ->UseManualTime()
          ->Iterations(20)
          ->Unit(benchmark::kMillisecond);
    }
  }
}

int run_benchmarks(const std::vector<std::string>& arguments) {
  const Workload& workload = find_workload(arguments.empty() ? "train-cnn18" : arguments[0]);
  const bool has_gpu = device_status(Device::Cuda).available;
  set_precision(arguments.size() > 1 ? precision_named(arguments[1])
                                     : usual_precision(has_gpu ? Device::Cuda : Device::Cpu));
  const Cases cases =
      model_cases(*find_architecture(workload.architecture), workload.batch, workload.size);
  register_cases(cases, Device::Cpu);
  if (has_gpu) register_cases(cases, Device::Cuda);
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
