#pragma once

#include <span>
#include <vector>

#include "data/resize.h"
#include "tensor/tensor.h"

namespace fovea {

/// How a picture gets the input's proportions.
enum class Framing : uint8_t {
  Crop,     ///< It is resized, keeping its own, to cover the input, and the centre is cut out.
  Stretch,  ///< All of it is resized to the input.
  Auto,     ///< Crop, unless that would lose over half of its longer side. Then all of it is kept.
};

/// "crop", "stretch" or "auto".
Framing framing_named(const std::string& name);
std::string_view to_string(Framing framing);

/// HEIGHTxWIDTH, as `--image-size` takes it.
std::string to_string(Size2 size);

/// How a picture becomes a network's input. It is saved with the model, so that training and
/// prediction cannot disagree.
struct Preprocessing {
  Size2 size = 224;
  /// The picture is framed for size / crop_fraction, and the margin is then cut off.
  double crop_fraction = 1;
  Filter filter = Filter::Bilinear;
  /// Of pixels scaled to [0, 1]. There is one value for each channel of the input.
  std::vector<float> mean = {0, 0, 0};
  std::vector<float> deviation = {1, 1, 1};
  Framing framing = Framing::Auto;
  /// The values of a deep picture that become 0 and 1: one range, or one for each of its channels.
  /// With none, the model knows only 8-bit pictures, and a deep one is reduced to that.
  std::vector<ValueRange> value_ranges = {};

  int64_t channels() const { return std::ssize(mean); }
  Shape batch_shape(int64_t batch) const { return {batch, size.height, size.width, channels()}; }

  /// Throws if the fields make no sense, as they may not in a file.
  void validate() const;

  /// Gives a picture the input's size and channels. The result has 8 bits, or floats from about 0
  /// to 1. It throws if the picture's channels or values are not what the model knows.
  Image fit(Image image) const;
  /// The same, with the picture's file named in any error.
  Image fit(Image image, const Path& file) const;
  /// Decodes a file, in sRGB and no larger than it need be.
  Image decode(const Path& file) const;
  Image load(const Path& file) const { return fit(decode(file), file); }

  /// Standardises a fitted picture into its place in a batch.
  void standardise(const Image& fitted, std::span<float> out) const;

  /// Both steps, for a batch of one.
  Tensor to_tensor(const Image& image) const;
  Tensor to_tensor(const Path& file) const;
};

}  // namespace fovea
