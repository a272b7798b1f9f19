// Builds a batch from a data set that lies on the device:
// picks images, warps and standardises them.
#pragma once

#include "kernels/window.h"

namespace fovea::kernels {

/// Where each pixel of a changed image comes from in the original.
template <class T>
struct Warp {
  static constexpr int64_t kValues = 6;

  FOVEA_HOST_DEVICE T y(T row, T column) const {
    return y0 + y_per_row * row + y_per_column * column;
  }
  FOVEA_HOST_DEVICE T x(T row, T column) const {
    return x0 + x_per_row * row + x_per_column * column;
  }

  T y0 = 0, y_per_row = 1, y_per_column = 0;
  T x0 = 0, x_per_row = 0, x_per_column = 1;
};

/// A position beyond either end of an axis, mirrored back about that end's pixel.
template <class T>
FOVEA_HOST_DEVICE T mirrored_inside(T at, int64_t size) {
  const auto last = static_cast<T>(size - 1);
  if (at < 0) return -at;
  return at > last ? 2 * last - at : at;
}

/// y[i] = scale * (image picks[i], sampled bilinearly through warps[i]) + shift.
struct GatherImages {
  static constexpr const char* kName = "gather_images";

  Nhwc images;
  Tensor pixels;  ///< I32, holding the images' bytes, four in each.
  Tensor picks;   ///< I32 [batch]
  Tensor warps;   ///< [batch, 6]
  Tensor scale;   ///< One for each channel, as is the shift.
  Tensor shift;
  Tensor y;
  bool reflects_edges = false;  ///< Otherwise edge pixels extend outwards.

  Operands operands() { return {{&pixels, &picks, &warps, &scale, &shift}, {&y}}; }
  void reference() const;
  static GatherImages example(Example& draw);
};

/// The formula, which every variant shares.
template <class T>
struct GatherView {
  explicit GatherView(const GatherImages& call)
      : images(call.images),
        batch(call.picks.size()),
        words(call.pixels.data<int32_t>()),
        picks(call.picks.data<int32_t>()),
        warps(reinterpret_cast<const Warp<T>*>(call.warps.data<T>())),
        scale(call.scale.data<T>()),
        shift(call.shift.data<T>()),
        y(call.y.data<T>()),
        reflects_edges(call.reflects_edges) {}

  struct Between {
    FOVEA_HOST_DEVICE Between(T at, int64_t size, bool reflects) {
      if (reflects) at = mirrored_inside(at, size);
      const T inside = at > 0 ? at : 0;
      before = inside < static_cast<T>(size - 1) ? static_cast<int64_t>(inside) : size - 1;
      after = before + 1 < size ? before + 1 : before;
      share = after > before ? inside - static_cast<T>(before) : 0;
    }
    FOVEA_HOST_DEVICE T blend(T a, T b) const { return a + (b - a) * share; }

    int64_t before;
    int64_t after;
    T share;
  };

  FOVEA_HOST_DEVICE int64_t pixels() const { return batch * images.height * images.width; }

  FOVEA_HOST_DEVICE void write_pixel(int64_t pixel) const {
    const Position out = images.position(pixel * images.channels);
    const Warp<T> warp = warps[out.image];
    const Between rows(warp.y(static_cast<T>(out.row), static_cast<T>(out.column)), images.height,
                       reflects_edges);
    const Between columns(warp.x(static_cast<T>(out.row), static_cast<T>(out.column)), images.width,
                          reflects_edges);
    for (int64_t c = 0; c < images.channels; ++c) {
      const auto at = [&](int64_t row, int64_t column) {
        const int64_t byte = images.index(picks[out.image], row, column, c);
        return static_cast<T>(words[byte / 4] >> (byte % 4 * 8) & 0xFF);
      };
      const auto across = [&](int64_t row) {
        return columns.blend(at(row, columns.before), at(row, columns.after));
      };
      y[pixel * images.channels + c] =
          rows.blend(across(rows.before), across(rows.after)) * scale[c] + shift[c];
    }
  }

  Nhwc images;
  int64_t batch;
  const int32_t* words;
  const int32_t* picks;
  const Warp<T>* warps;
  const T* scale;
  const T* shift;
  T* y;
  bool reflects_edges;
};

}  // namespace fovea::kernels
