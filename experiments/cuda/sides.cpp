#include <fmt/format.h>

#include <map>

#include "experiments/cuda/tokens.h"
#include "experiments/cuda/translator.h"

namespace fovea::cuda {
namespace {

using BodyPlaces = std::multimap<std::pair<std::string_view, int>, int>;

/// The opening brace of each function, by its file and line.
BodyPlaces find_bodies(const Tokens& tokens) {
  BodyPlaces bodies;
  for (int i = 0; i < tokens.size(); ++i) {
    const std::string_view before = tokens[i - 1];
    if (tokens[i] != "{" ||
        (before != ")" && before != "const" && before != "noexcept" && before != "override"))
      continue;
    bodies.emplace(std::pair(tokens.at(i).file, tokens.at(i).line), i);
    i = tokens.partner(i);
  }
  return bodies;
}

bool is_declared_with(const Tokens& tokens, int body, std::string_view qualifier) {
  for (int i = body - 1; i >= 0 && tokens[i] != ";" && tokens[i] != "{" && tokens[i] != "}"; --i) {
    if (tokens[i] == qualifier) return true;
  }
  return false;
}

std::string marker_for(const Token& token) {
  return fmt::format("\n# {} \"{}\"\n", token.line, token.file);
}

}  // namespace

std::string merge_sides(std::string_view for_device, std::string_view for_host) {
  Tokens device(for_device);
  const Tokens host(for_host);
  BodyPlaces twins = find_bodies(host);
  for (const auto& [place, body] : find_bodies(device)) {
    const auto found = twins.lower_bound(place);
    if (found == twins.end() || found->first != place) continue;
    const int twin = twins.extract(found).mapped();
    const int end = device.partner(body);
    const bool is_for_device = is_declared_with(device, body, "__device__") ||
                               is_declared_with(device, body, "__global__");
    if ((is_for_device && !is_declared_with(device, body, "__host__")) ||
        device.text(body, end) == host.text(twin, host.partner(twin)))
      continue;
    const std::string_view hosts(host[twin].begin(), host[host.partner(twin)].end());
    device.insert_before(
        body,
        fmt::format("{{ if ({})",
                    is_for_device
                        ? "!__builtin_is_constant_evaluated() && ::fovea::toolkit::is_on_device()"
                        : "false"));
    if (!is_for_device) device.erase(body + 1, end);
    device.insert_after(end, fmt::format("else {}{}{}}}", marker_for(host.at(twin)), hosts,
                                         marker_for(device.at(end))));
  }
  return device.edited_source();
}

}  // namespace fovea::cuda
