// The layouts that open_dataset() tells apart. See docs/layouts.md.
#pragma once

#include <optional>

#include "data/dataset.h"
#include "data/sets/listing.h"
#include "data/sets/split_names.h"

namespace fovea {

/// FOLDER/CLASS/image.jpg, or the same under train, valid and test.
Dataset read_class_folders(const Path& folder);
/// The folders that it would take for the classes. There are none where the images lie loose.
std::vector<Path> find_class_folders(const Path& folder);

/// One table with a column of images, one of labels, and perhaps one of splits.
Dataset read_labels_file(const Path& file, const DataOptions& options = {});
/// Empty unless tables in or beside the folder hold its labels.
std::optional<Dataset> read_folder_with_tables(const Path& folder, const DataOptions& options = {});
/// The text of a table that will be saved in `folder`, for samples that have files.
std::string labels_table(const Dataset& data, const Path& folder);

/// FOLDER/images/1.jpg and FOLDER/masks/1.png, with splits above or below those two.
bool has_mask_folders(const Path& folder);
Dataset read_mask_folders(const Path& folder, const DataOptions& options);
/// Reads every sample's mask, and sets the classes and the targets. `folder` may list their names.
void survey_masks(Dataset& data, const Path& folder, const DataOptions& options);

/// data_batch_N.bin and test_batch.bin.
bool is_cifar_folder(const Path& folder);
Dataset read_cifar_folder(const Path& folder);

/// MNIST's format: train-images-idx3-ubyte and its companions, gzipped or not.
bool is_idx_folder(const Path& folder);
Dataset read_idx_folder(const Path& folder);

}  // namespace fovea
