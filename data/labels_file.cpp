// A table of image names and labels, for images that are not in class folders.
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <optional>

#include "data/csv.h"
#include "data/formats.h"
#include "data/text.h"
#include "tensor/error.h"

namespace fovea {
namespace {

/// Finds the images in and below a folder by path or bare name, with or without the extension.
class ImageIndex {
 public:
  explicit ImageIndex(const Path& folder) : folder_(folder) {
    for (const Path& image : list_images(folder)) {
      const Path inside = image.lexically_relative(folder);
      for (const Path& name :
           {inside, inside.parent_path() / inside.stem(), inside.filename(), inside.stem()}) {
        std::vector<Path>& matches = by_name_[key_of(name)];
        if (matches.empty() || matches.back() != image) matches.push_back(image);
      }
    }
  }

  std::vector<Path> find(std::string name) const {
    if (is_file(name)) return {(folder_ / name).lexically_normal()};
    std::ranges::replace(name, '\\', '/');  // As Windows writes paths.
    const auto found = by_name_.find(key_of(name));
    if (found == by_name_.end()) return {};
    std::vector<Path> exact = found->second;
    std::erase_if(exact, [&](const Path& image) {
      return image.stem() != Path(name).filename() && image.filename() != Path(name).filename();
    });
    return exact.empty() ? found->second : exact;
  }

 private:
  /// Windows and macOS ignore case, so tables that were made there may.
  static std::string key_of(const Path& name) {
    return lowercase(usual_spelling(name.lexically_normal()));
  }

  bool is_file(const std::string& name) const {
    std::error_code ignored;
    return is_regular_file(folder_ / name, ignored);
  }

  Path folder_;
  std::map<std::string, std::vector<Path>> by_name_;
};

struct Columns {
  size_t image = 0;
  size_t label = 1;
  std::optional<size_t> split = {};
  size_t count = 2;
};

/// The column with the first of these titles that the row has; "File name" counts as "filename".
std::optional<size_t> column_titled(const CsvRow& row,
                                    std::initializer_list<std::string_view> titles) {
  const auto plain = [](const std::string& cell) {
    std::string letters = lowercase(usual_spelling(cell));
    std::erase_if(letters,
                  [](char letter) { return letter == ' ' || letter == '_' || letter == '-'; });
    return letters;
  };
  for (const std::string_view title : titles) {
    const auto found = std::ranges::find(row.cells, title, plain);
    if (found != row.cells.end()) return found - row.cells.begin();
  }
  return std::nullopt;
}

std::optional<Columns> as_header(const CsvRow& row) {
  const auto image =
      column_titled(row, {"file", "filename", "filepath", "path", "image", "imagepath", "imagename",
                          "imageid", "photo", "id", "name"});
  const auto label = column_titled(
      row, {"label", "labels", "class", "classname", "breed", "species", "category", "target"});
  if (image && label)
    return Columns{*image, *label, column_titled(row, {"split", "set", "subset"}),
                   row.cells.size()};
  // With two columns, one known title settles both.
  if (row.cells.size() == 2 && image) return Columns{*image, 1 - *image};
  if (row.cells.size() == 2 && label) return Columns{1 - *label, *label};
  return std::nullopt;
}

/// Removes the header, and any title above it.
Columns take_header(std::vector<CsvRow>& rows, const ImageIndex& images) {
  const auto is_data = [&](const CsvRow& row) { return !images.find(row.cells.front()).empty(); };
  for (auto row = rows.begin(); row != rows.end() && !is_data(*row); ++row) {
    if (const std::optional<Columns> columns = as_header(*row)) {
      rows.erase(rows.begin(), row + 1);
      return *columns;
    }
  }
  if (!rows.empty() && (rows.front().cells.size() != 2 || !is_data(rows.front()))) {
    fail("row {} is neither a header, such as file,label, nor an image and its label",
         rows.front().number);
  }
  return {};
}

struct Listing {
  std::string label;
  Split split;
  int64_t row;
};

[[noreturn]] void fail_not_utf8(const std::string& cell) {
  fail("'{}' is not UTF-8: save the table as CSV in UTF-8", cell);
}

Path image_named(const std::string& name, const ImageIndex& images) {
  const std::vector<Path> matches = images.find(name);
  if (matches.empty() && !is_utf8(name)) fail_not_utf8(name);
  if (matches.empty()) fail("there is no image '{}'", name);
  if (matches.size() > 1) {
    fail("'{}' could be {} or {}: give its folder and extension", name, matches[0].string(),
         matches[1].string());
  }
  return matches.front();
}

void add_row(const CsvRow& row, const Columns& columns, const ImageIndex& images,
             std::map<Path, Listing>& listings) {
  const auto cell = [&](size_t column, std::string_view what) {
    if (column >= row.cells.size() || usual_spelling(row.cells[column]).empty())
      fail("it has no {}", what);
    return row.cells[column];
  };
  if (row.cells.size() > columns.count) {
    fail("it has {} cells, but the table has {} columns", row.cells.size(), columns.count);
  }
  const Split split = columns.split ? split_named(cell(*columns.split, "split")) : &Dataset::train;
  if (split == nullptr) fail("its split is not train, valid or test");
  const Listing listing{usual_spelling(cell(columns.label, "label")), split, row.number};
  if (!is_utf8(listing.label)) fail_not_utf8(listing.label);
  const std::string name = cell(columns.image, "image");
  const Listing& first = listings.try_emplace(image_named(name, images), listing).first->second;
  if (first.label != listing.label || first.split != listing.split) {
    fail("'{}' has another label or split in row {}", name, first.row);
  }
}

/// Sorted by file, so that the order of the rows does not change a run.
std::map<Path, Listing> read_listings(std::vector<CsvRow> rows, const Path& folder) {
  const ImageIndex images(folder);
  const Columns columns = take_header(rows, images);
  if (rows.empty()) fail("it lists no images");
  std::map<Path, Listing> listings;
  for (const CsvRow& row : rows) {
    try {
      add_row(row, columns, images, listings);
    } catch (const Error& error) {
      fail("row {}: {}", row.number, error.what());
    }
  }
  return listings;
}

}  // namespace

Dataset read_labels_file(const Path& file, const Path& image_folder) {
  std::vector<CsvRow> rows = read_csv(file);
  std::map<Path, Listing> listings;
  try {
    listings = read_listings(std::move(rows), image_folder);
  } catch (const Error& error) {
    fail("{}: {}", file.string(), error.what());
  }
  Dataset data;
  std::map<std::string, int32_t> labels;
  for (const auto& [image, listing] : listings) labels[listing.label] = 0;
  std::map<std::string, std::string> spellings;
  for (auto& [name, label] : labels) {
    const std::string& first = spellings.try_emplace(lowercase(name), name).first->second;
    if (first != name)
      warn("{}: '{}' and '{}' differ only in case, and are two classes", file.string(), first,
           name);
    label = static_cast<int32_t>(data.classes.size());
    data.classes.push_back(name);
  }
  for (const auto& [image, listing] : listings)
    (data.*listing.split).push_back({labels[listing.label], image});
  return data;
}

std::string labels_table(const Dataset& data) {
  std::string text = "file,label,split\n";
  for (const auto& [name, samples] :
       {std::pair("train", &data.train), {"valid", &data.valid}, {"test", &data.test}}) {
    for (const Sample& sample : *samples) {
      text += fmt::format("{},{},{}\n", csv_cell(absolute(sample.file)),
                          csv_cell(data.classes[sample.label]), name);
    }
  }
  return text;
}

}  // namespace fovea
