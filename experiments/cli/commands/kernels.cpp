// The kernel lab. See docs/kernel-lab.md.
#include <algorithm>

#include "experiments/cli/commands.h"
#include "experiments/cli/lab_report.h"
#include "experiments/cli/lab_results.h"
#include "experiments/cli/output_guard.h"
#include "experiments/cuda/modules.h"
#include "experiments/timing/lab_cases.h"
#include "kernels/runtime/catalogue.h"
#include "kernels/runtime/tuning.h"
#include "tensor/error.h"

namespace fovea::cli {
namespace {

struct KernelsOptions {
  std::vector<std::string> subjects;
  std::vector<std::string> shapes;
  std::string shape_file;
  CaseOptions cases;
  std::vector<std::string> variants;
  kernels::Timer timer;
  Path chart;
  Path roofline;
  Path csv;
  std::vector<Path> compared;
  bool tune = false;
};

void add_kernels_options(CLI::App& app, KernelsOptions& options) {
  CLI::Option* subjects =
      app.add_option("subjects", options.subjects,
                     "Architectures, workloads, or shapes such as n=32,h=56,c=64..512*2,k=c,r=3 "
                     "[none: list the variants]")
          ->default_str("");
  app.add_option("--shape", options.shapes, "The same as a shape among the subjects")
      ->allow_extra_args(false)
      ->default_str("");
  app.add_option("--shapes", options.shape_file,
                 "A file with a shape on each line, after an optional name");
  app.add_option("--batch", options.cases.batch, "For an architecture's layers")->check(positive());
  add_image_size(app, options.cases.image_size, "of an architecture [its usual one]");
  app.add_option("--op", options.cases.ops, "An op, the first words of some, or all");
  CLI::Option* epilogue =
      app.add_option("--epilogue", options.cases.epilogue, "For a shape's convolutions [none]")
          ->check(CLI::IsMember({"bias", "relu", "residual", "statistics", "accumulate"}))
          ->delimiter(',')
          ->allow_extra_args(false)
          ->default_str("");
  app.add_flag("--plain", options.cases.is_plain,
               "Take off the epilogues that training uses, as the vendor's library has none")
      ->excludes(epilogue);
  app.add_option(
         "--variant", options.variants,
         "Only these, besides the vendor's; `default` is whichever training would use [the ladder]")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->default_str("");
  app.add_option("--seconds", options.timer.seconds,
                 "For each measurement, or up to ten times that while it is noisy")
      ->check(within(0, 600));
  app.add_flag("--cold", options.timer.is_cold, "Empty the caches before each launch");
  app.add_option("--chart", options.chart, "Draw the results as bars in this .svg file")
      ->default_str("");
  app.add_option("--roofline", options.roofline, "Draw them under the roofline in this .svg file")
      ->default_str("");
  app.add_option("--csv", options.csv, "Write them to this .csv file")->default_str("");
  app.add_flag("--tune", options.tune,
               "Try every tile, and save those that are surely faster for later runs");
  app.add_option("--compare", options.compared,
                 "Measure nothing, but compare an old and a new file from --csv or --json")
      ->expected(2)
      ->default_str("")
      ->excludes(subjects);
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

Cases all_cases(const KernelsOptions& options, Device device) {
  CaseOptions wanted = options.cases;
  wanted.device = device;
  Cases all = options.shape_file.empty() ? Cases() : cases_from_file(options.shape_file, wanted);
  for (const auto* subjects : {&options.subjects, &options.shapes}) {
    for (const std::string& subject : *subjects)
      std::ranges::move(cases_of(subject, wanted), std::back_inserter(all));
  }
  if (all.empty()) fail("there is no op '{}' in these layers", wanted.ops);
  return all;
}

void check_lab_outputs(const Session& session, const KernelsOptions& options, bool has_subjects) {
  const OutputGuard guard(session, {options.shape_file});
  for (const auto& [file, extension] :
       {std::pair(options.chart, ".svg"), {options.roofline, ".svg"}, {options.csv, ".csv"}}) {
    if (!has_subjects && (options.tune || !file.empty()))
      fail("name a model or a shape to measure, as in `kernels resnet50`");
    if (file.empty()) continue;
    guard.check(file, NamedBy::User);
    if (file.extension() != extension) fail("the name {} must end in {}", file.string(), extension);
    create_directories(absolute(file).parent_path());
  }
  if (!options.chart.empty() && options.chart == options.roofline)
    fail("--chart and --roofline name the same file");
}

void check_options(const KernelsOptions& options, Device device) {
  const std::vector<kernels::VariantEntry> known = kernels::list_variants(device);
  for (const std::string& name : options.variants) {
    if (name == "default" ||
        std::ranges::any_of(known, [&](const auto& one) { return one.id.variant == name; }))
      continue;
    fail("there is no variant '{}' on {}; `fovea kernels` lists them", name, to_string(device));
  }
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

/// A vendor's library is always timed on the call without its epilogue.
std::vector<Measurement> measure_all(const kernels::Case& one, kernels::Rig& rig, Device device,
                                     const KernelsOptions& options) {
  const std::vector<std::string> names = named_variants(options, one, device);
  std::vector<Measurement> measurements;
  for (const Contender& contender : rig.contenders()) {
    if (is_wanted(contender, names, options.tune) && (!contender.is_vendor || one.epilogue.empty()))
      measurements.push_back(measure(rig, contender, options.timer));
  }
  const auto is_baseline = [&](const kernels::VariantEntry& variant) {
    return variant.id.op == one.op && variant.is_vendor && variant.is_available();
  };
  if (one.epilogue.empty() || std::ranges::none_of(kernels::list_variants(device), is_baseline))
    return measurements;
  const std::unique_ptr<kernels::Rig> plain = one.set_up_plain(device);
  for (const Contender& contender : plain->contenders()) {
    if (contender.is_vendor) measurements.push_back(measure(*plain, contender, options.timer));
  }
  return measurements;
}

void note_unserved(const kernels::Case& one, std::vector<std::string> names,
                   const std::vector<Measurement>& measurements, LabReport& results) {
  for (const Measurement& measured : measurements) std::erase(names, measured.contender.id.variant);
  std::erase(names, "default");
  for (const std::string& name : names) results.add_unserved(one, name);
}

void write_lab_files(const KernelsOptions& options, const LabReport& results, Json& files) {
  const auto write = [&](const char* what, const Path& file,
                         const std::function<std::string()>& text) {
    if (file.empty()) return;
    write_file(file, {text()});
    files[what] = file;
  };
  write("chart", options.chart, [&] { return to_svg(results.chart()); });
  write("roofline", options.roofline, [&] { return to_svg(results.roofline_plot()); });
  write("table", options.csv, [&] { return results_as_csv(results.rows()); });
}

int run_kernels(const Session& session, const KernelsOptions& options) {
  const bool has_subjects =
      !options.subjects.empty() || !options.shapes.empty() || !options.shape_file.empty();
  check_lab_outputs(session, options, has_subjects);
  if (!options.compared.empty()) {
    compare_results(session, options.compared[0], options.compared[1]);
    return 0;
  }
  if (session.device == Device::Cpu) cuda::load_onednn();
  if (!has_subjects) {
    list_variants(session);
    return 0;
  }
  check_options(options, session.device);
  const Cases cases = all_cases(options, session.device);
  LabReport results(session, options.timer.is_cold);
  kernels::Tuner tuner(options.timer, /*pins=*/options.variants.size() == 1);
  for (const kernels::Case& one : cases) {
    const std::unique_ptr<kernels::Rig> rig = one.set_up(session.device);
    const std::vector<Measurement> measurements = measure_all(one, *rig, session.device, options);
    results.add(one, rig->cost(), measurements);
    note_unserved(one, named_variants(options, one, session.device), measurements, results);
    if (options.tune) results.add_tuning(one, tuner.consider(one, *rig, measurements));
  }

  if (results.rows().empty()) {
    fail(
        "nothing was measured: no variant that was named serves these calls on this card, in this "
        "precision");
  }
  Json files = Json::object();
  if (!tuner.choices().empty()) {
    kernels::save_tuning(session.tuning_file, session.device, tuner.choices());
    files["tuning"] = session.tuning_file;
  }
  write_lab_files(options, results, files);
  return results.finish(files) > 0 ? 1 : 0;
}

}  // namespace

Command kernels_command() {
  return {"kernels", "List the kernel variants, or check and time them",
          "resnet50 --batch 32 --chart resnet50.svg", add_kernels_options, run_kernels};
}

}  // namespace fovea::cli
