// CSV files as spreadsheets save and open them.
#pragma once

#include <string>
#include <vector>

#include "tensor/support/files.h"

namespace fovea {

struct CsvRow {
  int64_t number;  ///< From 1, as a spreadsheet shows it.
  std::vector<std::string> cells;
};

/// UTF-8, split at commas, semicolons or tabs. Cells are trimmed, and empty rows are dropped.
std::vector<CsvRow> read_csv(const Path& file);

/// Quoted, and with an apostrophe before anything that a spreadsheet would run as a formula.
/// read_csv() undoes both.
std::string csv_cell(const std::string& text);

}  // namespace fovea
