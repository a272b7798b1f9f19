// What the name of a folder or a table says about its part in a data set.
#pragma once

#include "data/dataset.h"

namespace fovea {

using Split = Samples Dataset::*;

/// By any word of the name, so that "seg_test" and "trainLabels" count. Null if it is no split.
Split split_named(const std::string& name);

/// "train", "valid" or "test", and an empty name for null.
std::string_view name_of(Split split);

/// The split of the first folder on a relative path that names one.
Split split_on_path(const Path& folders);

/// The words that are particular to this data set:
/// "cat" for "cat_images", and none for "train_set".
std::string subject_of(const std::string& name);

/// Whether a name has words, but no subject, as "train", "images_2" and "trainLabels" have.
bool is_generic_name(const std::string& name);

}  // namespace fovea
