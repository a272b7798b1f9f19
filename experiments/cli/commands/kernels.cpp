// The kernel lab. See docs/kernel-lab.md.
#include <algorithm>

#include "experiments/cli/commands.h"
#include "experiments/cli/lab_report.h"
#include "experiments/cli/output_guard.h"
#include "experiments/timing/lab_cases.h"
#include "experiments/timing/workloads.h"
#include "kernels/runtime/catalogue.h"
#include "kernels/runtime/tuning.h"
#include "tensor/error.h"

namespace fovea::cli {
namespace {

struct KernelsOptions {
  std::vector<std::string> subjects;
  std::vector<std::string> shapes;
  std::string shape_file;
  int64_t batch = 16;
  std::optional<Size2> image_size;
  std::string op = "conv";
  std::vector<std::string> variants;
  double seconds = 0.1;
  std::string chart;
  bool tune = false;
};

void add_kernels_options(CLI::App& app, KernelsOptions& options) {
  app.add_option("subjects", options.subjects,
                 "Architectures, workloads, or shapes such as n=32,h=56,c=64,k=64,r=3,stride=1 "
                 "[none: list the variants]")
      ->default_str("");
  app.add_option("--shape", options.shapes, "The same as a shape among the subjects")
      ->allow_extra_args(false)
      ->default_str("");
  app.add_option("--shapes", options.shape_file,
                 "A file with a shape on each line, after an optional name");
  app.add_option("--batch", options.batch, "For an architecture's layers")->check(positive());
  add_image_size(app, options.image_size, "of an architecture [its usual one]");
  app.add_option("--op", options.op, "An op, the first words of some, or all");
  app.add_option(
         "--variant", options.variants,
         "Only these, besides cuDNN; `default` is whichever training would use [the ladder]")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->default_str("");
  app.add_option("--seconds", options.seconds, "Time to spend on each measurement")
      ->check(within(0, 600));
  app.add_option("--chart", options.chart, "Draw the results in this .svg file");
  app.add_flag("--tune", options.tune, "Try every tile, and save the fastest for later runs");
}

using kernels::Cases;
using kernels::Contender;
using kernels::Measurement;

void list_variants(const Session& session) {
  std::string_view last_op;
  for (const kernels::VariantEntry& variant : kernels::list_variants(session.device)) {
    const bool is_here = variant.is_available();
    report(session,
           {{"op", variant.id.op},
            {"variant", variant.id.variant},
            {"device", to_string(session.device)},
            {"rung", variant.rung},
            {"vendor", variant.is_vendor},
            {"deterministic", variant.is_deterministic},
            {"available", is_here}},
           fmt::format("{:<22} {}  {}{}{}", variant.id.op != last_op ? variant.id.op : "",
                       variant.rung, variant.id.variant,
                       variant.is_deterministic ? "" : " (not deterministic)",
                       is_here ? "" : " (not available here)"));
    last_op = variant.id.op;
  }
  say(session, fmt::format("\nThese are for --device {}. The highest rung that can serve a call "
                           "does; rung 0 has to be asked for.",
                           to_string(session.device)));
}

Cases cases_of(const std::string& subject, const KernelsOptions& options) {
  if (subject.find('=') != std::string::npos)
    return kernels::conv_cases("shape", kernels::ConvProblem::parse(subject));
  if (const Architecture* architecture = find_architecture(subject)) {
    return model_cases(*architecture, options.batch,
                       options.image_size.value_or(architecture->usual_size));
  }
  if (!is_workload_name(subject) ||
      find_architecture(find_workload(subject).architecture) == nullptr) {
    fail("'{}' is not a shape such as n=32,h=56,c=64,k=64,r=3, a workload or an architecture ({})",
         subject, architecture_names());
  }
  const Workload workload = find_workload(subject);
  return model_cases(*find_architecture(workload.architecture), workload.batch, workload.size);
}

Cases all_cases(const KernelsOptions& options) {
  Cases all = options.shape_file.empty() ? Cases() : cases_from_file(options.shape_file);
  for (const auto* subjects : {&options.subjects, &options.shapes}) {
    for (const std::string& subject : *subjects)
      std::ranges::move(cases_of(subject, options), std::back_inserter(all));
  }
  std::erase_if(all, [&](const kernels::Case& one) {
    return options.op != "all" && !kernels::op_matches(one.op, options.op);
  });
  if (all.empty()) fail("there is no op '{}' in these layers", options.op);
  return all;
}

void check_options(const KernelsOptions& options, Device device) {
  const std::vector<kernels::VariantEntry> known = kernels::list_variants(device);
  for (const std::string& name : options.variants) {
    if (name == "default" ||
        std::ranges::any_of(known, [&](const auto& one) { return one.id.variant == name; }))
      continue;
    fail("there is no variant '{}' on {}; `fovea kernels` lists them", name, to_string(device));
  }
  if (!options.chart.empty() && Path(options.chart).extension() != ".svg")
    fail("the chart's name must end in .svg, not {}", options.chart);
  if (!options.chart.empty()) create_directories(absolute(Path(options.chart)).parent_path());
}

/// The variants that were asked for by name, if any were.
std::vector<std::string> named_variants(const KernelsOptions& options, const kernels::Case& one,
                                        Device device) {
  std::vector<std::string> names = options.variants;
  const std::string preferred(kernels::preferred_variant(one.op, device));
  if (!preferred.empty() && std::ranges::count(names, preferred) == 0) names.push_back(preferred);
  return names;
}

bool is_wanted(const Contender& contender, const std::vector<std::string>& names, bool is_tuning) {
  const auto is_named = [&](std::string_view name) { return std::ranges::count(names, name) > 0; };
  if (contender.is_vendor || is_named(contender.id.variant)) return true;
  if (!names.empty()) return contender.is_default && is_named("default");
  return contender.rung > 0 || contender.is_default ||
         (is_tuning && contender.id.variant != "reference");
}

/// Null if none passed. Tuning never makes a run depend on a library, or on timing.
const Measurement* fastest_of(const std::vector<Measurement>& measurements) {
  const Measurement* best = nullptr;
  for (const Measurement& one : measurements) {
    if (!one.failure.empty() || one.contender.is_vendor || !one.contender.is_deterministic)
      continue;
    if (best == nullptr || one.median_ms < best->median_ms) best = &one;
  }
  return best;
}

std::vector<Measurement> try_case(const kernels::Case& one, Device device,
                                  const KernelsOptions& options, LabReport& results) {
  const std::unique_ptr<kernels::Rig> rig = one.set_up(device);
  std::vector<std::string> names = named_variants(options, one, device);
  std::vector<Measurement> measurements;
  for (const Contender& contender : rig->contenders()) {
    if (is_wanted(contender, names, options.tune))
      measurements.push_back(measure(*rig, contender, options.seconds));
  }
  results.add(one, rig->cost(), measurements);
  for (const Measurement& measured : measurements) std::erase(names, measured.contender.id.variant);
  std::erase(names, "default");
  for (const std::string& name : names) results.add_unserved(one, name);
  return measurements;
}

int run_kernels(const Session& session, const KernelsOptions& options) {
  if (!options.chart.empty())
    OutputGuard(session, {options.shape_file}).check(options.chart, NamedBy::User);
  if (options.subjects.empty() && options.shapes.empty() && options.shape_file.empty()) {
    if (options.tune || !options.chart.empty())
      fail("name a model or a shape to measure, as in `kernels resnet50`");
    list_variants(session);
    return 0;
  }
  check_options(options, session.device);
  const Cases cases = all_cases(options);
  LabReport results(session);
  std::vector<kernels::TunedChoice> choices;
  for (const kernels::Case& one : cases) {
    const std::vector<Measurement> measurements = try_case(one, session.device, options, results);
    const Measurement* best = fastest_of(measurements);
    if (best != nullptr && kernels::op_matches(one.op, "conv"))
      choices.push_back({one.op, one.shape, std::string(best->contender.id.variant)});
  }

  Json files = Json::object();
  if (options.tune) {
    kernels::save_tuning(session.tuning_file, session.device, choices);
    files["tuning"] = session.tuning_file;
  }
  if (!options.chart.empty()) {
    write_file(options.chart, {to_svg(results.chart())});
    files["chart"] = options.chart;
  }
  return results.finish(files) > 0 ? 1 : 0;
}

}  // namespace

Command kernels_command() {
  return {"kernels", "List the kernel variants, or check and time them",
          "resnet50 --batch 32 --chart resnet50.svg", add_kernels_options, run_kernels};
}

}  // namespace fovea::cli
