#include "data/quality.h"

#include <array>
#include <numeric>
#include "data/images/depth.h"
#include "tensor/error.h"

namespace fovea {
namespace {

constexpr int64_t kWindow = 11;
constexpr double kPeak = 255;

using Row = std::vector<double>;

/// The values that a convention compares, a row at a time,
/// as a large photo's would fill the memory.
class Planes {
 public:
  Planes(const Image& a, const Image& b, const Convention& convention)
      : height(a.height - 2 * convention.border),
        width(a.width - 2 * convention.border),
        count(convention.rgb && a.channels == 3 && b.channels == 3 ? 3 : 1),
        border_(convention.border),
        has_grey_(a.channels == 1 || b.channels == 1),
        are_bands_(has_bands(a) || has_bands(b)) {
    if (are_bands_ && a.channels != b.channels)
      fail("one has {} channels, and the other {}", a.channels, b.channels);
    if (are_bands_) count = a.channels;
    if (a.height != b.height || a.width != b.width)
      fail("their sizes differ: {}x{} and {}x{}", a.width, a.height, b.width, b.height);
    if (height < 1 || width < 1)
      fail("a border of {} leaves nothing of {}x{}", border_, a.width, a.height);
  }

  /// From 0 to 255, whatever the depth.
  Row row(const Image& image, const ValueRange& range, int64_t plane, int64_t row) const {
    Row values(width);
    with_value_type(image.depth, [&]<class T>(T) {
      const T* pixel = image.at<T>(row + border_, border_);
      const auto level = [&](int64_t c) {
        return (static_cast<double>(pixel[c]) - range.low) * (kPeak / range.span());
      };
      for (double& value : values) {
        value = count > 1 || image.channels == 1 ? level(plane)
                                                 : brightness(level(0), level(1), level(2));
        pixel += image.channels;
      }
    });
    return values;
  }

  int64_t height;
  int64_t width;
  int64_t count;

 private:
  static bool has_bands(const Image& image) { return image.kind != Channels::Colour; }

  double brightness(double red, double green, double blue) const {
    const double grey = (299 * red + 587 * green + 114 * blue) / 1000;
    return has_grey_ ? grey : 16 + grey * 219 / 255;
  }

  int64_t border_;
  bool has_grey_;
  bool are_bands_;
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

std::pair<ValueRange, ValueRange> compared_ranges(const Image& a, const Image& b) {
  const ValueRange first = nominal_range(a);
  const ValueRange second = nominal_range(b);
  if (a.depth != b.depth || a.stated_white != b.stated_white) return {first, second};
  return {first.joined(second), first.joined(second)};
}

double psnr(const Image& a, const Image& b, const Convention& convention) {
  const Planes planes(a, b, convention);
  const auto [range_a, range_b] = compared_ranges(a, b);
  double squares = 0;
  for (int64_t i = 0; i < planes.count * planes.height; ++i) {
    const Row first = planes.row(a, range_a, i % planes.count, i / planes.count);
    const Row second = planes.row(b, range_b, i % planes.count, i / planes.count);
    for (int64_t column = 0; column < planes.width; ++column)
      squares += std::pow(first[column] - second[column], 2);
  }
  return 10 *
         std::log10(kPeak * kPeak *
                    static_cast<double>(planes.count * planes.height * planes.width) / squares);
}

double ssim(const Image& a, const Image& b, const Convention& convention) {
  const Planes planes(a, b, convention);
  const auto [range_a, range_b] = compared_ranges(a, b);
  if (std::min(planes.height, planes.width) < kWindow) return NAN;
  const std::array<double, kWindow> weights = gaussian();
  std::array<std::vector<Means>, kWindow> last_rows;
  double total = 0;
  double windows = 0;
  for (int64_t i = 0; i < planes.count * planes.height; ++i) {
    const int64_t plane = i / planes.height;
    const int64_t row = i % planes.height;
    last_rows[row % kWindow] = blurred_across(planes.row(a, range_a, plane, row),
                                              planes.row(b, range_b, plane, row), weights);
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
