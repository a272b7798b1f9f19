// The start and the end of a program: its settings, and its verdict.
#include <link.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <span>

#include "kernels/emulator/source_lines.h"
#include "kernels/toolkit/runtime/runtime.h"

namespace fovea::toolkit {
namespace {

Finding announce(const char* severity, const Fault& fault) {
  const std::string& kernel = runtime().kernel;
  const Finding finding{fault.kind, fault.line.file, fault.line.line,
                        fault.what() + (kernel.empty() ? "" : " (in " + kernel + ")")};
  std::fflush(stdout);
  fmt::print(stderr, "{}{}: {}\n", fault.line.file.empty() ? "" : to_string(fault.line) + ": ",
             severity, printable(finding.message));
  return finding;
}

/// It returns only if there is no fault.
void give_verdict() {
  Runtime& state = runtime();
  Block::running = nullptr;
  host_hook = nullptr;
  state.kernel.clear();
  Findings& findings = state.findings;
  for (const auto& [error, fault] : state.unseen_errors)
    findings.faults.push_back(announce("fault", fault));
  findings.bytes_to_host = state.program.bytes_to_host;
  for (size_t i = 0; i < state.traffic.size(); ++i)
    findings.kernels[i].lines = by_line(state.traffic[i]);
  std::fflush(nullptr);
  if (const char* file = std::getenv(kFindingsVariable)) {
    std::ofstream(file) << to_text(findings);
  } else {
    fmt::print(stderr, "fovea: {}\n", findings.verdict());
  }
  if (!findings.faults.empty()) _exit(1);
}

int note_read_only(dl_phdr_info* object, size_t /*size*/, void* /*data*/) {
  for (const ElfW(Phdr) & part : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    if (part.p_type == PT_GNU_RELRO || (part.p_type == PT_LOAD && (part.p_flags & PF_W) == 0))
      runtime().program.read_only.push_back({object->dlpi_addr + part.p_vaddr, part.p_memsz});
  }
  return 0;
}

}  // namespace

Runtime& runtime() {
  static auto* const state = new Runtime;  // The program's own destructors may still call it.
  return *state;
}

void start(int architecture, void* dynamic_shared, const char* header) {
  Runtime& state = runtime();
  if (state.program.dynamic_shared != nullptr) return;  // Each file of the program calls this.
  state.card = card_named(fmt::format("sm_{}", architecture));
  state.program.dynamic_shared = static_cast<std::byte*>(dynamic_shared);
  state.program.warn = warn;
  state.is_inspecting = std::getenv(kInspectVariable) != nullptr;
  state.program.allows_races = std::getenv(kAllowRacesVariable) != nullptr;
  const std::string_view own = header;
  library_folders() = {"/usr/include/", "/include/c++/",
                       std::string(own.substr(0, own.rfind("fovea_cuda/")))};
  dl_iterate_phdr(note_read_only, nullptr);
  declare_indices();
  // Each launch needs histories many times the size of its arrays. Reusing them saves page faults.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, INT_MAX);
  host_hook = check_host_access;
  watch_for_crashes();
  if (const char* seconds = std::getenv(kTimeLimitVariable))
    set_time_limit(std::strtod(seconds, nullptr));
  std::atexit(give_verdict);
}

void warn(const Fault& fault) {
  static auto& given = *new std::set<std::pair<SourceLine, std::string>>;
  const std::string_view text = fault.what();
  const size_t remark = text.rfind(';');  // The rest names threads, which differ each time.
  if (given.emplace(fault.line, remark != std::string_view::npos ? text.substr(remark) : fault.kind)
          .second)
    runtime().findings.warnings.push_back(announce("warning", fault));
}

void end_with(const Fault& fault) {
  // An ignored error came first, and is likely the cause.
  const std::string kernel = std::exchange(runtime().kernel, "");
  for (const auto& [error, earlier] : std::exchange(runtime().unseen_errors, {}))
    runtime().findings.faults.push_back(announce("fault", earlier));
  runtime().kernel = kernel;
  runtime().findings.faults.push_back(announce("fault", fault));
  give_verdict();
  _exit(1);
}

void end_on_host(const char* kind, const void* code, const std::string& what_it_does) {
  host_hook = nullptr;
  const SourceLine line = source_line(code);
  end_with({kind, line, fmt::format("the host at {} {}", to_string(line), what_it_does)});
}

cudaError_t misuse(cudaError_t error, const char* kind, const void* code,
                   const std::string& details) {
  const Fault fault(kind, source_line(code), details);
  const auto is_same = [&](const auto& entry) { return entry.second.line == fault.line; };
  if (std::ranges::none_of(runtime().unseen_errors, is_same))
    runtime().unseen_errors.emplace_back(error, fault);
  return runtime().last_error = error;
}

void mark_as_seen(cudaError_t error) {
  std::erase_if(runtime().unseen_errors, [&](const auto& entry) {
    if (entry.first == error) warn(entry.second);
    return entry.first == error;
  });
}

}  // namespace fovea::toolkit
