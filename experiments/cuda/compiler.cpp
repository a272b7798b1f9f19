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

/// With the toolkit installed, g++ finds headers that the emulator lacks, and then fails inside
/// them.
void refuse_nvidias_headers(const std::string& preprocessed) {
  static const std::regex marker(R"re(# (\d+) "(.*)"( 1)?( 2)?( 3.*)?)re");
  std::string header;
  std::istringstream lines(preprocessed);
  bool is_in_own_file = true;
  for (std::string line; std::getline(lines, line);) {
    std::smatch parts;
    const bool may_matter = line.starts_with("# ") && (is_in_own_file || line.ends_with("\" 2"));
    if (!may_matter || !std::regex_match(line, parts, marker)) continue;
    if (parts[4].matched && !header.empty())
      throw CompileError(fmt::format("{}:{}: the emulator has no {}", parts.str(2),
                                     std::stoi(parts[1]) - 1, header));
    is_in_own_file = !parts[5].matched;
    if (is_in_own_file || !parts[3].matched) continue;
    std::string opening(600, ' ');
    std::ifstream(parts.str(2)).read(opening.data(), std::ssize(opening));
    if (opening.find("NVIDIA") != std::string::npos) header = Path(parts.str(2)).filename();
  }
}

/// The linker names temporary files, and no line.
CompileError explain_linking(const std::string& log) {
  std::smatch name;
  if (std::regex_search(log, name, std::regex("undefined reference to `(.*)'")))
    return CompileError(fmt::format("nothing defines {}", name.str(1)));
  if (std::regex_search(log, name, std::regex("multiple definition of `([^']*)'")))
    return CompileError(fmt::format("{} is defined twice", name.str(1)));
  return CompileError("the program does not build", log);
}

/// Where the first error is a name or a header of CUDA's, one line says all there is to say.
CompileError explain(const std::string& log) {
  static const std::regex error_line(R"(([^\n]*?:\d+)(:\d+)?: (fatal )?error: ([^\n]*))");
  static const std::regex lacking(
      R"(^((?:cu|nv|cooperative_|thrust/|nccl|npp|texture_)\S*): No such file)"
      R"(|'((?:cuda|cu[A-Z]|CU|curand|cublas|nv|__|tex\dD|texture|surf|atomic|thrust|cub\b)[\w:]*)')"
      R"( (?:was not declared|does not name a|has not been declared))"
      R"(|'(\w+)' is not a member of '(?:cg|cooperative_groups|nvcuda::wmma)')"
      R"(|static assertion failed: the emulator has no (.*))"
      R"(|'(?:const )?(?:struct )?cuda\w+'.* has no member named '(\w+)')");
  std::smatch first;
  if (!std::regex_search(log, first, error_line)) return explain_linking(log);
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
      name.format("$1$2$3$4$5"), advice == std::string::npos ? "" : complaint.substr(advice)));
}

void run_compiler(const Compiler& compiler, std::initializer_list<Words> parts,
                  const Path& scratch) {
  // NOLINTNEXTLINE(bugprone-branch-clone): the two differ where clang built Fovea.
  const char* usual = compiler.language == Language::Cuda ? FOVEA_GNU_COMPILER : FOVEA_COMPILER;
  Process process = compiler.conditions;
  process.words = {environment("FOVEA_CXX", usual), "-fmax-errors=3"};
  if (compiler.language == Language::ForGpu) process.words = {environment("CUDACXX", "nvcc")};
  for (const Words& part : parts)
    process.words.insert(process.words.end(), part.begin(), part.end());
  process.errors = process.output = scratch / "compiler.log";
  process.environment["LC_ALL"] = "C";
  remove(process.errors);
  const Ending ending = run(process);
  if (ending.is_out_of_time) throw CompileError("compiling takes too long");
  if (ending.status == 127)
    fail("cannot run {}: install it, or name it in {}", process.words[0],
         compiler.language == Language::ForGpu ? "CUDACXX" : "FOVEA_CXX");
  constexpr size_t kMostLetters = 6000;
  if (ending.status != 0) throw explain(read_file(process.errors).substr(0, kMostLetters));
}

}  // namespace

Path toolkit_folder() {
  const Path programs = program_file().parent_path();
  return (exists(programs / "lib/fovea") ? programs : programs.parent_path()) / "lib/fovea";
}

Words flags_in(const char* name) {
  const Path file = toolkit_folder() / name;
  if (!exists(toolkit_folder()))
    fail("{} is missing: install all of Fovea, not only its command", toolkit_folder().string());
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

void Compiler::compile(const Path& source, const Path& object, const Path& scratch) const {
  if (read_file(conditions.folder / source).find('\0') != std::string::npos)
    throw CompileError(fmt::format("cannot read {}: save it in UTF-8", source.string()));
  const Words input{"-isystem", toolkit_folder() / "include", "-x", "c++",
                    source.string().starts_with('-') ? "." / source : source};
  if (source.extension() == ".c") {
    Words for_c = flags;
    std::erase_if(for_c, [](const std::string& flag) { return flag.starts_with("-std"); });
    return run_compiler(*this, {{"-O1", "-w", "-c", "-o", object, "-x", "c", input.back()}, for_c},
                        scratch);
  }
  if (language != Language::Cuda) {
    const Words fovea =
        language == Language::CppWithFovea ? flags_in("library-compile.txt") : Words();
    return run_compiler(*this, {{"-std=c++20", "-w", "-c", "-o", object}, fovea, flags, input},
                        scratch);
  }
  const Path translated = scratch / "translated.ii";
  const auto preprocess = [&](const Words& side) {
    run_compiler(*this,
                 {{"-std=gnu++17", "-E", "-ftrack-macro-expansion=0", "-D__CUDACC__", "-include",
                   "cuda_runtime.h", "-o", translated},
                  kEmulatorFlags,
                  side,
                  flags,
                  input},
                 scratch);
    return read_file(translated);
  };
  const std::string for_host = preprocess({});
  std::string text = preprocess(
      {fmt::format("-D__CUDA_ARCH__={}0", kernels::emulator::card_named(card).architecture)});
  refuse_nvidias_headers(text);
  try {
    text = translate(merge_sides(text, for_host));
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

void Compiler::make_module(const Path& source, const Path& module, const Path& scratch) const {
  const Words kind = language == Language::ForGpu
                         ? Words{"-O3", "-arch=native", "-Xcompiler=-fPIC", "-x", "cu"}
                         : Words{"-fPIC", "-x", "c++"};
  const Path object = scratch / "module.o";
  run_compiler(*this,
               {{"-std=c++20", "-c", "-o", object},
                flags_in("library-compile.txt"),
                flags,
                kind,
                {absolute(source)}},
               scratch);
  run_compiler(*this, {{"-shared", "-o", module, object}},
               scratch);  // Apart, or it would link ThreadSanitizer.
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
