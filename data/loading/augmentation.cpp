#include "data/loading/augmentation.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <sstream>

#include "data/resize.h"
#include "tensor/error.h"

namespace fovea {
namespace {

struct Amount {
  std::string_view name;
  double Augmentation::* field;
  double usual;
  double most;
};

constexpr Amount kAmounts[] = {
    {"crop", &Augmentation::crop, 0.25, 0.9},   {"shift", &Augmentation::shift, 0.1, 0.9},
    {"rotate", &Augmentation::rotate, 15, 180}, {"colour", &Augmentation::colour, 0.2, 1},
    {"erase", &Augmentation::erase, 0.25, 1},   {"mixup", &Augmentation::mixup, 0.2, 4},
    {"cutmix", &Augmentation::cutmix, 1, 4}};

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

/// Brightness scales the values, contrast their distance from the picture's mean, and saturation
/// their distance from the pixel's grey.
template <class T>
void jitter_colour(Image& image, double most, Random& random) {
  const auto factor = [&] { return static_cast<float>(random.uniform(1 - most, 1 + most)); };
  const float brightness = factor();
  const float contrast = factor();
  const float saturation = factor();
  const std::span<T> values = image.values<T>();
  const auto mean = static_cast<float>(std::accumulate(values.begin(), values.end(), 0.0) /
                                       static_cast<double>(values.size()));
  const bool is_rgb = image.kind == Channels::Colour && image.channels == 3;
  for (size_t i = 0; i < values.size(); i += image.channels) {
    const float grey = is_rgb ? brightness_of(&values[i]) : 0;
    for (T& value : values.subspan(i, image.channels)) {
      const float tinted = is_rgb ? grey + saturation * (static_cast<float>(value) - grey)
                                  : static_cast<float>(value);
      value = nearest<T>(brightness * (mean + contrast * (tinted - mean)));
    }
  }
}

/// Johnk's method, in logarithms, as a small alpha would round its powers to zero.
double draw_beta(double alpha, Random& random) {
  for (;;) {
    const double a = std::log(1 - random.uniform()) / alpha;
    const double b = std::log(1 - random.uniform()) / alpha;
    if (std::exp(a) + std::exp(b) <= 1) return 1 / (1 + std::exp(b - a));
  }
}

/// At a random place, with this share of the area. `stretch` is how much taller than the picture's
/// own shape it is.
Box random_box(const Tensor& images, double share, double stretch, Random& random) {
  const auto side = [](int64_t whole, double part) {
    return std::min<int64_t>(whole, std::llround(static_cast<double>(whole) * std::sqrt(part)));
  };
  const int64_t height = side(images.dim(1), share * stretch);
  const int64_t width = side(images.dim(2), share / stretch);
  const int64_t top = random.integer(0, images.dim(1) - height);
  return {top, random.integer(0, images.dim(2) - width), height, width};
}

std::span<float> row_in_box(Tensor& images, int64_t image, const Box& box, int64_t row) {
  const int64_t pixel = (image * images.dim(1) + row) * images.dim(2) + box.left;
  return images.mutable_values().subspan(pixel * images.dim(3), box.width * images.dim(3));
}

}  // namespace

Augmentation Augmentation::parse(const std::vector<std::string>& words) {
  Augmentation result;
  for (std::string word : words) {
    if (word.starts_with("color")) word.insert(4, "u");
    const std::string name = word.substr(0, word.find('='));
    const auto* amount = std::ranges::find(kAmounts, name, &Amount::name);
    if (word == "flip" || word == "flip=alternate") {
      result.flip = true;
      result.alternates = word != "flip";
    } else if (word == "vflip") {
      result.vertical_flip = true;
    } else if (name == "translate") {
      const double pixels = parse_amount(word, 2, 1000);
      if (pixels != std::floor(pixels)) fail("augmentation '{}' needs a whole number", word);
      result.translate = std::llround(pixels);
    } else if (amount != std::end(kAmounts)) {
      result.*amount->field = parse_amount(word, amount->usual, amount->most);
    } else if (word != "none") {
      fail(
          "unknown augmentation '{}': choose from flip, flip=alternate, vflip, crop, shift, "
          "translate, rotate, colour, erase, mixup, cutmix and none",
          word);
    }
  }
  return result;
}

std::string Augmentation::describe() const {
  std::string words;
  if (flip) words += alternates ? ",flip=alternate" : ",flip";
  if (vertical_flip) words += ",vflip";
  if (translate > 0) words += fmt::format(",translate={}", translate);
  for (const Amount& amount : kAmounts) {
    if (this->*amount.field > 0) words += fmt::format(",{}={}", amount.name, this->*amount.field);
  }
  return words.empty() ? "none" : words.substr(1);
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
  const double upright = vertical_flip && random.coin() ? -1 : 1;
  const double cosine = zoom * std::cos(angle);
  const double sine = zoom * std::sin(angle);

  // The first pixel, from the middle of the image.
  const double v = -upright * static_cast<double>(size.height - 1) / 2;
  const double u = -mirror * static_cast<double>(size.width - 1) / 2;
  const auto narrow = [](auto... values) {
    return kernels::Warp<float>{static_cast<float>(values)...};
  };
  return narrow(centre_y + sine * u + cosine * v, cosine * upright, sine * mirror,
                centre_x + cosine * u - sine * v, -sine * upright, cosine * mirror);
}

Image Augmentation::apply(const Image& image, Random& random, uint64_t turn) const {
  const kernels::Warp<float> warp = draw({image.height, image.width}, random, turn);
  Image result = image.blank(image.height, image.width);
  with_value_type(image.depth, [&]<class T>(T) {
    (image.channels == 3 ? resample<T, 3> : resample<T, 0>)(image, warp, reflects_edges(), result);
    if (colour > 0) jitter_colour<T>(result, colour, random);
  });
  return result;
}

Image Augmentation::apply_to_mask(const Image& mask, Random& random, uint64_t turn) const {
  const kernels::Warp<float> warp = draw({mask.height, mask.width}, random, turn);
  const auto nearest_pixel = [&](float at, int64_t size) {
    const float inside = reflects_edges() ? kernels::mirrored_inside(at, size) : at;
    return std::clamp<int64_t>(std::lrint(inside), 0, size - 1);
  };
  Image result = mask.blank(mask.height, mask.width);
  for (int64_t row = 0; row < mask.height; ++row) {
    for (int64_t column = 0; column < mask.width; ++column) {
      const auto y = static_cast<float>(row);
      const auto x = static_cast<float>(column);
      *result.at(row, column) = *mask.at(nearest_pixel(warp.y(y, x), mask.height),
                                         nearest_pixel(warp.x(y, x), mask.width));
    }
  }
  return result;
}

void Augmentation::erase_part(Tensor image, Random& random) const {
  if (erase == 0 || random.uniform() >= erase) return;
  const double share = random.uniform(0.02, 1.0 / 3);  // As in Zhong et al.
  const double stretch = std::pow(3, random.uniform(-1, 1));
  const Box box = random_box(image, share, stretch, random);
  for (int64_t row = box.top; row < box.bottom(); ++row)
    std::ranges::fill(row_in_box(image, 0, box, row), 0.0F);
}

float Augmentation::mix(Tensor images, Random& random) const {
  const bool cuts = cutmix > 0 && (mixup == 0 || random.coin());
  const double drawn = draw_beta(cuts ? cutmix : mixup, random);
  const double given = std::min(drawn, 1 - drawn);  // So that a picture is mostly itself.
  const Box box =
      cuts ? random_box(images, given, 1, random) : Box{0, 0, images.dim(1), images.dim(2)};
  const auto taken = static_cast<float>(cuts ? 1 : given);
  for (int64_t i = 0; i < images.dim(0) / 2; ++i) {
    for (int64_t row = box.top; row < box.bottom(); ++row) {
      const std::span<float> one = row_in_box(images, i, box, row);
      const std::span<float> other = row_in_box(images, images.dim(0) - 1 - i, box, row);
      for (size_t k = 0; k < one.size(); ++k) {
        const float change = taken * (other[k] - one[k]);
        one[k] += change;
        other[k] -= change;
      }
    }
  }
  return 1 - taken * static_cast<float>(box.height * box.width) /
                 static_cast<float>(images.dim(1) * images.dim(2));
}

}  // namespace fovea
