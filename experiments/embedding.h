// Pictures as vectors of a backbone's features, in which pictures that look alike lie close.
#pragma once

#include "tensor/support/files.h"
#include "tensor/tensor.h"

namespace fovea {

struct Neighbour {
  int64_t row;
  double similarity;  ///< The cosine of the angle between the two vectors.
};

/// For each row of [pictures, features] on the CPU, the `count` most similar others, nearest first.
/// It compares all pairs.
std::vector<std::vector<Neighbour>> nearest_neighbours(const Tensor& features, int64_t count,
                                                       Device device = Device::Cpu);

/// In NumPy's .npy format.
void save_npy(const Path& file, const Tensor& rows);

}  // namespace fovea
