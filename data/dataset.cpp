#include "data/dataset.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "data/formats.h"
#include "data/named_datasets.h"
#include "data/text.h"
#include "tensor/error.h"
#include "tensor/random.h"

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

void Dataset::adopt_classes(const std::vector<std::string>& model_classes) {
  std::map<std::string, int32_t> model_labels;
  for (int32_t label = 0; label < std::ssize(model_classes); ++label) {
    model_labels.emplace(
        classes_are_named ? usual_spelling(model_classes[label]) : std::to_string(label), label);
  }
  std::vector<std::string> names(classes.size());
  std::ranges::transform(classes, names.begin(), usual_spelling);
  for (Samples* split : {&train, &valid, &test}) {
    for (Sample& sample : *split) {
      const auto found = model_labels.find(names[sample.label]);
      if (found == model_labels.end()) {
        fail(
            "the data has a class '{}', which is not among the model's {} classes ('{}' and so on)",
            classes[sample.label], model_classes.size(), model_classes.front());
      }
      sample.label = found->second;
    }
  }
  classes = model_classes;
  classes_are_named = true;
}

void Dataset::hold_out_validation(double fraction, uint64_t seed) {
  std::vector<Samples> by_class(classes.size());
  for (Sample& sample : std::exchange(train, {})) {
    by_class[sample.label].push_back(std::move(sample));
  }
  Random random({seed});
  for (Samples& members : by_class) {
    random.shuffle(members);
    const int64_t wanted =
        std::max(1LL, std::llround(fraction * static_cast<double>(members.size())));
    const int64_t held_out = std::min(wanted, std::ssize(members) - 1);
    for (int64_t i = 0; i < std::ssize(members); ++i) {
      (i < held_out ? valid : train).push_back(std::move(members[i]));
    }
  }
}

void Dataset::limit(int64_t count, uint64_t seed) {
  for (Samples* split : {&train, &valid, &test}) {
    if (std::ssize(*split) <= count) continue;
    Random({seed}).shuffle(*split);
    split->resize(count);
  }
}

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
