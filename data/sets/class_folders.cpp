// Data sets whose labels are the names of folders.
#include <algorithm>
#include <functional>
#include <map>

#include "data/sets/formats.h"
#include "data/support/text.h"
#include "tensor/error.h"

namespace fovea {
namespace {

Split split_of(const Path& folder) { return split_named(folder.filename()); }

std::vector<Path> folders_with_images(const Path& folder) {
  std::vector<Path> folders = subfolders(folder);
  std::erase_if(folders, std::not_fn(holds_images));
  return folders;
}

/// True of train and test, and of seg_train and seg_test, but not of bullet_train and test_tube.
bool has_matching_splits(const std::vector<Path>& folders) {
  std::map<std::string, Split> by_subject;
  return std::ranges::any_of(folders, [&](const Path& folder) {
    const Split split = split_of(folder);
    return split != nullptr && holds_images(folder) &&
           by_subject.try_emplace(subject_of(folder.filename()), split).first->second != split;
  });
}

/// The split folders; none if the subfolders are classes, one of which may well be called "train".
std::vector<Path> find_splits(const Path& root) {
  std::vector<Path> splits;
  bool has_others = false;
  for (const Path& folder : subfolders(root)) {
    if (split_of(folder) != nullptr) {
      splits.push_back(folder);
    } else {
      has_others = has_others || holds_images(folder);
    }
  }
  if (splits.empty()) return {};
  const auto holds_classes = [](const Path& folder) { return !subfolders(folder).empty(); };
  const bool differ = split_of(splits.front()) != split_of(splits.back());
  const bool is_lone = splits.size() == 1 && split_of(splits.front()) != &Dataset::valid &&
                       is_generic_name(splits.front().filename());
  const bool are_splits = (!has_others && (differ || is_lone)) || has_matching_splits(splits) ||
                          std::ranges::any_of(splits, holds_classes);
  return are_splits ? splits : std::vector<Path>();
}

/// Images beside the splits have no part in the data, unless the splits might really be classes.
void check_other_folders(const Path& root, const std::vector<Path>& splits) {
  const auto is_generic = [](const Path& folder) { return is_generic_name(folder.filename()); };
  const bool are_surely_splits =
      splits.size() > 1 && (has_matching_splits(splits) || std::ranges::any_of(splits, is_generic));
  for (const Path& other : folders_with_images(root)) {
    if (split_of(other) != nullptr) continue;
    if (!are_surely_splits) {
      fail(
          "{} could be a split, or a class like {}: name it as the data if it is a split, and "
          "rename it if not",
          splits.front().string(), other.string());
    }
    warn("{} is not train, valid or test, and is left out", other.string());
  }
}

[[noreturn]] void fail_without_labels(const Path& folder) {
  fail(
      "{} has no class folders with images in them, as in {}, and no table, such as train.csv, "
      "gives it labels. Masks go in a folder of their own, beside one of images",
      folder.string(), (folder / "cat" / "1.jpg").string());
}

/// Unpacking an archive into a folder of its own name leaves train/train.
Path without_doubling(const Path& folder) {
  const Path inner = folder / folder.filename();
  return subfolders(folder) == std::vector{inner} ? inner : folder;
}

/// Stanford Dogs keeps its classes in Images, beside folders that hold no pictures.
Path without_wrapping(const Path& root) {
  const std::vector<Path> folders = subfolders(root);
  const auto wrapper = std::ranges::find(
      folders, "images", [](const Path& folder) { return lowercase(folder.filename()); });
  if (wrapper == folders.end() || subfolders(*wrapper).empty()) return root;
  const auto has_none = [&](const Path& other) {
    return other == *wrapper || !holds_images(other);
  };
  return std::ranges::all_of(folders, has_none) ? without_wrapping(*wrapper) : root;
}

/// Some archives hold their classes twice: once at the top, and again in a folder beside them.
bool repeats_classes(const Path& folder, const std::vector<Path>& siblings) {
  const std::vector<Path> inner = folders_with_images(folder);
  const auto has_twin = [&](const Path& one) {
    return one.filename() != folder.filename() &&
           std::ranges::count(siblings, one.filename(), &Path::filename) > 0;
  };
  if (inner.size() < 2 || !std::ranges::all_of(inner, has_twin)) return false;
  for (const Path& image : list_images(folder)) {
    if (exists(folder.parent_path() / image.lexically_relative(folder))) continue;
    fail(
        "{} holds the same classes as the folder above it, with other images: merge them, or "
        "move one set away",
        folder.string());
  }
  return true;
}

/// Each class folder's images. A folder with none is not a class.
std::map<std::string, std::vector<Path>> list_classes(const Path& folder) {
  std::map<std::string, std::vector<Path>> classes;
  const std::vector<Path> folders = subfolders(folder);
  for (const Path& subfolder : folders) {
    if (repeats_classes(subfolder, folders)) {
      warn("{} repeats the classes beside it, and is left out", subfolder.string());
      continue;
    }
    const std::vector<Path> images = list_images(subfolder);
    if (images.empty()) {
      if (visible_entries(subfolder).empty()) continue;  // A run that has just begun, perhaps.
      warn("{} has no files with an image's extension, and is not a class", subfolder.string());
    } else if (!is_utf8(subfolder.filename())) {
      fail("the name of {} is not UTF-8, so it cannot name a class: rename it", subfolder.string());
    } else {
      std::ranges::copy(images, std::back_inserter(classes[usual_spelling(subfolder.filename())]));
    }
  }
  const auto loose = std::ranges::count_if(visible_entries(folder), has_image_extension);
  if (loose > 0 && !classes.empty()) {
    warn("{} images in {} are in no class folder, and are left out", loose, folder.string());
  }
  return classes;
}

void add_split(Dataset& data, Split split, const Path& folder) {
  if (!(data.*split).empty()) fail("{} repeats a split under another name", folder.string());
  const auto classes = list_classes(folder);
  if (classes.empty() && split == &Dataset::train) fail_without_labels(folder);
  if (classes.empty()) {
    warn("{} has no class folders with images in them, and is left out", folder.string());
  }
  const bool classes_are_fixed = !data.train.empty();
  for (const auto& [name, images] : classes) {
    const auto label =
        static_cast<int32_t>(std::ranges::find(data.classes, name) - data.classes.begin());
    if (label == std::ssize(data.classes)) {
      if (classes_are_fixed) {
        fail(
            "class '{}' is in {}, but has no training images: remove it, or name the training "
            "folder alone",
            name, folder.string());
      }
      data.classes.push_back(name);
    }
    for (const Path& image : images) (data.*split).push_back({label, image});
  }
}

}  // namespace

std::vector<Path> find_class_folders(const Path& folder) {
  const Path root = without_wrapping(folder);
  const std::vector<Path> splits = find_splits(root);
  if (splits.empty()) return folders_with_images(root);
  const bool has_training = std::ranges::count(splits, &Dataset::train, split_of) > 0;
  for (const Path& split : splits) {
    if (has_training && split_of(split) != &Dataset::train) continue;
    std::vector<Path> classes = folders_with_images(without_doubling(split));
    if (!classes.empty()) return classes;
  }
  return {};
}

Dataset read_class_folders(const Path& folder) {
  Dataset data;
  const Path root = without_wrapping(folder);
  const std::vector<Path> splits = find_splits(root);
  if (splits.empty()) {
    add_split(data, &Dataset::train, root);
  } else {
    check_other_folders(root, splits);
  }
  // Training comes first, as it decides the classes and their order.
  for (const Split split : {&Dataset::train, &Dataset::valid, &Dataset::test}) {
    for (const Path& subfolder : splits) {
      if (split_of(subfolder) == split) add_split(data, split, without_doubling(subfolder));
    }
  }
  if (data.classes.empty()) fail_without_labels(folder);
  return data;
}

}  // namespace fovea
