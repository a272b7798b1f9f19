#include "experiments/cuda/cost_report.h"

#include "data/support/text.h"
#include "experiments/report/page.h"
#include "experiments/report/warp_picture.h"

namespace fovea::cuda {
namespace {

using toolkit::Counts;
using toolkit::KernelRecord;
using toolkit::SourceLine;

double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

double active_lanes(const Counts& counts) {
  return ratio(static_cast<double>(counts.lanes), static_cast<double>(counts.instructions));
}

nlohmann::ordered_json counts_as_json(const Counts& counts) {
  nlohmann::ordered_json object;
  for (const auto& [key, member] : kernels::emulator::kCountFields) object[key] = counts.*member;
  object["global_bytes"] = counts.sectors_touched * kernels::emulator::kSectorBytes;
  object["active_lanes"] = active_lanes(counts);
  return object;
}

/// Numbered from 1. A file that is not at hand has none.
std::map<int, std::string> lines_of_file(const Path& path) {
  std::ifstream file(path);
  std::map<int, std::string> lines;
  for (std::string line; std::getline(file, line);) {
    line.erase(line.find_last_not_of(" \r") + 1);
    lines.emplace(lines.size() + 1, line);
  }
  return lines;
}

std::vector<Column> line_columns() {
  return {{"", "Line"},
          percent_column("", "Cost", 0),
          number_column("", "Lanes", 1),
          number_column("", "Diverged"),
          number_column("", "Sectors"),
          number_column("", "needed"),
          number_column("", "Shared"),
          number_column("", "Conflicts"),
          number_column("", "Atomic"),
          number_column("", "Barriers"),
          {"", "Source"}};
}

double share_of(const Counts& counts, const KernelRecord& kernel) {
  return ratio(toolkit::cycles_of(counts), toolkit::cycles_of(kernel.totals));
}

std::vector<Cell> line_cells(const std::string& place, const Counts& counts,
                             const KernelRecord& kernel, const std::string& source) {
  std::vector<Cell> row{place, "", ""};
  if (toolkit::cycles_of(counts) > 0) row[1] = share_of(counts, kernel);
  if (counts.instructions > 0) row[2] = active_lanes(counts);
  for (const int64_t count :
       {counts.divergent_branches, counts.sectors_touched, counts.sectors_needed,
        counts.shared_accesses, counts.bank_conflicts, counts.atomic_conflicts, counts.barriers})
    row.push_back(count > 0 ? Cell(count) : Cell(""));
  row.emplace_back(source);
  return row;
}

std::string place_of(const SourceLine& line) {
  return fmt::format("{}:{}", Path(line.file).filename().string(), line.line);
}

constexpr const char* kColumnsNote =
    "Cost is the line's share of its kernel's estimate. Lanes is how many of a warp's 32 were "
    "active, on average. Diverged counts the branches at which a warp parted. Conflicts are extra "
    "turns of shared memory's banks, and Atomic those of lanes that update one address.";

Table summary_of(const Kernels& kernels) {
  Table table{"",
              "Kernels",
              {{"", "Kernel"},
               number_column("", "Launches"),
               number_column("", "Blocks"),
               percent_column("", "Occupancy", 0),
               number_column("", "Lanes", 1),
               number_column("", "Sectors"),
               number_column("", "Conflicts"),
               number_column("", "Estimate"),
               number_column("", "Relative", 2)}};
  table.note = toolkit::kCostModel;
  const double least =
      kernels.empty() ? 0 : std::ranges::min(kernels, {}, &KernelRecord::estimate).estimate;
  for (const KernelRecord& kernel : kernels) {
    table.rows.push_back({kernel.name, kernel.launches, kernel.blocks, kernel.occupancy,
                          active_lanes(kernel.totals), kernel.totals.sectors_touched,
                          kernel.totals.bank_conflicts, kernel.estimate,
                          ratio(kernel.estimate, least)});
  }
  return table;
}

/// The lines that did some work, with a few around each.
void add_listing(Page& page, const KernelRecord& kernel) {
  constexpr int kContext = 3;
  std::map<SourceLine, Counts> shown;
  for (const auto& [line, counts] : kernel.lines) {
    for (int near = line.line - kContext; near <= line.line + kContext; ++near)
      shown[{line.file, near}];
    shown[line] = counts;
  }
  Table table{"", kernel.name, line_columns()};
  std::vector<double> shades;
  for (const auto& [line, counts] : shown) {
    const std::map<int, std::string> source = lines_of_file(line.file);
    if (!source.contains(line.line)) continue;
    const bool is_next = shown.contains({line.file, line.line - 1});
    table.rows.push_back(line_cells(is_next ? std::to_string(line.line) : place_of(line), counts,
                                    kernel, source.at(line.line)));
    shades.push_back(share_of(counts, kernel));
  }
  page.listing(table, shades);
}

}  // namespace

nlohmann::ordered_json to_json(const KernelRecord& kernel, bool inspect) {
  nlohmann::ordered_json object{{"name", kernel.name},
                                {"launches", kernel.launches},
                                {"blocks", kernel.blocks},
                                {"threads", kernel.threads},
                                {"occupancy", kernel.occupancy}};
  if (!inspect) return object;
  object["estimate"] = kernel.estimate;
  object.update(counts_as_json(kernel.totals));
  auto& lines = object["lines"] = nlohmann::ordered_json::array();
  for (const auto& [line, counts] : kernel.lines) {
    lines.push_back({{"file", line.file}, {"line", line.line}});
    lines.back().update(counts_as_json(counts));
  }
  return object;
}

KernelRecord total_of(const Kernels& kernels) {
  KernelRecord total;
  for (const KernelRecord& kernel : kernels) {
    total.launches += kernel.launches;
    total.blocks += kernel.blocks;
    total.threads += kernel.threads;
    total.occupancy = std::min(total.occupancy, kernel.occupancy);
    total.estimate += kernel.estimate;
    total.totals += kernel.totals;
    for (const auto& [line, counts] : kernel.lines) total.lines[line] += counts;
  }
  return total;
}

std::string cost_text(const Kernels& kernels) {
  std::string text;
  for (const KernelRecord& kernel : kernels) {
    Table table{"", "\n" + kernel.name, line_columns()};
    for (const auto& [line, counts] : kernel.lines)
      table.rows.push_back(
          line_cells(place_of(line), counts, kernel, trimmed(lines_of_file(line.file)[line.line])));
    text += to_text(table);
  }
  return fmt::format("{}\n{}\n\n{}", text, kColumnsNote, trimmed(to_text(summary_of(kernels))));
}

void save_cost_page(const std::string& title, const toolkit::Findings& findings, const Path& file) {
  Page page(title);
  page.paragraph(fmt::format("The emulator found {}.", findings.verdict()));
  for (const toolkit::Finding& fault : findings.faults) page.paragraph("Fault: " + fault.message);
  for (const toolkit::Finding& warning : findings.warnings)
    page.paragraph("Warning: " + warning.message);
  page.table(summary_of(findings.kernels));
  page.paragraph(kColumnsNote);
  for (const KernelRecord& kernel : findings.kernels) {
    if (kernel.lines.empty()) continue;
    add_listing(page, kernel);
    page.drawing(draw_warps("The most wasteful accesses", {kernel}));
  }
  page.save(file, /*is_finished=*/true);
}

std::string draw_warps(const std::string& title, const Kernels& kernels) {
  std::vector<std::pair<std::string, kernels::Inspection>> rows;
  rows.reserve(kernels.size());
  for (const KernelRecord& kernel : kernels)
    rows.emplace_back(kernel.name,
                      kernels::Inspection{kernel.launches, kernel.totals, kernel.lines});
  return fovea::draw_warps(title, rows);
}

}  // namespace fovea::cuda
