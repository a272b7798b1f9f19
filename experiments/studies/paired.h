// Confidence intervals for the difference between two methods that met the same images and seeds.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace fovea {

/// A mean, and its 95% confidence interval.
struct Interval {
  /// Of the claim that the difference is above zero: "holds", "fails" or "cannot be told apart".
  std::string verdict() const;

  double mean;
  double low;
  double high;
};

double mean_of(std::span<const double> values);

/// Student's interval, for two or more independent differences. `more_variance` is of their mean,
/// from a cause that they all share.
Interval paired_interval(std::span<const double> differences, double more_variance = 0);

/// For differences by seed and then by image. Other test images and other seeds would each move the
/// mean, so both variances count, with Welch and Satterthwaite's degrees of freedom.
Interval paired_interval(const std::vector<std::vector<double>>& differences);

}  // namespace fovea
