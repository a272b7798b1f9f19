#include "experiments/rate_finder.h"

#include <cmath>
#include <numeric>

#include "experiments/tasks/classifier_recipe.h"
#include "experiments/tasks/classifier_task.h"

namespace fovea {
namespace {

constexpr int64_t kSweepSteps = 100;

/// From 1e-7 to 10, by equal factors.
double swept_rate(int64_t step) {
  return 1e-7 * std::pow(1e8, static_cast<double>(step) / (kSweepSteps - 1));
}

struct Diverged : std::exception {};

class SweepTask : public ClassifierTask {
 public:
  using ClassifierTask::ClassifierTask;

  StepSummary count(const Tensors& results) override {
    StepSummary summary = ClassifierTask::count(results);
    if (!std::isfinite(summary.loss)) throw Diverged();
    losses.push_back(summary.loss);
    // A loss that starts near zero is noisy, so a rise counts only beside the first steps' highest.
    constexpr ptrdiff_t kFirstSteps = 10;
    if (std::ssize(losses) > kFirstSteps &&
        summary.loss > 4 * *std::max_element(losses.begin(), losses.begin() + kFirstSteps))
      throw Diverged();
    return summary;
  }

  std::vector<double> losses;
};

/// The window is centred, as a trailing one would move the lowest point to a higher rate.
std::vector<double> smoothed(const std::vector<double>& values) {
  constexpr int64_t kReach = 4;
  std::vector<double> means(values.size());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const int64_t first = std::max<int64_t>(0, i - kReach);
    const int64_t end = std::min<int64_t>(std::ssize(values), i + kReach + 1);
    means[i] = std::reduce(values.begin() + first, values.begin() + end) /
               static_cast<double>(end - first);
  }
  return means;
}

}  // namespace

LineChart RateSweep::chart() const {
  LineChart chart{"Loss as the rate rises",
                  "learning rate",
                  "training loss",
                  {{"loss", rates, losses}},
                  Scale::Logarithmic};
  if (suggestion) {
    const auto [low, high] = std::ranges::minmax(losses);
    chart.lines.push_back(
        {fmt::format("suggested: {:g}", *suggestion), {*suggestion, *suggestion}, {low, high}});
  }
  return chart;
}

RateSweep find_learning_rate(Classifier& model, const Dataset& data, Recipe recipe) {
  recipe.steps = kSweepSteps;
  recipe = suited_to(recipe, model, data);
  Dataset training = data;
  training.valid = {};
  prepare_head(recipe, model, training, kSweepSteps);
  keep_backbone_statistics(recipe, model);
  Optimizer optimizer = optimizer_for(recipe, model);
  FitOptions options = fit_options(recipe, training);
  options.schedule = swept_rate;
  SweepTask task(model.network, optimizer, training, model.preprocessing, options);
  try {
    run_rounds(task);
  } catch (const Diverged&) {
    if (task.losses.empty()) fail("the loss is not finite even at the first step");
  }
  RateSweep sweep{.losses = smoothed(task.losses)};
  for (int64_t step = 0; step < std::ssize(sweep.losses); ++step)
    sweep.rates.push_back(swept_rate(step));
  const auto lowest = std::ranges::min_element(sweep.losses);
  // Where the loss levels out and never rises, its lowest point says nothing.
  const double nearly_lowest = *lowest + 0.2 * (sweep.losses.front() - *lowest);
  const auto level =
      std::ranges::find_if(sweep.losses, [&](double loss) { return loss <= nearly_lowest; });
  const double rate = std::min(sweep.rates[lowest - sweep.losses.begin()] / 10,
                               sweep.rates[level - sweep.losses.begin()]);
  if (*lowest < 0.95 * sweep.losses.front() && rate > sweep.rates.front())
    sweep.suggestion = std::stod(fmt::format("{:.1g}", rate));
  return sweep;
}

}  // namespace fovea
