// Which columns of a CSV file hold the images, the labels and the splits.
#pragma once

#include "data/sets/image_index.h"

namespace fovea {

struct TableRow {
  int64_t number;
  std::string image;
  std::string label;      ///< Several cells are joined by kPartSeparator.
  Split split = nullptr;  ///< Null if the table has no column for it.
};

struct LabelsTable {
  Path file;
  Split split = nullptr;  ///< The one that its name or its folder speaks of, if any.
  std::vector<TableRow> rows = {};

  bool is_csv = false;
  bool names_images = false;
  bool has_labels = false;
  /// Whether the labels' title, or being one-hot, shows what they are.
  bool has_usual_title = false;
  std::string label_title = {};
  /// How several columns make one label.
  enum class Form : uint8_t { OneCell, Flags, Labels, Numbers } form = Form::OneCell;
  std::vector<std::string> titles = {};  ///< Of the labels' columns, as they are written.
  DataOptions options = {};

  /// Why it cannot be used, if so. That is no error yet,
  /// as it may have nothing to do with the data.
  std::string fault = {};
};

LabelsTable parse_labels_table(const Path& file, const ImageIndex& images,
                               const DataOptions& options);

}  // namespace fovea
