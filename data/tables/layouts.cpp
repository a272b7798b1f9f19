// Which of the layouts in formats.h a folder has.
#include "data/sets/formats.h"
#include "data/sets/named_datasets.h"
#include "data/support/text.h"
#include "tensor/error.h"

namespace fovea {
namespace {

/// CIFAR-10 and the MNISTs are known by their format and the size of their test split.
Dataset marked_if_benchmark(Dataset arrays) {
  arrays.is_benchmark = arrays.test.size() == 10'000;
  return arrays;
}

Dataset read_folder(const Path& folder) {
  for (const Path& candidate : {folder, folder / "cifar-10-batches-bin"}) {
    if (is_cifar_folder(candidate)) return marked_if_benchmark(read_cifar_folder(candidate));
  }
  if (is_idx_folder(folder)) return marked_if_benchmark(read_idx_folder(folder));
  std::optional<Dataset> labelled = read_folder_with_tables(folder);
  return labelled ? std::move(*labelled) : read_class_folders(folder);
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

Dataset open_dataset(const std::string& source) {
  const Path path = source;
  if (is_directory(path)) return read_folder(path);
  if (const NamedDataset* named = find_named_dataset(source)) return open_named(*named);
  if (lowercase(path.extension()) == ".csv") return read_labels_file(path);
  fail("cannot read data from {}: {}", source,
       exists(path) ? "it is not a folder or a .csv file" : "there is no such folder");
}

}  // namespace fovea
