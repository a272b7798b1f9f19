#include "experiments/cli/lab_results.h"

#include <cmath>
#include <map>
#include <numeric>
#include <sstream>

#include "data/tables/csv.h"
#include "experiments/report/table.h"

namespace fovea::cli {
namespace {

using ResultRow = std::map<std::string, std::string>;

struct TimedCall {
  std::string call;
  std::string variant;
  double ms;  ///< 0 if it failed.
  double spread;
  bool is_vendor;
};

Cell cell_of_json(const Json& value) {
  if (value.is_null()) return {};
  return value.is_string() ? value.get<std::string>() : value.dump();
}

std::vector<ResultRow> read_result_rows(const Path& file) {
  const std::string text = read_file(file);
  std::vector<ResultRow> rows;
  if (text.find("\"variant\":") == std::string::npos) {
    const std::vector<CsvRow> table = read_csv(file);
    for (size_t i = 1; i < table.size(); ++i) {
      ResultRow& row = rows.emplace_back();
      for (size_t j = 0; j < std::min(table[0].cells.size(), table[i].cells.size()); ++j)
        row[table[0].cells[j]] = table[i].cells[j];
    }
    return rows;
  }
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    const Json object = Json::parse(line, nullptr, /*allow_exceptions=*/false);
    if (!object.is_object()) continue;
    ResultRow& row = rows.emplace_back();
    for (const auto& [key, value] : object.items())
      row[key] = value.is_null() ? "" : to_text(cell_of_json(value), {});
  }
  return rows;
}

std::vector<TimedCall> read_results(const Path& file) {
  const auto number = [&](const std::string& text) {
    char* end = nullptr;
    const double value = std::strtod(text.c_str(), &end);
    if (*end != 0) fail("{} has '{}' where a number should be", file.string(), text);
    return value;
  };
  std::vector<TimedCall> calls;
  for (ResultRow& row : read_result_rows(file)) {
    if (!row.contains("passed") || !row.contains("variant")) continue;
    std::string call = row["op"] + " " + row["shape"];
    for (const char* key : {"kind", "epilogue"}) call += row[key].empty() ? "" : ", " + row[key];
    if (row["cold"] == "true") call += ", cold";
    calls.push_back(
        {call, row["variant"], number(row["ms"]), number(row["spread"]), row["vendor"] == "true"});
  }
  if (calls.empty())
    fail("{} has no results of `kernels --csv` or `kernels --json`", file.string());
  return calls;
}

/// Two runs meet a machine in different moods, so it takes more than their own spreads to be sure.
const char* verdict_on(const TimedCall& before, const TimedCall& after) {
  if (after.ms == 0) return "FAILS";
  if (before.ms == 0) return "failed before";
  if (std::abs(std::log(before.ms / after.ms)) <= 0.03 + before.spread + after.spread)
    return "within the noise";
  return after.ms < before.ms ? "faster" : "slower";
}

}  // namespace

std::string results_as_csv(const std::vector<Json>& rows) {
  Table table;
  for (const Json& row : rows) {
    for (const auto& [key, value] : row.items()) {
      if (std::ranges::count(table.columns, key, &Column::key) == 0)
        table.columns.push_back({key, key});
    }
  }
  for (const Json& row : rows) {
    std::vector<Cell>& cells = table.rows.emplace_back();
    for (const Column& column : table.columns)
      cells.push_back(cell_of_json(row.value(column.key, Json())));
  }
  return to_csv(table);
}

void compare_results(const Session& session, const Path& old_file, const Path& new_file) {
  const std::vector<TimedCall> olds = read_results(old_file);
  const std::vector<TimedCall> news = read_results(new_file);
  Table table{"",
              "The speed-up is the old time over the new.",
              {{"", "Call"},
               {"", "Variant"},
               number_column("", "Old ms", 4),
               number_column("", "New ms", 4),
               number_column("", "Speed-up", 2),
               {"", ""}}};
  std::vector<double> logs;
  for (const TimedCall& after : news) {
    const auto before = std::ranges::find_if(olds, [&](const TimedCall& one) {
      return one.call == after.call && one.variant == after.variant;
    });
    if (before == olds.end()) continue;
    const double speedup = after.ms > 0 ? before->ms / after.ms : 0;
    if (speedup > 0 && !after.is_vendor) logs.push_back(std::log(speedup));
    table.rows.push_back(
        {after.call, after.variant, before->ms, after.ms, speedup, verdict_on(*before, after)});
    if (session.json) {
      report(session,
             {{"call", after.call},
              {"variant", after.variant},
              {"old_ms", before->ms},
              {"new_ms", after.ms},
              {"speedup", speedup},
              {"verdict", verdict_on(*before, after)}},
             "");
    }
  }
  if (table.rows.empty())
    fail("{} and {} have no call and variant in common", old_file.string(), new_file.string());
  const double mean =
      std::exp(std::reduce(logs.begin(), logs.end()) / static_cast<double>(logs.size()));
  table.note = fmt::format(
      "Matched {} of {} old rows and {} new ones; without the vendor's, the geometric mean is "
      "{:.2f}.",
      table.rows.size(), olds.size(), news.size(), mean);
  report(session,
         {{"matched", table.rows.size()},
          {"old", olds.size()},
          {"new", news.size()},
          {"geomean_speedup", mean}},
         to_text(table));
}

}  // namespace fovea::cli
