#include <fmt/format.h>
#include "experiments/cli/dry_run_report.h"
#include "experiments/cli/output_guard.h"
#include "experiments/cli/session.h"
#include "experiments/profiler.h"
#include "experiments/workloads.h"
#include "models/pretrained.h"
#include "tensor/allocator.h"
#include "tensor/emu_memory.h"

namespace fovea::cli {
namespace {

constexpr int64_t kUsualBatch = 16;

struct Subject {
  Workload workload;
  Sequential network;
};

Subject subject_of(const ProfileOptions& options) {
  const bool is_workload = std::ranges::count(workloads(), options.subject, &Workload::name) > 0;
  const Architecture* architecture = find_architecture(
      is_workload ? find_workload(options.subject).architecture : options.subject);
  if (architecture != nullptr) {
    return {is_workload ? find_workload(options.subject)
                        : Workload{options.subject, architecture->name, kUsualBatch,
                                   architecture->usual_size},
            architecture->build({architecture->usual_classes})};
  }
  if (options.subject.starts_with("train-") || options.subject.starts_with("infer-")) {
    if (!exists(Path(options.subject)))
      find_workload(options.subject);  // It throws, and lists them.
  }
  if (is_upscaler(options.subject, options.architecture)) {
    Upscaler model = load_trained_upscaler(options.subject, options.architecture);
    return {
        {options.subject, model.architecture->name, kUsualBatch, model.architecture->usual_size},
        std::move(model.network)};
  }
  Classifier model = load_trained(options.subject, options.architecture);
  return {{options.subject, model.architecture->name, kUsualBatch, model.preprocessing.size,
           Work::Train, model.preprocessing.channels()},
          std::move(model.network)};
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

}  // namespace

int profile(const Session& session, const ProfileOptions& options) {
  if (!options.trace.empty()) {
    OutputGuard(session, {options.subject}).check(options.trace, NamedBy::User);
    create_directories(absolute(Path(options.trace)).parent_path());
  }
  if (options.dry_run && session.device != Device::Emu)
    fail("a dry run is in the emulator: add --device emu, and a card such as --emu-card sm_90");
  if (options.dry_run) emu_memory::begin_dry_run();
  auto [workload, network] = subject_of(options);
  workload.batch = options.batch.value_or(workload.batch);
  workload.size = options.image_size.value_or(workload.size);
  Preprocessing{.size = workload.size}.validate();
  if (options.infer && workload.work == Work::Train) workload.work = Work::Infer;
  const std::function<void()> step = make_step(workload, std::move(network), session.device);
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

}  // namespace fovea::cli
