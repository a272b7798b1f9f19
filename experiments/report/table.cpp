#include "experiments/report/table.h"

#include <fmt/format.h>

#include <algorithm>

#include "data/tables/csv.h"
#include "tensor/error.h"

namespace fovea {
namespace {

std::string to_csv(const Cell& cell) {
  if (const auto* words = std::get_if<std::string>(&cell)) return csv_cell(*words);
  if (const auto* count = std::get_if<int64_t>(&cell)) return fmt::to_string(*count);
  return std::holds_alternative<double>(cell) ? fmt::to_string(std::get<double>(cell)) : "";
}

}  // namespace

std::string to_text(const Cell& cell, const Column& column) {
  if (const auto* words = std::get_if<std::string>(&cell)) return *words;
  if (const auto* count = std::get_if<int64_t>(&cell)) return fmt::to_string(*count);
  const auto* number = std::get_if<double>(&cell);
  if (number == nullptr) return "-";
  if (column.decimals == kAllDecimals) return fmt::to_string(*number);
  return column.style == Column::Style::Percent
             ? fmt::format("{:.{}f}%", 100 * *number, column.decimals)
             : fmt::format("{:.{}f}", *number, column.decimals);
}

std::string to_text(const Table& table) {
  std::vector<std::string> lines(table.rows.size() + 1);
  for (size_t i = 0; i < table.columns.size(); ++i) {
    const Column& column = table.columns[i];
    std::vector<std::string> cells{printable(column.heading)};
    for (const std::vector<Cell>& row : table.rows)
      cells.push_back(printable(to_text(row.at(i), column)));
    const size_t width = std::ranges::max(cells, {}, &std::string::size).size();
    for (size_t line = 0; line < lines.size(); ++line) {
      lines[line] += column.style == Column::Style::Text
                         ? fmt::format("{:<{}}  ", cells[line], width)
                         : fmt::format("{:>{}}  ", cells[line], width);
    }
  }
  std::string text = table.title + "\n";
  for (const std::string& line : lines)
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  return table.note.empty() ? text : text + table.note + "\n";
}

std::string csv_row(const std::vector<Cell>& cells) {
  std::string text;
  for (size_t i = 0; i < cells.size(); ++i) text += (i == 0 ? "" : ",") + to_csv(cells[i]);
  return text;
}

std::string to_csv(const Table& table) {
  std::vector<Cell> keys(table.columns.size());
  std::ranges::transform(table.columns, keys.begin(), &Column::key);
  std::string text = csv_row(keys) + "\n";
  for (const std::vector<Cell>& row : table.rows) text += csv_row(row) + "\n";
  return text;
}

}  // namespace fovea
