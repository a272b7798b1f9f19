// TIFF is read in three steps: libtiff decompresses it (file.cpp), the tags say how its samples are
// stored (samples.cpp), and other tags say what they mean (decode.cpp).
#pragma once

#include <tiffio.h>

#include <array>

#include "data/images/codecs/codecs.h"

namespace fovea::codecs {

/// An open file in memory, at one of its pages.
class Tiff {
 public:
  /// `mode` is "r" to read these bytes, or "w" to write from nothing.
  Tiff(std::string_view bytes, const char* mode);
  Tiff(const Tiff&) = delete;
  Tiff& operator=(const Tiff&) = delete;

  TIFF* get() const { return tiff_.get(); }
  template <class Value>
  Value field(uint32_t tag) const {
    Value value{};
    TIFFGetFieldDefaulted(get(), tag, &value);
    return value;
  }
  template <class Count, class Value>
  std::vector<Value> list(uint32_t tag) const {
    Count count = 0;
    Value* values = nullptr;
    TIFFGetField(get(), tag, &count, &values);
    return {values, values + count};
  }
  int64_t height() const { return field<uint32_t>(TIFFTAG_IMAGELENGTH); }
  int64_t width() const { return field<uint32_t>(TIFFTAG_IMAGEWIDTH); }

  /// Throws with libtiff's last error, unless that call succeeded and no pixels were lost.
  void check(bool succeeded) const;
  /// Finishes a file that is being written.
  std::string take_written();

 private:
  friend struct TiffCallbacks;

  std::string_view bytes_;
  std::string written_;
  uint64_t position_ = 0;
  std::array<char, 256> error_{};
  bool has_lost_pixels_ = false;
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_{nullptr, TIFFClose};
};

/// The current page's samples as numbers, with a channel for each sample of a pixel.
Image read_samples(const Tiff& tiff);

}  // namespace fovea::codecs
