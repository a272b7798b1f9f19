#include "data/tables/labels_file.h"

#include <algorithm>
#include <set>

#include "data/sets/class_names.h"
#include "data/sets/formats.h"
#include "data/sets/run_outputs.h"
#include "data/support/text.h"
#include "data/tables/label_values.h"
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

LabelCounts count_labels(const std::vector<LabelsTable>& tables) {
  LabelCounts labels;
  for (const LabelsTable& table : tables) {
    if (!table.fault.empty()) fail("{}", table.fault);
    for (const TableRow& row : table.rows) labels[row.label] += 1;
  }
  return labels;
}

/// Whether many images have a row for each of several labels. One or two would be mistakes.
bool has_rows_of_labels(const LabelsTable& table) {
  std::map<std::pair<std::string, std::string_view>, std::set<std::string>> labels;
  for (const TableRow& row : table.rows) labels[{row.image, name_of(row.split)}].insert(row.label);
  const auto several =
      std::ranges::count_if(labels, [](const auto& entry) { return entry.second.size() > 1; });
  return several > 2 && 20 * several >= std::ssize(labels);
}

TaskKind task_of(const std::vector<LabelsTable>& tables) {
  using Form = LabelsTable::Form;
  LabelCounts labels = count_labels(tables);
  const LabelsTable& first = tables.front();
  if (first.options.task) return *first.options.task;
  if (first.form == Form::Numbers) return TaskKind::Regression;
  if (first.label_title == "mask" && has_image_extension(first.rows.front().label))
    return TaskKind::Segmentation;
  // A run wrote its split.csv from classes, so the labels there need no judging.
  if (is_split_table(first.file) && first.label_title == "label") return TaskKind::Classification;
  labels.erase("");
  const auto has_parts = [](const auto& entry) { return parts_of(entry.first).size() > 1; };
  if (std::ranges::any_of(labels, has_parts)) return TaskKind::MultiLabel;
  refuse_captions(labels, first.label_title);
  if (first.form == Form::OneCell && are_label_lists(labels, first.label_title))
    return TaskKind::MultiLabel;
  if (are_measurements(labels, first.label_title)) return TaskKind::Regression;
  return has_rows_of_labels(first) ? TaskKind::MultiLabel : TaskKind::Classification;
}

void check_label(const std::string& label, TaskKind task, const LabelCounts* all) {
  if (!is_utf8(label)) fail_not_utf8(label);
  if (label.empty() && task == TaskKind::MultiLabel) return;
  const std::vector<std::string> parts = parts_of(label);
  if (parts.size() > 1 && task == TaskKind::Classification)
    fail("it has both '{}' and '{}', where one class is needed", parts[0], parts[1]);
  for (const std::string& part : parts) {
    if (part.empty()) fail("it has no label");
    if (all != nullptr && is_missing_value(part, *all))
      fail("it has no label, as '{}' marks a missing value: remove the row, or rename the class",
           part);
    if (task == TaskKind::Regression && !as_quantity(part))
      fail("'{}' is not a number: if the labels are classes, add --task classification", part);
  }
}

ClassNames class_names_in(const std::vector<LabelsTable>& tables, TaskKind task) {
  const LabelCounts labels = count_labels(tables);
  const bool is_from_run = is_split_table(tables.front().file);
  for (const LabelsTable& table : tables) {
    for_each_row(table, [&](const TableRow& row) {
      check_label(row.label, task, is_from_run ? nullptr : &labels);
    });
  }
  if (task == TaskKind::Classification && !is_from_run) return name_classes(labels);
  ClassNames names;
  for (const auto& [label, count] : labels) names[label] = label;
  return names;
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
                 const Listing& listing, TaskKind task) {
  Listing& first = listings.try_emplace(image, listing).first->second;
  if (first.split == nullptr) first.split = listing.split;
  if (first.label == listing.label && first.split == listing.split) return;
  if (first.table != listing.table)
    fail("'{}' is also in row {} of {}", name, first.row, first.table->file.string());
  if (task == TaskKind::MultiLabel && first.split == listing.split) {
    first.label += kPartSeparator + listing.label;
    return;
  }
  fail("'{}' has another label or split in row {}{}", name, first.row,
       first.split == listing.split ? ": if it has several labels, add --task multilabel" : "");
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

Listings list_rows(const std::vector<LabelsTable>& tables, const ImageIndex& images, TaskKind task,
                   bool names_are_splits) {
  const ClassNames names = class_names_in(tables, task);
  Listings listings;
  for (const LabelsTable& table : tables) {
    const ImageChooser chooser(table, images);
    const Split usual = names_are_splits || table.split == nullptr ? table.split : &Dataset::train;
    for_each_row(table, [&](const TableRow& row) {
      add_listing(
          listings, chooser.image_of(row), row.image,
          {names.at(row.label), row.split != nullptr ? row.split : usual, &table, row.number},
          task);
    });
  }
  take_splits_from_folders(listings, images);
  return listings;
}

/// Each label names the image's mask.
Dataset with_masks(Dataset data, const LabelsTable& table, const ImageIndex& images) {
  for (Samples* split : {&data.train, &data.valid, &data.test}) {
    for (Sample& sample : *split) {
      const std::string& name = data.classes[std::exchange(sample.label, 0)];
      const std::vector<Path> masks = images.find(name, table.file);
      if (masks.size() != 1) fail("'{}' names {} masks", name, masks.size());
      sample.mask = std::make_shared<SampleMask>(SampleMask{masks.front()});
    }
  }
  survey_masks(data, folder_of(table.file), table.options);
  return data;
}

Dataset for_task(const Listings& listings, TaskKind task, const LabelsTable& table,
                 const ImageIndex& images) {
  try {
    if (task == TaskKind::Segmentation) return with_masks(to_dataset(listings), table, images);
    const bool has_whole_labels = table.form == LabelsTable::Form::Flags;
    return with_values(to_dataset(listings), task, table.titles,
                       has_whole_labels ? table.titles : table.options.known_names);
  } catch (const Error& error) {
    fail("{}: {}", table.file.string(), error.what());
  }
}

}  // namespace

Dataset read_tables(const std::vector<LabelsTable>& tables, const ImageIndex& images) {
  const TaskKind task = task_of(tables);
  const Listings listings = list_rows(tables, images, task, /*names_are_splits=*/true);
  const LabelsTable& first = tables.front();
  if (task == TaskKind::Classification &&
      (first.split == nullptr || first.split == &Dataset::train))
    check_classes_agree(listings, first);
  return for_task(listings, task, first, images);
}

Dataset read_table_alone(LabelsTable table, const ImageIndex& images) {
  if (is_split_table(table.file)) follow_moved_images(table);
  const std::vector<LabelsTable> tables{std::move(table)};
  const TaskKind task = task_of(tables);
  return for_task(list_rows(tables, images, task, /*names_are_splits=*/false), task, tables.front(),
                  images);
}

}  // namespace fovea
