#include <fmt/format.h>

#include "data/prepare.h"
#include "data/sets/format_1.h"
#include "data/sets/formats.h"
#include "experiments/classifier_run.h"
#include "experiments/objective.h"
#include "experiments/recipes/run_names.h"
#include "experiments/recipes/starting_model.h"
#include "models/pretrained.h"
#include "tensor/error.h"

namespace fovea {
namespace {

TrainOptions with_defaults(TrainOptions options) {
  options.pretrained |= options.freeze_backbone;
  if (options.model.empty()) options.model = options.pretrained ? "resnet18" : "cnn9";
  if (options.pretrained)
    options.recipe.regime = options.freeze_backbone ? Regime::HeadOnly : Regime::FineTune;
  return options;
}

/// A trained model that keeps its head goes on at the rate that its backbone can bear.
void plan_to_go_on(Recipe& recipe, const Classifier& source) {
  recipe.goes_on = true;
  if (source.has_pretrained_backbone) recipe.regime = Regime::FineTune;
}

Dataset open_training_data(const TrainOptions& options, const DataOptions& labels) {
  Dataset data = open_dataset(options.data, labels);
  if (data.train.empty()) fail("{} has no training images", options.data);
  if (!labels.ignored_label.empty() && data.targets.task != TaskKind::Segmentation)
    fail("--ignore-label is for masks, and {} has none", options.data);
  if (data.classes.size() < 2 && data.targets.task == TaskKind::Segmentation)
    fail("the masks in {} have fewer than two classes", options.data);
  if (data.classes.size() < 2 && data.targets.are_classes()) {
    fail(
        "{} has only the class '{}', and needs two or more; if they are inside it, name that "
        "folder",
        options.data, data.classes.front());
  }
  if (options.limit) data.limit(*options.limit, options.recipe.seed);
  return data;
}

/// Reads the images, and returns how many files were unreadable.
int64_t prepare(Dataset& data, const Classifier& model, const TrainOptions& options,
                bool is_of_format_1) {
  const auto sizes = [&] {
    return data.targets.are_classes() ? class_sizes(data.train, data.classes.size(), data.targets)
                                      : std::vector<double>();
  };
  const std::vector<double> listed = sizes();
  const int64_t skipped = prepare_images(data, model.preprocessing);
  if (data.train.empty()) fail("none of the training images in {} can be read", options.data);
  const std::vector<double> readable = sizes();
  for (size_t label = 0; label < listed.size() && !is_of_format_1; ++label) {
    if (listed[label] > 0 && readable[label] == 0) {
      fail(
          "class '{}' has no readable training image, so it cannot be learnt: mend its files, or "
          "remove it",
          data.classes[label]);
    }
  }
  return skipped;
}

struct HeldOut {
  std::optional<Dataset> split;  ///< If the data had to be split, all of it as it then lay.
  int64_t copies = 0;            ///< That were left out of validation and the test.
};

/// Makes sure that there is something to judge on, and that the model will not have seen it.
HeldOut hold_out(Dataset& data, const Classifier& model, const TrainOptions& options,
                 bool is_of_format_1) {
  HeldOut held_out;
  if (!is_of_format_1) held_out.copies = data.leave_out_copies(model.trained_on);
  // A run that goes on tells by validation whether it has improved, if it knows what is unseen.
  const bool cross_validates =
      options.folds || (!is_of_format_1 && suited_to(options.recipe, model, data).solves_head());
  const bool is_needed = (data.test.empty() && !cross_validates) || options.recipe.patience ||
                         (options.recipe.goes_on && !model.trained_on.empty());
  const double fraction = options.valid_fraction.value_or(is_needed ? 0.1 : 0);
  if (!data.valid.empty() || fraction == 0) return held_out;
  if (is_of_format_1) {
    format_1::hold_out_validation(data, fraction, options.recipe.seed);
    return {data};
  }
  data.hold_out_validation(fraction, options.recipe.seed, model.trained_on);
  if (data.valid.empty() && options.valid_fraction && !model.trained_on.empty()) {
    fail(
        "{} was trained on all of these training images, so none can be held out: add new "
        "images or a validation split, or leave out --valid-fraction",
        options.model);
  }
  held_out.split = data;
  held_out.copies += data.leave_out_copies(model.trained_on);
  return held_out;
}

void settle_recipe(Recipe& recipe, const TrainOptions& options, const Classifier& model,
                   const Dataset& data, bool is_of_format_1) {
  const bool is_new = !options.pretrained && !recipe.goes_on;
  if (is_new && model.architecture->name == "airbench" && options.head == "linear" &&
      data.targets.are_classes()) {
    recipe = with_airbench_defaults(recipe, std::ssize(data.train));
  } else if (recipe.optimizer == "airbench") {
    fail(
        "--optimizer airbench suits only a new airbench classifier with its own head, and would "
        "diverge here: choose adam or muon");
  }
  recipe = suited_to(recipe, model, data, is_of_format_1);
  class_weights(recipe.class_weights, data);  // A wrong name should not wait for the run to start.
  check_views(options.views, model.targets);
}

void place_model(Classifier& model, const TrainOptions& options) {
  if (options.freeze_backbone) model.freeze_backbone();
  model.network.to(options.device);
}

/// Returns the data's split too, if it had to be made.
std::pair<ClassifierSetup, std::optional<Dataset>> set_up(TrainOptions options) {
  if (options.upscaler != UpscalerOptions())
    fail("{} is a classifier, and was given an option for super-resolution", options.model);

  // A model that goes on says how to read the data. Otherwise, a fault there should not wait for
  // a download.
  std::optional<Classifier> own = options.pretrained ? std::nullopt : load_source(options);
  Dataset data =
      open_training_data(options, own ? own->data_options(options.labels) : options.labels);
  std::optional<Classifier> source = options.pretrained ? load_source(options) : std::move(own);
  const bool is_trained = source.has_value();
  const bool is_of_format_1 =
      resumes_format_1(options, source ? *source->architecture : *find_architecture(options.model));
  if (source && !options.pretrained && !is_of_format_1) plan_to_go_on(options.recipe, *source);
  int64_t skipped = is_of_format_1 ? format_1::keep_its_images(data) : 0;
  if (data.train.empty()) fail("none of the training images in {} can be read", options.data);
  Classifier model = starting_model(options, std::move(source), data, is_of_format_1);
  skipped += prepare(data, model, options, is_of_format_1);
  if (skipped > 0) warn("{} unreadable files were skipped", skipped);
  const HeldOut held_out = hold_out(data, model, options, is_of_format_1);
  if (!is_trained) measure_statistics(data.train, model.preprocessing);
  if (data.targets.task == TaskKind::Regression && !options.recipe.goes_on) {
    measure_targets(data);
    model.targets = data.targets;
  }
  settle_recipe(options.recipe, options, model, data, is_of_format_1);
  place_model(model, options);
  return {ClassifierSetup{std::move(model),
                          std::move(data),
                          options.recipe,
                          nullptr,
                          {skipped, held_out.copies, is_of_format_1}},
          held_out.split};
}

}  // namespace

ClassifierSetup set_up_without_folder(TrainOptions options) {
  return set_up(with_defaults(std::move(options))).first;
}

ClassifierSetup set_up_classifier(TrainOptions options) {
  options = with_defaults(options);
  auto [setup, split] = set_up(options);
  const bool is_trained = options.pretrained || find_architecture(options.model) == nullptr;
  Settings settings = settings_of(setup.model, setup.data, setup.recipe, is_trained);
  settings["--head"] = options.head;  // As it was typed: a run that goes on names none.
  if (options.folds) settings["--folds"] = std::to_string(*options.folds);
  setup.folder = open_run_folder(options, *setup.model.architecture, settings);
  if (split && !setup.data.train.front().file.empty())
    setup.folder->add_file(kSplitFileName, labels_table(*split, setup.folder->path()));
  return std::move(setup);
}

Classifier start_again(TrainOptions options, const ClassifierSetup& setup) {
  options = with_defaults(options);
  options.recipe = setup.recipe;
  options.image_size = setup.model.preprocessing.size;
  Dataset data = setup.data;
  Classifier model = starting_model(options, load_source(options), data, /*is_of_format_1=*/false,
                                    &setup.model.preprocessing);
  model.preprocessing = setup.model.preprocessing;
  model.targets = setup.model.targets;
  place_model(model, options);
  return model;
}

}  // namespace fovea
