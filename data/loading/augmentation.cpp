#include "data/loading/augmentation.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <sstream>

#include "data/resize.h"
#include "tensor/error.h"

namespace fovea {
namespace {

double parse_amount(const std::string& word, double usual, double most) {
  const size_t equals = word.find('=');
  if (equals == std::string::npos) return usual;
  double amount = NAN;
  std::istringstream text(word.substr(equals + 1));  // macOS has no from_chars for a double.
  text.imbue(std::locale::classic());
  const bool is_valid =
      text >> std::noskipws >> amount && text.eof() && amount >= 0 && amount <= most;
  if (!is_valid) fail("augmentation '{}' needs a number from 0 to {}", word, most);
  return amount;
}

template <class T, int64_t kChannels>
void resample(const Image& image, const kernels::Warp<float> warp, bool reflects, Image& result) {
  const BilinearSampler<T, kChannels> sampler(image);
  const int64_t height = image.height;
  const int64_t width = image.width;
  const int64_t channels = image.channels;
  T* out = result.at<T>(0, 0);
  for (int64_t row = 0; row < height; ++row) {
    for (int64_t column = 0; column < width; ++column, out += channels) {
      const float y = warp.y(static_cast<float>(row), static_cast<float>(column));
      const float x = warp.x(static_cast<float>(row), static_cast<float>(column));
      sampler.sample(reflects ? kernels::mirrored_inside(y, height) : y,
                     reflects ? kernels::mirrored_inside(x, width) : x, out);
    }
  }
}

}  // namespace

Augmentation Augmentation::parse(const std::vector<std::string>& words) {
  Augmentation result;
  for (const std::string& word : words) {
    const std::string name = word.substr(0, word.find('='));
    if (word == "flip" || word == "flip=alternate") {
      result.flip = true;
      result.alternates = word != "flip";
    } else if (name == "translate") {
      const double pixels = parse_amount(word, 2, 1000);
      if (pixels != std::floor(pixels)) fail("augmentation '{}' needs a whole number", word);
      result.translate = std::llround(pixels);
    } else if (name == "crop") {
      result.crop = parse_amount(word, 0.25, 0.9);
    } else if (name == "shift") {
      result.shift = parse_amount(word, 0.1, 0.9);
    } else if (name == "rotate") {
      result.rotate = parse_amount(word, 15, 180);
    } else if (word != "none") {
      fail(
          "unknown augmentation '{}': choose from flip, flip=alternate, crop, shift, translate, "
          "rotate and none",
          word);
    }
  }
  return result;
}

kernels::Warp<float> Augmentation::draw(Size2 size, Random& random, uint64_t turn) const {
  const double mirror = flip && (alternates ? turn % 2 == 1 : random.coin()) ? -1 : 1;
  const double zoom = 1 - random.uniform(0, crop);
  const double angle = random.uniform(-rotate, rotate) * std::numbers::pi / 180;
  const auto draw_centre = [&](int64_t pixels) {
    const auto side = static_cast<double>(pixels);
    const double crop_offset = random.uniform(-0.5, 0.5) * (1 - zoom);
    const int64_t most = std::min(translate, pixels - 1);
    const auto moved = static_cast<double>(most > 0 ? random.integer(-most, most) : 0);
    return (side - 1) / 2 + moved + side * (crop_offset + random.uniform(-shift, shift));
  };
  const double centre_y = draw_centre(size.height);
  const double centre_x = draw_centre(size.width);
  const double cosine = zoom * std::cos(angle);
  const double sine = zoom * std::sin(angle);

  // The first pixel, from the middle of the image.
  const double v = -static_cast<double>(size.height - 1) / 2;
  const double u = -mirror * static_cast<double>(size.width - 1) / 2;
  const auto narrow = [](auto... values) {
    return kernels::Warp<float>{static_cast<float>(values)...};
  };
  return narrow(centre_y + sine * u + cosine * v, cosine, sine * mirror,
                centre_x + cosine * u - sine * v, -sine, cosine * mirror);
}

Image Augmentation::apply(const Image& image, Random& random, uint64_t turn) const {
  const kernels::Warp<float> warp = draw({image.height, image.width}, random, turn);
  Image result = image.blank(image.height, image.width);
  with_value_type(image.depth, [&]<class T>(T) {
    (image.channels == 3 ? resample<T, 3> : resample<T, 0>)(image, warp, reflects_edges(), result);
  });
  return result;
}

}  // namespace fovea
