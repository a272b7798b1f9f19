#include "data/tables/table_columns.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <optional>
#include <set>
#include <span>

#include "data/sets/class_names.h"
#include "data/sets/listing.h"
#include "data/support/text.h"
#include "data/tables/csv.h"
#include "data/tables/label_values.h"
#include "tensor/error.h"

namespace fovea {
namespace {

using Titles = std::initializer_list<std::string_view>;
using Columns = std::vector<size_t>;

// Where a table has several of these, the earlier title wins.
const Titles kImageTitles{"file",      "filename", "filepath", "path",      "image", "imagepath",
                          "imagename", "imageid",  "photo",    "imagefile", "img",   "imgpath",
                          "imgname",   "imgid",    "fname",    "idcode",    "id",    "name"};
const Titles kLabelTitles{"label",   "labels",   "class",   "classname",  "breed",
                          "species", "category", "target",  "labelname",  "categoryname",
                          "classes", "labelid",  "classid", "categoryid", "diagnosis",
                          "dx",      "expected", "grade",   "level",      "tags"};
const Titles kSplitTitles{"split", "set", "subset"};
const Titles kBookkeepingTitles{"", "index", "unnamed:0", "usage", "fold", "isvalid"};

/// "File name" counts as "filename".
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

bool is_hot(const std::string& cell) {
  return cell == "1" || cell == "1.0" || lowercase(cell) == "true";
}

bool is_flag(const std::string& cell) {
  return is_hot(cell) || cell.empty() || cell == "0" || cell == "0.0" || lowercase(cell) == "false";
}

class Parser {
 public:
  Parser(LabelsTable& table, const ImageIndex& images)
      : table_(table), images_(images), rows_(read_csv(table.file)) {
    table_.is_csv = true;
  }

  void parse() {
    take_header();
    if (rows_.empty()) fail("it lists no images");
    find_image_column();
    if (const Columns splits = columns_titled(header_, kSplitTitles); !splits.empty())
      split_ = splits.front();
    find_label_columns();
    for (const CsvRow& row : rows_) {
      try {
        table_.rows.push_back(parse_row(row));
      } catch (const Error& error) {
        fail("row {}: {}", row.number, error.what());
      }
    }
  }

 private:
  static constexpr size_t kRowsLookedAt = 100;

  std::span<const CsvRow> first_rows() const {
    return {rows_.data(), std::min(rows_.size(), kRowsLookedAt)};
  }

  bool is_image(const std::string& cell) const {
    return !cell.empty() && !images_.find(cell, table_.file).empty();
  }

  /// How surely a row is the header: 0 if nothing says so.
  static int header_merit(const CsvRow& row) {
    const auto is_identifier = [](const std::string& cell) {
      const std::vector<std::string> words = words_of(cell);
      return words.size() > 1 && !has_image_extension(cell) &&
             (words.back() == "id" || words.back() == "name" || words.back() == "path");
    };
    const bool has_image = !columns_titled(row, kImageTitles).empty();
    const bool has_label = !columns_titled(row, kLabelTitles).empty();
    if ((has_image && has_label) || (row.cells.size() == 2 && (has_image || has_label))) return 3;
    if (!has_image && !has_label && !is_identifier(row.cells.front())) return 0;
    return row.cells.size() > 1 ? 2 : 1;
  }

  /// Removes the header, and any title above it.
  void take_header() {
    if (rows_.empty()) return;
    const auto rows = first_rows();
    const auto data =
        std::ranges::find_if(rows, [&](const CsvRow& row) { return is_image(row.cells.front()); });
    const auto best = std::ranges::max_element(rows.begin(), data, {}, header_merit);
    if (best != data && header_merit(*best) > 0) {
      header_ = *best;
      rows_.erase(rows_.begin(), rows_.begin() + (best - rows.begin()) + 1);
    } else if (data != rows.begin() || data->cells.size() != 2) {
      table_.names_images = data != rows.end();
      fail("row {} is neither a header, such as file,label, nor an image and its label",
           rows_.front().number);
    }
  }

