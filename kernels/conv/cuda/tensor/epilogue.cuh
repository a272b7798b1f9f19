// What is done to the results of the forward pass and the data gradient as they are stored. Many
// 1x1 layers have only a few stages to multiply, so this is much of their time. It has a path of
// its own for each kind of work, and a block tests once which it needs.
#pragma once

#include "kernels/conv/cuda/tensor/results.cuh"
#include "kernels/ops/batchnorm/cuda/merge.cuh"

namespace fovea::kernels {
inline namespace FOVEA_GPU {

/// Its untyped pointers are to the storage type T. A tile's rows are one slice of batchnorm's sums.
struct Epilogue {
  /// The fastest path: a whole tile of a dense tensor, with nothing to add.
  template <class Tile>
  __device__ bool is_plain(const Tile& tile) const {
    return has_vectors && is_dense && tile.is_inside(pixels, channels) && bias == nullptr &&
           residual == nullptr && activation.is_identity();
  }

  /// The same for a data gradient, which never has a bias or an activation.
  template <class Tile>
  __device__ bool is_plain_gradient(const Tile& tile) const {
    return has_vectors && is_dense && tile.is_inside(pixels, channels) && residual == nullptr;
  }

  template <class T, class Tile>
  __device__ void store_plain(const Tile& tile) const {
    const Share<Tile, kVector<T>> mine{tile};
    T* first = static_cast<T*>(out) + (mine.row(0) * channels + mine.column());
#pragma unroll
    for (int pass = 0; pass < mine.kPasses; ++pass)
      mine.load(pass).store(first + static_cast<int64_t>(pass * mine.kDown) * channels);
  }

  /// The same, for a batchnorm that follows. Measuring here saves it a pass over the tensor.
  template <class T, class Tile>
  __device__ void store_and_measure(const Tile& tile) const {
    const Share<Tile, kVector<T>> mine{tile};
    T* to = static_cast<T*>(out) + (mine.row(0) * channels + mine.column());
    const Pack<kVector<T>> pivot = mine.load_first_row().template rounded<T>();
    Sums<kVector<T>, 2> sums{};
#pragma unroll 4
    for (int pass = 0; pass < mine.kPasses; ++pass, to += mine.kDown * channels)
      add_moments(sums, mine.load(pass).store(to), pivot);
    store_moments(mine, sums, pivot);
  }

  /// Any tile, with any of the bias, residual, activation and moments.
  template <class T, int kWidth, class Tile>
  __device__ void store_fused(const Tile& tile) const {
    using Values = Pack<kWidth>;
    const Share<Tile, kWidth> mine{tile};
    const bool has_column = mine.column() < channels;
    const Values shift =
        bias != nullptr && has_column ? Values::load(bias + mine.column()) : Values{};
    Values pivot{};
    if (moments != nullptr && has_column) {
      const int first = offset_of(tile.first_row) + mine.column();
      const Values added =
          residual != nullptr ? Values::load(static_cast<const T*>(residual) + first) : Values{};
      pivot = finish(mine.load_first_row(), shift, added).template rounded<T>();
    }
    Sums<kWidth, 2> sums{};
    const T* const inputs[] = {static_cast<const T*>(residual)};
    for_each_row<T>(mine, inputs, [&](T* to, const Values& values, const auto& read) {
      const Values stored = finish(values, shift, read[0]).store(to);
      if (moments != nullptr) add_moments(sums, stored, pivot);
    });
    if (moments != nullptr) store_moments(mine, sums, pivot);
  }

  /// Any tile of a data gradient, which at a join is added to the gradient that is there.
  template <class T, class Tile>
  __device__ void store_added(const Tile& tile) const {
    using Values = Pack<kVector<T>>;
    const T* const inputs[] = {static_cast<const T*>(residual)};
    for_each_row<T>(Share<Tile, kVector<T>>{tile}, inputs,
                    [](T* to, Values values, const auto& read) { (values += read[0]).store(to); });
  }

  /// For a batchnorm that comes before, in the data gradient; see BatchNormSums.
  template <class T, class Tile>
  __device__ void store_for_batchnorm(const Tile& tile) const {
    using Values = Pack<kVector<T>>;
    const Share<Tile, kVector<T>> mine{tile};
    const Normaliser<kVector<T>> normaliser(norm, min(mine.column(), channels - kVector<T>));
    Sums<kVector<T>, 3> sums{};
    const T* const inputs[] = {static_cast<const T*>(residual), static_cast<const T*>(norm_x),
                               static_cast<const T*>(norm_y)};
    for_each_row<T>(mine, inputs, [&](T* to, Values dy, const auto& read) {
      dy += read[0];
      const Values x = read[1];
      normaliser.add_gradients(sums, dy, x, norm_y != nullptr ? read[2] : normaliser.z(x))
          .store(to);
    });
    GradientSums* slice = gradient_sums + int64_t{tile.first_row / Tile::kRows} * channels;
    mine.add_down_columns(sums, channels,
                          [&](int channel, const Pack<4>& totals) { slice[channel] = totals; });
  }

  template <int kWidth>
  __device__ Pack<kWidth> finish(Pack<kWidth> values, const Pack<kWidth>& shift,
                                 const Pack<kWidth>& added) const {
#pragma unroll
    for (int i = 0; i < kWidth; ++i) values[i] = values[i] + shift[i] + added[i];
    return activated(values, activation);
  }

  __device__ int offset_of(int pixel) const {
    if (is_dense) return pixel * channels;
    const Index3 at = pixel_extents.unravel(pixel);
    return view.index(at.outer, at.middle, at.inner, 0);
  }

  /// Calls visit(address, results, the inputs' values there) for this thread's rows. A
  /// batch of rows is loaded before any is used, so that the thread
  /// waits for memory once a batch.
  template <class T, class Tile, int kWidth, int kInputs, class Visit>
  __device__ void for_each_row(const Share<Tile, kWidth>& mine, const T* const (&inputs)[kInputs],
                               Visit visit) const {
    constexpr int kBatch = Tile::kBatch;
    if (mine.column() >= channels) return;
#pragma unroll 1
    for (int first = 0; first < mine.kPasses && mine.row(first) < pixels; first += kBatch) {
      int offsets[kBatch];
      Loaded<T, kWidth, kInputs> loaded[kBatch];
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        const int row = mine.row(first + i);  // Past the edge, the batch's first row stands in.
        offsets[i] = offset_of(row < pixels ? row : mine.row(first)) + mine.column();
        loaded[i] = {inputs, offsets[i]};
      }
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        if (mine.row(first + i) < pixels)
          visit(static_cast<T*>(out) + offsets[i], mine.load(first + i), loaded[i]);
      }
    }
  }

