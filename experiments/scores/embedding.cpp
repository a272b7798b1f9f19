#include "experiments/embedding.h"

#include <algorithm>
#include <set>

#include "autograd/ops.h"
#include "data/images/likeness.h"
#include "kernels/runtime/parallel.h"
#include "tensor/error.h"

namespace fovea {
namespace {

std::vector<Neighbour> most_similar(std::span<const float> similarities, int64_t own_row,
                                    int64_t count) {
  std::vector<Neighbour> best;
  for (int64_t row = 0; row < std::ssize(similarities); ++row) {
    const double similarity = similarities[row];
    if (row == own_row || (std::ssize(best) == count && similarity <= best.back().similarity))
      continue;
    best.insert(std::ranges::upper_bound(best, similarity, std::greater(), &Neighbour::similarity),
                {row, similarity});
    if (std::ssize(best) > count) best.pop_back();
  }
  return best;
}

}  // namespace

std::vector<std::vector<Neighbour>> nearest_neighbours(const Tensor& features, int64_t count,
                                                       Device device) {
  constexpr int64_t kRowsAtOnce = 512;  // All pairs at once might not fit in memory.
  const Variable rows = features.to(device);
  const Tensor units = (rows / sqrt(sum(square(rows), {1}, /*keep_axes=*/true) + 1e-20F)).value();
  std::vector<std::vector<Neighbour>> neighbours(units.dim(0));
  for (int64_t first = 0; first < units.dim(0) && count > 0; first += kRowsAtOnce) {
    const Tensor block =
        dense(units.rows(first, std::min(kRowsAtOnce, units.dim(0) - first)), units)
            .value()
            .to(Device::Cpu);
    parallel_for(block.dim(0), [&](int64_t i) {
      neighbours[first + i] = most_similar(block.rows(i, 1).values(), first + i, count);
    });
  }
  return neighbours;
}

Tensor sketches_of(const Tensor& images) {
  return mean(adaptive_avg_pool(images, kLikenessSide), {3}).value().reshape({images.dim(0), -1});
}

std::vector<NearCopy> near_copies(const std::vector<std::vector<Neighbour>>& neighbours,
                                  const Tensor& sketches, double least_likeness) {
  std::set<std::pair<int64_t, int64_t>> pairs;
  for (int64_t i = 0; i < std::ssize(neighbours); ++i) {
    for (const Neighbour& other : neighbours[i]) pairs.insert(std::minmax(i, other.row));
  }
  std::vector<NearCopy> copies;
  copies.reserve(pairs.size());
  for (const auto& [first, second] : pairs) copies.push_back({first, second, 0});
  parallel_for(std::ssize(copies), [&](int64_t i) {
    copies[i].likeness = likeness(sketches.rows(copies[i].first, 1).values(),
                                  sketches.rows(copies[i].second, 1).values());
  });
  std::erase_if(copies, [&](const NearCopy& pair) { return pair.likeness < least_likeness; });
  std::ranges::sort(copies, {}, [](const NearCopy& pair) {
    return std::tuple(-pair.likeness, pair.first, pair.second);
  });
  return copies;
}

void save_npy(const Path& file, const Tensor& rows) {
  // Version 1.0: the magic string, the header's length in two bytes, and a header that is padded so
  // that the values start at a multiple of 64.
  constexpr std::string_view kStart("\x93NUMPY\x01\x00\x76\x00", 10);
  const std::string header = fmt::format(
      "{:<117}\n", fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {}), }}",
                               rows.dim(0), rows.dim(1)));
  write_file(file,
             {kStart, header, {reinterpret_cast<const char*>(rows.values().data()), rows.bytes()}});
}

}  // namespace fovea
