// Runs CUDA variants in the emulator, and says how they use memory. See docs/inspect.md.
#include "data/support/text.h"
#include "experiments/cli/commands.h"
#include "experiments/cli/output.h"
#include "experiments/cli/output_guard.h"
#include "experiments/report/table.h"
#include "experiments/report/warp_picture.h"
#include "experiments/timing/shapes.h"
#include "kernels/lab/measure.h"
#include "kernels/runtime/catalogue.h"

namespace fovea::cli {
namespace {

struct InspectOptions {
  std::string shape;
  std::string op = "conv_forward";
  std::vector<std::string> variants;
  std::optional<int> example;
  Path picture;
};

void add_inspect_options(CLI::App& app, InspectOptions& options) {
  CLI::Option* shape =
      app.add_option("shape,--shape", options.shape, "As for `kernels` [n=1,h=8,c=32,k=64,r=3]");
  app.add_option("--op", options.op, "An op, or the first words of some");
  app.add_option("--variant", options.variants, "Only these [the ladder]")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->default_str("");
  app.add_option("--example", options.example,
                 "One of the checker's calls, by number, instead of a shape")
      ->check(within(0, 1e6))
      ->excludes(shape);
  app.add_option("--picture", options.picture, "Draw one warp's accesses in this .svg file")
      ->default_str("");
}

using kernels::emulator::Counts;
using kernels::emulator::SourceLine;

constexpr const char* kUsualShape = "n=1,h=8,c=32,k=64,r=3";
constexpr int kExamplesToTry = 200;

struct Trial {
  std::string op;
  std::string variant;
  std::string call;
  int64_t flops = 0;
  kernels::Inspection found = {};
  std::string failure = {};
};

using Trials = std::vector<Trial>;

bool is_wanted(std::string_view variant, int rung, const InspectOptions& options) {
  if (!options.variants.empty()) return std::ranges::count(options.variants, variant) > 0;
  return rung > 0 || !variant.starts_with("pipelined");  // Its tiles would swamp the ladder.
}

/// A round shape with no bias or residual would pass many a wrong kernel.
std::string first_failed_example(const kernels::VariantId& id) {
  constexpr int kExamples = 12;
  const std::vector<kernels::VariantEntry> all = kernels::list_variants(id.device);
  const kernels::VariantEntry& variant = *std::ranges::find(all, id, &kernels::VariantEntry::id);
  for (int example = 0; example < kExamples; ++example) {
    const std::optional<kernels::Verdict> verdict = variant.check(example);
    if (verdict && !verdict->failure.empty())
      return fmt::format("on --example {}, {}", example, verdict->failure);
  }
  return "";
}

void try_case(const kernels::Case& one, const InspectOptions& options, Trials& trials) {
  const std::unique_ptr<kernels::Rig> rig = one.set_up(Device::Emu);
  constexpr int64_t kQuickFlops = 100'000'000;
  if (rig->cost().flops > kQuickFlops) warn("the emulator will be slow on so large a shape");
  for (const kernels::Contender& contender : rig->contenders()) {
    if (!is_wanted(contender.id.variant, contender.rung, options)) continue;
    Trial& trial = trials.emplace_back(
        Trial{one.op, std::string(contender.id.variant), one.shape, rig->cost().flops});
    try {
      rig->select(contender.id.variant);
      const auto launch = [&] { rig->launch(0, /*library_call_only=*/false); };
      // Tensor cores round the weights on their first call, which a step does not pay for.
      if (precision_on(Device::Emu) != Precision::Fp32) launch();
      rig->disturb(kernels::Values::Timed);
      trial.found = kernels::inspect(launch);
      double error = 0;
      trial.failure = check_outputs(*rig, contender, error);
      if (trial.failure.empty()) trial.failure = first_failed_example(contender.id);
    } catch (const Error& error) {
      trial.failure = error.what();
    }
  }
}

/// On the checker's first example, from --example on, that the variant supports.
void try_example(const kernels::VariantEntry& variant, const InspectOptions& options,
                 Trials& trials) {
  Trial trial{std::string(variant.id.op), std::string(variant.id.variant),
              "One of the checker's examples"};
  kernels::launch_hook() = [&](const kernels::VariantId& id, kernels::Cost cost,
                               const std::function<void()>& launch) {
    if (id != variant.id) return launch();
    trial.flops = cost.flops;
    trial.found = kernels::inspect(launch);
  };
  std::optional<kernels::Verdict> verdict;
  for (int i = 0; i < kExamplesToTry && !verdict; ++i)
    verdict = variant.check(options.example.value_or(0) + i);
  kernels::launch_hook() = nullptr;
  if (!verdict) return;
  trial.failure = verdict->failure;
  trials.push_back(trial);
}

Trials run_trials(const InspectOptions& options, const std::string& shape) {
  Trials trials;
  if (!options.example) {
    for (const kernels::Case& one : shape_cases("", shape, options.op))
      try_case(one, options, trials);
  }
  if (!trials.empty() || !options.shape.empty()) return trials;
  for (const kernels::VariantEntry& variant : kernels::list_variants(Device::Emu)) {
    if (kernels::op_matches(variant.id.op, options.op) && variant.is_available() &&
        is_wanted(variant.id.variant, variant.rung, options))
      try_example(variant, options, trials);
  }
  return trials;
}

Json counts_to_json(const Counts& counts) {
  return {{"sectors_touched", counts.sectors_touched},
          {"sectors_needed", counts.sectors_needed},
          {"shared_accesses", counts.shared_accesses},
          {"bank_conflicts", counts.bank_conflicts},
          {"barriers", counts.barriers}};
}

std::vector<Column> count_columns() {
  return {number_column("", "Sectors touched"), number_column("", "needed"),
          number_column("", "Shared accesses"), number_column("", "Conflicts"),
          number_column("", "Barriers")};
}

std::vector<Cell> count_cells(const Counts& counts) {
  return {counts.sectors_touched, counts.sectors_needed, counts.shared_accesses,
          counts.bank_conflicts, counts.barriers};
}

/// Empty if the file is not at hand.
std::string text_of(const SourceLine& place) {
  std::ifstream file(place.file);
  std::string line;
  for (int i = 0; i < place.line; ++i) std::getline(file, line);
  return file ? trimmed(line) : "";
}

void report_lines(const Session& session, const Trial& trial) {
  Table table{"", fmt::format("{}, {}", trial.op, trial.variant), count_columns()};
  table.columns.insert(table.columns.begin(), {"", "Line"});
  table.columns.push_back({"", "Source"});
  Json lines = Json::array();
  for (const auto& [line, counts] : trial.found.lines) {
    lines.push_back({{"file", line.file}, {"line", line.line}});
    lines.back().update(counts_to_json(counts));
    std::vector<Cell>& row = table.rows.emplace_back(count_cells(counts));
    row.insert(row.begin(), Path(to_string(line)).filename().string());
    row.emplace_back(text_of(line));
  }
  Json object{{"op", trial.op},
              {"variant", trial.variant},
              {"flops", trial.flops},
              {"global_bytes", trial.found.global_bytes()},
              {"launches", trial.found.launches}};
  object.update(counts_to_json(trial.found.totals));
  object.update(
      {{"failure", trial.failure.empty() ? Json() : Json(trial.failure)}, {"lines", lines}});
  report(session, object,
         trial.failure.empty() ? to_text(table)
                               : fmt::format("{} FAILS: {}\n", table.title, trial.failure));
}

Table ladder_of(const Trials& trials, const std::string& title) {
  Table table{"", title, count_columns()};
  table.columns.insert(table.columns.begin(), {{"", "Op"}, {"", "Variant"}, {"", "Result"}});
  table.columns.insert(table.columns.end(),
                       {number_column("", "FLOPs/byte", 2), number_column("", "Bytes/FLOP", 3)});
  table.note = "Bytes are those of the sectors touched, as if there were no cache.";
  for (const Trial& trial : trials) {
    std::vector<Cell>& row = table.rows.emplace_back(count_cells(trial.found.totals));
    row.insert(row.begin(), {trial.op, trial.variant, trial.failure.empty() ? "right" : "FAILS"});
    const double intensity =
        static_cast<double>(trial.flops) / static_cast<double>(trial.found.global_bytes());
    row.push_back(std::isnormal(intensity) ? Cell(intensity) : Cell());
    row.push_back(std::isnormal(intensity) ? Cell(1 / intensity) : Cell());
  }
  return table;
}

void check_all_ran(const Trials& trials, const InspectOptions& options) {
  const std::string advice = fmt::format(
      "`kernels --device emu` lists the ops and their variants{}",
      options.shape.empty() ? "" : ", and with no shape it takes one of the checker's examples");
  for (const std::string& name : options.variants) {
    if (std::ranges::count(trials, name, &Trial::variant) == 0)
      fail("{} has no CUDA variant '{}' that serves this call: {}", options.op, name, advice);
  }
  if (trials.empty()) fail("no CUDA variant of '{}' serves this call: {}", options.op, advice);
}

int run_inspect(const Session& session, const InspectOptions& options) {
  if (session.device != Device::Emu) fail("inspect runs in the emulator, so leave --device out");
  if (!options.picture.empty() && options.picture.extension() != ".svg")
    fail("the picture's name must end in .svg, not {}", options.picture.string());
  if (!options.picture.empty()) OutputGuard(session, {}).check(options.picture, NamedBy::User);
  kernels::inspect([] {});  // Fails now if nothing can be counted.
  if (!kernels::emulator::knows_source_lines())
    warn("this build has no libdw, so only barriers are known by their lines");
  const Trials trials = run_trials(options, options.shape.empty() ? kUsualShape : options.shape);
  check_all_ran(trials, options);

  std::vector<std::pair<std::string, kernels::Inspection>> pictured;
  for (const Trial& trial : trials) {
    report_lines(session, trial);
    if (trial.failure.empty()) pictured.emplace_back(trial.op + ", " + trial.variant, trial.found);
  }
  const std::string title = trials.front().call;
  const int64_t failed = std::ssize(trials) - std::ssize(pictured);
  Json object{{"call", title}, {"variants", trials.size()}, {"failed", failed}};
  if (!options.picture.empty()) {
    create_directories(absolute(options.picture).parent_path());
    write_file(options.picture, {draw_warps(title, pictured)});
    object["picture"] = options.picture;
  }
  report(session, object, trimmed(to_text(ladder_of(trials, title))));
  return failed > 0 ? 1 : 0;
}

}  // namespace

Command inspect_command() {
  return {"inspect", "Count how CUDA variants use memory, line by line",
          "n=1,h=8,c=32,k=64,r=3 --picture warps.svg", add_inspect_options, run_inspect};
}

}  // namespace fovea::cli
