#include "experiments/studies/paired.h"

#include <boost/math/distributions/students_t.hpp>
#include <numeric>

namespace fovea {
namespace {

// By default Boost.Math works in long double, and tries that out before main(). Valgrind's long
// double is only a double, so there the trial would throw.
using InDouble = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
using StudentsT = boost::math::students_t_distribution<double, InDouble>;

double variance_of_mean(std::span<const double> values) {
  const double mean = mean_of(values);
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  const auto count = static_cast<double>(values.size());
  return squares / (count - 1) / count;
}

Interval around(double mean, double variance, double freedom) {
  if (variance == 0 || !std::isfinite(variance)) return {mean, mean - variance, mean + variance};
  const double reach = quantile(StudentsT(freedom), 0.975) * std::sqrt(variance);
  return {mean, mean - reach, mean + reach};
}

}  // namespace

std::string Interval::verdict() const {
  if (low > 0) return "holds";
  return high < 0 ? "fails" : "cannot be told apart";
}

double mean_of(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

Interval paired_interval(std::span<const double> differences, double more_variance) {
  const double own = variance_of_mean(differences);
  const double both = own + more_variance;
  constexpr double kAsGoodAsKnown = 1e6;
  const double freedom = static_cast<double>(differences.size() - 1) * (both / own) * (both / own);
  return around(mean_of(differences), both, std::min(freedom, kAsGoodAsKnown));
}

Interval paired_interval(const std::vector<std::vector<double>>& differences) {
  const auto seeds = static_cast<double>(differences.size());
  std::vector<double> by_seed;
  std::vector<double> by_image(differences.front().size());
  for (const std::vector<double>& row : differences) {
    by_seed.push_back(mean_of(row));
    for (size_t i = 0; i < row.size(); ++i) by_image[i] += row[i] / seeds;
  }
  const double of_seeds = variance_of_mean(by_seed);
  const double of_images = variance_of_mean(by_image);
  const double both = of_seeds + of_images;
  const auto images = static_cast<double>(by_image.size());
  return around(
      mean_of(by_seed), both,
      both * both / (of_seeds * of_seeds / (seeds - 1) + of_images * of_images / (images - 1)));
}

}  // namespace fovea
