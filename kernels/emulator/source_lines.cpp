#include "kernels/emulator/source_lines.h"

#include <fmt/format.h>

#include <algorithm>
#include <future>

#include "kernels/emulator/emulator.h"
#include "tensor/support/files.h"

namespace fovea::kernels::emulator {
namespace {

/// A barrier knows its file as the compiler was given it, which may be from the build folder.
SourceLine in_full(const SourceLine& line) {
  if (!Path(line.file).has_extension()) return line;  // An instruction's name.
  return {(Path(FOVEA_BUILD_FOLDER) / line.file).lexically_normal(), line.line};
}

int merit_of(const SourceLine& line) {
  const auto holds_it = [&](const std::string& folder) {
    return line.file.find(folder) != std::string::npos;
  };
  if (!library_folders().empty()) return std::ranges::any_of(library_folders(), holds_it) ? 0 : 1;
  const bool is_wrapper = Path(line.file).parent_path().string().ends_with("kernels/cuda");
  return (line.file.ends_with(".cu") ? 4 : 0) + (line.file.ends_with(".cuh") ? 2 : 0) +
         (is_wrapper ? 0 : 1);
}

}  // namespace

std::vector<std::string>& library_folders() {
  static auto* const folders = new std::vector<std::string>;  // It must outlast the last verdict.
  return *folders;
}

std::vector<SourceLine> own_lines(const void* return_address) {
  // On a thread of its own, because libdw needs more stack than a CUDA thread's fiber has.
  std::vector lines = std::async(std::launch::async, inlined_lines, return_address).get();
  if (lines.empty()) return {{}};
  const int best = merit_of(std::ranges::max(lines, {}, merit_of));
  std::erase_if(lines, [&](const SourceLine& line) { return merit_of(line) < best; });
  return lines;
}

SourceLine source_line(const void* return_address) { return own_lines(return_address).front(); }

std::string to_string(Dim3 size) { return fmt::format("({}, {}, {})", size.x, size.y, size.z); }

std::string describe_thread(const Launch& launch, int64_t block, int thread, const void* code) {
  const SourceLine line = source_line(code);
  return fmt::format("thread {} of block {}{}", to_string(launch.block.position(thread)),
                     to_string(launch.grid.position(block)),
                     line.file.empty() ? "" : " at " + to_string(line));
}

std::string to_string(const SourceLine& line) {
  if (line.file.empty()) return "an unknown line";
  const Path file = in_full(line).file;
  const std::string below = file.lexically_proximate(std::filesystem::current_path());
  return fmt::format("{}:{}", below.starts_with("..") ? file.string() : below, line.line);
}

std::map<SourceLine, SiteTraffic> by_line(const std::vector<Traffic>& launches) {
  std::map<SourceLine, SiteTraffic> lines;
  for (const Traffic& launch : launches) {
    for (const auto& [code, traffic] : launch.sites) lines[source_line(code)].add(traffic);
    for (const auto& [line, count] : launch.barrier_lines) lines[in_full(line)].barriers += count;
  }
  return lines;
}

}  // namespace fovea::kernels::emulator
