#include "data/tables/sheet.h"

#include "data/support/text.h"

namespace fovea {

std::string plain_title(const std::string& cell) {
  std::string letters = lowercase(usual_spelling(cell));
  std::erase_if(letters,
                [](char letter) { return letter == ' ' || letter == '_' || letter == '-'; });
  return letters;
}

Columns columns_titled(const CsvRow& header, Titles titles) {
  Columns columns;
  for (const std::string_view title : titles) {
    for (size_t column = 0; column < header.cells.size(); ++column) {
      if (plain_title(header.cells[column]) == title) columns.push_back(column);
    }
  }
  return columns;
}

std::string cell_of(const CsvRow& row, size_t column) {
  return column < row.cells.size() ? row.cells[column] : "";
}

}  // namespace fovea
