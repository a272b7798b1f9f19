// The pass over a data set before training or evaluation.
#pragma once

#include <functional>

#include "data/dataset.h"
#include "data/loading/preprocessing.h"
#include "data/sets/survey.h"

namespace fovea {

/// $FOVEA_IMAGE_CACHE_MB, or else 2 GiB or a quarter of the free memory, whichever is less.
int64_t image_cache_bytes();

/// Reads each sample, in parallel. Those for which `read` throws an Error are named in a warning
/// and removed; it returns their number.
int64_t drop_unreadable(Samples& samples, const std::function<void(Sample&)>& read);

/// Decodes every image once, and drops the unreadable, so that the run equals one without them.
/// The rest are fitted, and kept in memory as far as `cache_bytes` allows.
int64_t prepare_images(Dataset& data, const Preprocessing& preprocessing,
                       int64_t cache_bytes = image_cache_bytes());

/// A prepared sample's image, from memory or from its file.
Image fitted_image(const Sample& sample, const Preprocessing& preprocessing);

/// A prepared sample's mask at the input's size, from memory or from its file.
Image fitted_mask(const Sample& sample, Size2 size, const MaskCoding& coding);

/// Sets a regression's mean and deviation to those of the training numbers.
void measure_targets(Dataset& data);

/// Sets the mean and deviation to those of prepared samples; of 10,000 evenly spread, if many.
void measure_statistics(const Samples& samples, Preprocessing& preprocessing);

}  // namespace fovea
