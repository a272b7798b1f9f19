#include "data/images/depth.h"
#include "tensor/error.h"

namespace fovea {
namespace {

void copy_channels(const Image& from, int64_t from_first, Image& to, int64_t to_first,
                   int64_t count) {
  with_value_type(from.depth, [&]<class T>(T) {
    const T* source = from.at<T>(0, 0) + from_first;
    T* target = to.at<T>(0, 0) + to_first;
    for (int64_t pixel = 0; pixel < from.height * from.width; ++pixel) {
      for (int64_t c = 0; c < count; ++c)
        target[pixel * to.channels + c] = source[pixel * from.channels + c];
    }
  });
}

Image blank_with(const Image& image, int64_t channels) {
  Image result(image.height, image.width, channels, image.depth,
               channels == 1 || channels == 3 ? Channels::Colour : Channels::Bands);
  result.stated_white = image.stated_white;
  return result;
}

Image grey_of(const Image& rgb) {
  Image grey = blank_with(rgb, 1);
  with_value_type(rgb.depth, [&]<class T>(T) {
    const T* from = rgb.at<T>(0, 0);
    for (T& value : grey.values<T>()) {
      value = nearest<T>(brightness_of(from));
      from += 3;
    }
  });
  return grey;
}

Image rgb_of(const Image& image) {
  if (image.kind == Channels::RgbAndBands) return channels_of(image, 0, 3);
  Image rgb = blank_with(image, 3);
  for (int64_t c = 0; c < (image.channels == 1 ? 3 : 1); ++c) set_channels(rgb, c, image);
  return rgb;
}

}  // namespace

Image over_white(Image image) {
  if (!image.has_alpha()) return image;
  const float white = nominal_range(image).high;
  const float opaque = opaque_alpha(image);
  Image result = blank_with(image, image.colours());
  with_value_type(image.depth, [&]<class T>(T) {
    const T* from = image.at<T>(0, 0);
    for (T* to = result.at<T>(0, 0); to != result.at<T>(image.height, 0); from += image.channels) {
      const float share = static_cast<float>(from[result.channels]) / opaque;
      for (int64_t c = 0; c < result.channels; ++c)
        *to++ = nearest<T>(static_cast<float>(from[c]) * share + white * (1 - share));
    }
  });
  return result;
}

Image with_channels(Image image, int64_t channels) {
  if (image.channels == channels) return image;
  const bool has_colours = image.channels <= 3 || image.kind == Channels::RgbAndBands;
  if (!has_colours || (channels != 1 && channels != 3))
    fail("it has {} channels, where {} are needed", image.channels, channels);
  if (channels == 3) return rgb_of(image);
  return grey_of(image.channels == 3 ? image : rgb_of(image));
}

Image channels_of(const Image& image, int64_t first, int64_t count) {
  Image part = blank_with(image, count);
  copy_channels(image, first, part, 0, count);
  return part;
}

void set_channels(Image& image, int64_t first, const Image& part) {
  copy_channels(part, 0, image, first, part.channels);
}

}  // namespace fovea
