// Files from the Hugging Face hub, kept in Fovea's cache. See docs/pretrained.md.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tensor/support/files.h"

namespace fovea {

struct HubFile {
  std::string name;
  bool has_sha256 = false;  ///< Large files do; the hub keeps small ones in git.
  std::function<void(const Path&)> check = nullptr;
  /// Given for all files, these pin the repository's default weights to the commit that is named.
  std::string pinned_sha256 = {};
  /// Files that a repository may have in its place, to name in the error.
  std::vector<std::string> other_formats = {};
};

/// Whether files in huggingface_hub's cache are used where they lie, or copied to Fovea's.
enum class StandardCache : uint8_t { Borrow, Copy };

/// A folder that has these files of ORG/NAME[@REVISION], all from one commit. Those that no cache
/// has are downloaded, in order. Throws a DownloadError if they cannot be had.
Path fetch_from_hub(const std::string& repository, const std::vector<HubFile>& files,
                    StandardCache standard_cache = StandardCache::Borrow);

}  // namespace fovea
