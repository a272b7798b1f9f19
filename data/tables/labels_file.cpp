#include "data/tables/labels_file.h"

#include <algorithm>
#include <set>

#include "data/sets/class_names.h"
#include "data/sets/formats.h"
#include "data/sets/run_outputs.h"
#include "data/support/text.h"
#include "tensor/error.h"

namespace fovea {
namespace {

struct Listing {
  std::string label;
  Split split;  ///< Null until something says which.
  const LabelsTable* table;
  int64_t row;
};

/// Sorted by file, so that the order of the rows does not change a run.
using Listings = std::map<Path, Listing>;
using ClassNames = std::map<std::string, std::string>;

template <class Action>
void for_each_row(const LabelsTable& table, const Action& action) {
  for (const TableRow& row : table.rows) {
    try {
      action(row);
    } catch (const Error& error) {
      fail("{}: row {}: {}", table.file.string(), row.number, error.what());
    }
  }
}

[[noreturn]] void fail_not_utf8(const std::string& cell) {
  fail("'{}' is not UTF-8: save the table as CSV in UTF-8", cell);
}

/// A run wrote its split.csv from classes, so the labels there need no judging.
ClassNames class_names_in(const std::vector<LabelsTable>& tables) {
  LabelCounts labels;
  for (const LabelsTable& table : tables) {
    if (!table.fault.empty()) fail("{}", table.fault);
    for (const TableRow& row : table.rows) labels[row.label] += 1;
  }
  const LabelsTable& first = tables.front();
  const bool is_from_run = is_split_table(first.file);
  for (const LabelsTable& table : tables) {
    for_each_row(table, [&](const TableRow& row) {
      if (row.label.empty()) fail("it has no label");
      if (!is_utf8(row.label)) fail_not_utf8(row.label);
      if (!is_from_run && is_missing_value(row.label, labels))
        fail("it has no label, as '{}' marks a missing value: remove the row, or rename the class",
             row.label);
    });
  }
  ClassNames names;
  for (const auto& [label, count] : labels) names[label] = label;
  try {
    return is_from_run ? names : name_classes(labels, first.label_title);
  } catch (const Error& error) {
    fail("{}: {}", first.file.string(), error.what());
  }
}

/// Finds each row's image, where the split folders may use the same names.
class ImageChooser {
 public:
  ImageChooser(const LabelsTable& table, const ImageIndex& images)
      : table_(table), images_(images) {
    for (const TableRow& row : table.rows) {
      const std::vector<Path>& matches = matches_[row.number] = images.find(row.image, table.file);
      const auto is_in = [&](Split split) {
        return std::ranges::any_of(
            matches, [&](const Path& image) { return images.split_of(image) == split; });
      };
      const Split split = split_of(row);
      if (matches.size() < 2 || split == nullptr) continue;
      if (is_in(split)) {
        folders_[name_of(split)] = split;
      } else if (split == &Dataset::valid && is_in(&Dataset::train)) {
        folders_.try_emplace(name_of(split), &Dataset::train);  // It was held out of that folder.
      }
    }
  }

  Path image_of(const TableRow& row) const {
    std::vector<Path> matches = matches_.at(row.number);
    if (matches.empty() && !is_utf8(row.image)) fail_not_utf8(row.image);
    if (matches.empty()) fail("there is no image '{}'", row.image);
    const auto folder = folders_.find(name_of(split_of(row)));
    if (folder != folders_.end() && !Path(row.image).has_parent_path()) {
      std::erase_if(matches,
                    [&](const Path& image) { return images_.split_of(image) != folder->second; });
      if (matches.empty())
        fail("there is no image '{}' in the {} split's folder", row.image, name_of(folder->second));
    }
    if (matches.size() > 1) {
      fail("'{}' could be {} or {}: give its folder and extension", row.image, matches[0].string(),
           matches[1].string());
    }
    return matches.front();
  }

