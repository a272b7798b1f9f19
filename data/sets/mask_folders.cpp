// Data sets for segmentation: a folder of images beside a folder of masks.
#include <algorithm>
#include <map>
#include <set>

#include "data/sets/formats.h"
#include "data/support/text.h"
#include "tensor/error.h"

namespace fovea {
namespace {

struct FolderPair {
  Path images;
  Path masks;
};

/// Its words, but for one that names a split: "masks" for "train_masks".
std::string role_of(const Path& folder) {
  std::string role;
  for (const std::string& word : words_of(folder.filename())) {
    if (split_named(word) == nullptr) role += word;
  }
  return role;
}

bool is_for_masks(const Path& folder) {
  static const std::set<std::string> roles{"mask",
                                           "masks",
                                           "label",
                                           "labels",
                                           "gt",
                                           "annotations",
                                           "annotation",
                                           "groundtruth",
                                           "trimaps",
                                           "segmentations",
                                           "segmentationclass"};
  return roles.contains(role_of(folder)) && holds_images(folder);
}

bool is_for_photos(const Path& folder) {
  static const std::set<std::string> roles{"image", "images",     "img",
                                           "imgs",  "jpegimages", "photos"};
  const std::string role = role_of(folder);
  return roles.contains(role) || (role.empty() && split_named(folder.filename()) != nullptr);
}

/// In the folder itself, or in its split folders.
std::vector<FolderPair> find_folder_pairs(const Path& root, bool looks_in_splits = true) {
  std::vector<FolderPair> pairs;
  const std::vector<Path> folders = subfolders(root);
  for (const Path& images : folders) {
    const Split split = split_named(images.filename());
    std::vector<Path> masks;
    if (is_for_photos(images) && holds_images(images)) {
      std::ranges::copy_if(folders, std::back_inserter(masks), [&](const Path& other) {
        return split_named(other.filename()) == split && is_for_masks(other);
      });
    }
    if (masks.size() > 1)
      fail("the masks could be in {} or in {}: move one away", masks[0].string(),
           masks[1].string());
    if (!masks.empty()) {
      pairs.push_back({images, masks.front()});
    } else if (split != nullptr && looks_in_splits) {
      std::ranges::copy(find_folder_pairs(images, false), std::back_inserter(pairs));
    }
  }
  return pairs;
}

/// Finds an image's mask by its name, which may have an ending such as _mask or .png after it.
class MaskIndex {
 public:
  explicit MaskIndex(const FolderPair& pair) : pair_(pair) {
    for (const Path& mask : list_images(pair.masks)) {
      const std::string stem = case_folded(usual_spelling(mask.stem()));
      by_name_[stem].push_back(mask);
      const size_t ending = stem.find_last_of("_-.");
      if (ending != std::string::npos && !words_of(stem.substr(ending)).empty())
        by_start_[stem.substr(0, ending)].push_back(mask);
    }
  }

  /// Empty if there is none.
  Path mask_of(const Path& image) {
    const std::string stem = case_folded(usual_spelling(image.stem()));
    std::vector<Path> masks = by_name_[stem].empty() ? by_start_[stem] : by_name_[stem];
    const Path place = image.lexically_relative(pair_.images).parent_path();
    const auto is_elsewhere = [&](const Path& mask) {
      return mask.lexically_relative(pair_.masks).parent_path() != place;
    };
    if (!std::ranges::all_of(masks, is_elsewhere)) std::erase_if(masks, is_elsewhere);
    if (masks.size() > 1)
      fail("the mask of {} could be {} or {}", image.string(), masks[0].string(),
           masks[1].string());
    return masks.empty() ? Path() : masks.front();
  }

 private:
  FolderPair pair_;
  std::map<std::string, std::vector<Path>> by_name_;
  std::map<std::string, std::vector<Path>> by_start_;
};

void add_pair(Dataset& data, const FolderPair& pair, const Path& root) {
  MaskIndex masks(pair);
  std::map<Path, std::vector<Path>> images_by_mask;
  for (const Path& image : list_images(pair.images))
    images_by_mask[masks.mask_of(image)].push_back(image);
  for (auto& [mask, images] : images_by_mask) {
    if (mask.empty()) {
      warn("{} images have no mask in {}, and are left out; the first is {}", images.size(),
           pair.masks.string(), images.front().string());
      continue;
    }
    // A test folder may reuse the names of the training images, and have no masks.
    const Split of_mask = split_on_path(mask.lexically_relative(root).parent_path());
    const auto split_of_image = [&](const Path& image) {
      return split_on_path(image.lexically_relative(root).parent_path());
    };
    if (of_mask != nullptr)
      std::erase_if(images, [&](const Path& image) { return split_of_image(image) != of_mask; });
    if (images.size() > 1)
      fail("{} could be the mask of {} or of {}", mask.string(), images[0].string(),
           images[1].string());
    for (const Path& image : images) {
      const Split split = split_of_image(image);
      (split != nullptr ? data.*split : data.train)
          .push_back(
              {.label = 0, .file = image, .mask = std::make_shared<SampleMask>(SampleMask{mask})});
    }
  }
}

}  // namespace

bool has_mask_folders(const Path& folder) { return !find_folder_pairs(folder).empty(); }

Dataset read_mask_folders(const Path& folder, const DataOptions& options) {
  Dataset data;
  for (const FolderPair& pair : find_folder_pairs(folder)) add_pair(data, pair, folder);
  if (data.train.empty() && data.valid.empty() && data.test.empty())
    fail("{} has no images with masks, as {} and {} would be", folder.string(),
         (folder / "images/1.jpg").string(), (folder / "masks/1.png").string());
  survey_masks(data, folder, options);
  return data;
}

}  // namespace fovea
