// Which of the layouts in formats.h a folder has.
#include <algorithm>

#include "data/formats.h"
#include "data/named_datasets.h"
#include "data/text.h"
#include "tensor/error.h"

namespace fovea {
namespace {

Path labels_file_in(const Path& folder) {
  for (const char* name : {"labels.csv", "Labels.csv", "labels.CSV", "Labels.CSV", "LABELS.CSV"}) {
    if (exists(folder / name)) return (folder / name).lexically_normal();
  }
  return {};
}

/// In the folder, or beside it if it is a flat folder of images. Empty if there is none.
Path labels_file_for(const Path& folder) {
  const auto is_folder = [](const Path& entry) { return is_directory(entry); };
  Path inside = labels_file_in(folder);
  if (!inside.empty() || std::ranges::any_of(visible_entries(folder), is_folder)) return inside;
  return labels_file_in((folder / "..").lexically_normal());
}

Dataset read_folder(const Path& folder) {
  for (const Path& candidate : {folder, folder / "cifar-10-batches-bin"}) {
    if (is_cifar_folder(candidate)) return read_cifar_folder(candidate);
  }
  if (is_idx_folder(folder)) return read_idx_folder(folder);
  const Path labels = labels_file_for(folder);
  return labels.empty() ? read_class_folders(folder) : read_labels_file(labels, folder);
}

Dataset open_named(const NamedDataset& named) {
  Dataset data = read_folder(locate_dataset(named));
  if (!named.classes.empty()) {
    data.classes = named.classes;
    data.classes_are_named = true;
  }
  return data;
}

}  // namespace

Dataset open_dataset(const std::string& source) {
  const Path path = source;
  if (is_directory(path)) return read_folder(path);
  if (const NamedDataset* named = find_named_dataset(source)) return open_named(*named);
  if (lowercase(path.extension()) == ".csv")
    return read_labels_file(path, path.has_parent_path() ? path.parent_path() : ".");
  fail("cannot read data from {}: {}", source,
       exists(path) ? "it is not a folder or a .csv file" : "there is no such folder");
}

}  // namespace fovea
