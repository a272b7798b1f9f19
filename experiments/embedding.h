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

/// A row of coarse brightnesses for each of a standardised batch's pictures, for near_copies().
Tensor sketches_of(const Tensor& images);

struct NearCopy {
  int64_t first;
  int64_t second;
  double likeness;  ///< As in data/images/likeness.h.
};

/// The pairs of neighbours whose pixels agree too, surest first. Features alone would not do, as
/// two dogs of one breed can lie closer than a photo and its crop.
std::vector<NearCopy> near_copies(const std::vector<std::vector<Neighbour>>& neighbours,
                                  const Tensor& sketches, double least_likeness);

/// In NumPy's .npy format.
void save_npy(const Path& file, const Tensor& rows);

}  // namespace fovea
