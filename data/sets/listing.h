// What a folder holds, without what operating systems and Fovea's own runs leave there.
#pragma once

#include "tensor/support/files.h"

namespace fovea {

/// Formats that cannot be decoded are listed too, so that they are reported, not silently missed.
bool has_image_extension(const Path& file);

/// Whether an operating system would keep it out of sight, or left it behind.
bool is_hidden(const Path& entry);

/// A folder's entries, sorted, without hidden ones and those that a run wrote.
std::vector<Path> visible_entries(const Path& folder);
std::vector<Path> subfolders(const Path& folder);

/// The image files in and below a folder, sorted. A run's pictures are among them only if the
/// folder is itself a run's.
std::vector<Path> list_images(const Path& folder);

/// Whether any image but a run's lies in or below a folder.
bool holds_images(const Path& folder);

/// Whether a path is `folder` or lies below it, going by the names alone.
bool is_within(const Path& path, const Path& folder);

/// Absolute and without a separator at its end, so that even "." has a name and a parent.
Path full_path(const Path& path);

}  // namespace fovea