  /// All threads of a column share a pivot, which is its first value.
  /// The first of them passes it on.
  template <class Tile, int kWidth>
  __device__ void store_moments(const Share<Tile, kWidth>& mine, const Sums<kWidth, 2>& sums,
                                const Pack<kWidth>& pivot) const {
    const auto rows = static_cast<float>(min(pixels - mine.tile.first_row, Tile::kRows));
    SliceMoments* slice = moments + int64_t{mine.tile.first_row / Tile::kRows} * channels;
    const Sums<kWidth, 3> terms{
        {sums.of[0], sums.of[1], mine.tile_row(0) == 0 ? pivot : Pack<kWidth>{}}};
    mine.add_down_columns(terms, channels, [&](int channel, const Pack<4>& totals) {
      Pack<4>{{rows, totals[2], totals[0], totals[1]}}.store(&slice[channel].rows);
    });
  }

  void* out;
  SmallView view;
  Extents3 pixel_extents;
  int pixels;
  int channels;
  bool is_dense;             ///< False for one class of a stride.
  bool has_vectors = false;  ///< Whether 16-byte accesses suit the channels and the addresses.

  const float* bias = nullptr;
  const void* residual = nullptr;  ///< To add to `out`, it is `out` itself.
  Activation activation = {};
  SliceMoments* moments = nullptr;

  NormView norm = {};
  const void* norm_x = nullptr;
  const void* norm_y = nullptr;
  GradientSums* gradient_sums = nullptr;
};

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
