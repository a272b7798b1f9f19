#include "experiments/cli/lab_report.h"

#include <cmath>

#include "kernels/cpu/targets.h"
#include "kernels/runtime/parallel.h"
#include "tensor/error.h"

namespace fovea::cli {
namespace {

std::string machine(Device device) {
  std::string description = device_status(device).description;
  if (device == Device::Emu) return description + ", whose times say nothing of a GPU";
  if (device == Device::Cuda) return description;
  return fmt::format("{} ({}, {} threads)", description, kernels::current_vector_target(),
                     thread_count());
}

template <class... Cells>
std::string table_row(const Cells&... cells) {
  return fmt::format("  {:<21} {:>9} {:>6} {:>14} {:>8} {:>7} {:>7} {:>9}  {}", cells...);
}

Json number_or_null(double value) { return value > 0 ? Json(value) : Json(); }

std::string title_of(const kernels::Case& tried) {
  std::string title =
      fmt::format("{}{}: {} {}", tried.layer,
                  tried.count > 1 ? fmt::format(" (x{})", tried.count) : "", tried.op, tried.shape);
  if (!tried.kind.empty()) title += ", " + tried.kind;
  return tried.epilogue.empty() ? title : title + ", with " + tried.epilogue;
}

std::string detail_of(const kernels::Measurement& measured) {
  const auto [registers, shared_bytes, occupancy] = measured.resources;
  std::string text = measured.detail;
  const auto add = [&](const std::string& part) { text += (text.empty() ? "" : ", ") + part; };
  if (registers > 0) add(fmt::format("{} registers", registers));
  if (occupancy > 0) add(fmt::format("occupancy {:.0f}%", 100 * occupancy));
  return text;
}

}  // namespace

LabReport::LabReport(const Session& session, bool is_cold)
    : session_(session),
      is_cold_(is_cold),
      roofline_(kernels::measure_roofline(session.device, precision_on(session.device))) {
  const std::string roof =
      fmt::format("Measured roofline in {}: {:.4g} TFLOP/s and {:.4g} GB/s",
                  to_string(precision_on(session.device)), roofline_.flops_per_second / 1e12,
                  roofline_.bytes_per_second / 1e9);
  chart_ = {machine(session.device), roof, "Share of the roofline, %; whiskers span the quartiles"};
  plot_ = {chart_.title, roof, roofline_.flops_per_second, roofline_.bytes_per_second};
  report(session,
         {{"device", to_string(session.device)},
          {"machine", chart_.title},
          {"version", FOVEA_VERSION},
          {"precision", to_string(precision_on(session.device))},
          {"peak_tflops", roofline_.flops_per_second / 1e12},
          {"peak_gbs", roofline_.bytes_per_second / 1e9}},
         fmt::format("{}\n{}\n* is what training uses. Over the baseline means its time over this "
                     "one's.\n\n{}",
                     chart_.title, roof,
                     table_row("Variant", "ms", "Spread", "Speed", "Roofline", "Over", "Error",
                               "Workspace", "")));
}

void LabReport::add(const kernels::Case& tried, kernels::Cost cost,
                    const std::vector<kernels::Measurement>& measurements) {
  calls_ += tried.count;
  chart_.groups.push_back({title_of(tried)});
  if (!session_.json) say(session_, chart_.groups.back().title);
  const bool has_baseline = !measurements.empty() && measurements.back().contender.is_vendor &&
                            measurements.back().failure.empty();
  for (const kernels::Measurement& measured : measurements)
    add_row(tried, cost, measured, has_baseline ? measurements.back().median_ms : 0);
}

void LabReport::add_row(const kernels::Case& tried, kernels::Cost cost,
                        const kernels::Measurement& measured, double baseline_ms) {
  const std::string variant(measured.contender.id.variant);
  Json object{{"layer", tried.layer},
              {"count", tried.count},
              {"op", tried.op},
              {"shape", tried.shape},
              {"kind", tried.kind},
              {"epilogue", tried.epilogue},
              {"vendor", measured.contender.is_vendor},
              {"cold", is_cold_},
              {"variant", variant},
              {"default", measured.contender.is_default},
              {"passed", measured.failure.empty()},
              {"error", measured.error}};
  for (const auto& [name, value] : tried.fields) object[name] = value;
  if (!measured.failure.empty()) {
    failures_ += 1;
    object["failure"] = measured.failure;
    rows_.push_back(object);
    chart_.groups.back().bars.push_back({variant, 0, "failed"});
    return report(session_, object, fmt::format("  {:<21} FAILED: {}", variant, measured.failure));
  }
  const double ms = measured.median_ms;
  const double tflops = static_cast<double>(cost.flops) / ms / 1e9;
  const double gbs = static_cast<double>(cost.bytes) / ms / 1e6;
  const double share = roofline_.floor_ms(cost) / ms;
  const double ratio = baseline_ms / ms;
  const std::string speed =
      cost.flops > 0 ? fmt::format("{:.3g} TFLOP/s", tflops) : fmt::format("{:.4g} GB/s", gbs);
  object.update({{"ms", ms},
                 {"spread", measured.spread},
                 {"noise", measured.noise},
                 {"tflops", number_or_null(tflops)},
                 {"gbs", gbs},
                 {"roofline", share},
                 {"ratio_to_vendor", number_or_null(ratio)},
                 {"workspace_bytes", measured.workspace_bytes},
                 {"registers",
                  measured.resources.registers > 0 ? Json(measured.resources.registers) : Json()},
                 {"occupancy", number_or_null(measured.resources.occupancy)},
                 {"detail", measured.detail}});
  rows_.push_back(object);
  report(
      session_, object,
      table_row(variant + (measured.contender.is_default ? " *" : ""), fmt::format("{:.4g}", ms),
                fmt::format("{:.0f}%", 100 * measured.spread), speed,
                fmt::format("{:.0f}%", 100 * share), ratio > 0 ? fmt::format("{:.2f}", ratio) : "-",
                fmt::format("{:.0e}", measured.error),
                fmt::format("{:.1f} MB", static_cast<double>(measured.workspace_bytes) / 1e6),
                detail_of(measured)));
  chart_.groups.back().bars.push_back(
      {variant, 100 * share,
       fmt::format("{:.3g} ms, {}{}", ms, speed,
                   ratio > 0 && !measured.contender.is_vendor
                       ? fmt::format(", {:.2f} of the vendor's", ratio)
                       : ""),
       100 * share * measured.spread});
  if (cost.flops > 0)
    plot_.points.push_back({variant, title_of(tried),
                            static_cast<double>(cost.flops) / static_cast<double>(cost.bytes),
                            1e12 * tflops});
  add_to_totals(tried, measured, ratio);
}

void LabReport::add_to_totals(const kernels::Case& tried, const kernels::Measurement& measured,
                              double ratio) {
  const std::string variant(measured.contender.id.variant);
  for (const std::string& name :
       {variant, std::string(measured.contender.is_default ? "default" : "")}) {
    if (name.empty()) continue;
    Totals& totals = totals_[name];
    totals.calls += tried.count;
    totals.ms += tried.count * measured.median_ms;
    totals.compared += ratio > 0 ? tried.count : 0;
    totals.log_ratios += ratio > 0 ? tried.count * std::log(ratio) : 0;
  }
}

void LabReport::add_unserved(const kernels::Case& tried, std::string_view variant) {
  unserved_.push_back(
      {{"layer", tried.layer}, {"op", tried.op}, {"shape", tried.shape}, {"variant", variant}});
  if (!session_.json) say(session_, fmt::format("  {:<21} cannot serve it", variant));
}

void LabReport::add_tuning(const kernels::Case& tried, const kernels::TuningVerdict& verdict) {
  const bool is_saved = !verdict.saved.empty();
  tuned_.push_back({{"op", tried.op},
                    {"shape", tried.shape},
                    {"saved", is_saved ? Json(verdict.saved) : Json()},
                    {"reason", verdict.reason}});
  if (!session_.json)
    say(session_,
        is_saved ? "  Tuning saves " + verdict.saved : "  Tuning saves nothing: " + verdict.reason);
}

int LabReport::finish(Json result) const {
  Json variants = Json::array();
  std::string text = "\nTotals, each over the calls that it served:";
  for (const auto& [name, totals] : totals_) {
    const double mean = totals.compared > 0 ? std::exp(totals.log_ratios / totals.compared) : 0;
    variants.push_back({{"variant", name},
                        {"calls", totals.calls},
                        {"ms", totals.ms},
                        {"geomean_ratio_to_vendor", number_or_null(mean)}});
    text += fmt::format("\n  {:<21} {:9.4g} ms in {} of {} calls", name, totals.ms, totals.calls,
                        calls_);
    if (mean > 0) text += fmt::format("; geometric mean {:.2f} of the baseline's speed", mean);
  }
  for (const auto& [what, file] : result.items())
    text += fmt::format("\nWrote the {}: {}", what, file.get<std::string>());
  if (!tuned_.empty() && !result.contains("tuning")) text += "\nTuning found nothing to save";
  if (!tuned_.empty()) result["tuned"] = tuned_;
  if (failures_ > 0) text += fmt::format("\n{} checks FAILED", failures_);
  result.update(
      {{"calls", calls_}, {"failed", failures_}, {"variants", variants}, {"unserved", unserved_}});
  report(session_, result, text);
  return failures_;
}

}  // namespace fovea::cli
