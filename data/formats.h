// The layouts that open_dataset() tells apart. See docs/data.md.
#pragma once

#include "data/dataset.h"

namespace fovea {

/// FOLDER/CLASS/image.jpg, or the same under train, valid and test.
Dataset read_class_folders(const Path& folder);

/// Formats that cannot be decoded are listed too, so that they are reported, not silently missed.
bool has_image_extension(const Path& file);

/// The image files in and below a folder, sorted, without what operating systems leave there.
std::vector<Path> list_images(const Path& folder);

/// A table with a column of images, which are in or below `image_folder`, one of labels, and
/// perhaps one of splits.
Dataset read_labels_file(const Path& file, const Path& image_folder);
/// The text of such a table, for samples that have files.
std::string labels_table(const Dataset& data);

/// data_batch_N.bin and test_batch.bin.
bool is_cifar_folder(const Path& folder);
Dataset read_cifar_folder(const Path& folder);

/// MNIST's format: train-images-idx3-ubyte and its companions, gzipped or not.
bool is_idx_folder(const Path& folder);
Dataset read_idx_folder(const Path& folder);

/// A folder's entries, sorted, without hidden ones.
std::vector<Path> visible_entries(const Path& folder);

using Split = Samples Dataset::*;
/// By any word of the name, so that "training_set" and "seg_test" count. Null if it is no split.
Split split_named(const std::string& name);

}  // namespace fovea
