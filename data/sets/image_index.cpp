#include "data/sets/image_index.h"

#include <algorithm>

#include "data/sets/listing.h"
#include "data/support/text.h"

namespace fovea {
namespace {

/// Windows and macOS ignore case, so tables that were made there may.
std::string key_of(const Path& name) { return lowercase(usual_spelling(name.lexically_normal())); }

/// A spreadsheet drops the zeros that pad a number.
std::string without_padding(const std::string& name) {
  if (name.empty() || name.find_first_not_of("0123456789") != std::string::npos) return name;
  return name.substr(std::min(name.find_first_not_of('0'), name.size() - 1));
}

/// Keeps the images that pass a test, unless none does.
template <class Test>
void prefer(std::vector<Path>& images, const Test& test) {
  if (std::ranges::any_of(images, test))
    std::erase_if(images, [&](const Path& image) { return !test(image); });
}

}  // namespace

ImageIndex::ImageIndex(const Path& folder) : folder_(folder) {
  for (const Path& entry : visible_entries(folder)) {
    std::error_code ignored;
    for (const Path& image :
         is_directory(entry, ignored) ? list_images(entry) : std::vector{entry}) {
      if (!has_image_extension(image)) continue;
      for (const Path& name : {image.filename(), image.stem()})
        by_name_[without_padding(key_of(name))].push_back(image.lexically_normal());
    }
  }
}

std::vector<Path> ImageIndex::find(std::string name, const Path& table) const {
  const Path beside = folder_of(table);
  const bool is_table_inside = is_within(full_path(beside), full_path(folder_));
  for (const Path& start : {is_table_inside ? beside : folder_, folder_, beside}) {
    if (const Path file = file_at(start, name); !file.empty()) return {file};
  }
  std::ranges::replace(name, '\\', '/');  // As Windows writes paths.
  std::vector<Path> images = find_by_ending(name);
  if (images.size() < 2) return images;
  if (beside != folder_)
    prefer(images, [&](const Path& image) { return is_within(image, beside.lexically_normal()); });
  const Path last = Path(name).filename();
  prefer(images,
         [&](const Path& image) { return image.stem() == last || image.filename() == last; });
  prefer(images, [&](const Path& image) {
    return key_of(image.stem()) == key_of(last) || key_of(image.filename()) == key_of(last);
  });
  return images;
}

std::vector<Path> ImageIndex::find_by_ending(const Path& name) const {
  const auto found = by_name_.find(without_padding(key_of(name.filename())));
  if (found == by_name_.end()) return {};
  std::vector<Path> images = found->second;
  const std::string folders = key_of(name.lexically_normal().parent_path());
  if (folders.empty()) return images;
  std::erase_if(images, [&](const Path& image) {
    return !key_of(absolute(image).parent_path()).ends_with("/" + folders);
  });
  prefer(images, [&](const Path& image) {
    return key_of(image.parent_path()) == key_of(folder_ / folders);
  });
  return images;
}

Split ImageIndex::split_of(const Path& image) const {
  const Path folder = folder_.lexically_normal();
  if (!is_within(image, folder)) return nullptr;
  return split_on_path(image.lexically_relative(folder).parent_path());
}

Path file_at(const Path& folder, const Path& name) {
  std::error_code ignored;
  const Path file = folder / name;
  if (!is_regular_file(file, ignored)) return {};
  // After a link, ".." leads to the parent of its target, which the names alone do not show.
  const Path tidy = file.lexically_normal();
  return tidy == file || equivalent(tidy, file, ignored)
             ? tidy
             : canonical(folder_of(file)) / file.filename();
}

Path folder_of(const Path& file) { return file.has_parent_path() ? file.parent_path() : "."; }

}  // namespace fovea
