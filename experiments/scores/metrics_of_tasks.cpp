// Each task's metrics, as scikit-learn defines them, and the interval of its headline.
#include <algorithm>
#include <cmath>
#include <functional>

#include "experiments/score.h"
#include "tensor/error.h"
#include "tensor/random.h"

namespace fovea {
namespace {

using Tally = std::vector<double>;

Tally total_of(const std::vector<Finding>& findings,
               const std::function<size_t(size_t)>& pick = std::identity()) {
  Tally total(findings.empty() ? 0 : findings.front().tally.size());
  for (size_t i = 0; i < findings.size(); ++i)
    std::ranges::transform(total, findings[pick(i)].tally, total.begin(), std::plus());
  return total;
}

std::vector<ClassCounts> counts_in(const Tally& tally) {
  std::vector<ClassCounts> counts;
  for (size_t i = 0; i + 3 <= tally.size(); i += 3)
    counts.push_back({tally[i], tally[i + 1], tally[i + 2]});
  return counts;
}

std::vector<ErrorSums> sums_in(const Tally& tally) {
  std::vector<ErrorSums> sums;
  for (size_t i = 0; i + 5 <= tally.size(); i += 5)
    sums.push_back({tally[i], tally[i + 1], tally[i + 2], tally[i + 3], tally[i + 4]});
  return sums;
}

/// A class that was neither present nor predicted has no figure, and does not count.
template <class Part>
double macro_mean(const std::vector<Part>& parts, double (Part::*figure)() const) {
  double sum = 0;
  double count = 0;
  for (const Part& part : parts) {
    if (std::isnan((part.*figure)())) continue;
    sum += (part.*figure)();
    count += 1;
  }
  return sum / count;
}

ClassCounts pooled(const std::vector<ClassCounts>& counts) {
  ClassCounts all;
  for (const auto& [hits, predicted, actual] : counts)
    all = {all.hits + hits, all.predicted + predicted, all.actual + actual};
  return all;
}

std::vector<Metric> metrics_from(const Tally& tally, TaskKind task) {
  if (task == TaskKind::Regression) {
    const std::vector<ErrorSums> sums = sums_in(tally);
    return {{"mae", "mean absolute error", macro_mean(sums, &ErrorSums::mae), false},
            {"rmse", "root mean squared error", macro_mean(sums, &ErrorSums::rmse), false},
            {"r2", "R squared", macro_mean(sums, &ErrorSums::r2), false}};
  }
  const std::vector<ClassCounts> counts = counts_in(tally);
  if (task == TaskKind::MultiLabel) {
    return {{"f1", "mean F1", macro_mean(counts, &ClassCounts::f1)},
            {"f1_micro", "pooled F1", pooled(counts).f1()}};
  }
  return {{"iou", "mean IoU", macro_mean(counts, &ClassCounts::iou)},
          {"dice", "mean Dice", macro_mean(counts, &ClassCounts::f1)},
          {"pixel_accuracy", "pixel accuracy", pooled(counts).recall()}};
}

/// Wilson's interval, for as many images as would make a plain accuracy equally uncertain. Unlike a
/// bootstrap, it does not take three right answers out of three as proof of 100%.
std::pair<double, double> balanced_interval(const Score& score) {
  constexpr double kZ = 1.959964;
  const std::map<int32_t, Score> classes = score.by_class();
  double spread = 0;
  for (const auto& [label, part] : classes) spread += 1 / static_cast<double>(part.images());
  const double images = std::pow(classes.size(), 2) / spread;
  const double share = score.balanced();
  const double middle = images * share + kZ * kZ / 2;
  const double reach = kZ * std::sqrt(images * share * (1 - share) + kZ * kZ / 4);
  return {std::max(0.0, (middle - reach) / (images + kZ * kZ)),
          std::min(1.0, (middle + reach) / (images + kZ * kZ))};
}

/// The middle 95% of the headlines of sets that are drawn from these images, with replacement.
std::pair<double, double> bootstrap_interval(const Score& score) {
  constexpr int kDraws = 400;
  Random random({0});
  const auto any_image = [&](size_t) { return random.integer(0, score.images() - 1); };
  std::vector<double> values(kDraws);
  for (double& value : values)
    value = metrics_from(total_of(score.findings(), any_image), score.task()).front().value;
  std::erase_if(values, [](double value) { return std::isnan(value); });
  if (values.empty()) return {NAN, NAN};
  std::ranges::sort(values);
  // A draw loses some rare labels, which can move all the means to one side of the true one.
  const double found = score.headline().value;
  return {std::min(found, values[values.size() / 40]),
          std::max(found, values[values.size() - 1 - values.size() / 40])};
}

}  // namespace

double ErrorSums::rmse() const { return std::sqrt(squared / count); }

double ErrorSums::r2() const {
  const double variation = squared_targets - targets * targets / count;
  return variation > 1e-13 * squared_targets ? 1 - squared / variation : NAN;
}

std::string Metric::text_of(double number) const {
  if (is_fraction) return fmt::format("{:.1f}%", 100 * number);
  return std::abs(number) < 1000 ? fmt::format("{:.4g}", number) : fmt::format("{:.0f}", number);
}

std::vector<Metric> Score::metrics() const {
  if (task_ != TaskKind::Classification) return metrics_from(total_of(findings_), task_);
  return {{"balanced", "balanced accuracy", balanced()},
          {"top1", "accuracy", top(1)},
          {"top5", "top-5 accuracy", top(5)},
          {"f1", "mean F1", macro_mean(class_counts(), &ClassCounts::f1)}};
}

std::pair<double, double> Score::interval() const {
  return task_ == TaskKind::Classification ? balanced_interval(*this) : bootstrap_interval(*this);
}

std::vector<ClassCounts> Score::class_counts() const {
  std::vector<ClassCounts> counts = counts_in(total_of(findings_));
  for (const Answer& answer : answers_) {
    counts.resize(std::max<size_t>(counts.size(), std::max(answer.label, answer.guess) + 1));
    counts[answer.label].actual += 1;
    counts[answer.label].hits += answer.rank == 0 ? 1 : 0;
    if (answer.guess >= 0) counts[answer.guess].predicted += 1;
  }
  return counts;
}

std::vector<ErrorSums> Score::error_sums() const { return sums_in(total_of(findings_)); }

double headline_of(const Finding& finding, TaskKind task) {
  return metrics_from(finding.tally, task).front().value;
}

}  // namespace fovea
