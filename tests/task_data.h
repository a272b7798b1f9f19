// Small data sets that a network can learn in seconds, for the tasks other than classification.
#pragma once

#include "tests/support.h"

namespace fovea::test {

/// Noise in which each of red, green and blue is there or not. labels.csv lists those that are.
void write_tinted_images(const Path& folder, int count, uint64_t seed);

/// Noise of some brightness. labels.csv gives that as a `price` from 1,000 to 2,000.
void write_priced_images(const Path& folder, int count, uint64_t seed);

/// FOLDER/images of 16x16 noise with a red and a blue square, and FOLDER/masks with 1 and 2 for
/// those. The first row of each mask is 255.
void write_squares_and_masks(const Path& folder, int count, uint64_t seed);

/// One of the three, by the task's name.
void write_task_data(const std::string& task, const Path& folder, int count, uint64_t seed);

}  // namespace fovea::test
