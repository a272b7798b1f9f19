#include "experiments/tasks/linear_probe.h"

#include <cmath>
#include <numeric>

#include "autograd/ops.h"
#include "data/loader.h"
#include "experiments/objective.h"
#include "nn/training/lbfgs.h"

namespace fovea {
namespace {

using Rows = std::vector<int64_t>;

Rows every_row(const Samples& samples) {
  Rows rows(samples.size());
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

Tensor features_in(const Samples& samples, const Rows& rows) {
  const Tensor features = Tensor::empty({std::ssize(rows), samples.front().features.dim(1)});
  for (int64_t i = 0; i < std::ssize(rows); ++i)
    features.rows(i, 1).copy_from(samples[rows[i]].features);
  return features;
}

/// Centres the features and gives them a mean norm of 1, so that one range of penalties suits any
/// backbone. A last feature of 1 stands for the bias.
struct FeatureScaling {
  explicit FeatureScaling(const Variable& features) : centre(mean(features, {0})) {
    const double squared_norm = mean(sum(square(features - centre), {1})).item();
    if (!std::isfinite(squared_norm))
      fail("the backbone's features are not finite: its weights are damaged");
    if (squared_norm > 0) factor = static_cast<float>(1 / std::sqrt(squared_norm));
  }

  Variable operator()(const Variable& features) const {
    return concatenate({(features - centre) * factor, Tensor::full({features.dim(0), 1}, 1)}, 1);
  }

  Variable centre;
  float factor = 1;
};

/// Two corrections of the logits, found on held-out images. The penalty shrinks the logits, which a
/// temperature undoes. And however classes are weighed, a few images fill less of the feature space
/// than many, so rare classes are chosen too seldom; a multiple of -log(size) makes up for it.
struct Calibration {
  Variable operator()(const Variable& logits) const {
    if (!rarities) return logits;
    return logits * (slice(corrections, 0, 0, 1) + 1) + rarities * slice(corrections, 0, 1, 1);
  }

  Variable rarities = {};  ///< Empty for tasks that have no classes.
  Variable corrections = Tensor::zeros({2});
};

class ProbeSolver {
 public:
  ProbeSolver(const Dataset& data, const Recipe& recipe, const std::vector<Signature>& seen)
      : data_(data), recipe_(recipe), scaling_(features_in(data.train, every_row(data.train))) {
    Dataset training = data;
    folds_ = rows_of_folds(training, kUsualFolds, recipe.seed, seen);
  }

  Probe solve(Judge judge) {
    const Choice choice = choose_penalty();
    Probe probe{.penalty = choice.penalty};
    const Part all = part_of(data_.train, every_row(data_.train));
    const Part valid = data_.valid.empty() ? Part() : part_of(data_.valid, every_row(data_.valid));
    const auto score_on = [&](const Part& part, const Tensor& weights) {
      return score_outputs(choice.calibration(dense(part.inputs, weights)).value(), part.labels,
                           data_.targets);
    };
    const auto note_step = [&](const Tensor& weights, double length) {
      if (judge == Judge::Nothing) return;
      const int64_t step = std::ssize(probe.steps) + 1;
      probe.steps.push_back({step, step, length, 0, score_on(all, weights)});
      if (valid.labels) probe.steps.back().valid = score_on(valid, weights);
    };
    const Tensor weights = fit_weights(all, choice.penalty, zero_weights(), note_step);
    if (probe.steps.empty()) note_step(weights, 0);
    write_head(probe, weights, choice.calibration);
    if (judge == Judge::EveryImage) probe.cross_validation = judge_folds(choice);
    return probe;
  }

 private:
  /// Some images, ready for the solver.
  struct Part {
    Variable inputs;
    Tensor labels;
    Objective objective;  ///< With the class weights that suit these images.
  };

  /// A head for some of the images, to be judged on others.
  struct Trial {
    Part learnt;
    Part judged;
    Tensor weights;
  };

  struct Choice {
    double penalty;
    Calibration calibration = {};
    double loss = INFINITY;
  };

  Part part_of(const Samples& samples, const Rows& rows) const {
    return {scaling_(features_in(samples, rows)), labels_of(samples, rows),
            objective_for(samples, rows)};
  }

  Objective objective_for(const Samples& samples, const Rows& rows) const {
    Dataset some{.classes = data_.classes, .targets = data_.targets};
    for (const int64_t row : rows)
      some.train.push_back({.label = samples[row].label, .values = samples[row].values});
    return {data_.targets, class_weights(recipe_.class_weights, some),
            recipe_.label_smoothing.value_or(0)};
  }

  Tensor zero_weights() const {
    return Tensor::zeros({std::ssize(data_.classes), scaling_.centre.dim(0) + 1});
  }

  static Tensor fit_weights(
      const Part& part, double penalty, const Tensor& start,
      const std::function<void(const Tensor&, double)>& after_step = nullptr) {
    const WeightedTargets wanted = part.objective.weigh(part.labels);
    // Labels and numbers each have a loss of their own, and so should each meet the whole penalty.
    const auto losses =
        static_cast<float>(wanted.targets.size()) / static_cast<float>(part.inputs.dim(0));
    const auto loss = [&](const Variable& weights) {
      return part.objective.loss(dense(part.inputs, weights), wanted) * losses;
    };
    return minimise_lbfgs(loss, start, {.penalty = penalty, .after_step = after_step});
  }

  Trial trial_of(const Rows& fold) const {
    Rows rest;
    std::ranges::set_difference(every_row(data_.train), fold, std::back_inserter(rest));
    return {part_of(data_.train, rest), part_of(data_.train, fold), zero_weights()};
  }

  /// The trials that choose the penalty, and the images that they judge. A large validation split
  /// serves, and otherwise as many folds as hold enough images.
  std::pair<std::vector<Trial>, Samples> trials_to_choose_by() const {
    constexpr size_t kLargeSplit = 200;
    constexpr size_t kEnoughImages = 1000;
    if (data_.valid.size() >= kLargeSplit) {
      return {{{part_of(data_.train, every_row(data_.train)),
                part_of(data_.valid, every_row(data_.valid)), zero_weights()}},
              data_.valid};
    }
    std::vector<Trial> trials;
    Samples judged;
    for (size_t i = 0; i < folds_.size() && judged.size() < kEnoughImages; ++i) {
      trials.push_back(trial_of(folds_[i]));
      for (const int64_t row : folds_[i]) judged.push_back(data_.train[row]);
    }
    return {trials, judged};
  }

  /// Weakens the penalty until that no longer helps. Each solution starts from the one before.
  Choice choose_penalty() const {
    constexpr double kUsual = 0.01;
    auto [trials, judged] = trials_to_choose_by();
    const double given = std::max(recipe_.weight_decay.value_or(0), 1e-9F);
    Choice best{recipe_.weight_decay ? given : kUsual};
    for (int step = 0, misses = 0; !trials.empty() && step < 13 && misses < 2; ++step) {
      const double penalty = recipe_.weight_decay ? given : std::pow(10, -1 - step / 2.0);
      Variables outputs;
      for (Trial& trial : trials) {
        trial.weights = fit_weights(trial.learnt, penalty, trial.weights);
        outputs.push_back(dense(trial.judged.inputs, trial.weights));
      }
      const Choice choice = calibrated(penalty, concatenate(outputs, 0), judged);
      if (recipe_.weight_decay) return choice;
      misses = choice.loss < 0.998 * best.loss ? 0 : misses + 1;
      if (misses == 0) best = choice;
    }
    return best;
  }

  Choice calibrated(double penalty, const Variable& outputs, const Samples& judged) const {
    Objective objective = objective_for(judged, every_row(judged));
    // As in Platt's scaling: a few right answers must not make the model certain.
    if (data_.targets.are_classes())
      objective.label_smoothing =
          std::max(objective.label_smoothing, 1 / static_cast<float>(judged.size() + 2));
    const WeightedTargets wanted = objective.weigh(labels_of(judged, every_row(judged)));
    Choice choice{penalty};
    if (data_.targets.are_classes()) {
      const Variable rarities = rarities_of_classes();
      const auto loss = [&](const Variable& corrections) {
        return objective.loss(Calibration{rarities, corrections}(outputs), wanted);
      };
      Tensor corrections =
          minimise_lbfgs(loss, Tensor::zeros({2}), {.penalty = 1e-6, .most_steps = 50});
      // Where held-out images fare worse than chance, the best fit would turn the answers round.
      corrections.mutable_values()[0] = std::max(corrections.values()[0], -0.9F);
      choice.calibration = {rarities, corrections};
    }
    choice.loss = objective.loss(choice.calibration(outputs), wanted).item();
    return choice;
  }

  Variable rarities_of_classes() const {
    const std::vector<double> sizes = class_sizes(data_.train, data_.classes.size(), data_.targets);
    const Variable logs =
        log(clamp(Tensor::from(sizes, {std::ssize(sizes)}).to(DType::F32), 1, INFINITY));
    // A class with no image has no claim to be chosen.
    const Variable is_present =
        compare(Tensor::from(sizes, {std::ssize(sizes)}).to(DType::F32), Relation::Greater, 0);
    return where(is_present, mean(logs) - logs, min(mean(logs) - logs));
  }

  CrossValidation judge_folds(const Choice& choice) const {
    CrossValidation result{.folds = std::ssize(folds_)};
    for (const Rows& fold : folds_) {
      const auto [learnt, judged, start] = trial_of(fold);
      const Variable outputs = dense(judged.inputs, fit_weights(learnt, choice.penalty, start));
      result.rows.insert(result.rows.end(), fold.begin(), fold.end());
      result.score.append(
          score_outputs(choice.calibration(outputs).value(), judged.labels, data_.targets));
    }
    return result;
  }

  /// Folds the scaling and the calibration into one dense layer.
  void write_head(Probe& probe, const Variable& weights, const Calibration& calibration) const {
    const int64_t features = weights.dim(1) - 1;
    const float sharpening = 1 + calibration.corrections.value().values()[0];
    probe.weight = (slice(weights, 1, 0, features) * (scaling_.factor * sharpening)).value();
    probe.bias =
        calibration(dense(scaling_(Tensor::zeros({1, features})), weights)).value().reshape({-1});
  }

  const Dataset& data_;
  const Recipe& recipe_;
  FeatureScaling scaling_;
  std::vector<Rows> folds_;
};

}  // namespace

void Probe::copy_to(const Module& head) const {
  const Variables parameters = head.parameters();
  Tensor(parameters.at(0).value()).copy_from(weight);
  Tensor(parameters.at(1).value()).copy_from(bias);
}

Probe solve_probe(const Dataset& features, const Recipe& recipe, const std::vector<Signature>& seen,
                  Judge judge) {
  return ProbeSolver(features, recipe, seen).solve(judge);
}

}  // namespace fovea
