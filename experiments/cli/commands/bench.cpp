#include <fmt/format.h>

#include "experiments/cli/commands.h"
#include "experiments/cli/options.h"
#include "experiments/cli/session.h"
#include "experiments/timing/workloads.h"
#include "kernels/runtime/parallel.h"
#include "kernels/runtime/precision.h"
#include "tensor/error.h"

namespace fovea::cli {
namespace {

struct BenchOptions {
  std::vector<std::string> workloads;
  std::optional<int64_t> batch;
  std::optional<Size2> image_size;
  int steps = 10;
};

void add_bench_options(CLI::App& app, BenchOptions& options) {
  app.add_option("workloads", options.workloads,
                 "Or train-MODEL or infer-MODEL for any model [the nine]")
      ->default_str("");
  app.add_option("--batch", options.batch, "[each workload's own]")->check(positive());
  add_image_size(app, options.image_size, "[each workload's own]");
  app.add_option("--steps", options.steps, "Steps to time, after two to warm up")
      ->check(within(1, 1e6));
}

Timing timing_of(const Workload& workload, const Session& session, const BenchOptions& options) {
  try {
    return time_workload(workload, session.device, options.steps, options.image_size);
  } catch (const Error& error) {
    if (!options.image_size) throw;
    fail("{} with that --image-size: {}", workload.name, error.what());
  }
}

int run_bench(const Session& session, const BenchOptions& options) {
  std::vector<Workload> chosen;
  chosen.reserve(options.workloads.size());
  for (const std::string& name : options.workloads) chosen.push_back(find_workload(name));
  if (chosen.empty()) chosen.assign(workloads().begin(), workloads().end());
  for (Workload& workload : chosen) workload.batch = options.batch.value_or(workload.batch);

  say(session,
      fmt::format("{} ({} threads), {}, {} steps each", device_status(session.device).description,
                  thread_count(), to_string(precision_on(session.device)), options.steps));
  for (const Workload& workload : chosen) {
    const Timing timing = timing_of(workload, session, options);
    const double images_per_second = 1000 * static_cast<double>(workload.batch) / timing.median_ms;
    report(session,
           {{"workload", workload.name},
            {"batch", workload.batch},
            {"ms", timing.median_ms},
            {"min_ms", timing.min_ms},
            {"device", to_string(session.device)},
            {"threads", thread_count()},
            {"precision", to_string(precision_on(session.device))},
            {"unserved", report_unserved()}},
           fmt::format("{:<16} median {:8.2f} ms   best {:8.2f} ms   {:7.1f} images/s",
                       workload.name, timing.median_ms, timing.min_ms, images_per_second));
  }
  return 0;
}

}  // namespace

Command bench_command() {
  return {"bench", "Time the reference workloads", "train-cnn18 train-dog-cnn", add_bench_options,
          run_bench};
}

}  // namespace fovea::cli
