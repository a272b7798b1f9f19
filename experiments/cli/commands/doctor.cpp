#include "kernels/runtime/doctor.h"

#include <fmt/ranges.h>

#include "experiments/cli/commands.h"
#include "experiments/cli/output.h"
#include "kernels/cpu/targets.h"
#include "kernels/runtime/parallel.h"

namespace fovea::cli {
namespace {

struct DoctorOptions {
  bool no_vendor = false;
  bool quick = false;
};

void add_doctor_options(CLI::App& app, DoctorOptions& options) {
  app.add_flag("--no-vendor", options.no_vendor, "Leave out cuDNN and cuBLAS");
  app.add_flag("--quick", options.quick, "Fewer examples for each kernel");
}

void report_machine(const Session& session) {
  Json devices = Json::array();
  std::string text = "Devices\n";
  for (const Device device : {Device::Cpu, Device::Cuda, Device::Emu}) {
    const DeviceStatus status = device_status(device);
    devices.push_back({{"device", to_string(device)},
                       {"available", status.available},
                       {"description", status.description}});
    text += fmt::format("  {:<5} {}{}\n", to_string(device),
                        status.available ? "" : "unavailable: ", status.description);
  }
  text += fmt::format(
      "Vector instructions: {} (using {}); {} threads\n\nChecking each kernel on {} against the "
      "reference",
      fmt::join(kernels::vector_targets(), ", "), kernels::current_vector_target(), thread_count(),
      to_string(session.device));
  report(session,
         {{"devices", devices},
          {"vector_targets", kernels::vector_targets()},
          {"vector_target", kernels::current_vector_target()},
          {"threads", thread_count()}},
         text);
}

bool check(const Session& session, const kernels::VariantId& id,
           const kernels::Diagnosis& diagnosis) {
  const bool passed = diagnosis.failure.empty();
  report(session,
         {{"op", id.op},
          {"variant", id.variant},
          {"passed", passed},
          {"examples", diagnosis.examples},
          {"error", diagnosis.worst_error},
          {"failure", diagnosis.failure}},
         fmt::format("  {:<22} {:<20} {}", id.op, id.variant,
                     passed ? fmt::format("ok   {:3} examples, worst error {:.1e}",
                                          diagnosis.examples, diagnosis.worst_error)
                            : "FAILED at " + diagnosis.failure));
  return passed;
}

int run_doctor(const Session& session, const DoctorOptions& options) {
  report_machine(session);
  const int examples = options.quick ? kernels::kQuickExamples : kernels::kFullExamples;
  int checked = 0;
  int failed = 0;
  for (const kernels::VariantEntry& variant : kernels::list_variants(session.device)) {
    if (variant.id.variant == "reference" || kernels::is_banned(variant.id) ||
        (variant.is_vendor && options.no_vendor) || !variant.is_available())
      continue;
    checked += 1;
    if (!check(session, variant.id, kernels::diagnose(variant, examples))) failed += 1;
  }
  report(session, {{"device", to_string(session.device)}, {"checked", checked}, {"failed", failed}},
         fmt::format("{} of {} kernels passed", checked - failed, checked));
  return failed > 0 ? 1 : 0;
}

}  // namespace

Command doctor_command() {
  return {"doctor", "List the devices, and check every kernel on one", "--device emu",
          add_doctor_options, run_doctor};
}

}  // namespace fovea::cli
