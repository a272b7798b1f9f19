#include "experiments/report/warp_picture.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "experiments/report/svg.h"
#include "tensor/support/files.h"

namespace fovea {
namespace {

using namespace kernels::emulator;
using svg::text_at;

constexpr int kLanes = 32;
constexpr double kPanelWidth = 448;
constexpr double kLaneWidth = kPanelWidth / kLanes;
constexpr int kMargin = 16;
constexpr int kRowHeight = 176;
constexpr int kWarpsTop = 72;
constexpr double kLanesTop = 40;
constexpr double kMemoryTop = 104;
constexpr const char* kUsed = "#0072B2";
constexpr const char* kWasted = "#E69F00";

std::string box(double x, double y, double width, double height, const char* fill,
                const char* stroke = "none") {
  return fmt::format(
      "<rect x='{:.2f}' y='{:.1f}' width='{:.2f}' height='{:.2f}' fill='{}' stroke='{}' "
      "stroke-width='0.5'/>\n",
      x, y, width, height, fill, stroke);
}

/// The lanes in a row, and a line from each to its place in memory.
std::string draw_lanes(const WarpAccess& lanes,
                       const std::function<double(const LaneAccess&)>& place) {
  std::string text;
  for (int lane = 0; lane < kLanes; ++lane) {
    text += box(lane * kLaneWidth, kLanesTop, kLaneWidth, 13, "#f2f2f2", "#999");
    text += text_at((lane + 0.5) * kLaneWidth, kLanesTop + 10, std::to_string(lane),
                    "font-size='8' text-anchor='middle'");
  }
  for (const LaneAccess& lane : lanes) {
    text += fmt::format("<path d='M{:.1f} {}L{:.1f} {}' stroke='#555' stroke-width='0.6'/>\n",
                        (lane.lane + 0.5) * kLaneWidth, kLanesTop + 13, place(lane), kMemoryTop);
  }
  return text;
}

/// The sectors that are touched, in order, with a gap where others lie between.
std::string draw_global(const WarpAccess& lanes) {
  std::map<uintptr_t, double> lefts;
  for (const LaneAccess& lane : lanes) {
    for (uintptr_t byte = lane.address; byte < lane.address + lane.size; ++byte)
      lefts[byte / kSectorBytes];
  }
  double end = 0;
  for (auto& [sector, left] : lefts) {
    left = end;
    end += lefts.contains(sector + 1) ? 1 : 1.25;
  }
  const double width = kPanelWidth / std::max(end - 0.25, 4.0);
  const auto place = [&](uintptr_t byte) {
    return width * (lefts.at(byte / kSectorBytes) +
                    static_cast<double>(byte % kSectorBytes) / kSectorBytes);
  };
  const double byte_width = width / kSectorBytes;
  std::string text;
  for (const auto& [sector, left] : lefts)
    text += box(left * width, kMemoryTop, width, 22, kWasted);
  for (const LaneAccess& lane : lanes)
    text += box(place(lane.address), kMemoryTop, byte_width * static_cast<double>(lane.size), 22,
                kUsed);
  for (const auto& [sector, left] : lefts)
    text += box(left * width, kMemoryTop, width, 22, "none", "#222");
  const Counts counts = count_global(lanes);
  text += text_at(0, kMemoryTop + 52,
                  fmt::format("sectors touched: {}, needed: {}", counts.sectors_touched,
                              counts.sectors_needed));
  return text + draw_lanes(lanes, [&](const LaneAccess& lane) {
           return place(lane.address) + byte_width * static_cast<double>(lane.size) / 2;
         });
}

/// Under each bank, the different words that are wanted from it.
std::string draw_shared(const WarpAccess& lanes) {
  const int64_t conflicts = count_shared(lanes).bank_conflicts;
  std::map<size_t, std::set<uintptr_t>> banks;
  for (const auto& [lane, address, size] : lanes) {
    for (uintptr_t word = address / kBankBytes; word * kBankBytes < address + size; ++word)
      banks[word % kBanks].insert(word);
  }
  size_t deepest = 4;
  for (const auto& [bank, words] : banks) deepest = std::max(deepest, words.size());
  const double height = 36.0 / static_cast<double>(deepest);
  std::string text;
  for (const auto& [bank, words] : banks) {
    for (size_t i = 0; i < words.size(); ++i) {
      text +=
          box(static_cast<double>(bank) * kLaneWidth, kMemoryTop + static_cast<double>(i) * height,
              kLaneWidth, 0.85 * height, i > 0 && conflicts > 0 ? kWasted : kUsed);
    }
  }
  for (int bank = 0; bank < kLanes; ++bank)
    text += box(bank * kLaneWidth, kMemoryTop, kLaneWidth, 36, "none", "#999");
  text += text_at(0, kMemoryTop + 52, fmt::format("bank conflicts: {}", conflicts));
  return text + draw_lanes(lanes, [](const LaneAccess& lane) {
           return (static_cast<double>(lane.address / kBankBytes % kBanks) + 0.5) * kLaneWidth;
         });
}

std::string draw_panel(const kernels::Inspection& kernel, bool is_shared) {
  const auto waste = [&](const auto& entry) {
    const SiteTraffic& site = entry.second;
    return is_shared ? std::pair(site.bank_conflicts, site.shared_accesses)
                     : std::pair(site.sectors_touched - site.sectors_needed, site.sectors_touched);
  };
  const auto worst = std::ranges::max_element(kernel.lines, {}, waste);
  const char* memory = is_shared ? "shared" : "global";
  if (worst == kernel.lines.end() || waste(*worst).second == 0)
    return text_at(0, 32, fmt::format("no {} memory", memory));
  const auto& [line, site] = *worst;
  const std::string place = fmt::format(", {}:{}", Path(line.file).filename().string(), line.line);
  return text_at(0, 32, fmt::format("{} memory{}", memory, line.file.empty() ? "" : place)) +
         (is_shared ? draw_shared(site.worst_shared) : draw_global(site.worst_global));
}

}  // namespace

std::string draw_warps(const std::string& title,
                       const std::vector<std::pair<std::string, kernels::Inspection>>& kernels) {
  std::string text = svg::opening(2 * static_cast<int>(kPanelWidth) + 4 * kMargin,
                                  kWarpsTop + kRowHeight * static_cast<int>(kernels.size()));
  text += text_at(kMargin, 24, title, "font-size='16' font-weight='bold'");
  text += text_at(kMargin, 44,
                  "One access by a warp's 32 lanes. Left: sectors of 32 bytes, where orange bytes "
                  "are moved but not used.");
  text += text_at(kMargin, 60,
                  "Right: the words wanted from each of the 32 banks. Lanes of 8 or 16 bytes go in "
                  "two or four groups, which do not conflict.");
  int top = kWarpsTop;
  for (const auto& [name, kernel] : kernels) {
    text += text_at(kMargin, top + 14, name, "font-size='14' font-weight='bold'");
    for (const bool is_shared : {false, true}) {
      text += fmt::format("<g transform='translate({} {})'>\n{}</g>\n",
                          is_shared ? kPanelWidth + 3 * kMargin : kMargin, top,
                          draw_panel(kernel, is_shared));
    }
    top += kRowHeight;
  }
  return text + "</svg>\n";
}

}  // namespace fovea
