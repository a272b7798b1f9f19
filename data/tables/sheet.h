// A CSV file's rows under their header.
#pragma once

#include <algorithm>
#include <span>

#include "data/tables/csv.h"

namespace fovea {

using Titles = std::initializer_list<std::string_view>;
using Columns = std::vector<size_t>;

// Where a table has several of these, the earlier title wins.
inline const Titles kImageTitles{"file",      "filename",  "filepath", "path",  "image",
                                 "imagepath", "imagename", "imageid",  "photo", "imagefile",
                                 "img",       "imgpath",   "imgname",  "imgid", "fname",
                                 "idcode",    "id",        "name"};
inline const Titles kLabelTitles{"label",   "labels",   "class",   "classname",  "breed",
                                 "species", "category", "target",  "labelname",  "categoryname",
                                 "classes", "labelid",  "classid", "categoryid", "diagnosis",
                                 "dx",      "expected", "grade",   "level",      "tags"};
inline const Titles kSplitTitles{"split", "set", "subset"};
inline const Titles kBookkeepingTitles{"", "index", "unnamed:0", "usage", "fold", "isvalid"};

/// "File name" counts as "filename".
std::string plain_title(const std::string& cell);
Columns columns_titled(const CsvRow& header, Titles titles);
/// Empty beyond the row's end.
std::string cell_of(const CsvRow& row, size_t column);

struct Sheet {
  /// Enough to tell what a column holds.
  std::span<const CsvRow> first_rows() const {
    return {rows.data(), std::min<size_t>(rows.size(), 100)};
  }

  template <class Test>
  double share_of_cells(size_t column, const Test& test) const {
    const auto passes = [&](const CsvRow& row) { return test(cell_of(row, column)); };
    return static_cast<double>(std::ranges::count_if(rows, passes)) /
           static_cast<double>(rows.size());
  }

  std::vector<CsvRow> rows;
  CsvRow header{0, {"file", "label"}};  ///< For a table that has none.
};

}  // namespace fovea
