// A run's split.csv, which goes on naming its images when folders move.
#include <algorithm>

#include "data/sets/formats.h"
#include "data/tables/csv.h"
#include "data/tables/labels_file.h"
#include "tensor/error.h"

namespace fovea {
namespace {

/// The way from a real place to a folder. It goes up by real places, as ".." does, and down by the
/// folder's own names, so that a link that moves with the run still leads to the images.
Path way_to(const Path& folder, const Path& place) {
  std::error_code ignored;
  const Path target =
      equivalent(full_path(folder), folder, ignored) ? full_path(folder) : weakly_canonical(folder);
  Path shared = target;
  while (!is_within(place, weakly_canonical(shared))) shared = shared.parent_path();
  return weakly_canonical(shared).lexically_relative(place) / target.lexically_relative(shared);
}

Path common_folder(const std::vector<TableRow>& rows) {
  Path folder = Path(rows.front().image).parent_path();
  for (const TableRow& row : rows) {
    while (folder.has_relative_path() && !is_within(row.image, folder))
      folder = folder.parent_path();
  }
  return folder;
}

void add_with_ancestors(std::vector<Path>& folders, Path folder) {
  for (folders.push_back(folder); folder.has_relative_path(); folders.push_back(folder))
    folder = folder.parent_path();
}

/// Where a folder may be now: under the end of its old path, above the table or the working folder.
std::vector<Path> possible_places(const Path& old_folder, const Path& table) {
  std::vector<Path> starts;
  add_with_ancestors(starts, full_path(table).parent_path());
  add_with_ancestors(starts, canonical(table).parent_path());
  std::vector<Path> places = starts;  // The run may lie in the data, which may have a new name.
  add_with_ancestors(starts, std::filesystem::current_path());
  Path ending;
  for (Path rest = old_folder; rest.has_filename() && rest.filename() != "..";
       rest = rest.parent_path()) {
    ending = ending.empty() ? rest.filename() : rest.filename() / ending;
    for (const Path& start : starts) places.push_back(start / ending);
  }
  // With the run in its data, only ".." is left of the path.
  if (ending.empty()) places.push_back(std::filesystem::current_path());
  return places;
}

}  // namespace

std::string labels_table(const Dataset& data, const Path& folder) {
  const Path place = weakly_canonical(absolute(folder));
  std::map<Path, Path> ways;
  const auto cell_for = [&](const Path& file) {
    Path& way = ways[folder_of(file)];
    if (way.empty()) way = way_to(folder_of(file), place);
    return csv_cell((way / file.filename()).lexically_normal());
  };
  std::string text = data.targets.are_classes() ? "file,label,split" : "file,split";
  if (data.targets.task == TaskKind::Segmentation) {
    text += ",\"mask\"";
  } else if (!data.targets.are_classes()) {
    for (const std::string& name : data.classes) text += "," + csv_cell(name);
  }
  for (const Split split : {&Dataset::train, &Dataset::valid, &Dataset::test}) {
    for (const Sample& sample : data.*split) {
      text += "\n" + cell_for(sample.file);
      if (data.targets.are_classes()) text += "," + csv_cell(data.classes[sample.label]);
      text += fmt::format(",{}", name_of(split));
      for (const float value : sample.values) text += fmt::format(",{}", value);
      if (sample.mask) text += "," + cell_for(sample.mask->file);
    }
  }
  return text + "\n";
}

void follow_moved_images(LabelsTable& table) {
  const auto is_in_place = [&](const TableRow& row) {
    return !file_at(folder_of(table.file), row.image).empty();
  };
  if (table.rows.empty() || std::ranges::any_of(table.rows, is_in_place)) return;
  const Path old_folder = common_folder(table.rows);
  const auto moved = [&](const Path& place, const TableRow& row) {
    return file_at(place, Path(row.image).lexically_relative(old_folder));
  };
  Path found;
  for (const Path& place : possible_places(old_folder, table.file)) {
    if (std::ranges::any_of(table.rows,
                            [&](const TableRow& row) { return moved(place, row).empty(); }))
      continue;
    if (found.empty()) found = place;
    if (!equivalent(found, place)) {
      fail("{}: its images have moved from {}, and could be those in {} or in {}",
           table.file.string(), old_folder.string(), found.string(), place.string());
    }
  }
  if (found.empty()) {
    fail(
        "{}: its images are no longer in {}: move them back, or work from the folder that holds "
        "them",
        table.file.string(), (folder_of(table.file) / old_folder).string());
  }
  for (TableRow& row : table.rows) row.image = moved(found, row);
}

}  // namespace fovea
