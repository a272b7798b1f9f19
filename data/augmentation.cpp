#include "data/augmentation.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numbers>

#include "data/resize.h"
#include "tensor/error.h"

namespace fovea {
namespace {

double parse_amount(const std::string& word, double usual, double most) {
  const size_t equals = word.find('=');
  if (equals == std::string::npos) return usual;
  double amount = NAN;
  const char* end = word.data() + word.size();
  const bool is_valid =
      std::from_chars(&word[equals + 1], end, amount).ptr == end && amount >= 0 && amount <= most;
  if (!is_valid) fail("augmentation '{}' needs a number from 0 to {}", word, most);
  return amount;
}

}  // namespace

Augmentation Augmentation::parse(const std::vector<std::string>& words) {
  Augmentation result;
  for (const std::string& word : words) {
    const std::string name = word.substr(0, word.find('='));
    if (word == "flip") {
      result.flip = true;
    } else if (name == "crop") {
      result.crop = parse_amount(word, 0.25, 0.9);
    } else if (name == "shift") {
      result.shift = parse_amount(word, 0.1, 0.9);
    } else if (name == "rotate") {
      result.rotate = parse_amount(word, 15, 180);
    } else if (word != "none") {
      fail("unknown augmentation '{}': choose from flip, crop, shift, rotate and none", word);
    }
  }
  return result;
}

Image Augmentation::apply(const Image& image, Random& random) const {
  const double mirror = flip && random.coin() ? -1 : 1;
  const double zoom = 1 - random.uniform(0, crop);
  const double angle = random.uniform(-rotate, rotate) * std::numbers::pi / 180;
  const auto draw_centre = [&](int64_t pixels) {
    const auto side = static_cast<double>(pixels);
    const double crop_offset = random.uniform(-0.5, 0.5) * (1 - zoom);
    return (side - 1) / 2 + side * (crop_offset + random.uniform(-shift, shift));
  };
  const double centre_y = draw_centre(image.height);
  const double centre_x = draw_centre(image.width);
  const double cosine = zoom * std::cos(angle);
  const double sine = zoom * std::sin(angle);

  Image result(image.height, image.width, image.channels);
  for (int64_t row = 0; row < image.height; ++row) {
    const double v = static_cast<double>(2 * row - image.height + 1) / 2;
    for (int64_t column = 0; column < image.width; ++column) {
      const double u = mirror * static_cast<double>(2 * column - image.width + 1) / 2;
      sample_bilinear(image, static_cast<float>(centre_y + sine * u + cosine * v),
                      static_cast<float>(centre_x + cosine * u - sine * v), result.at(row, column));
    }
  }
  return result;
}

}  // namespace fovea
