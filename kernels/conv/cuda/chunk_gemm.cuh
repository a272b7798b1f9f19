// The passes as matrix products for the tensor cores. As in implicit_gemm.cuh, but everything moves
// in chunks of 16 bytes: 8 neighbouring channels in bf16 or fp16, or 4 in tf32. packing.cuh makes
// every operand whole chunks, so these loaders know nothing of the precision but a chunk's count.
//
// A stage is 128 bytes of depth. A loader gives one thread's chunks of each stage's tile in turn.
#pragma once

#include "kernels/batchnorm/cuda/merge_moments.cuh"
#include "kernels/conv/cuda/implicit_gemm.cuh"
#include "kernels/cuda/pack.cuh"

namespace fovea::kernels {
inline namespace FOVEA_GPU {

constexpr int kStageChunks = 8;

FOVEA_HOST_DEVICE constexpr int chunk_values(Precision precision) {
  return precision == Precision::Bf16 || precision == Precision::Fp16 ? 8 : 4;
}

/// One that is not present is zeros. Its address is valid all the same.
struct Chunk {
  const uint4* address;
  bool is_present;
};

struct ChunkMatrix {
  __device__ Chunk at(int row, int chunk) const {
    const bool is_present = row < rows && chunk < chunks;
    return {data + (is_present ? row * chunks + chunk : 0), is_present};
  }

  const uint4* data;
  int rows;
  int chunks;
};

/// The patch matrix over a packed image tensor. A chunk's address is a part that depends only on
/// the pixel plus a part that depends only on the patch element, so each is worked out once.
struct ChunkPatches {
  struct Shift {
    int offset;
    int down;
    int across;
  };

  __device__ Shift corner(Digits pixel) const {
    const int top = pixel.middle * rows.stride - rows.padding;
    const int left = pixel.low * columns.stride - columns.padding;
    if (pixel.high >= batch) return {0, kFarOutside, 0};
    return {((pixel.high * rows.input + top) * columns.input + left) * element_radix.low, top,
            left};
  }

  /// `element` is (r, s, chunk).
  __device__ Shift tap(Digits element) const {
    const int down = element.high * rows.dilation;
    const int across = element.middle * columns.dilation;
    if (element.high >= rows.taps) return {0, kFarOutside, 0};
    return {(down * columns.input + across) * element_radix.low + element.low, down, across};
  }

  __device__ Chunk at(const Shift& corner, const Shift& tap) const {
    const bool is_present =
        rows.inside(corner.down + tap.down) && columns.inside(corner.across + tap.across);
    return {data + (is_present ? corner.offset + tap.offset : 0), is_present};
  }

  static constexpr int kFarOutside = -(1 << 30);

  const uint4* data;
  SmallAxis rows;
  SmallAxis columns;
  int batch;
  Radix pixel_radix;
  Radix element_radix;
};

/// How a block's threads share out a tile of kChunks x kLines. Neighbouring threads take
/// neighbouring chunks, so a warp reads whole sectors.
template <int kLineCount, int kChunkCount, int kThreads>
struct TileWalk {
  static constexpr int kLines = kLineCount;
  static constexpr int kChunks = kChunkCount;
  static constexpr int kLinesPerPass = kThreads / kChunks;
  static constexpr int kPasses = kLines / kLinesPerPass;

  __device__ static int chunk() { return static_cast<int>(threadIdx.x % kChunks); }
  __device__ static int line(int pass) {
    return static_cast<int>(threadIdx.x / kChunks) + pass * kLinesPerPass;
  }
};

/// Where results go, and what is done to them on the way.
struct Epilogue {
  __device__ int offset_of(int pixel) const {
    const Digits at = pixel_radix.split(pixel);
    return view.index(at.high, at.middle, at.low, 0);
  }

  /// Stores kWidth neighbouring channels of a pixel, and returns them.
  template <int kWidth>
  __device__ Pack<kWidth> finish(int offset, int channel, Pack<kWidth> values) const {
    if (bias != nullptr) values += Pack<kWidth>::load(bias + channel);
    if (residual != nullptr) values += Pack<kWidth>::load(residual + offset + channel);
#pragma unroll
    for (int i = 0; i < kWidth; ++i) values[i] = activation.apply(values[i]);
    values.store(out, offset + channel);
    return values;
  }

  OutputView<float> out;
  SmallView view;
  Radix pixel_radix;
  const float* bias = nullptr;
  const float* residual = nullptr;
  Activation activation = {};
};

/// The forward pass, or one class of the data gradient. A tile's lines are pixels or filters, and
/// its chunks run along the depth.
struct CorrelationProduct {
  static constexpr bool kChunksRunAlongDepth = true;

  template <class Walk>
  struct LeftLoader {
    __device__ LeftLoader(const CorrelationProduct& product, int first_row, int /*chunk_values*/)
        : element(product.patches.element_radix.split(Walk::chunk())),
          step(product.patches.element_radix.split(kStageChunks)) {
#pragma unroll
      for (int pass = 0; pass < Walk::kPasses; ++pass) {
        corners[pass] =
            product.patches.corner(product.patches.pixel_radix.split(first_row + Walk::line(pass)));
      }
    }

    __device__ Chunk next(const CorrelationProduct& product, int pass) {
      const Chunk chunk = product.patches.at(corners[pass], product.patches.tap(element));
      if (pass == Walk::kPasses - 1) element = product.patches.element_radix.add(element, step);
      return chunk;
    }

    ChunkPatches::Shift corners[Walk::kPasses];
    Digits element;
    Digits step;
  };

  template <class Walk>
  struct RightLoader {
    __device__ RightLoader(const CorrelationProduct& /*product*/, int first_column,
                           int /*chunk_values*/)
        : first_filter(first_column), depth(Walk::chunk()) {}

    __device__ Chunk next(const CorrelationProduct& product, int pass) {
      const Chunk chunk = product.filters.at(first_filter + Walk::line(pass), depth);
      if (pass == Walk::kPasses - 1) depth += kStageChunks;
      return chunk;
    }

    int first_filter;
    int depth;
  };

  __device__ int stages(int /*chunk_values*/) const {
    return (filters.chunks + kStageChunks - 1) / kStageChunks;
  }

  template <class Warp>
  __device__ void finish(Warp& warp) const {
    warp.for_each_row([&](int pixel) { return pixel < rows ? epilogue.offset_of(pixel) : -1; },
                      [&](int offset, int channel, float& first, float& second) {
                        if (offset < 0 || channel >= columns) return;
                        if (has_whole_pairs) {
                          const Pack<2> pair =
                              epilogue.finish<2>(offset, channel, {{first, second}});
                          first = pair[0];
                          second = pair[1];
                          return;
                        }
                        first = epilogue.finish<1>(offset, channel, {{first}})[0];
                        if (channel + 1 < columns)
                          second = epilogue.finish<1>(offset, channel + 1, {{second}})[0];
                      });
    if (moments != nullptr) warp.store_moments(rows, columns, moments);
  }

  int rows;
  int columns;
  ChunkPatches patches;
  ChunkMatrix filters;
  Epilogue epilogue;
  bool has_whole_pairs;             ///< Whether two channels can be stored with one access.
  SliceMoments* moments = nullptr;  ///< For batchnorm, if it wants them. A warp's rows are a slice.
};

/// The weight gradient. The depth is pixels, cut into slices along blockIdx.y, and channels lie
/// side by side in memory. So a tile's lines are pixels, and its chunks run across the depth.
struct WeightGradientProduct {
  static constexpr bool kChunksRunAlongDepth = false;

  template <class Walk>
  struct LeftLoader {
    __device__ LeftLoader(const WeightGradientProduct& product, int first_row, int chunk_values)
        : chunk(first_row / chunk_values + Walk::chunk()),
          pixel(product.first_pixel() + Walk::line(0)) {}

    __device__ Chunk next(const WeightGradientProduct& product, int /*pass*/) {
      pixel += Walk::kLinesPerPass;
      return product.dy.at(pixel - Walk::kLinesPerPass, chunk);
    }

    int chunk;
    int pixel;
  };

  template <class Walk>
  struct RightLoader {
    __device__ RightLoader(const WeightGradientProduct& product, int first_column, int chunk_values)
        : tap(product.patches.tap(
              product.patches.element_radix.split(first_column / chunk_values + Walk::chunk()))),
          pixel(product.patches.pixel_radix.split(product.first_pixel() + Walk::line(0))),
          step(product.patches.pixel_radix.split(Walk::kLinesPerPass)) {}

    __device__ Chunk next(const WeightGradientProduct& product, int /*pass*/) {
      const Chunk chunk = product.patches.at(product.patches.corner(pixel), tap);
      pixel = product.patches.pixel_radix.add(pixel, step);
      return chunk;
    }

    ChunkPatches::Shift tap;
    Digits pixel;
    Digits step;
  };

  __device__ int first_pixel() const { return static_cast<int>(blockIdx.y) * slice_pixels; }
  __device__ int stages(int chunk_values) const {
    const int stage_pixels = kStageChunks * chunk_values;
    return (min(slice_pixels, dy.rows - first_pixel()) + stage_pixels - 1) / stage_pixels;
  }

  template <class Warp>
  __device__ void finish(Warp& warp) const {
    float* slice = slices + int64_t{blockIdx.y} * rows * columns;
    warp.for_each_row([&](int filter) { return filter < rows ? filter * columns : -1; },
                      [&](int offset, int element, float first, float second) {
                        if (offset >= 0 && element < columns)
                          Pack<2>{{first, second}}.store(slice + offset + element);
                      });
  }

  int rows;
  int columns;
  ChunkPatches patches;
  ChunkMatrix dy;
  int slice_pixels;  ///< Whole stages.
  float* slices;
};

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
