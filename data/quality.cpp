#include "data/quality.h"

#include <array>
#include <numeric>
#include "tensor/error.h"

namespace fovea {
namespace {

constexpr int64_t kWindow = 11;
constexpr double kPeak = 255;

using Row = std::vector<double>;

/// The values that a convention compares, a row at a time, as a large photo's would fill the
/// memory.
class Planes {
 public:
  Planes(const Image& a, const Image& b, const Convention& convention)
      : height(a.height - 2 * convention.border),
        width(a.width - 2 * convention.border),
        count(convention.rgb && a.channels == 3 && b.channels == 3 ? 3 : 1),
        border_(convention.border),
        has_grey_(a.channels == 1 || b.channels == 1) {
    if (a.height != b.height || a.width != b.width)
      fail("their sizes differ: {}x{} and {}x{}", a.width, a.height, b.width, b.height);
    if (height < 1 || width < 1)
      fail("a border of {} leaves nothing of {}x{}", border_, a.width, a.height);
  }

  Row row(const Image& image, int64_t plane, int64_t row) const {
    Row values(width);
    for (int64_t column = 0; column < width; ++column) {
      const uint8_t* pixel = image.at(row + border_, column + border_);
      values[column] = count == 3 || image.channels == 1 ? pixel[plane] : brightness(pixel);
    }
    return values;
  }

  int64_t height;
  int64_t width;
  int64_t count;

 private:
  double brightness(const uint8_t* rgb) const {
    const double grey = (299 * rgb[0] + 587 * rgb[1] + 114 * rgb[2]) / 1000.0;
    return has_grey_ ? grey : 16 + grey * 219 / 255;
  }

  int64_t border_;
  bool has_grey_;
};

/// Weighted means of a, b and their products.
struct Means {
  void add(double weight, const Means& other) {
    a += weight * other.a;
    b += weight * other.b;
    squares += weight * other.squares;
    product += weight * other.product;
  }

  double similarity() const {
    constexpr double kC1 = 0.01 * kPeak * 0.01 * kPeak;
    constexpr double kC2 = 0.03 * kPeak * 0.03 * kPeak;
    return (2 * a * b + kC1) / (a * a + b * b + kC1) * (2 * (product - a * b) + kC2) /
           (squares - a * a - b * b + kC2);
  }

  double a = 0;
  double b = 0;
  double squares = 0;
  double product = 0;
};

std::array<double, kWindow> gaussian() {
  std::array<double, kWindow> weights{};
  for (int i = 0; i < kWindow; ++i) weights[i] = std::exp(-std::pow(i - 5, 2) / (2 * 1.5 * 1.5));
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (double& weight : weights) weight /= total;
  return weights;
}

std::vector<Means> blurred_across(const Row& a, const Row& b,
                                  const std::array<double, kWindow>& weights) {
  std::vector<Means> means(a.size() - kWindow + 1);
  for (size_t first = 0; first < means.size(); ++first) {
    for (size_t i = first; i < first + kWindow; ++i)
      means[first].add(weights[i - first], {a[i], b[i], a[i] * a[i] + b[i] * b[i], a[i] * b[i]});
  }
  return means;
}

}  // namespace

std::string Convention::describe() const {
  return fmt::format("{}, less a border of {}", rgb ? "RGB" : "Y of BT.601", border);
}

double psnr(const Image& a, const Image& b, const Convention& convention) {
  const Planes planes(a, b, convention);
  double squares = 0;
  for (int64_t i = 0; i < planes.count * planes.height; ++i) {
    const Row first = planes.row(a, i % planes.count, i / planes.count);
    const Row second = planes.row(b, i % planes.count, i / planes.count);
    for (int64_t column = 0; column < planes.width; ++column)
      squares += std::pow(first[column] - second[column], 2);
  }
  return 10 *
         std::log10(kPeak * kPeak *
                    static_cast<double>(planes.count * planes.height * planes.width) / squares);
}

double ssim(const Image& a, const Image& b, const Convention& convention) {
  const Planes planes(a, b, convention);
  if (std::min(planes.height, planes.width) < kWindow) return NAN;
  const std::array<double, kWindow> weights = gaussian();
  std::array<std::vector<Means>, kWindow> last_rows;
  double total = 0;
  double windows = 0;
  for (int64_t i = 0; i < planes.count * planes.height; ++i) {
    const int64_t plane = i / planes.height;
    const int64_t row = i % planes.height;
    last_rows[row % kWindow] =
        blurred_across(planes.row(a, plane, row), planes.row(b, plane, row), weights);
    for (size_t column = 0; row + 1 >= kWindow && column < last_rows[0].size(); ++column) {
      Means means;
      for (int64_t r = 0; r < kWindow; ++r)
        means.add(weights[r], last_rows[(row + 1 + r) % kWindow][column]);
      total += means.similarity();
      windows += 1;
    }
  }
  return total / windows;
}

}  // namespace fovea
