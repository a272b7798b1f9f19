// A table of results, which can be shown in a terminal, a page or a spreadsheet.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace fovea {

constexpr int kAllDecimals = -1;

struct Column {
  enum class Style : uint8_t { Text, Number, Percent };

  std::string key;  ///< For programs: in CSV and JSON, where a percentage is a fraction.
  std::string heading;
  Style style = Style::Text;
  int decimals = 0;
};

inline Column number_column(std::string key, std::string heading, int decimals = 0) {
  return {std::move(key), std::move(heading), Column::Style::Number, decimals};
}

inline Column percent_column(std::string key, std::string heading, int decimals = 1) {
  return {std::move(key), std::move(heading), Column::Style::Percent, decimals};
}

/// Any column may hold words, such as "not run", or nothing.
using Cell = std::variant<std::monostate, double, int64_t, std::string>;

struct Table {
  std::string key;
  std::string title;
  std::vector<Column> columns;
  std::vector<std::vector<Cell>> rows = {};
  std::string note = {};
};

/// As a reader sees it.
std::string to_text(const Cell& cell, const Column& column);

std::string to_text(const Table& table);
/// At full precision.
std::string to_csv(const Table& table);
/// One row, with no line break after it.
std::string csv_row(const std::vector<Cell>& cells);

}  // namespace fovea
