#include "data/images/likeness.h"

#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "data/resize.h"

namespace fovea {
namespace {

constexpr int kPatchSide = 14;
using Patch = std::array<float, size_t{kPatchSide} * kPatchSide>;

/// A square of the grid, with a mean of 0 and a norm of 1. `share` is its part of each side.
Patch patch_of(const Image& grid, float top, float left, float share) {
  const BilinearSampler<float, 1> sampler(grid);
  const auto place = [&](float start, int cell) {
    return kLikenessSide * (start + share * (static_cast<float>(cell) + 0.5F) / kPatchSide) - 0.5F;
  };
  Patch patch{};
  for (int i = 0; i < std::ssize(patch); ++i)
    sampler.sample(place(top, i / kPatchSide), place(left, i % kPatchSide), &patch[i]);
  const float mean = std::reduce(patch.begin(), patch.end()) / patch.size();
  for (float& value : patch) value -= mean;
  const float norm =
      std::sqrt(std::transform_reduce(patch.begin(), patch.end(), patch.begin(), 1e-9F));
  for (float& value : patch) value /= norm;
  return patch;
}

/// Of all of `part` with any square of `whole`.
float best_correlation(const Image& part, const Image& whole) {
  constexpr float kStep = 0.04F;
  constexpr int kMostCut = 6;
  const Patch wanted = patch_of(part, 0, 0, 1);
  Patch mirrored = wanted;
  for (ptrdiff_t row = 0; row < kPatchSide; ++row)
    std::ranges::reverse(std::span(mirrored).subspan(row * kPatchSide, kPatchSide));
  float best = -1;
  for (int cut = 0; cut <= kMostCut; ++cut) {
    for (int corner = 0; corner < (cut + 1) * (cut + 1); ++corner) {
      const auto steps = [](int count) { return kStep * static_cast<float>(count); };
      const Patch found =
          patch_of(whole, steps(corner / (cut + 1)), steps(corner % (cut + 1)), 1 - steps(cut));
      for (const Patch* other : {&wanted, &std::as_const(mirrored)})
        best =
            std::max(best, std::transform_reduce(found.begin(), found.end(), other->begin(), 0.0F));
    }
  }
  return best;
}

Image grid_of(std::span<const float> values) {
  Image grid(kLikenessSide, kLikenessSide, 1, Depth::F32);
  std::ranges::copy(values, grid.values<float>().begin());
  return grid;
}

}  // namespace

double likeness(std::span<const float> first, std::span<const float> second) {
  const Image a = grid_of(first);
  const Image b = grid_of(second);
  return std::max(best_correlation(a, b), best_correlation(b, a));
}

}  // namespace fovea
