// The data sets that `--data` knows by name.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "tensor/support/files.h"

namespace fovea {

struct DatasetFile {
  std::string name;
  std::string sha256;
  bool is_archive = false;
};

struct NamedDataset {
  std::string name;
  std::string site;  ///< The folder's URL. $FOVEA_DATA_MIRROR takes its place.
  std::vector<DatasetFile> files;
  std::vector<std::string> classes = {};  ///< Where the files have only numbers.
  Path packaged = {};                     ///< Where Debian's package puts the same files.
};

std::span<const NamedDataset> named_datasets();
/// Null if there is none of that name.
const NamedDataset* find_named_dataset(std::string_view name);

/// Its folder in the cache, which is first filled if it is missing. It appears whole or not at all.
Path fetch_dataset(const NamedDataset& dataset);

/// The packaged copy if there is one, and else the cache's.
Path locate_dataset(const NamedDataset& dataset);

}  // namespace fovea
