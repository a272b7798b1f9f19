// What a classifier's probabilities say of the model, and of the labels.
#include <algorithm>
#include <cmath>

#include "experiments/score.h"

namespace fovea {

std::vector<CalibrationBin> calibration_bins(const std::vector<Answer>& answers) {
  constexpr int kBins = 10;
  std::vector<CalibrationBin> bins(kBins);
  for (const Answer& answer : answers) {
    const auto index = static_cast<int>(std::ceil(answer.confidence * kBins)) - 1;
    CalibrationBin& bin = bins[std::clamp(index, 0, kBins - 1)];
    bin = {bin.images + 1, bin.confidence + answer.confidence,
           bin.accuracy + (answer.rank == 0 ? 1 : 0)};
  }
  std::erase_if(bins, [](const CalibrationBin& bin) { return bin.images == 0; });
  for (CalibrationBin& bin : bins) {
    bin.confidence /= static_cast<double>(bin.images);
    bin.accuracy /= static_cast<double>(bin.images);
  }
  return bins;
}

double calibration_error(const std::vector<Answer>& answers) {
  double sum = 0;
  for (const auto& [images, confidence, accuracy] : calibration_bins(answers))
    sum += static_cast<double>(images) * std::abs(confidence - accuracy);
  return sum / static_cast<double>(answers.size());
}

/// After Northcutt et al.'s confident learning: the model is at least as sure of the other class as
/// it is, on average, of that class's own images. It must also all but rule the label out.
std::vector<bool> doubts_label(const std::vector<Answer>& answers) {
  constexpr double kLeastOdds = 10;
  std::map<int32_t, std::pair<double, double>> sums_and_counts;
  for (const Answer& answer : answers) {
    sums_and_counts[answer.label].first += answer.label_probability;
    sums_and_counts[answer.label].second += 1;
  }
  std::vector<bool> doubts;
  for (const Answer& answer : answers) {
    const auto [sum, count] = sums_and_counts[answer.guess];
    // Where classes are easy, their mean is too near 1 for a stray to reach.
    const double usual = count > 0 ? std::min(sum / count, 0.8) : 0.8;
    doubts.push_back(answer.confidence >= usual &&
                     answer.confidence > kLeastOdds * answer.label_probability);
  }
  return doubts;
}

}  // namespace fovea
