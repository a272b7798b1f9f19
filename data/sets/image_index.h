#pragma once

#include <map>

#include "data/sets/split_names.h"

namespace fovea {

/// Finds the images in and below a folder by path or bare name, with or without the extension.
class ImageIndex {
 public:
  explicit ImageIndex(const Path& folder);

  /// Every image that a table's cell could mean.
  std::vector<Path> find(std::string name, const Path& table) const;

  /// The split that an image's folders name, if any.
  Split split_of(const Path& image) const;

  const Path& folder() const { return folder_; }

 private:
  std::vector<Path> find_by_ending(const Path& name) const;

  Path folder_;
  std::map<std::string, std::vector<Path>> by_name_;
};

/// The file at a path that starts in a folder, or an empty path if there is none.
Path file_at(const Path& folder, const Path& name);

/// The folder that a file is in: "." for a bare name.
Path folder_of(const Path& file);

}  // namespace fovea
