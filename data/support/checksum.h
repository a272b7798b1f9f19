// Short texts that change whenever the data does, so that a resumed run can tell.
#pragma once

#include <string>
#include "data/dataset.h"
#include "tensor/safetensors.h"

namespace fovea {

/// Such as "450 with checksum 1c291ca3". It covers contents,
/// labels and order, but not where files lie.
std::string describe_exactly(const Samples& samples);
std::string describe_exactly(const NamedTensors& tensors);

}  // namespace fovea
