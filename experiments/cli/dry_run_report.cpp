#include "experiments/cli/dry_run_report.h"

#include "data/loading/preprocessing.h"
#include "experiments/report/table.h"
#include "experiments/timing/profiler.h"
#include "kernels/emulator/source_lines.h"
#include "kernels/runtime/precision.h"

namespace fovea::cli {
namespace {

double megabytes(auto bytes) { return static_cast<double>(bytes) / 1e6; }

/// Prints the table, and returns its rows.
Json report_table(const Session& session, const std::vector<Launches>& rows, bool has_layers) {
  Table table{"",
              has_layers ? "By layer, in the order of a step" : "By op",
              {{"", "Op"},
               {"", "Variant"},
               number_column("", "Launches"),
               number_column("", "MB moved", 1),
               number_column("", "MB in use", 1)}};
  if (has_layers) table.columns.insert(table.columns.begin(), {"", "Layer"});
  Json list = Json::array();
  for (const Launches& row : rows) {
    table.rows.push_back({std::string(row.op), std::string(row.variant), row.kernels.launches,
                          megabytes(row.kernels.bytes), megabytes(row.used_bytes)});
    list.push_back({{"op", row.op},
                    {"variant", row.variant},
                    {"launches", row.kernels.launches},
                    {"bytes", row.kernels.bytes},
                    {"peak_bytes", row.used_bytes}});
    if (!has_layers) continue;
    table.rows.back().insert(table.rows.back().begin(), row.layer);
    list.back()["layer"] = row.layer;
  }
  if (!session.json) say(session, to_text(table));
  return list;
}

/// Each kernel function once, for bench/kernel_resources.py.
Json kernels_of(const Profiler& profiler) {
  std::map<const void*, Json> kernels;
  for (const kernels::emulator::LaunchNote& note : profiler.notes()) {
    if (note.kernel == nullptr) continue;
    Json& kernel = kernels[note.kernel];
    if (kernel.is_null()) {
      kernel = {{"symbol", kernels::emulator::symbol_name(note.kernel)},
                {"threads", note.threads},
                {"shared_bytes", note.shared_bytes},
                {"launches", 0}};
    }
    kernel["launches"] = kernel["launches"].get<int64_t>() + 1;
  }
  Json list = Json::array();
  for (const auto& [address, kernel] : kernels) list.push_back(kernel);
  return list;
}

}  // namespace

int report_dry_run(const Session& session, const std::string& subject, const Workload& workload,
                   const std::function<void()>& step) {
  Profiler profiler;  // NOLINT(misc-const-correctness): its hook writes to it.
  step();
  std::vector<Launches> variants = profiler.by_variant();
  std::ranges::sort(variants, std::greater(),
                    [](const Launches& row) { return row.kernels.bytes; });
  const Json layer_rows = report_table(session, profiler.by_layer(1), /*has_layers=*/true);
  const Json variant_rows = report_table(session, variants, /*has_layers=*/false);

  const Launches total = profiler.total();
  const std::string card = kernels::card_of(session.device).name();
  const std::string_view precision = to_string(precision_on(session.device));
  report(session,
         {{"subject", subject},
          {"card", card},
          {"precision", precision},
          {"batch", workload.batch},
          {"image_size", to_json(workload.size)},
          {"launches", total.kernels.launches},
          {"bytes", total.kernels.bytes},
          {"peak_bytes", total.used_bytes},
          {"flops", total.cost.flops},
          {"layers", layer_rows},
          {"variants", variant_rows},
          {"kernels", kernels_of(profiler)}},
         fmt::format("{0} in {1} on {2}, batch {3} of {4}: a step has {5} launches and moves "
                     "{6:.3f} GB; peak tensor memory {7:.3f} GB. No kernel ran.",
                     subject, precision, card, workload.batch, to_string(workload.size),
                     total.kernels.launches, megabytes(total.kernels.bytes) / 1000,
                     megabytes(total.used_bytes) / 1000));
  return 0;
}

}  // namespace fovea::cli
