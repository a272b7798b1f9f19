#include <fmt/format.h>
#include "experiments/cli/any_model.h"
#include "experiments/cli/commands.h"
#include "experiments/cli/dry_run_report.h"
#include "experiments/cli/output_guard.h"
#include "experiments/cli/session.h"
#include "experiments/timing/profiler.h"
#include "experiments/timing/workloads.h"
#include "models/pretrained.h"
#include "tensor/memory/allocator.h"
#include "tensor/memory/emu_memory.h"

namespace fovea::cli {
namespace {

struct ProfileOptions {
  std::string subject;
  ModelHints hints;
  std::optional<int64_t> batch;
  std::optional<Size2> image_size;
  bool infer = false;
  bool dry_run = false;
  int steps = 3;
  std::string trace;
};

void add_profile_options(CLI::App& app, ProfileOptions& options) {
  app.add_option("subject", options.subject,
                 "A workload of `bench`, an architecture or a saved model")
      ->required();
  add_model_hints(app, options.hints);
  app.add_option("--batch", options.batch, "[the workload's, or 16]")->check(positive());
  add_image_size(app, options.image_size, "[the usual one]");
  app.add_flag("--infer", options.infer, "Inference, instead of a training step");
  app.add_option("--steps", options.steps, "Steps to average, after two to warm up")
      ->check(within(1, 1e4));
  CLI::Option* trace = app.add_option("--trace", options.trace,
                                      "Write every launch to this .json file, for Perfetto");
  app.add_flag("--dry-run", options.dry_run,
               "Count a GPU's launches, bytes and memory in the emulator, running no kernel")
      ->excludes(trace);
}

constexpr int64_t kUsualBatch = 16;

struct Subject {
  Workload workload;
  LoadedNetwork network;
};

Subject subject_of(const ProfileOptions& options) {
  const bool is_workload = is_workload_name(options.subject) && !exists(Path(options.subject));
  Workload workload = is_workload ? find_workload(options.subject)
                                  : Workload{options.subject, options.subject, kUsualBatch, 1};
  std::optional<Size2> size = options.image_size;
  if (is_workload && !size && find_architecture(workload.architecture) != nullptr)
    size = workload.size;
  LoadedNetwork network = open_network(
      {.model = std::string(workload.architecture), .hints = options.hints, .image_size = size});
  if (const Shape& input = network.inputs.front(); input.size() == 4)
    workload.size = {input[1], input[2]};
  return {workload, std::move(network)};
}

/// Prints the table, and returns its rows. Every figure is for one step.
Json report_table(const Session& session, const std::vector<Launches>& rows, int steps,
                  double total_seconds) {
  size_t width = 0;
  for (const Launches& row : rows)
    width = std::max(width, row.layer.size() + (row.layer.empty() ? 0 : 2));
  const auto line = [&](const auto&... cells) {
    return fmt::format("{1:<{0}}{2:<21} {3:<15} {4:>5} {5:>9} {6:>6} {7:>8} {8:>7}\n", width,
                       cells...);
  };
  std::string text =
      line(width > 0 ? "Layer" : "", "Op", "Variant", "Calls", "ms", "Share", "GFLOP/s", "GB/s");
  Json list = Json::array();
  for (const Launches& row : rows) {
    const double ms = 1000 * row.seconds / steps;
    const double gflops = static_cast<double>(row.cost.flops) / row.seconds / 1e9;
    const double gbs = static_cast<double>(row.cost.bytes) / row.seconds / 1e9;
    list.push_back({{"op", row.op},
                    {"variant", row.variant},
                    {"calls", row.count / steps},
                    {"ms", ms},
                    {"gflops", gflops},
                    {"gbs", gbs}});
    if (width > 0) list.back()["layer"] = row.layer;
    text += line(row.layer, row.op, row.variant, row.count / steps, fmt::format("{:.3f}", ms),
                 fmt::format("{:.1f}%", 100 * row.seconds / total_seconds),
                 gflops > 0 ? fmt::format("{:.0f}", gflops) : "", fmt::format("{:.1f}", gbs));
  }
  if (!session.json) say(session, text);
  return list;
}

int run_profile(const Session& session, const ProfileOptions& options) {
  if (!options.trace.empty()) {
    OutputGuard(session, {options.subject}).check(options.trace, NamedBy::User);
    create_directories(absolute(Path(options.trace)).parent_path());
  }
  if (options.dry_run && session.device != Device::Emu)
    fail("a dry run is in the emulator: add --device emu, and a card such as --emu-card sm_90");
  if (options.dry_run) emu_memory::begin_dry_run();
  auto [workload, network] = subject_of(options);
  workload.batch = options.batch.value_or(workload.batch);
  if (options.infer && workload.work == Work::Train) workload.work = Work::Infer;
  const std::function<void()> step =
      make_step(workload, std::move(network.module), session.device, network.inputs);
  for (int i = 0; i < kWarmUpSteps; ++i) step();
  if (options.dry_run) return report_dry_run(session, options.subject, workload, step);

  CachingAllocator& memory = allocator(session.device);
  const int64_t warm_allocations = memory.stats().system_allocations;
  const Stopwatch stopwatch;
  Profiler profiler;  // NOLINT(misc-const-correctness): its hook writes to it.
  for (int i = 0; i < options.steps; ++i) step();
  const double seconds = stopwatch.seconds();
  const MemoryStats stats = memory.stats();

  std::vector<Launches> variants = profiler.by_variant();
  std::ranges::sort(variants, std::greater(), &Launches::seconds);
  const Launches total = profiler.total();
  const Json layer_rows =
      report_table(session, profiler.by_layer(options.steps), options.steps, seconds);
  const Json variant_rows = report_table(session, variants, options.steps, seconds);

  Json result{{"subject", options.subject},
              {"device", to_string(session.device)},
              {"batch", workload.batch},
              {"image_size", to_json(workload.size)},
              {"ms", 1000 * seconds / options.steps},
              {"kernel_ms", 1000 * total.seconds / options.steps},
              {"peak_bytes", total.used_bytes},
              {"system_allocations", stats.system_allocations - warm_allocations},
              {"layers", layer_rows},
              {"variants", variant_rows}};
  std::string text = fmt::format(
      "{0} on {1}, batch {2} of {3}: {4:.1f} ms a step, {5:.0f}% of it in kernels; peak tensor "
      "memory {6:.1f} MB",
      options.subject, to_string(session.device), workload.batch, to_string(workload.size),
      1000 * seconds / options.steps, 100 * total.seconds / seconds,
      static_cast<double>(total.used_bytes) / 1e6);
  if (session.device == Device::Emu && kernels::emulator::is_watching()) {
    result["launches"] = total.kernels.launches / options.steps;
    result["bytes"] = total.kernels.bytes / options.steps;
    result["touched_bytes"] = total.kernels.touched_bytes / options.steps;
    text += fmt::format(
        "\n{} launches touched {} bytes of global memory, where a dry run counts {}",
        result["launches"].dump(), result["touched_bytes"].dump(), result["bytes"].dump());
  }
  if (!options.trace.empty()) {
    write_file(options.trace, {profiler.trace()});
    result["trace"] = options.trace;
    text += "\nWrote " + options.trace + ", which Perfetto opens";
  }
  report(session, result, text);
  return 0;
}

}  // namespace

Command profile_command() {
  return {"profile", "Time each layer and pass of a step", "train-resnet18 --trace step.json",
          add_profile_options, run_profile};
}

}  // namespace fovea::cli
