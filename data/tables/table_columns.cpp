#include "data/tables/table_columns.h"

#include <algorithm>
#include <optional>

#include "data/sets/listing.h"
#include "data/support/text.h"
#include "data/tables/label_columns.h"
#include "tensor/error.h"

namespace fovea {
namespace {

class Parser {
 public:
  Parser(LabelsTable& table, const ImageIndex& images)
      : table_(table), images_(images), sheet_{read_csv(table.file)} {
    table_.is_csv = true;
  }

  void parse() {
    take_header();
    if (sheet_.rows.empty()) fail("it lists no images");
    find_image_column();
    if (const Columns splits = columns_titled(sheet_.header, kSplitTitles); !splits.empty())
      split_ = splits.front();
    const LabelColumns labels(sheet_, {image_, split_.value_or(image_)}, table_);
    for (const CsvRow& row : sheet_.rows) {
      try {
        table_.rows.push_back(parse_row(row, labels));
      } catch (const Error& error) {
        fail("row {}: {}", row.number, error.what());
      }
    }
  }

 private:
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
    if (sheet_.rows.empty()) return;
    const auto rows = sheet_.first_rows();
    const auto data =
        std::ranges::find_if(rows, [&](const CsvRow& row) { return is_image(row.cells.front()); });
    const auto best = std::ranges::max_element(rows.begin(), data, {}, header_merit);
    if (best != data && header_merit(*best) > 0) {
      sheet_.header = *best;
      sheet_.rows.erase(sheet_.rows.begin(), sheet_.rows.begin() + (best - rows.begin()) + 1);
    } else if (data != rows.begin() || data->cells.size() != 2) {
      table_.names_images = data != rows.end();
      fail(
          "row {} is neither a header, such as file,label, nor an image and its label: title the "
          "images' column 'file'",
          sheet_.rows.front().number);
    }
  }

  /// Titles come first, as a column of labels or of row numbers may happen to name images too.
  void find_image_column() {
    Columns candidates = columns_titled(sheet_.header, kImageTitles);
    const Columns labels = columns_titled(sheet_.header, kLabelTitles);
    const Columns bookkeeping = columns_titled(sheet_.header, kBookkeepingTitles);
    const bool is_titled = !candidates.empty();
    for (size_t column = 0; column < sheet_.header.cells.size(); ++column) {
      if (std::ranges::count(labels, column) + std::ranges::count(bookkeeping, column) > 0)
        continue;
      if (!is_titled || has_image_extension(cell_of(sheet_.rows.front(), column)))
        candidates.push_back(column);
    }
    if (candidates.empty()) candidates = bookkeeping;
    if (candidates.empty()) fail("none of its columns names images");
    // A whole file name is surer than a number.
    const auto whole = std::ranges::find_if(candidates, [&](size_t column) {
      return has_image_extension(cell_of(sheet_.rows.front(), column));
    });
    if (whole != candidates.end()) std::rotate(candidates.begin(), whole, whole + 1);
    const auto found = std::ranges::find_if(candidates, [&](size_t column) {
      return std::ranges::any_of(sheet_.first_rows(),
                                 [&](const CsvRow& row) { return is_image(cell_of(row, column)); });
    });
    table_.names_images = found != candidates.end();
    image_ = table_.names_images ? *found : candidates.front();
  }

  TableRow parse_row(const CsvRow& row, const LabelColumns& labels) const {
    if (row.cells.size() > sheet_.header.cells.size())
      fail("it has {} cells, but the table has {} columns", row.cells.size(),
           sheet_.header.cells.size());
    if (usual_spelling(cell_of(row, image_)).empty()) fail("it has no image");
    const Split split = split_ ? split_named(cell_of(row, *split_)) : nullptr;
    if (split_ && split == nullptr) fail("its split is not train, valid or test");
    return {row.number, row.cells[image_], labels.label_of(row), split};
  }

  LabelsTable& table_;
  const ImageIndex& images_;
  Sheet sheet_;
  size_t image_ = 0;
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
