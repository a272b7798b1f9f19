// Files from the Hugging Face hub, kept in Fovea's cache. See docs/pretrained.md.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tensor/files.h"

namespace fovea {

struct HubFile {
  std::string name;
  bool has_sha256 = false;  ///< Large files do; the hub keeps small ones in git.
  std::function<void(const Path&)> check = nullptr;
};

/// Downloads, in order, those files of ORG/NAME that the cache lacks, and returns their folder.
Path fetch_from_hub(const std::string& repository, const std::vector<HubFile>& files);

}  // namespace fovea
