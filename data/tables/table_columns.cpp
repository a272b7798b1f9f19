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

  void find_label_columns() {
    const Columns spare = spare_columns();
    Columns flags = spare;
    std::erase_if(flags, [&](size_t column) { return !all_cells(column, is_flag); });
    Columns questions = flags;  // Such as has_cactus.
    std::erase_if(questions, [&](size_t column) {
      const std::vector<std::string> words = words_of(header_.cells[column]);
      return words.size() < 2 || (words.front() != "has" && words.front() != "is");
    });
    const Columns titled = columns_titled(header_, kLabelTitles);
    table_.has_usual_title = !titled.empty() || flags.size() > 1 || !questions.empty();
    if (!titled.empty()) {
      labels_ = {titled.front()};
    } else if (flags.size() > 1) {
      labels_ = flags;
    } else if (!questions.empty() && std::ranges::count_if(spare, [&](size_t column) {
                                       return could_be_classes(column);
                                     }) <= 1) {
      labels_ = questions;
    } else if (spare.size() == 1 || header_.cells.size() == 2) {
      labels_ = {spare.empty() ? 1 - image_ : spare.front()};
    }
    refuse_numbered_labels(spare);
    if (labels_.empty()) {
      fail(
          "none of its columns ({}) is known to hold the classes: title that one 'label'. "
          "Regression and several labels for one image are not supported",
          fmt::join(header_.cells, ", "));
    }
    table_.has_labels = labels_.size() > 1 || !is_blank(labels_.front());
    if (labels_.size() == 1) table_.label_title = plain_title(header_.cells[labels_.front()]);
  }

  void refuse_numbered_labels(Columns columns) {
    if (labels_.size() > 1) return;  // One-hot columns may be called label_0, label_1 and so on.
    std::erase_if(columns, [&](size_t column) {
      return words_of(header_.cells[column]) != std::vector<std::string>{"label"};
    });
    if (columns.size() < 2) return;
    table_.has_labels = true;
    fail("it has the columns '{}' and '{}': {}", header_.cells[columns[0]],
         header_.cells[columns[1]], kSeveralLabels);
  }

  std::string label_of(const CsvRow& row) const {
    if (labels_.size() == 1) return cell_of(row, labels_.front());
    std::vector<std::string> hot;
    for (const size_t column : labels_) {
      if (is_hot(cell_of(row, column))) hot.push_back(header_.cells[column]);
    }
    if (hot.size() > 1)
      fail("it has a 1 for both '{}' and '{}': {}", hot[0], hot[1], kSeveralLabels);
    return hot.empty() ? "" : hot.front();
  }

  TableRow parse_row(const CsvRow& row) const {
    if (row.cells.size() > header_.cells.size())
      fail("it has {} cells, but the table has {} columns", row.cells.size(), header_.cells.size());
    if (usual_spelling(cell_of(row, image_)).empty()) fail("it has no image");
    const Split split = split_ ? split_named(cell_of(row, *split_)) : nullptr;
    if (split_ && split == nullptr) fail("its split is not train, valid or test");
    return {row.number, row.cells[image_], usual_spelling(label_of(row)), split};
  }

  LabelsTable& table_;
  const ImageIndex& images_;
  std::vector<CsvRow> rows_;
  CsvRow header_{0, {"file", "label"}};  // For a table that has none.
  size_t image_ = 0;
  Columns labels_;  // Several if they are one-hot.
  std::optional<size_t> split_;
};

Split split_of_table(const Path& file, const ImageIndex& images) {
  if (const Split split = split_named(file.stem())) return split;
  // Kaggle's name for the test split's labels.
  if (subject_of(file.stem()) == "solution") return &Dataset::test;
  return images.split_of(file.lexically_normal());
}

}  // namespace

LabelsTable parse_labels_table(const Path& file, const ImageIndex& images) {
  LabelsTable table{file, split_of_table(file, images)};
  try {
    Parser(table, images).parse();
  } catch (const Error& error) {
    table.fault = table.is_csv ? fmt::format("{}: {}", file.string(), error.what()) : error.what();
  }
  return table;
}

}  // namespace fovea
