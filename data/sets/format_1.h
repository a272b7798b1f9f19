// A checkpoint knows its data by a checksum, so a run whose checkpoint has format 1 can go on only
// with the images and the split that it began with. These functions rebuild them.
#pragma once

#include "data/dataset.h"

namespace fovea::format_1 {

/// Names and drops the files that such a run skipped, and returns their number. The rest all give
/// 8-bit colours or 16 unsigned bits, as they did then.
int64_t keep_its_images(Dataset& data);

/// Such a run did not look for copies.
void hold_out_validation(Dataset& data, double fraction, uint64_t seed);

}  // namespace fovea::format_1
