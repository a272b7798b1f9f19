#include <fmt/format.h>

#include "data/prepare.h"
#include "data/sets/format_1.h"
#include "data/sets/formats.h"
#include "experiments/classifier_run.h"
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

Dataset open_training_data(const TrainOptions& options) {
  Dataset data = open_dataset(options.data);
  if (data.train.empty()) fail("{} has no training images", options.data);
  if (data.classes.size() < 2) {
    fail(
        "{} has only the class '{}', and needs two or more; if they are inside it, name that "
        "folder",
        options.data, data.classes.front());
  }
  if (options.limit) data.limit(*options.limit, options.recipe.seed);
  return data;
}

std::vector<int64_t> class_sizes(const Dataset& data) {
  std::vector<int64_t> sizes(data.classes.size());
  for (const Sample& sample : data.train) sizes[sample.label] += 1;
  return sizes;
}

/// Reads the images, and returns how many files were unreadable.
int64_t prepare(Dataset& data, const Classifier& model, const TrainOptions& options,
                bool is_of_format_1) {
  const std::vector<int64_t> listed = class_sizes(data);
  const int64_t skipped = prepare_images(data, model.preprocessing);
  if (data.train.empty()) fail("none of the training images in {} can be read", options.data);
  const std::vector<int64_t> readable = class_sizes(data);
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
  const bool is_needed = data.test.empty() || (options.recipe.goes_on && !model.trained_on.empty());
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

}  // namespace

ClassifierSetup set_up_classifier(TrainOptions options) {
  options = with_defaults(options);
  if (options.upscaler != UpscalerOptions())
    fail("{} is a classifier, and was given an option for super-resolution", options.model);

  Dataset data = open_training_data(options);
  std::optional<Classifier> source = load_source(options);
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
  if (!is_trained && model.architecture->name == "airbench" && options.head == "linear") {
    options.recipe = with_airbench_defaults(options.recipe, std::ssize(data.train));
  } else if (options.recipe.optimizer == "airbench") {
    fail(
        "--optimizer airbench suits only a new airbench network with its own head, and would "
        "diverge here: choose adam or muon");
  }
  if (options.freeze_backbone) model.freeze_backbone();
  model.network.to(options.device);

  Settings settings = settings_of(model, data, options.recipe, is_trained);
  settings["--head"] = options.head;  // As it was typed: a run that goes on names none.
  std::unique_ptr<RunFolder> folder = open_run_folder(options, *model.architecture, settings);
  if (held_out.split && !data.train.front().file.empty())
    folder->add_file(kSplitFileName, labels_table(*held_out.split, folder->path()));
  return {std::move(model),
          std::move(data),
          options.recipe,
          std::move(folder),
          {skipped, held_out.copies, is_of_format_1}};
}

}  // namespace fovea
