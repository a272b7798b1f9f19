// Which of a table's columns hold its labels, and how they make one label for each row.
#pragma once

#include "data/tables/sheet.h"
#include "data/tables/table_columns.h"

namespace fovea {

class LabelColumns {
 public:
  /// Finds them, and fills in what the table says of them. `taken` hold the images and the splits.
  /// A column of vectors, such as [1, 0, 1], becomes a column for each of their entries.
  LabelColumns(Sheet& sheet, const Columns& taken, LabelsTable& table);

  std::string label_of(const CsvRow& row) const;

 private:
  Columns spare_columns(const Columns& taken) const;
  Columns columns_named(const std::vector<std::string>& names) const;
  Columns wanted_columns(Columns spare) const;
  Columns likely_columns(const Columns& spare, size_t image);
  void spread_vectors();
  LabelsTable::Form form_of_labels() const;
  void refuse_unsure_flags() const;

  bool is_blank(size_t column) const;
  bool holds_numbers(size_t column) const;
  bool could_be_classes(size_t column) const;
  bool is_numbered_label(size_t column) const;

  Sheet& sheet_;
  LabelsTable& table_;
  Columns columns_;
};

}  // namespace fovea
