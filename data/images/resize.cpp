#include "data/resize.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "tensor/error.h"

namespace fovea {
namespace {

/// The source pixels that make one resized pixel along an axis.
struct Taps {
  int64_t first;
  std::vector<float> weights;
};

std::vector<Taps> plan_axis(int64_t source, int64_t resized, int64_t first, int64_t count,
                            Filter filter) {
  const double scale = static_cast<double>(source) / static_cast<double>(resized);
  const double widening = std::max(1.0, scale);
  const double reach = widening * (filter == Filter::Bilinear ? 1 : 2);
  std::vector<Taps> plan;
  for (int64_t out = first; out < first + count; ++out) {
    const double centre = (static_cast<double>(out) + 0.5) * scale;
    Taps taps{std::max<int64_t>(0, std::llround(centre - reach))};
    float total = 0;
    for (int64_t in = taps.first; in < std::min<int64_t>(source, std::llround(centre + reach));
         ++in) {
      const double distance = (static_cast<double>(in) + 0.5 - centre) / widening;
      total += taps.weights.emplace_back(filter_weight(filter, distance));
    }
    for (float& weight : taps.weights) weight /= total;
    plan.push_back(std::move(taps));
  }
  return plan;
}

constexpr int64_t kLanes = 4;

template <class T>
void round_line(const float* __restrict sums, int64_t count, T* __restrict out) {
  for (int64_t i = 0; i < count; ++i) {
    if constexpr (std::is_same_v<T, uint8_t>) {
      // The same as nearest(), but compilers turn only a clamp of integers into vector code.
      // NOLINTNEXTLINE(bugprone-incorrect-roundings)
      out[i] = static_cast<T>(std::clamp(static_cast<int32_t>(sums[i] + 0.5F), 0, 255));
    } else {
      out[i] = nearest<T>(sums[i]);
    }
  }
}

/// A pixel's channels are summed side by side, in one vector. With three channels its last lane
/// runs into the next pixel, whose own sum then replaces it.
void resize_line(const float* line, int64_t channels, const std::vector<Taps>& plan, float* sums) {
  using Lanes [[gnu::vector_size(kLanes * sizeof(float))]] = float;
  for (const Taps& taps : plan) {
    for (int64_t c = 0; c < channels; c += kLanes) {
      const float* in = line + taps.first * channels + c;
      Lanes sum{};
      for (const float weight : taps.weights) {
        Lanes pixel;
        std::memcpy(&pixel, in, sizeof(pixel));
        sum += weight * pixel;
        in += channels;
      }
      std::memcpy(sums + c, &sum, sizeof(sum));
    }
    sums += channels;
  }
}

template <class T>
Image resize_width(const Image& image, int64_t first_row, int64_t rows,
                   const std::vector<Taps>& plan) {
  Image result = image.blank(rows, std::ssize(plan));
  const int64_t channels = image.channels;
  const int64_t first = plan.front().first * channels;
  const int64_t end = (plan.back().first + std::ssize(plan.back().weights)) * channels;
  std::vector<float> line(end + kLanes);
  std::vector<float> sums(result.width * channels + kLanes);
  for (int64_t row = 0; row < rows; ++row) {
    const T* in = image.at<T>(first_row + row, 0);
    std::copy(in + first, in + end, line.begin() + first);
    resize_line(line.data(), channels, plan, sums.data());
    round_line(sums.data(), result.width * channels, result.at<T>(row, 0));
  }
  return result;
}

/// `image` starts at the plan's first row.
template <class T>
Image resize_height(const Image& image, const std::vector<Taps>& plan) {
  Image result = image.blank(std::ssize(plan), image.width);
  std::vector<float> sums(image.width * image.channels);
  for (int64_t row = 0; row < result.height; ++row) {
    std::ranges::fill(sums, 0.0F);
    const T* in = image.at<T>(plan[row].first - plan.front().first, 0);
    for (const float weight : plan[row].weights) {
      for (float& sum : sums) sum += weight * static_cast<float>(*in++);
    }
    round_line(sums.data(), std::ssize(sums), result.at<T>(row, 0));
  }
  return result;
}

}  // namespace

double filter_weight(Filter filter, double distance) {
  const double x = std::abs(distance);
  if (filter == Filter::Bilinear) return std::max(0.0, 1 - x);
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? ((-0.5 * x + 2.5) * x - 4) * x + 2 : 0;
}

Filter filter_named(const std::string& name) {
  if (name != "bicubic" && name != "bilinear")
    fail("the filter '{}' is not bilinear or bicubic", name);
  return name == "bicubic" ? Filter::Bicubic : Filter::Bilinear;
}

Image resize(const Image& image, Size2 size, Filter filter) {
  return resize_and_crop(image, size, {0, 0, size.height, size.width}, filter);
}

Image resize_and_crop(const Image& image, Size2 size, const Box& box, Filter filter) {
  const std::vector<Taps> rows = plan_axis(image.height, size.height, box.top, box.height, filter);
  const std::vector<Taps> columns = plan_axis(image.width, size.width, box.left, box.width, filter);
  const int64_t end_row = rows.back().first + std::ssize(rows.back().weights);
  return with_value_type(image.depth, [&]<class T>(T) {
    return resize_height<T>(
        resize_width<T>(image, rows.front().first, end_row - rows.front().first, columns), rows);
  });
}

}  // namespace fovea
