#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include "data/formats.h"
#include "data/text.h"
#include "tensor/error.h"

namespace fovea {
namespace {

/// `above` are the real places of the folders on the way here. A link to one of them, or to what
/// holds one, would never end.
void add_images(const Path& folder, std::vector<Path> above, std::vector<Path>& images) {
  const Path place = canonical(folder);
  const auto is_inside = [&](const Path& other) {
    return *other.lexically_relative(place).begin() != "..";
  };
  if (std::ranges::any_of(above, is_inside)) return;
  above.push_back(place);
  for (const Path& entry : visible_entries(folder)) {
    std::error_code ignored;  // A broken link is named when it is read.
    if (is_directory(entry, ignored)) {
      add_images(entry, above, images);
    } else if (has_image_extension(entry)) {
      images.push_back(entry);
    }
  }
}

std::vector<Path> subfolders(const Path& folder) {
  std::vector<Path> folders = visible_entries(folder);
  std::erase_if(folders, [](const Path& entry) { return !is_directory(entry); });
  return folders;
}

Split split_of(const Path& folder) { return split_named(folder.filename()); }

/// The split folders; none if the subfolders are classes, one of which may well be called "train".
std::vector<Path> find_splits(const Path& root) {
  std::vector<Path> splits;
  std::vector<Path> others;
  for (const Path& folder : subfolders(root)) {
    (split_of(folder) != nullptr ? splits : others).push_back(folder);
  }
  const auto holds_classes = [](const Path& folder) { return !subfolders(folder).empty(); };
  const bool is_train_and_test =
      others.empty() && splits.size() > 1 && split_of(splits.front()) != split_of(splits.back());
  if (!is_train_and_test && std::ranges::none_of(splits, holds_classes)) return {};

  std::erase_if(others, [](const Path& folder) { return list_images(folder).empty(); });
  if (splits.size() == 1 && !others.empty()) {
    fail(
        "{} could be a split, or a class like {}: name it as the data if it is a split, and rename "
        "it if not",
        splits.front().string(), others.front().string());
  }
  for (const Path& other : others) {
    warn("{} is not train, valid or test, and is left out", other.string());
  }
  return splits;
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
    return other == *wrapper || list_images(other).empty();
  };
  return std::ranges::all_of(folders, has_none) ? without_wrapping(*wrapper) : root;
}

/// Each class folder's images. A folder with none is not a class.
std::map<std::string, std::vector<Path>> list_classes(const Path& folder) {
  std::map<std::string, std::vector<Path>> classes;
  for (const Path& subfolder : subfolders(folder)) {
    const std::vector<Path> images = list_images(subfolder);
    if (images.empty()) {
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
  if (classes.empty() && split == &Dataset::train) {
    fail("{} has no class folders with images in them, as in {}", folder.string(),
         (folder / "cat" / "1.jpg").string());
  }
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

bool has_image_extension(const Path& file) {
  static const std::set<std::string> extensions{
      ".avif", ".bmp", ".gif", ".heic", ".heif", ".hif", ".jfif", ".jpe",  ".jpeg",
      ".jpg",  ".pgm", ".png", ".pnm",  ".ppm",  ".tga", ".tif",  ".tiff", ".webp"};
  return extensions.contains(lowercase(file.extension()));
}

Split split_named(const std::string& name) {
  std::string letters = lowercase(name);
  std::ranges::replace_if(letters, [](char letter) { return letter < 'a' || letter > 'z'; }, ' ');
  std::istringstream words(letters);
  for (std::string word; words >> word;) {
    if (word == "train" || word == "training") return &Dataset::train;
    if (word == "valid" || word == "val" || word == "validation" || word == "dev") {
      return &Dataset::valid;
    }
    if (word == "test" || word == "testing") return &Dataset::test;
  }
  return nullptr;
}

std::vector<Path> visible_entries(const Path& folder) {
  std::error_code error;
  std::vector<Path> entries;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with('.') && name != "__MACOSX") entries.push_back(entry.path());
  }
  if (error) fail("cannot list {}: {}", folder.string(), error.message());
  std::ranges::sort(entries);
  return entries;
}

std::vector<Path> list_images(const Path& folder) {
  std::vector<Path> images;
  add_images(folder, {}, images);
  return images;
}

Dataset read_class_folders(const Path& folder) {
  Dataset data;
  const Path root = without_wrapping(folder);
  const std::vector<Path> splits = find_splits(root);
  if (splits.empty()) add_split(data, &Dataset::train, root);
  // Training comes first, as it decides the classes and their order.
  for (const Split split : {&Dataset::train, &Dataset::valid, &Dataset::test}) {
    for (const Path& subfolder : splits) {
      if (split_of(subfolder) == split) add_split(data, split, without_doubling(subfolder));
    }
  }
  if (data.classes.empty()) fail("{} has no class folders with images in them", folder.string());
  return data;
}

}  // namespace fovea
