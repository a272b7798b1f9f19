#include "experiments/tasks/classifier_recipe.h"

#include <fmt/ranges.h>

#include "data/loader.h"
#include "data/support/checksum.h"
#include "experiments/objective.h"
#include "experiments/tasks/features.h"
#include "models/unet.h"

namespace fovea {
namespace {

std::string describe(const std::vector<ValueRange>& ranges) {
  std::vector<std::string> texts(ranges.size());
  std::ranges::transform(ranges, texts.begin(), [](const ValueRange& range) {
    return fmt::format("{} to {}", range.low, range.high);
  });
  return ranges.empty() ? "those of 8 bits" : fmt::to_string(fmt::join(texts, ", "));
}

/// Whether nothing was asked for that only a run of many small steps has.
bool leaves_steps_open(const Recipe& recipe) {
  return !recipe.epochs && !recipe.steps && !recipe.learning_rate && !recipe.schedule &&
         !recipe.clip_norm && !recipe.balanced_sampling && !recipe.average_decay &&
         !recipe.patience && recipe.momentum == Recipe().momentum;
}

bool is_lopsided(const Dataset& data) {
  std::vector<double> sizes = class_sizes(data.train, data.classes.size(), data.targets);
  std::erase(sizes, 0);
  return !sizes.empty() && std::ranges::max(sizes) > 1.25 * std::ranges::min(sizes);
}

void check_suits_task(const Recipe& recipe) {
  const std::string_view task = to_string(recipe.task);
  if (recipe.balanced_sampling && recipe.task != TaskKind::Classification)
    fail("--balanced-sampling needs one class for each picture, and this is {}", task);
  if (recipe.augmentation.mixes() && recipe.segments())
    fail("mixup and cutmix share out a picture's label, so they cannot serve {}", task);
  if (recipe.label_smoothing > 0.0F && recipe.task == TaskKind::Regression)
    fail("--label-smoothing needs classes or labels, and this is {}", task);
}

}  // namespace

Recipe suited_to(Recipe recipe, const Classifier& model, const Dataset& data, bool of_format_1) {
  recipe.task = model.targets.task;
  check_suits_task(recipe);
  if (of_format_1) {
    recipe.class_weights = {"none"};
    recipe.optimizer = recipe.optimizer_name();
    constexpr int64_t kMostEpochs = 50;
    const int64_t steps_in_epoch = Loader::batch_count(std::ssize(data.train), recipe.batch());
    if (!recipe.epochs && !recipe.steps)
      recipe.epochs = std::min(recipe.total_steps(steps_in_epoch) / steps_in_epoch, kMostEpochs);
  }
  if (recipe.class_weights.empty() && data.targets.are_classes() && !recipe.balanced_sampling &&
      is_lopsided(data))
    recipe.class_weights = {"balanced"};
  const bool can_solve =
      recipe.reuses_features() && has_linear_head(model) && leaves_steps_open(recipe);
  if (can_solve && !recipe.optimizer) recipe.optimizer = "lbfgs";
  if (recipe.solves_head() && !can_solve)
    fail(
        "lbfgs needs --freeze-backbone and a linear head, and takes no augmentation and no option "
        "about steps or rates");
  return recipe;
}

int64_t total_steps(const Recipe& recipe, const Dataset& data) {
  return recipe.total_steps(Loader::batch_count(std::ssize(data.train), recipe.batch()));
}

Settings settings_of(const Classifier& model, const Dataset& data, const Recipe& given,
                     bool is_trained) {
  const Recipe recipe = suited_to(given, model, data);
  Settings settings = recipe.settings(total_steps(recipe, data));
  const Preprocessing& input = model.preprocessing;
  const bool has_transfer_head = !model.head().parts().empty();
  settings.insert({{"--model", std::string(model.architecture->name)},
                   {"--head", has_transfer_head ? "transfer" : "linear"},
                   {"--image-size", to_string(input.size)},
                   {"--framing", std::string(to_string(input.framing))},
                   {"the channels", std::to_string(input.channels())},
                   {"the value ranges", describe(input.value_ranges)},
                   {"the classes", fmt::format("{}", fmt::join(data.classes, ", "))},
                   {"the training images", describe_exactly(data.train)},
                   {"the validation images", describe_exactly(data.valid)}});
  if (!model.targets.are_classes()) settings["--task"] = to_string(model.targets.task);
  if (model.targets.masks.ignored)
    settings["--ignore-label"] = mask_value_name(*model.targets.masks.ignored);
  if (is_trained) settings["the starting tensors"] = describe_exactly(model.network.state_dict());
  if (recipe.regime != Regime::Whole && !recipe.goes_on) settings["--pretrained"] = "set";
  if (recipe.regime == Regime::HeadOnly) settings["--freeze-backbone"] = "set";
  return settings;
}

FitOptions fit_options(const Recipe& recipe, const Dataset& data) {
  const int64_t steps = total_steps(recipe, data);
  return {.steps = steps,
          .schedule = recipe.make_schedule(steps),
          .batch_size = recipe.batch(),
          .augmentation = recipe.augmentation,
          .label_smoothing = recipe.label_smoothing.value_or(0),
          .seed = recipe.seed,
          .class_weights = class_weights(recipe.class_weights, data),
          .balanced_sampling = recipe.balanced_sampling};
}

Optimizer optimizer_for(const Recipe& recipe, Classifier& model) {
  Optimizer optimizer = recipe.make_optimizer(model.network.parameters());
  if (recipe.has_new_decoder())
    optimizer.add_group(encoder_of(model).parameters(), {.rate_factor = 0.03});
  return optimizer;
}

void prepare_head(const Recipe& recipe, Classifier& model, const Dataset& data, int64_t steps) {
  if (recipe.goes_on || recipe.regime != Regime::FineTune || recipe.segments()) return;
  Dataset seen = data;
  seen.limit(std::min<int64_t>(steps, std::ssize(data.train)) * recipe.batch() * ranks::count(),
             recipe.seed);
  train_head_first(model, seen, recipe);
}

void keep_backbone_statistics(const Recipe& recipe, Classifier& model) {
  if (recipe.regime != Regime::FineTune) return;
  (recipe.has_new_decoder() ? encoder_of(model) : model.network).keep_statistics();
}

}  // namespace fovea