  /// Titles come first, as a column of labels or of row numbers may happen to name images too.
  void find_image_column() {
    Columns candidates = columns_titled(header_, kImageTitles);
    const Columns labels = columns_titled(header_, kLabelTitles);
    const Columns bookkeeping = columns_titled(header_, kBookkeepingTitles);
    const bool is_titled = !candidates.empty();
    for (size_t column = 0; column < header_.cells.size(); ++column) {
      if (std::ranges::count(labels, column) + std::ranges::count(bookkeeping, column) > 0)
        continue;
      if (!is_titled || has_image_extension(cell_of(rows_.front(), column)))
        candidates.push_back(column);
    }
    if (candidates.empty()) candidates = bookkeeping;
    if (candidates.empty()) fail("none of its columns names images");
    // A whole file name is surer than a number.
    const auto whole = std::ranges::find_if(candidates, [&](size_t column) {
      return has_image_extension(cell_of(rows_.front(), column));
    });
    if (whole != candidates.end()) std::rotate(candidates.begin(), whole, whole + 1);
    const auto found = std::ranges::find_if(candidates, [&](size_t column) {
      return std::ranges::any_of(first_rows(),
                                 [&](const CsvRow& row) { return is_image(cell_of(row, column)); });
    });
    table_.names_images = found != candidates.end();
    image_ = table_.names_images ? *found : candidates.front();
  }

  template <class Test>
  bool all_cells(size_t column, const Test& test) const {
    return std::ranges::all_of(rows_,
                               [&](const CsvRow& row) { return test(cell_of(row, column)); });
  }

  bool is_blank(size_t column) const {
    return all_cells(column, [](const std::string& cell) { return cell.empty(); });
  }

  /// The columns that are not known to hold something other than labels.
  Columns spare_columns() const {
    const Columns bookkeeping = columns_titled(header_, kBookkeepingTitles);
    Columns spare;
    for (size_t column = 0; column < header_.cells.size(); ++column) {
      if (column != image_ && column != split_ && !is_blank(column) &&
          (header_.cells.size() == 2 || std::ranges::count(bookkeeping, column) == 0))
        spare.push_back(column);
    }
    return spare;
  }

  bool could_be_classes(size_t column) const {
    std::set<std::string> values;
    for (const CsvRow& row : rows_) values.insert(cell_of(row, column));
    return values.size() > 1 && 2 * values.size() <= rows_.size();
  }

  Columns columns_named(const std::vector<std::string>& names) const {
    Columns columns;
    for (const std::string& name : names) {
      const auto found = std::ranges::find(header_.cells, plain_title(name), plain_title);
      if (found == header_.cells.end()) return {};
      columns.push_back(found - header_.cells.begin());
    }
    return columns;
  }

  /// The columns that the user or the model names, or that the named task points to.
  Columns wanted_columns(Columns spare) const {
    const auto& [task, titles, known, ignored] = table_.options;
    if (!titles.empty()) {
      Columns named = columns_named(titles);
      if (named.empty())
        fail("its columns are {}, and not {}", fmt::join(header_.cells, ", "),
             fmt::join(titles, ", "));
      return named;
    }
    if (task == TaskKind::Segmentation) return columns_named({"mask"});
    if (Columns named = columns_named(known); !named.empty()) return named;
    if (task != TaskKind::Regression) return {};
    std::erase_if(spare, [&](size_t column) { return !holds_numbers(column); });
    for (const size_t column : columns_titled(header_, kLabelTitles)) {
      if (std::ranges::count(spare, column) > 0) return {column};
    }
    return spare;
  }

  /// Most cells must, so that a gap is reported at its row.
  bool holds_numbers(size_t column) const {
    const auto has_number = [&](const CsvRow& row) {
      return as_quantity(cell_of(row, column)).has_value();
    };
    return 2 * std::ranges::count_if(first_rows(), has_number) > std::ssize(first_rows());
  }