 private:
  /// A plain labels.csv is about the training images, as a competition withholds the others'.
  Split split_of(const TableRow& row) const {
    if (row.split != nullptr) return row.split;
    if (table_.split != nullptr) return table_.split;
    return is_generic_name(table_.file.stem()) ? &Dataset::train : nullptr;
  }

  const LabelsTable& table_;
  const ImageIndex& images_;
  std::map<int64_t, std::vector<Path>> matches_;
  /// Once one name is in several split folders, a name in the wrong one is only a namesake.
  std::map<std::string_view, Split> folders_;
};

void add_listing(Listings& listings, const Path& image, const std::string& name,
                 const Listing& listing) {
  Listing& first = listings.try_emplace(image, listing).first->second;
  if (first.split == nullptr) first.split = listing.split;
  if (first.label == listing.label && first.split == listing.split) return;
  if (first.table != listing.table)
    fail("'{}' is also in row {} of {}", name, first.row, first.table->file.string());
  fail("'{}' has another label or split in row {}{}", name, first.row,
       first.split == listing.split ? fmt::format(": {}", kSeveralLabels) : "");
}

/// Where no table says which split an image is in, its folder may, unless that is its class.
void take_splits_from_folders(Listings& listings, const ImageIndex& images) {
  bool has_training = false;
  bool are_classes = true;
  for (const auto& [image, listing] : listings) {
    if (listing.split != nullptr) continue;
    const Split split = images.split_of(image);
    if (split == nullptr) return;
    has_training = has_training || split == &Dataset::train;
    are_classes = are_classes && split_named(listing.label) == split;
  }
  if (!has_training || are_classes) return;
  for (auto& [image, listing] : listings) {
    if (listing.split == nullptr) listing.split = images.split_of(image);
  }
}

Dataset to_dataset(const Listings& listings) {
  Dataset data;
  std::map<std::string, int32_t> labels;
  for (const auto& [image, listing] : listings) labels[listing.label] = 0;
  for (auto& [name, label] : labels) {
    label = static_cast<int32_t>(data.classes.size());
    data.classes.push_back(name);
  }
  for (const auto& [image, listing] : listings) {
    Samples& samples = listing.split != nullptr ? data.*listing.split : data.train;
    samples.push_back({labels[listing.label], image});
  }
  return data;
}

/// A table that spells the classes in its own way would score nothing.
void check_classes_agree(const Listings& listings, const LabelsTable& training) {
  std::set<std::string> known;
  for (const auto& [image, listing] : listings) {
    if (listing.table == &training) known.insert(listing.label);
  }
  for (const auto& [image, listing] : listings) {
    if (known.contains(listing.label)) continue;
    fail("{}: row {}: class '{}' is not in {}: remove it, or name that table alone as the data",
         listing.table->file.string(), listing.row, listing.label, training.file.string());
  }
}

Listings list_rows(const std::vector<LabelsTable>& tables, const ImageIndex& images,
                   bool names_are_splits) {
  const ClassNames names = class_names_in(tables);
  Listings listings;
  for (const LabelsTable& table : tables) {
    const ImageChooser chooser(table, images);
    const Split usual = names_are_splits || table.split == nullptr ? table.split : &Dataset::train;
    for_each_row(table, [&](const TableRow& row) {
      add_listing(
          listings, chooser.image_of(row), row.image,
          {names.at(row.label), row.split != nullptr ? row.split : usual, &table, row.number});
    });
  }
  take_splits_from_folders(listings, images);
  return listings;
}

}  // namespace

Dataset read_tables(const std::vector<LabelsTable>& tables, const ImageIndex& images) {
  const Listings listings = list_rows(tables, images, /*names_are_splits=*/true);
  const LabelsTable& first = tables.front();
  if (first.split == nullptr || first.split == &Dataset::train)
    check_classes_agree(listings, first);
  return to_dataset(listings);
}

Dataset read_table_alone(LabelsTable table, const ImageIndex& images) {
  if (is_split_table(table.file)) follow_moved_images(table);
  return to_dataset(list_rows({std::move(table)}, images, /*names_are_splits=*/false));
}

}  // namespace fovea
