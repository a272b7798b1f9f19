// How the factors of a product reach shared memory. As in implicit_gemm.cuh the patch matrix is
// never stored, but here everything moves in chunks of 16 bytes: 8 neighbouring channels in bf16 or
// fp16, or 4 in tf32.
//
// A stage is 64 bytes of depth. A thread keeps one position along that depth, and copies a chunk
// from each of several places across the tile. So only one position moves from stage to stage.
#pragma once

#include "kernels/conv/cuda/implicit_gemm.cuh"

namespace fovea::kernels {
inline namespace FOVEA_GPU {

constexpr int kStageChunks = 4;
constexpr int kProductThreads = 4 * kWarpThreads;

FOVEA_HOST_DEVICE constexpr int chunk_values(Precision precision) {
  return precision == Precision::Bf16 || precision == Precision::Fp16 ? 8 : 4;
}

/// One that is not present is zeros, and its address means nothing.
struct Chunk {
  const uint4* address;
  bool is_present;
};

/// How a block's threads share out one factor's tile, which is kSize rows or columns of the
/// product. In memory the tile is lines of chunks. Neighbouring threads take neighbouring chunks,
/// so a warp reads whole sectors.
///
///   chunks run along the depth:   a line is a row or column; the depth counts chunks
///   chunks run across the depth:  a line is one step of depth; places count chunks
template <int kSize, int kValues, bool kAlongDepth>
struct TileWalk {
  static constexpr bool kChunksRunAlongDepth = kAlongDepth;
  static constexpr int kDepth = kAlongDepth ? kStageChunks : kStageChunks * kValues;
  static constexpr int kLineChunks = kAlongDepth ? kStageChunks : kSize / kValues;
  static constexpr int kPasses = kSize * kStageChunks / kProductThreads;
  static constexpr unsigned kPlacesAtOnce = kProductThreads / kDepth;

  __device__ static int depth() {
    return static_cast<int>(kAlongDepth ? threadIdx.x % kDepth : threadIdx.x / kPlacesAtOnce);
  }
  __device__ static int place(int pass) {
    const unsigned mine = kAlongDepth ? threadIdx.x / kDepth : threadIdx.x % kPlacesAtOnce;
    return static_cast<int>(mine + pass * kPlacesAtOnce);
  }
  /// Of the tile that starts at this row or column of the product.
  __device__ static int first_place(int first) { return kAlongDepth ? first : first / kValues; }

  __device__ static int line(int pass) { return kAlongDepth ? place(pass) : depth(); }
  __device__ static int chunk(int pass) { return kAlongDepth ? depth() : place(pass); }
};

// Each kind of factor has a Loader, whose at(pass) is this thread's chunk of the current stage.

/// A dense matrix: the filters, or dy.
struct ChunkMatrix {
  template <class Walk>
  struct Loader {
    __device__ Loader(const ChunkMatrix& /*matrix*/, int first, int first_depth)
        : place(Walk::first_place(first) + Walk::place(0)), depth(first_depth + Walk::depth()) {}

    __device__ Chunk at(const ChunkMatrix& matrix, int pass) const {
      const int across = place + pass * static_cast<int>(Walk::kPlacesAtOnce);
      const int line = Walk::kChunksRunAlongDepth ? across : depth;
      const int chunk = Walk::kChunksRunAlongDepth ? depth : across;
      return {matrix.data + (line * matrix.chunks + chunk),
              line < matrix.lines && chunk < matrix.chunks};
    }
    __device__ void advance(const ChunkMatrix& /*matrix*/) { depth += Walk::kDepth; }

    int place;
    int depth;
  };

  const uint4* data;
  int lines;
  int chunks;
};

/// The filters as the forward pass has them, [k, r, s, c], read for the data gradient. There the
/// depth is (r, s, k), so their chunks run across it, and no second copy of them is needed.
struct TransposedFilters {
  template <class Walk>
  struct Loader {
    __device__ Loader(const TransposedFilters& filters, int first, int /*first_depth*/)
        : place(Walk::first_place(first) + Walk::place(0)),
          element(filters.element_extents.unravel(Walk::depth())),
          step(filters.element_extents.unravel(Walk::kDepth)) {}

    __device__ Chunk at(const TransposedFilters& filters, int pass) const {
      const int chunk = place + pass * static_cast<int>(Walk::kPlacesAtOnce);
      const int line = filters.view.index(0, element.outer, element.middle, element.inner);
      return {filters.data + (line + chunk),
              element.outer < filters.window_rows && chunk < filters.chunks};
    }
    __device__ void advance(const TransposedFilters& filters) {
      element = filters.element_extents.add(element, step);
    }

    int place;
    Index3 element;
    Index3 step;
  };

  const uint4* data;
  SmallView view;  ///< In chunks.
  Extents3 element_extents;
  int window_rows;
  int chunks;  ///< Of c.
};

/// The patch matrix over an image tensor. A chunk's address is a part that depends only on the
/// pixel plus a part that depends only on the patch element. One of them is fixed for each pass.
struct ChunkPatches {
  struct Shift {
    int offset;
    int down;
    int across;
  };

  template <class Walk>
  struct Loader {
    static constexpr bool kDepthIsPixels = !Walk::kChunksRunAlongDepth;

    __device__ Loader(const ChunkPatches& patches, int first, int first_depth)
        : depth(patches.extents<kDepthIsPixels>().unravel(first_depth + Walk::depth())),
          step(patches.extents<kDepthIsPixels>().unravel(Walk::kDepth)) {
#pragma unroll
      for (int pass = 0; pass < Walk::kPasses; ++pass) {
        const int place = Walk::first_place(first) + Walk::place(pass);
        fixed[pass] =
            patches.shift<!kDepthIsPixels>(patches.extents<!kDepthIsPixels>().unravel(place));
      }
    }

    __device__ Chunk at(const ChunkPatches& patches, int pass) const {
      const Shift moving = patches.shift<kDepthIsPixels>(depth);
      return {patches.data + (fixed[pass].offset + moving.offset),
              patches.rows.inside(fixed[pass].down + moving.down) &&
                  patches.columns.inside(fixed[pass].across + moving.across)};
    }
    __device__ void advance(const ChunkPatches& patches) {
      depth = patches.extents<kDepthIsPixels>().add(depth, step);
    }

    Shift fixed[Walk::kPasses];
    Index3 depth;
    Index3 step;
  };

  template <bool kOfPixel>
  __device__ const Extents3& extents() const {
    return kOfPixel ? pixel_extents : element_extents;
  }

  /// Of a pixel (image, row, column), or of a patch element (r, s, chunk).
  template <bool kOfPixel>
  __device__ Shift shift(Index3 at) const {
    constexpr int kFarOutside = -(1 << 30);
    const int down = kOfPixel ? rows.input_at(at.middle, 0) : at.outer * rows.dilation;
    const int across = kOfPixel ? columns.input_at(at.inner, 0) : at.middle * columns.dilation;
    const int row = kOfPixel ? at.outer * rows.input + down : down;
    const int offset =
        (row * columns.input + across) * element_extents.inner + (kOfPixel ? 0 : at.inner);
    return {offset, at.outer < (kOfPixel ? batch : rows.taps) ? down : kFarOutside, across};
  }

  const uint4* data;
  SmallAxis rows;
  SmallAxis columns;
  int batch;
  Extents3 pixel_extents;
  Extents3 element_extents;
};

}  // namespace FOVEA_GPU
}  // namespace fovea::kernels
