#include "data/sets/listing.h"

#include <algorithm>
#include <set>

#include "data/sets/run_outputs.h"
#include "data/support/text.h"
#include "tensor/error.h"

namespace fovea {
namespace {

std::vector<Path> unhidden_entries(const Path& folder) {
  std::error_code error;
  std::vector<Path> entries;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    if (!is_hidden(entry.path())) entries.push_back(entry.path());
  }
  if (error) fail("cannot list {}: {}", folder.string(), error.message());
  std::ranges::sort(entries);
  return entries;
}

struct ImageSearch {
  /// `above` are the real places of the folders on the way here. A link to one of them, or to what
  /// holds one, would never end.
  void add(const Path& folder, std::vector<Path> above = {}) {
    const Path place = canonical(folder);
    if (std::ranges::any_of(above, [&](const Path& other) { return is_within(other, place); }))
      return;
    above.push_back(place);
    for (const Path& entry : entries_of(folder)) {
      if (stops_at_first && !images.empty()) return;
      std::error_code ignored;  // A broken link is named when it is read.
      if (is_directory(entry, ignored)) {
        add(entry, above);
      } else if (has_image_extension(entry)) {
        images.push_back(entry);
      }
    }
  }

  std::vector<Path> (*entries_of)(const Path&) = visible_entries;
  bool stops_at_first = false;
  std::vector<Path> images = {};
};

}  // namespace

bool has_image_extension(const Path& file) {
  static const std::set<std::string> extensions{
      ".avif", ".bmp", ".gif", ".heic", ".heif", ".hif", ".jfif", ".jpe",  ".jpeg",
      ".jpg",  ".pgm", ".png", ".pnm",  ".ppm",  ".tga", ".tif",  ".tiff", ".webp"};
  return extensions.contains(lowercase(file.extension()));
}

bool is_hidden(const Path& entry) {
  const std::string name = entry.filename();
  return name.starts_with('.') || name == "__MACOSX";
}

std::vector<Path> visible_entries(const Path& folder) {
  std::vector<Path> entries = unhidden_entries(folder);
  std::erase_if(entries, is_run_output);
  return entries;
}

std::vector<Path> subfolders(const Path& folder) {
  std::vector<Path> folders = visible_entries(folder);
  std::erase_if(folders, [](const Path& entry) {
    std::error_code ignored;
    return !is_directory(entry, ignored);
  });
  return folders;
}

std::vector<Path> list_images(const Path& folder) {
  ImageSearch search{is_run_output(full_path(folder)) ? unhidden_entries : visible_entries};
  search.add(folder);
  return search.images;
}

bool holds_images(const Path& folder) {
  ImageSearch search{.stops_at_first = true};
  search.add(folder);
  return !search.images.empty();
}

bool is_within(const Path& path, const Path& folder) {
  const Path inside = path.lexically_relative(folder);
  return !inside.empty() && *inside.begin() != "..";
}

Path full_path(const Path& path) { return (absolute(path) / "").lexically_normal().parent_path(); }

}  // namespace fovea
