// Which of the CSV files in a folder, if any, hold its labels.
#include <algorithm>
#include <set>
#include <tuple>

#include "data/sets/class_names.h"
#include "data/sets/formats.h"
#include "data/sets/run_outputs.h"
#include "data/support/text.h"
#include "data/tables/labels_file.h"
#include "tensor/error.h"

namespace fovea {
namespace {

using Tables = std::vector<LabelsTable>;

bool name_has(const Path& file, std::string_view part) {
  return lowercase(file.stem()).find(part) != std::string::npos;
}

/// Such tables look just like labels, but hold guesses or placeholders.
bool holds_predictions(const Path& file) {
  return name_has(file, "submission") || name_has(file, "predict") || name_has(file, "preds") ||
         name_has(file, "result");
}

void add_table_files(const Path& folder, int depth, std::vector<Path>& files) {
  for (const Path& entry : visible_entries(folder)) {
    std::error_code ignored;
    if (has_image_extension(entry) || holds_predictions(entry)) continue;
    if (is_directory(entry, ignored)) {
      if (depth > 0) add_table_files(entry, depth - 1, files);
    } else if (lowercase(entry.extension()) == ".csv") {
      files.push_back(entry);
    }
  }
}

/// As deep as images/train/metadata.csv.
std::vector<Path> table_files_in(const Path& folder, int depth = 2) {
  std::vector<Path> files;
  add_table_files(folder, depth, files);
  return files;
}

Path labels_file_in(const Path& folder) {
  for (const char* name : {"labels.csv", "Labels.csv", "labels.CSV", "Labels.CSV", "LABELS.CSV"}) {
    if (exists(folder / name)) return folder / name;
  }
  return {};
}

bool has_generic_name(const LabelsTable& table) { return is_generic_name(table.file.stem()); }
bool may_name_images(const LabelsTable& table) { return table.names_images || !table.is_csv; }

auto merit(const LabelsTable& table) {
  return std::tuple(may_name_images(table), has_generic_name(table), table.has_labels,
                    table.split != nullptr, table.has_usual_title);
}

/// The tables for a split, best first. One that names no split may be for training.
Tables tables_for(Split split, Tables tables) {
  std::erase_if(tables, [&](const LabelsTable& table) {
    if (table.split != nullptr) return table.split != split;
    return split != &Dataset::train ||
           !(has_generic_name(table) || (table.names_images && table.has_usual_title));
  });
  std::ranges::sort(tables, [](const LabelsTable& a, const LabelsTable& b) {
    return merit(a) != merit(b) ? merit(a) > merit(b) : a.file < b.file;
  });
  return tables;
}

const LabelsTable& best_of(const Tables& tables) {
  if (tables.size() > 1 && tables[0].has_labels && merit(tables[0]) == merit(tables[1])) {
    fail("the labels could be in {} or in {}: name one of them as the data",
         tables[0].file.string(), tables[1].file.string());
  }
  return tables.front();
}

LabelCounts labels_in(const LabelsTable& table) {
  LabelCounts labels;
  for (const TableRow& row : table.rows) labels[row.label] += 1;
  return labels;
}

/// A competition's test.csv may have other columns, or one value in place of every label.
bool withholds_labels(const LabelsTable& table, const LabelsTable* training) {
  if (!table.is_csv) return false;
  const bool is_titled_alike = training != nullptr && table.label_title == training->label_title;
  if (!table.has_labels || !(table.has_usual_title || is_titled_alike)) return true;
  const LabelCounts labels = labels_in(table);
  if (training == nullptr || labels.size() != 1) return false;
  const std::string& label = labels.begin()->first;
  if (!labels_in(*training).contains(label) &&
      (is_missing_value(label, labels) || label == "-1" || lowercase(label) == "unknown"))
    return true;
  constexpr size_t kFewestSuspectRows = 5;
  if (table.rows.size() >= kFewestSuspectRows) {
    fail(
        "{} gives every image the label '{}', which could be a placeholder: remove the table, or "
        "name "
        "{} as the data",
        table.file.string(), label, training->file.string());
  }
  return false;
}

/// `chosen` has the training table, if there is one.
Tables with_other_splits(Tables chosen, const Tables& tables) {
  const bool has_training = !chosen.empty();
  if (has_training && !chosen.front().fault.empty()) return chosen;
  for (const Split split : {&Dataset::valid, &Dataset::test}) {
    Tables labelled = tables_for(split, tables);
    std::erase_if(labelled, [&](const LabelsTable& table) {
      return !(table.names_images || has_generic_name(table)) ||
             withholds_labels(table, has_training ? chosen.data() : nullptr);
    });
    if (!labelled.empty()) chosen.push_back(best_of(labelled));
  }
  return chosen;
}

/// Whether folders are named as mere containers: one alone, images and masks, or part_1 and part_2.
bool are_containers(const std::vector<Path>& folders) {
  std::set<std::string> subjects;
  for (const Path& folder : folders) {
    if (is_generic_name(folder.filename())) return true;
    if (!name_has(folder, "images") && !name_has(folder, "part")) return folders.size() == 1;
    subjects.insert(subject_of(folder.filename()));
  }
  return subjects.size() == 1;
}

/// Whether a table's labels count, rather than the names of the folders that hold the images.
bool overrules(const LabelsTable& table, const std::vector<Path>& class_folders,
               const ImageIndex& images) {
  if (!table.names_images || !table.has_labels) return false;
  if (!table.options.columns.empty() || table.options.task == TaskKind::Regression ||
      table.options.task == TaskKind::MultiLabel)
    return true;
  // Beside class folders, such columns are more likely to be sizes or boxes.
  if (table.form == LabelsTable::Form::Numbers && !are_containers(class_folders)) return false;
  std::set<std::string> folder_names;
  for (const Path& folder : class_folders)
    folder_names.insert(case_folded(usual_spelling(folder.filename())));
  const Path parent = class_folders.front().lexically_normal().parent_path() / ".";
  std::map<Path, std::set<std::string>> labels_by_folder;
  std::set<std::string> labels;
  for (const TableRow& row : table.rows) {
    if (folder_names.contains(case_folded(row.label))) return false;
    const std::vector<Path> matches = images.find(row.image, table.file);
    if (matches.size() != 1) continue;
    const Path inside = matches.front().lexically_relative(parent);
    labels_by_folder[inside.has_parent_path() ? *inside.begin() : "."].insert(row.label);
    labels.insert(row.label);
  }
  if (labels.empty()) return are_containers(class_folders);
  const auto has_one_label = [](const auto& entry) { return entry.second.size() == 1; };
  if (labels.size() == labels_by_folder.size() &&
      std::ranges::all_of(labels_by_folder, has_one_label))
    return false;  // It has other names for the same classes.
  if (are_containers(class_folders)) return true;
  if (!has_generic_name(table)) return false;
  if (labels_by_folder.contains(".")) return true;  // Its images are in no class folder.
  fail(
      "the classes could be the labels in {}, or folders such as {}: name the table as the data, "
      "or "
      "move it away",
      table.file.string(), class_folders.front().string());
}

/// A labels.csv speaks for its folder, unless it is only a list of the classes.
const LabelsTable* leading_table(const Tables& training, const Path& folder) {
  const auto own = std::ranges::find(training, labels_file_in(folder), &LabelsTable::file);
  if (own == training.end() || !may_name_images(*own)) return nullptr;
  const bool is_outdone =
      own->fault.empty() && std::ranges::any_of(training, [&](const LabelsTable& other) {
        return other.split != nullptr && other.names_images && other.has_labels &&
               other.rows.size() > own->rows.size();
      });
  return is_outdone ? nullptr : &*own;
}

std::optional<Dataset> read_tables_inside(const Path& folder, const DataOptions& options) {
  std::vector<Path> files = table_files_in(folder);
  if (files.empty()) return std::nullopt;
  const std::vector<Path> class_folders = find_class_folders(folder);
  if (!class_folders.empty() && !are_containers(class_folders))
    std::erase_if(files, [](const Path& file) { return !is_generic_name(file.stem()); });
  if (files.empty()) return std::nullopt;

  const ImageIndex images(folder);
  Tables tables;
  for (const Path& file : files) tables.push_back(parse_labels_table(file, images, options));
  const Tables training = tables_for(&Dataset::train, tables);
  if (const LabelsTable* own = leading_table(training, folder)) {
    // Beside a train.csv, it is the whole from which that and test.csv were cut.
    if (std::ranges::count(training, &Dataset::train, &LabelsTable::split) > 0)
      return read_table_alone(*own, images);
    return read_tables(with_other_splits({*own}, tables), images);
  }
  if (!class_folders.empty() &&
      (training.empty() || !overrules(training.front(), class_folders, images))) {
    const bool is_flat =
        class_folders.size() == 1 && is_generic_name(class_folders.front().filename());
    if (!is_flat) return std::nullopt;
  }
  const Tables chosen =
      with_other_splits(training.empty() ? Tables() : Tables{best_of(training)}, tables);
  return chosen.empty() ? std::nullopt : std::optional(read_tables(chosen, images));
}

/// The labels of a whole data set, cut down to the images in one of its split folders.
Dataset read_part_of(const Path& whole, const Path& folder, const DataOptions& options) {
  Dataset data = read_tables_inside(whole, options).value_or(Dataset());
  Dataset part{.classes = data.classes, .targets = data.targets};
  for (const Samples* samples : {&data.train, &data.valid, &data.test}) {
    std::ranges::copy_if(*samples, std::back_inserter(part.train), [&](const Sample& sample) {
      return is_within(full_path(sample.file), full_path(folder));
    });
  }
  if (part.train.empty())
    fail("the tables beside {} have no labels for its images", folder.string());
  return part;
}

/// For a folder that holds only files.
std::optional<Dataset> read_table_beside(const Path& folder, const DataOptions& options) {
  const Path parent = (folder / "..").lexically_normal();
  const Split split = split_named(full_path(folder).filename());
  const Path labels = labels_file_in(parent);
  if (split != nullptr && split != &Dataset::train && !labels.empty()) {
    // The training images may have the same names, and then the labels are theirs.
    const auto split_of = [](const Path& other) { return split_named(other.filename()); };
    if (std::ranges::count(subfolders(parent), &Dataset::train, split_of) > 0)
      return read_part_of(parent, folder, options);
  }
  if (split == nullptr && labels.empty()) return std::nullopt;
  const ImageIndex images(folder);
  if (!labels.empty()) return read_table_alone(parse_labels_table(labels, images, options), images);
  Tables tables;
  for (const Path& file : table_files_in(parent, /*depth=*/0)) {
    if (split_named(file.stem()) == split)
      tables.push_back(parse_labels_table(file, images, options));
  }
  tables = tables_for(split, tables);
  if (split != &Dataset::train)
    std::erase_if(tables,
                  [](const LabelsTable& table) { return withholds_labels(table, nullptr); });
  return tables.empty() ? std::nullopt : std::optional(read_table_alone(best_of(tables), images));
}

/// A table in such a folder as annotations is about the images beside that folder.
Path image_folder_for(const Path& table) {
  static const std::set<std::string> subjects{"",     "annotation", "csv",    "lists",
                                              "meta", "metadata",   "splits", "tables"};
  const Path folder = folder_of(table);
  const std::string name = full_path(folder).filename();
  const bool is_for_tables = !words_of(name).empty() && subjects.contains(subject_of(name)) &&
                             full_path(folder).parent_path().has_relative_path() &&
                             !holds_images(folder);
  return is_for_tables && !is_split_table(table) ? (folder / "..").lexically_normal() : folder;
}

}  // namespace

std::optional<Dataset> read_folder_with_tables(const Path& folder, const DataOptions& options) {
  const bool is_flat = subfolders(folder).empty();
  // A labels.csv beside the folder comes before any other table in it.
  const bool has_labels_beside = is_flat && labels_file_in(folder).empty() &&
                                 !labels_file_in((folder / "..").lexically_normal()).empty();
  if (!has_labels_beside) {
    if (std::optional<Dataset> data = read_tables_inside(folder, options)) return data;
  }
  return is_flat ? read_table_beside(folder, options) : std::nullopt;
}

Dataset read_labels_file(const Path& file, const DataOptions& options) {
  if (name_has(file, "sample") && name_has(file, "submission"))
    fail("{} shows the form of a submission, and has no true labels", file.string());
  open_file(file);  // So that a missing table is named before its folder is searched.
  const ImageIndex images(image_folder_for(file));
  return read_table_alone(parse_labels_table(file, images, options), images);
}

}  // namespace fovea
