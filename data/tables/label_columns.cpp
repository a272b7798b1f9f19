#include "data/tables/label_columns.h"

#include <fmt/ranges.h>

#include <functional>
#include <set>

#include "data/sets/class_names.h"
#include "data/support/text.h"
#include "data/tables/label_values.h"
#include "tensor/error.h"

namespace fovea {
namespace {

using Form = LabelsTable::Form;

/// A few odd cells do not make a column something else. They are reported at their rows.
constexpr double kNearlyAll = 0.9;

bool is_hot(const std::string& cell) {
  static const std::set<std::string> marks{"1", "1.0", "1,0", "true", "yes", "y", "x", "✓", "✔"};
  return marks.contains(lowercase(cell));
}
bool is_zero(const std::string& cell) { return cell == "0" || cell == "0.0" || cell == "0,0"; }
bool is_minus_one(const std::string& cell) { return cell == "-1" || cell == "-1.0"; }

bool is_flag(const std::string& cell) {
  static const std::set<std::string> noes{"", "false", "no", "n"};
  return is_hot(cell) || is_zero(cell) || is_minus_one(cell) || noes.contains(lowercase(cell));
}

template <class Test>
Columns those_of(Columns columns, const Test& test) {
  std::erase_if(columns, std::not_fn(test));
  return columns;
}

}  // namespace

LabelColumns::LabelColumns(Sheet& sheet, const Columns& taken, LabelsTable& table)
    : sheet_(sheet), table_(table) {
  const Columns spare = spare_columns(taken);
  columns_ = likely_columns(spare, taken.front());
  if (const Columns wanted = wanted_columns(spare); !wanted.empty()) {
    columns_ = wanted;
    table.has_usual_title = true;
  }
  if (columns_.empty()) {
    fail(
        "none of its columns ({}) is known to hold the labels: title that one 'label', or name it "
        "with --target",
        fmt::join(sheet.header.cells, ", "));
  }
  table.has_labels = columns_.size() > 1 || !is_blank(columns_.front());
  if (columns_.size() == 1) spread_vectors();
  table.form = form_of_labels();
  for (const size_t column : columns_) {
    table.titles.push_back(usual_spelling(sheet.header.cells[column]));
    table.label_title += plain_title(sheet.header.cells[column]);
  }
  if (table.form == Form::Flags) refuse_unsure_flags();
}

std::string LabelColumns::label_of(const CsvRow& row) const {
  std::vector<std::string> parts;
  for (size_t i = 0; i < columns_.size(); ++i) {
    std::string cell = usual_spelling(cell_of(row, columns_[i]));
    if (table_.form == Form::Flags) {
      if (!is_flag(cell))
        fail("it has '{}' under '{}', where other rows say yes or no", cell, table_.titles[i]);
      cell = is_hot(cell) ? table_.titles[i] : "";
    }
    if (!cell.empty() || table_.form == Form::Numbers) parts.push_back(cell);
  }
  return fmt::to_string(fmt::join(parts, std::string{kPartSeparator}));
}

/// The columns that are not known to hold something other than labels.
Columns LabelColumns::spare_columns(const Columns& taken) const {
  const std::vector<std::string>& titles = sheet_.header.cells;
  const Columns bookkeeping = columns_titled(sheet_.header, kBookkeepingTitles);
  const Columns labels = columns_titled(sheet_.header, kLabelTitles);
  Columns spare;
  for (size_t column = 0; column < titles.size(); ++column) {
    const std::vector<std::string> words = words_of(titles[column]);
    const bool is_id =
        !words.empty() && words.back() == "id" && std::ranges::count(labels, column) == 0;
    if (std::ranges::count(taken, column) > 0 || is_blank(column)) continue;
    if (titles.size() == 2 || (!is_id && std::ranges::count(bookkeeping, column) == 0))
      spare.push_back(column);
  }
  return spare;
}

/// Empty unless the table has them all.
Columns LabelColumns::columns_named(const std::vector<std::string>& names) const {
  const std::vector<std::string>& titles = sheet_.header.cells;
  Columns columns;
  for (const std::string& name : names) {
    auto found = std::ranges::find(titles, name);
    if (found == titles.end()) found = std::ranges::find(titles, plain_title(name), plain_title);
    if (found == titles.end()) return {};
    columns.push_back(found - titles.begin());
  }
  return columns;
}

/// The columns that the user or the model names, or that the named task points to.
Columns LabelColumns::wanted_columns(Columns spare) const {
  const DataOptions& options = table_.options;
  if (!options.columns.empty()) {
    Columns named = columns_named(options.columns);
    if (named.empty())
      fail("its columns are {}, and not {}", fmt::join(sheet_.header.cells, ", "),
           fmt::join(options.columns, ", "));
    return named;
  }
  if (options.task == TaskKind::Segmentation) return columns_named({"mask"});
  if (Columns named = columns_named(options.known_names); !named.empty()) return named;
  if (options.task != TaskKind::Regression) return {};
  std::erase_if(spare, [&](size_t column) { return !holds_numbers(column); });
  for (const size_t column : columns_titled(sheet_.header, kLabelTitles)) {
    if (std::ranges::count(spare, column) > 0) return {column};
  }
  return spare;
}

Columns LabelColumns::likely_columns(const Columns& spare, size_t image) {
  const auto with_flags = [&](double share) {
    return those_of(spare, [&](size_t at) { return sheet_.share_of_cells(at, is_flag) >= share; });
  };
  const Columns flags = with_flags(1);
  Columns nearly_flags = with_flags(kNearlyAll);
  Columns questions = those_of(flags, [&](size_t column) {  // Such as has_cactus.
    const std::vector<std::string> words = words_of(sheet_.header.cells[column]);
    return words.size() > 1 && (words.front() == "has" || words.front() == "is");
  });
  Columns numbered = those_of(spare, [&](size_t column) { return is_numbered_label(column); });
  const Columns titled = columns_titled(sheet_.header, kLabelTitles);
  table_.has_usual_title = !titled.empty() || flags.size() > 1 || !questions.empty();
  if (titled.empty() && flags.size() > 1) return nearly_flags;
  if (numbered.size() > 1) return numbered;
  if (!titled.empty()) return {titled.front()};
  if (!questions.empty() &&
      those_of(spare, [&](size_t column) { return could_be_classes(column); }).size() <= 1)
    return questions;
  if (spare.empty() && sheet_.header.cells.size() == 2) return {1 - image};
  const bool are_numbers = those_of(spare, [&](size_t at) { return holds_numbers(at); }) == spare;
  return spare.size() == 1 || are_numbers ? spare : Columns();
}

/// Lists of one length are vectors if they hold only 0 and 1, or decimals. Other whole numbers in a
/// list name labels.
void LabelColumns::spread_vectors() {
  std::vector<std::vector<std::string>> vectors;
  bool are_flags = true;
  bool are_measures = table_.options.task == TaskKind::Regression;
  for (const CsvRow& row : sheet_.rows) {
    const std::string cell = cell_of(row, columns_.front());
    if (cell.empty() || !is_in_brackets(cell)) return;
    vectors.push_back(cut_list(cell, ","));
    if (vectors.back().size() < 2 || vectors.back().size() != vectors.front().size()) return;
    for (std::string& entry : vectors.back()) {
      if (!is_flag(entry) && !as_quantity(entry)) return;
      if (entry.ends_with('.')) entry.pop_back();  // As NumPy prints a whole float.
      are_flags = are_flags && is_flag(entry);
      are_measures = are_measures || entry.find('.') != std::string::npos;
    }
  }
  if (!are_flags && !are_measures) return;
  std::vector<std::string>& titles = sheet_.header.cells;
  const std::string title = titles[columns_.front()];
  for (size_t i = 0; i < vectors.size(); ++i) {
    std::vector<std::string>& cells = sheet_.rows[i].cells;
    cells.resize(std::max(cells.size(), titles.size()));
    cells.insert(cells.end(), vectors[i].begin(), vectors[i].end());
  }
  columns_.clear();
  for (size_t entry = 0; entry < vectors.front().size(); ++entry) {
    columns_.push_back(titles.size());
    titles.push_back(fmt::format("{}[{}]", title, entry));
  }
}

Form LabelColumns::form_of_labels() const {
  if (columns_.size() == 1) return Form::OneCell;
  if (table_.options.task == TaskKind::Regression) return Form::Numbers;
  const auto holds_flags = [&](size_t at) {
    return sheet_.share_of_cells(at, is_flag) >= kNearlyAll;
  };
  if (std::ranges::all_of(columns_, holds_flags)) return Form::Flags;
  const auto is_measure = [&](size_t at) { return holds_numbers(at) && !is_numbered_label(at); };
  return std::ranges::all_of(columns_, is_measure) ? Form::Numbers : Form::Labels;
}

/// Beside 1 alone, -1 means no. Beside 0 it often means unsure, as in CheXpert.
void LabelColumns::refuse_unsure_flags() const {
  for (const size_t column : columns_) {
    if (sheet_.share_of_cells(column, is_zero) == 0) continue;
    for (const CsvRow& row : sheet_.rows) {
      if (is_minus_one(cell_of(row, column)))
        fail(
            "row {}: it has -1 under '{}', where other rows have 0 or 1: change it to one of "
            "those, or add --task regression",
            row.number, sheet_.header.cells[column]);
    }
  }
}

bool LabelColumns::is_blank(size_t column) const {
  return sheet_.share_of_cells(column, [](const std::string& cell) { return cell.empty(); }) == 1;
}

/// Most cells must, so that a gap is reported at its row.
bool LabelColumns::holds_numbers(size_t column) const {
  const auto has_number = [&](const CsvRow& row) {
    return as_quantity(cell_of(row, column)).has_value();
  };
  return 2 * std::ranges::count_if(sheet_.first_rows(), has_number) >
         std::ssize(sheet_.first_rows());
}

bool LabelColumns::could_be_classes(size_t column) const {
  std::set<std::string> values;
  for (const CsvRow& row : sheet_.rows) values.insert(cell_of(row, column));
  return values.size() > 1 && 2 * values.size() <= sheet_.rows.size();
}

/// As label_1 and label_2 are.
bool LabelColumns::is_numbered_label(size_t column) const {
  const std::string& title = sheet_.header.cells[column];
  return words_of(title) == std::vector<std::string>{"label"} && !title.ends_with(']');
}

}  // namespace fovea
