#include "kernels/emulator/source_lines.h"

#include <fmt/format.h>

#include "tensor/support/files.h"

namespace fovea::kernels::emulator {
namespace {

/// A barrier knows its file as the compiler was given it, which may be from the build folder.
SourceLine in_full(const SourceLine& line) {
  if (!Path(line.file).has_extension()) return line;  // An instruction's name.
  return {(Path(FOVEA_BUILD_FOLDER) / line.file).lexically_normal(), line.line};
}

}  // namespace

std::string to_string(const SourceLine& line) {
  if (line.file.empty()) return "an unknown line";
  const Path file = in_full(line).file;
  const std::string below = file.lexically_proximate(std::filesystem::current_path());
  return fmt::format("{}:{}", below.starts_with("..") ? file.string() : below, line.line);
}

std::map<SourceLine, SiteTraffic> by_line(const std::vector<Traffic>& launches) {
  std::map<SourceLine, SiteTraffic> lines;
  for (const Traffic& launch : launches) {
    for (const auto& [code, traffic] : launch.instructions) lines[source_line(code)].add(traffic);
    for (const auto& [line, count] : launch.barrier_lines) lines[in_full(line)].barriers += count;
  }
  return lines;
}

}  // namespace fovea::kernels::emulator
