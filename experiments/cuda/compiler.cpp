#include "experiments/cuda/compiler.h"

#include <regex>
#include <sstream>

#include "experiments/cuda/translator.h"
#include "kernels/emulator/emulator.h"
#include "tensor/support/host.h"

namespace fovea::cuda {
namespace {

// -Og neither copies nor merges basic blocks, so an address stands for one barrier or one branch.
const Words kEmulatorFlags{
    "-Og", "-g1", "-w", "-pipe", "-fPIE", "-fno-strict-aliasing", "-fno-stack-protector",
    "-fno-stack-clash-protection",
    // A hook before each access, at each basic block, and for a division by zero.
    "-fsanitize=thread,integer-divide-by-zero", "-fsanitize-coverage=trace-pc",
    "--param=tsan-instrument-func-entry-exit=0", "--param=tsan-distinguish-volatile=1",
    // These must stay calls, which the linker then sends to the emulator.
    "-fno-builtin-memcpy", "-fno-builtin-memmove", "-fno-builtin-memset", "-U_FORTIFY_SOURCE"};

/// lib/fovea, of the build folder or of the installed package.
Path toolkit_folder() {
  const Path programs = program_file().parent_path();
  const Path folder =
      (exists(programs / "lib/fovea") ? programs : programs.parent_path()) / "lib/fovea";
  if (!exists(folder))
    fail("{} is missing: install all of Fovea, not only its command", folder.string());
  return canonical(folder);
}

/// The build writes these files, with a flag on each line.
Words flags_in(const char* name) {
  const Path file = toolkit_folder() / name;
  if (!exists(file))
    fail("this build cannot run CUDA programs: that needs Linux and libdw, and no sanitizer");
  std::istringstream lines(read_file(file));
  Words flags;
  constexpr std::string_view kMark = "@HERE@";
  for (std::string line; std::getline(lines, line);) {
    if (const size_t at = line.find(kMark); at != std::string::npos)
      line.replace(at, kMark.size(), toolkit_folder());
    if (!line.empty()) flags.push_back(line);
  }
  return flags;
}

/// Where the first error is a name or a header of CUDA's, one line says all there is to say.
CompileError explain(const std::string& log) {
  static const std::regex error_line(R"(([^\n]*?:\d+)(:\d+)?: (fatal )?error: ([^\n]*))");
  static const std::regex lacking(
      R"(^((?:cu|nv|cooperative_|thrust/|nccl|npp|texture_)\S*): No such file)"
      R"(|'((?:cuda|cu[A-Z]|CU|curand|cublas|nv|__|tex\dD|texture|surf|atomic|thrust|cub\b)[\w:]*)')"
      R"( (?:was not declared|does not name a|has not been declared))"
      R"(|'(\w+)' is not a member of '(?:cg|cooperative_groups|nvcuda::wmma)')"
      R"(|static assertion failed: the emulator has no (.*))");
  std::smatch first;
  if (!std::regex_search(log, first, error_line))
    return CompileError("the program does not build", log);
  const std::string complaint = first[4];
  std::smatch name;
  if (!std::regex_search(complaint, name, lacking))
    return CompileError(fmt::format("{}: {}", first.str(1), complaint), log);
  std::smatch user;  // A template's error is in a header, and g++ says what led there.
  const bool is_in_template =
      name[4].matched &&
      std::regex_search(log, user, std::regex(R"(([^\n]*?:\d+):\d+: +required from here)"));
  const size_t advice = complaint.find("; did you mean");
  return CompileError(fmt::format(
      "{}: the emulator has no {}{}", is_in_template ? user.str(1) : first.str(1),
      name.format("$1$2$3$4"), advice == std::string::npos ? "" : complaint.substr(advice)));
}

void run_compiler(const Compiler& compiler, std::initializer_list<Words> parts,
                  const Path& scratch) {
  const char* usual = compiler.language == Language::Cuda ? FOVEA_GNU_COMPILER : FOVEA_COMPILER;
  Process process = compiler.conditions;
  process.words = {environment("FOVEA_CXX", usual), "-fmax-errors=3"};
  for (const Words& part : parts)
    process.words.insert(process.words.end(), part.begin(), part.end());
  process.errors = process.output = scratch / "compiler.log";
  process.environment["LC_ALL"] = "C";
  remove(process.errors);
  const Ending ending = run(process);
  if (ending.is_out_of_time) throw CompileError("compiling takes too long");
  if (ending.status == 127)
    fail("cannot run {}: install g++ 12 or later, or name it in FOVEA_CXX", process.words[0]);
  constexpr size_t kMostLetters = 6000;
  if (ending.status != 0) throw explain(read_file(process.errors).substr(0, kMostLetters));
}

}  // namespace

void Compiler::compile(const Path& source, const Path& object, const Path& scratch) const {
  if (read_file(conditions.folder / source).find('\0') != std::string::npos)
    throw CompileError(fmt::format("cannot read {}: save it in UTF-8", source.string()));
  const Words input{"-isystem", toolkit_folder() / "include", "-x", "c++",
                    source.string().starts_with('-') ? "." / source : source};
  if (language != Language::Cuda) {
    const Words fovea =
        language == Language::CppWithFovea ? flags_in("library-compile.txt") : Words();
    return run_compiler(*this, {{"-std=c++20", "-w", "-c", "-o", object}, fovea, flags, input},
                        scratch);
  }
  const Path translated = scratch / "translated.ii";
  const int architecture = kernels::emulator::card_named(card).architecture;
  run_compiler(*this,
               {{"-std=gnu++17", "-E", "-ftrack-macro-expansion=0", "-D__CUDACC__",
                 fmt::format("-D__CUDA_ARCH__={}0", architecture), "-include", "cuda_runtime.h",
                 "-o", translated},
                kEmulatorFlags,
                flags,
                input},
               scratch);
  std::string text;
  try {
    text = translate(read_file(translated));
  } catch (const Error& error) {
    throw CompileError(error.what());
  }
  std::ofstream(translated) << text;
  Words kept = flags;
  std::erase_if(kept, [](const std::string& flag) { return flag.starts_with("-M"); });
  run_compiler(*this, {{"-std=gnu++17", "-c", translated, "-o", object}, kEmulatorFlags, kept},
               scratch);
}

void Compiler::link(const std::vector<Path>& objects, const Path& program,
                    const Path& scratch) const {
  Words libraries;
  if (language == Language::Cuda) libraries = flags_in("emulator-link.txt");
  if (language == Language::CppWithFovea) libraries = flags_in("library-link.txt");
  run_compiler(*this, {{"-o", program}, {objects.begin(), objects.end()}, libraries}, scratch);
}

Outcome run_emulated(Process process, bool inspect, const Path& scratch) {
  const Path file = scratch / "findings";
  remove(file);
  process.environment[toolkit::kFindingsVariable] = file;
  if (inspect) process.environment[toolkit::kInspectVariable] = "1";
  if (process.seconds > 0) {
    process.environment[toolkit::kTimeLimitVariable] = fmt::to_string(process.seconds);
    process.seconds += 2;
  }
  const Ending ending = run(process);
  return {ending, exists(file) ? toolkit::parse_findings(read_file(file)) : std::nullopt};
}

}  // namespace fovea::cuda
