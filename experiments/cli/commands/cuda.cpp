// Compiles a CUDA program for the emulator, and runs it. See docs/cuda.md.
#include <csignal>
#include <cstring>

#include "experiments/cli/commands.h"
#include "experiments/cli/output_guard.h"
#include "experiments/cuda/compiler.h"
#include "experiments/cuda/cost_report.h"
#include "tensor/support/partial.h"

namespace fovea::cli {
namespace {

struct CudaOptions {
  std::vector<Path> files;
  cuda::Words folders;
  cuda::Words macros;
  std::string standard = "c++17";
  bool allow_races = false;
  bool inspect = false;
  Path page;
  Path picture;
  std::optional<double> time_limit;
  Path program;
  Path object;
};

void add_cuda_options(CLI::App& app, CudaOptions& options) {
  app.add_option("files", options.files, "The program's .cu files; its own arguments go after --")
      ->required()
      ->default_str("");
  app.add_option("-I", options.folders, "A folder of headers")
      ->allow_extra_args(false)
      ->default_str("");
  app.add_option("-D", options.macros, "A macro, as NAME or NAME=VALUE")
      ->allow_extra_args(false)
      ->default_str("");
  app.add_option("--std", options.standard, "The version of C++")
      ->check(CLI::IsMember({"c++17", "c++20"}));
  app.add_flag("--allow-races", options.allow_races, "Only warn of a race, and go on");
  app.add_flag("--inspect", options.inspect,
               "Count what each line costs, and estimate each kernel's time");
  app.add_option("--page", options.page, "The same in this .html file, with the source annotated")
      ->default_str("");
  app.add_option("--picture", options.picture,
                 "Draw each kernel's worst accesses in this .svg file")
      ->default_str("");
  app.add_option("--time-limit", options.time_limit,
                 "Seconds for the whole program [10 for any one block]")
      ->check(within(0.01, 1e7));
  CLI::Option* program = app.add_option("--program", options.program,
                                        "Run nothing, but keep the program here, as for gdb")
                             ->default_str("");
  app.add_option("--object", options.object,
                 "Only compile one file, to this object; its headers go in OBJECT.d")
      ->default_str("")
      ->excludes(program);
}

void check_cuda_outputs(const Session& session, const CudaOptions& options) {
  const OutputGuard guard(session, options.files);
  for (const auto& [file, extension] : {std::pair(options.page, ".html"),
                                        {options.picture, ".svg"},
                                        {options.object, ".o"},
                                        {options.program, ""}}) {
    if (file.empty()) continue;
    if (file.extension() != extension) {
      fail("the name {} must {}", file.string(),
           *extension != 0 ? fmt::format("end in {}", extension) : "have no extension");
    }
    guard.check(file, NamedBy::User);
    create_directories(absolute(file).parent_path());
  }
}

void build(const Session& session, const CudaOptions& options, const Path& program,
           const Path& scratch) {
  cuda::Compiler compiler{.card = session.emu_card.value_or("sm_80"),
                          .flags = {"-std=gnu" + options.standard.substr(1)}};
  for (const std::string& folder : options.folders)
    compiler.flags.push_back(
        "-I" + (options.object.empty() ? Path(folder) : absolute(Path(folder))).string());
  for (const std::string& macro : options.macros) compiler.flags.push_back("-D" + macro);
  if (!options.program.empty()) compiler.flags.emplace_back("-g2");
  if (!options.object.empty()) {
    if (options.files.size() > 1) fail("--object takes one file");
    const std::string object = options.object;
    compiler.flags.insert(compiler.flags.end(), {"-MD", "-MF" + object + ".d", "-MQ" + object});
    return compiler.compile(options.files[0], object, scratch);
  }
  std::vector<Path> objects;
  for (const Path& file : options.files)
    compiler.compile(file, objects.emplace_back(scratch / fmt::format("{}.o", objects.size())),
                     scratch);
  compiler.link(objects, program, scratch);
}

cuda::Outcome run_program(const Session& session, const CudaOptions& options, bool inspect,
                          const Path& program, const Path& scratch) {
  cuda::Process process{.words = {program}, .seconds = options.time_limit.value_or(0)};
  process.words.insert(process.words.end(), session.arguments.begin(), session.arguments.end());
  if (options.allow_races) process.environment[toolkit::kAllowRacesVariable] = "1";
  if (session.json) process.output = scratch / "output";
  std::signal(SIGINT, [](int) {});  // Ctrl-C ends the program, and this then clears up after it.
  return cuda::run_emulated(process, inspect, scratch);
}

/// A program that is killed says nothing, and that must not pass for "no fault".
toolkit::Findings findings_of(const cuda::Outcome& outcome) {
  if (outcome.findings) return *outcome.findings;
  toolkit::Finding fault{"no verdict", "", 0, "the program left by _exit() or the like"};
  if (outcome.ending.signal != 0)
    fault = {
        "crash", "", 0,
        fmt::format("the program was ended by the signal '{}'", strsignal(outcome.ending.signal))};
  if (outcome.ending.is_out_of_time)
    fault = {"time limit", "", 0, "the host is still waiting for something"};
  fault.message = fmt::format("{}: {}", fault.kind, fault.message);
  print_problem("fault", fault.message);
  return {.faults = {fault}};
}

Json findings_to_json(const std::vector<toolkit::Finding>& findings) {
  Json list = Json::array();
  for (const auto& [kind, file, line, message] : findings)
    list.push_back({{"kind", kind}, {"file", file}, {"line", line}, {"message", message}});
  return list;
}

int run_cuda(const Session& session, const CudaOptions& options) {
  check_cuda_outputs(session, options);
  const PartialFolder scratch(std::filesystem::temp_directory_path() / "fovea-cuda");
  const Path program = options.program.empty() ? scratch.path() / "program" : options.program;
  try {
    build(session, options, program, scratch.path());
  } catch (const cuda::CompileError& error) {
    fmt::print(stderr, "{}", error.log);
    throw;
  }
  if (!options.program.empty() || !options.object.empty()) return 0;

  const bool inspect = options.inspect || !options.page.empty() || !options.picture.empty();
  const cuda::Outcome outcome = run_program(session, options, inspect, program, scratch.path());
  const toolkit::Findings findings = findings_of(outcome);
  const std::string title = options.files[0].filename();
  if (!options.page.empty()) cuda::save_cost_page(title, findings, options.page);
  if (!options.picture.empty())
    write_file(options.picture, {cuda::draw_warps(title, findings.kernels)});
  if (session.json) {
    Json kernels = Json::array();
    for (const toolkit::KernelRecord& kernel : findings.kernels)
      kernels.push_back(cuda::to_json(kernel, inspect));
    report(session,
           {{"output", read_file(scratch.path() / "output")},
            {"status", outcome.ending.status},
            {"faults", findings_to_json(findings.faults)},
            {"warnings", findings_to_json(findings.warnings)},
            {"kernels", kernels}},
           "");
  } else if (options.inspect && findings.faults.empty()) {
    say(session, cuda::cost_text(findings.kernels));
  }
  if (outcome.findings) print_problem("fovea", findings.verdict());
  return findings.faults.empty() ? outcome.ending.status : 1;
}

}  // namespace

Command cuda_command() {
  return {"cuda", "Run a CUDA program with no GPU, and find its races and stray accesses",
          "reduce.cu --inspect -- 4096", add_cuda_options, run_cuda};
}

std::vector<std::string> take_program_arguments(std::vector<std::string>& words) {
  const auto dashes = std::ranges::find(words, "--");
  if (words.empty() || words[0] != "cuda" || dashes == words.end()) return {};
  std::vector<std::string> arguments(dashes + 1, words.end());
  words.erase(dashes, words.end());
  return arguments;
}

Session start_emulator_session(const CommonOptions& options) {
  if (options.device != "auto" && options.device != "emu")
    fail("this command runs in the emulator, so leave --device out");
  if (options.emu_fast) fail("this command always watches memory, so leave --emu-fast out");
  return {.device = Device::Emu,
          .json = options.json,
          .overwrite = options.overwrite,
          .emu_card = options.emu_card,
          .threads = options.threads};
}

}  // namespace fovea::cli
