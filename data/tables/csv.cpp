#include "data/tables/csv.h"

#include <csv.h>

#include <algorithm>

#include "data/support/text.h"
#include "tensor/error.h"

namespace fovea {
namespace {

bool needs_apostrophe(std::string_view text) {
  const size_t first = text.find_first_not_of('\'');
  return first != std::string_view::npos &&
         std::string_view("=+-@\t\r").find(text[first]) != std::string_view::npos;
}

struct Table {
  std::vector<CsvRow> rows = {};
  CsvRow current{1, {}};
  int last_ending = 0;
  bool is_well_formed = false;
};

void on_cell(void* bytes, size_t length, void* table) {
  std::string cell = trimmed({static_cast<const char*>(bytes), length});
  if (cell.starts_with('\'') && needs_apostrophe(cell)) cell.erase(0, 1);
  static_cast<Table*>(table)->current.cells.push_back(std::move(cell));
}

void on_row_end(int ending, void* erased) {
  Table& table = *static_cast<Table*>(erased);
  std::vector<std::string>& cells = table.current.cells;
  if (std::exchange(table.last_ending, ending) == '\r' && ending == '\n' && cells.empty()) return;
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  if (!cells.empty()) table.rows.push_back(table.current);
  table.current = {table.current.number + 1, {}};
}

Table parse(std::string_view text, char delimiter) {
  csv_parser parser{};
  csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI | CSV_REPALL_NL);
  csv_set_delim(&parser, delimiter);
  Table table;
  table.is_well_formed =
      csv_parse(&parser, text.data(), text.size(), on_cell, on_row_end, &table) == text.size() &&
      csv_fini(&parser, on_cell, on_row_end, &table) == 0;
  csv_free(&parser);
  return table;
}

/// The right delimiter is the one that splits the most rows, and leaves the quotes in order.
auto merit(const Table& table) {
  return std::pair(
      std::ranges::count_if(table.rows, [](const CsvRow& row) { return row.cells.size() > 1; }),
      table.is_well_formed);
}

}  // namespace

std::vector<CsvRow> read_csv(const Path& file) {
  std::string text = read_file(file);
  if (text.find('\0') != std::string::npos)
    fail("cannot read {}: save it as CSV in UTF-8", file.string());
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  const Table table = std::max({parse(text, '\t'), parse(text, ';'), parse(text, ',')},
                               [](const Table& a, const Table& b) { return merit(a) < merit(b); });
  if (!table.is_well_formed) {
    fail("{}, row {}: a quote is out of place or not closed", file.string(), table.current.number);
  }
  return table.rows;
}

std::string csv_cell(const std::string& text) {
  const std::string safe = needs_apostrophe(text) ? "'" + text : text;
  std::string quoted(csv_write(nullptr, 0, safe.data(), safe.size()), '\0');
  csv_write(quoted.data(), quoted.size(), safe.data(), safe.size());
  return quoted;
}

}  // namespace fovea