  Columns likely_columns(const Columns& spare) {
    const auto those = [&](Columns columns, const auto& test) {
      std::erase_if(columns, std::not_fn(test));
      return columns;
    };
    Columns flags = those(spare, [&](size_t column) { return all_cells(column, is_flag); });
    Columns questions = those(flags, [&](size_t column) {  // Such as has_cactus.
      const std::vector<std::string> words = words_of(header_.cells[column]);
      return words.size() > 1 && (words.front() == "has" || words.front() == "is");
    });
    Columns numbered = those(spare, [&](size_t column) {  // label_1, label_2 and so on.
      return words_of(header_.cells[column]) == std::vector<std::string>{"label"};
    });
    const Columns titled = columns_titled(header_, kLabelTitles);
    table_.has_usual_title = !titled.empty() || flags.size() > 1 || !questions.empty();
    if (titled.empty() && flags.size() > 1) return flags;
    if (numbered.size() > 1) return numbered;
    if (!titled.empty()) return {titled.front()};
    if (!questions.empty() &&
        those(spare, [&](size_t column) { return could_be_classes(column); }).size() <= 1)
      return questions;
    if (spare.empty() && header_.cells.size() == 2) return {1 - image_};
    const bool are_numbers = those(spare, [&](size_t at) { return holds_numbers(at); }) == spare;
    return spare.size() == 1 || are_numbers ? spare : Columns();
  }

  LabelsTable::Form form_of_labels() const {
    using Form = LabelsTable::Form;
    const std::optional<TaskKind> task = table_.options.task;
    if (labels_.size() == 1) return Form::OneCell;
    if (task == TaskKind::Regression) return Form::Numbers;
    if (std::ranges::all_of(labels_, [&](size_t column) { return all_cells(column, is_flag); }))
      return Form::Flags;
    const auto is_measure = [&](size_t column) {
      return holds_numbers(column) &&
             words_of(header_.cells[column]) != std::vector<std::string>{"label"};
    };
    return std::ranges::all_of(labels_, is_measure) ? Form::Numbers : Form::Labels;
  }

  void find_label_columns() {
    const Columns spare = spare_columns();
    labels_ = likely_columns(spare);
    if (const Columns wanted = wanted_columns(spare); !wanted.empty()) {
      labels_ = wanted;
      table_.has_usual_title = true;
    }
    if (labels_.empty()) {
      fail(
          "none of its columns ({}) is known to hold the labels: title that one 'label', or name "
          "it with --target",
          fmt::join(header_.cells, ", "));
    }
    table_.has_labels = labels_.size() > 1 || !is_blank(labels_.front());
    table_.form = form_of_labels();
    for (const size_t column : labels_) {
      table_.titles.push_back(usual_spelling(header_.cells[column]));
      table_.label_title += plain_title(header_.cells[column]);
    }
  }

  std::string label_of(const CsvRow& row) const {
    std::vector<std::string> parts;
    for (size_t i = 0; i < labels_.size(); ++i) {
      std::string cell = usual_spelling(cell_of(row, labels_[i]));
      if (table_.form == LabelsTable::Form::Flags) cell = is_hot(cell) ? table_.titles[i] : "";
      if (!cell.empty() || table_.form == LabelsTable::Form::Numbers) parts.push_back(cell);
    }
    return fmt::to_string(fmt::join(parts, std::string{kPartSeparator}));
  }

  TableRow parse_row(const CsvRow& row) const {
    if (row.cells.size() > header_.cells.size())
      fail("it has {} cells, but the table has {} columns", row.cells.size(), header_.cells.size());
    if (usual_spelling(cell_of(row, image_)).empty()) fail("it has no image");
    const Split split = split_ ? split_named(cell_of(row, *split_)) : nullptr;
    if (split_ && split == nullptr) fail("its split is not train, valid or test");
    return {row.number, row.cells[image_], label_of(row), split};
  }

  LabelsTable& table_;
  const ImageIndex& images_;
  std::vector<CsvRow> rows_;
  CsvRow header_{0, {"file", "label"}};  // For a table that has none.
  size_t image_ = 0;
  Columns labels_;
  std::optional<size_t> split_;
};

Split split_of_table(const Path& file, const ImageIndex& images) {
  if (const Split split = split_named(file.stem())) return split;
  // Kaggle's name for the test split's labels.
  if (subject_of(file.stem()) == "solution") return &Dataset::test;
  return images.split_of(file.lexically_normal());
}

}  // namespace

LabelsTable parse_labels_table(const Path& file, const ImageIndex& images,
                               const DataOptions& options) {
  LabelsTable table{.file = file, .split = split_of_table(file, images), .options = options};
  try {
    Parser(table, images).parse();
  } catch (const Error& error) {
    table.fault = table.is_csv ? fmt::format("{}: {}", file.string(), error.what()) : error.what();
  }
  return table;
}

}  // namespace fovea
