#include "data/sets/named_datasets.h"

#include <algorithm>

#include "data/network/download.h"
#include "tensor/support/partial.h"

namespace fovea {
namespace {

Path downloads_folder(const NamedDataset& dataset) {
  return cache_folder() / "downloads" / dataset.name;
}

/// The file may have been put there by hand, and then it has not been checked yet.
Path obtain(const NamedDataset& dataset, const DatasetFile& file) {
  Path path = downloads_folder(dataset) / file.name;
  const std::string site = environment("FOVEA_DATA_MIRROR", dataset.site);
  const std::string url = site + (site.ends_with('/') ? "" : "/") + file.name;
  if (exists(path) && sha256_of(path) != file.sha256) {
    fail("{} is not the file at {}, whose SHA-256 is {}: remove or replace it", path.string(), url,
         file.sha256);
  }
  download({url, path, file.sha256});
  return path;
}

void add_file(const NamedDataset& dataset, const DatasetFile& file, const Path& folder) {
  const Path path = obtain(dataset, file);
  if (file.is_archive) {
    fmt::print(stderr, "Unpacking {}\n", file.name);
    unpack(path, folder);
  } else {
    copy_file(path, folder / file.name);
  }
}

/// In a folder of this process's own. Of several that race, only the first can rename its folder,
/// since the name then belongs to one that is not empty.
void assemble(const NamedDataset& dataset, const Path& folder) {
  const PartialFolder partial(folder);
  if (is_directory(dataset.packaged)) {
    copy(dataset.packaged, partial.path());
  } else {
    for (const DatasetFile& file : dataset.files) {
      if (exists(folder)) return;
      add_file(dataset, file, partial.path());
    }
  }
  partial.move_into_place();
}

/// Only the finished files, since another process may be in the middle of a download.
void remove_downloads(const NamedDataset& dataset) {
  std::error_code ignored;
  for (const DatasetFile& file : dataset.files)
    remove(downloads_folder(dataset) / file.name, ignored);
  remove(downloads_folder(dataset), ignored);
}

}  // namespace

std::span<const NamedDataset> named_datasets() {
  static const std::vector<NamedDataset> all{
      {"fashion-mnist",
       "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com",
       {{"train-images-idx3-ubyte.gz",
         "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84"},
        {"train-labels-idx1-ubyte.gz",
         "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845"},
        {"t10k-images-idx3-ubyte.gz",
         "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073"},
        {"t10k-labels-idx1-ubyte.gz",
         "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5"}},
       {"T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag",
        "Ankle boot"},
       "/usr/share/datasets/fashion-mnist"},
      {"cifar10",
       "https://www.cs.toronto.edu/~kriz",
       {{"cifar-10-binary.tar.gz",
         "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd", /*is_archive=*/true}}},
      {"stanford-dogs",
       "http://vision.stanford.edu/aditya86/ImageNetDogs",
       {{"images.tar", "a443fc2f9a851aa1a7b8e4fa4af94b8459fce2c9f5a2f4dd4669cf9673a4ec58",
         /*is_archive=*/true}}},
  };
  return all;
}

const NamedDataset* find_named_dataset(std::string_view name) {
  const auto found = std::ranges::find(named_datasets(), name, &NamedDataset::name);
  return found == named_datasets().end() ? nullptr : &*found;
}

Path fetch_dataset(const NamedDataset& dataset) {
  Path folder = cache_folder() / "datasets" / dataset.name;
  remove_abandoned_partials(folder.parent_path());
  remove_abandoned_partials(downloads_folder(dataset));
  if (exists(folder)) return folder;
  const FolderLock lock(folder.parent_path());
  lock.lock();  // It only saves work: all that follows is right without it.
  if (exists(folder)) return folder;
  try {
    assemble(dataset, folder);
  } catch (const std::runtime_error&) {
    if (!exists(folder)) throw;  // Otherwise another process won, and its result serves.
  }
  remove_downloads(dataset);
  return folder;
}

Path locate_dataset(const NamedDataset& dataset) {
  return is_directory(dataset.packaged) ? dataset.packaged : fetch_dataset(dataset);
}

}  // namespace fovea
