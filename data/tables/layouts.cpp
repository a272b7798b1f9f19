// Which of the layouts in formats.h a folder has.
#include "data/sets/formats.h"
#include "data/sets/named_datasets.h"
#include "data/support/text.h"
#include "data/tables/label_values.h"
#include "tensor/error.h"

namespace fovea {
namespace {

/// CIFAR-10 and the MNISTs are known by their format and the size of their test split.
Dataset marked_if_benchmark(Dataset arrays) {
  arrays.is_benchmark = arrays.test.size() == 10'000;
  return arrays;
}

/// Their classes may be named as numbers or as lists of labels.
Dataset for_named_task(Dataset classes, const DataOptions& options) {
  if (!options.columns.empty())
    fail("the data has no table, so it has no column '{}'", options.columns.front());
  return with_values(std::move(classes), options.task.value_or(TaskKind::Classification), {"value"},
                     options.known_names);
}

Dataset read_folder(const Path& folder, const DataOptions& options = {}) {
  if (options.task ? options.task == TaskKind::Segmentation : has_mask_folders(folder))
    return read_mask_folders(folder, options);
  for (const Path& candidate : {folder, folder / "cifar-10-batches-bin"}) {
    if (is_cifar_folder(candidate))
      return for_named_task(marked_if_benchmark(read_cifar_folder(candidate)), options);
  }
  if (is_idx_folder(folder))
    return for_named_task(marked_if_benchmark(read_idx_folder(folder)), options);
  std::optional<Dataset> labelled = read_folder_with_tables(folder, options);
  return labelled ? std::move(*labelled) : for_named_task(read_class_folders(folder), options);
}

Dataset open_named(const NamedDataset& named) {
  Dataset data = read_folder(locate_dataset(named));
  data.is_benchmark = !data.test.empty();
  if (!named.classes.empty()) {
    data.classes = named.classes;
    data.classes_are_named = true;
  }
  return data;
}

}  // namespace

Dataset open_dataset(const std::string& source, const DataOptions& options) {
  const Path path = source;
  if (is_directory(path)) return read_folder(path, options);
  if (const NamedDataset* named = find_named_dataset(source)) {
    if (options.task == TaskKind::Segmentation) fail("{} has no masks", source);
    return for_named_task(open_named(*named), options);
  }
  if (lowercase(path.extension()) == ".csv") return read_labels_file(path, options);
  fail("cannot read data from {}: {}", source,
       exists(path) ? "it is not a folder or a .csv file" : "there is no such folder");
}

}  // namespace fovea
