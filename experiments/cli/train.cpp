#include <set>

#include <fmt/format.h>
#include "data/formats.h"
#include "data/prepare.h"
#include "experiments/classifier_run.h"
#include "experiments/cli/train_report.h"
#include "models/pretrained.h"
#include "nn/init.h"
#include "nn/summary.h"
#include "tensor/error.h"

namespace fovea::cli {
namespace {

TrainOptions with_defaults(TrainOptions options) {
  options.pretrained |= options.freeze_backbone;
  if (options.model.empty()) options.model = options.pretrained ? "resnet18" : "cnn9";
  if (options.pretrained)
    options.recipe.regime = options.freeze_backbone ? Regime::HeadOnly : Regime::FineTune;
  return options;
}

/// Null if training starts from trained weights.
const Architecture* fresh_architecture(const TrainOptions& options) {
  return options.pretrained ? nullptr : find_architecture(options.model);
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

/// Small images of one size are taken as they are. The statistics are measured later.
Preprocessing preprocessing_for(const Architecture& architecture, const Samples& samples,
                                std::optional<int64_t> side) {
  const int64_t channels = samples.front().image ? samples.front().image->channels : 3;
  return {
      .size = side
                  ? *side
                  : common_size(samples, architecture.usual_size).value_or(architecture.usual_size),
      .mean = std::vector<float>(channels, 0),
      .deviation = std::vector<float>(channels, 1)};
}

Classifier starting_model(const TrainOptions& options, Dataset& data) {
  seed_modules(options.recipe.seed);
  const Head head = head_named(options.head);
  if (const Architecture* architecture = fresh_architecture(options)) {
    return {*architecture, data.classes,
            preprocessing_for(*architecture, data.train, options.image_size), head};
  }
  Classifier trained = load_trained(options.model, options.architecture);
  if (options.image_size) trained.preprocessing.size = *options.image_size;
  if (options.pretrained) return trained.with_new_head(data.classes, head);
  if (options.head_is_given)
    fail("{} has a head of its own: add --pretrained to replace it", options.model);
  try {
    trained.relabel(data);
  } catch (const Error& error) {
    fail("{}; add --pretrained to give it a new head", error.what());
  }
  return trained;
}

void check_input_size(Classifier& model) {
  const Size2 size = model.preprocessing.size;
  try {
    summarize(model.network, model.preprocessing.batch_shape(1));
  } catch (const Error& error) {
    fail("{} cannot take {}x{} images, so change --image-size ({})", model.architecture->name,
         size.width, size.height, error.what());
  }
}

std::set<int32_t> labels_in(const Samples& samples) {
  std::set<int32_t> labels;
  for (const Sample& sample : samples) labels.insert(sample.label);
  return labels;
}

/// Reads the images, and returns how many files were unreadable.
int64_t prepare(Dataset& data, Classifier& model, const TrainOptions& options) {
  model.preprocessing.validate();
  check_input_size(model);
  const std::set<int32_t> listed = labels_in(data.train);
  const int64_t skipped = prepare_images(data, model.preprocessing);
  if (data.train.empty()) fail("none of the training images in {} can be read", options.data);
  const std::set<int32_t> readable = labels_in(data.train);
  for (const int32_t label : listed) {
    if (!readable.contains(label)) {
      warn("class '{}' has no readable training image, and will not be learnt",
           data.classes[label]);
    }
  }
  if (skipped > 0) warn("{} unreadable files were skipped", skipped);
  return skipped;
}

/// Makes sure that there is something to judge on. Returns whether it split the data to that end.
bool hold_out(Dataset& data, const TrainOptions& options) {
  const double fraction = options.valid_fraction.value_or(data.test.empty() ? 0.1 : 0);
  if (!data.valid.empty() || fraction == 0) return false;
  data.hold_out_validation(fraction, options.recipe.seed);
  return true;
}

Settings settings_of(const TrainOptions& options, const Classifier& model, const Dataset& data) {
  Settings settings =
      settings_of(model, data, options.recipe, fresh_architecture(options) == nullptr);
  settings["--head"] =
      options.head;  // As it was typed: a run that goes on from a model names none.
  return settings;
}

int train_a_classifier(const Session& session, const TrainOptions& options) {
  const Recipe& recipe = options.recipe;
  if (options.upscaler != UpscalerOptions())
    fail("{} is a classifier, and was given an option for super-resolution", options.model);

  Dataset data = open_training_data(options);
  Classifier model = starting_model(options, data);
  const int64_t skipped = prepare(data, model, options);
  const bool was_split = hold_out(data, options);
  if (fresh_architecture(options) != nullptr) measure_statistics(data.train, model.preprocessing);
  if (options.freeze_backbone) model.freeze_backbone();
  model.network.to(session.device);

  RunFolder folder(folder_for(options, *model.architecture),
                   {settings_of(options, model, data), session.arithmetic, options.resume,
                    options.checkpoint_every, title_for(options, *model.architecture)});
  if (was_split && !data.train.front().file.empty())
    folder.add_file("split.csv", labels_table(data, folder.path()));
  announce(session, options, model, data, total_steps(recipe, data));
  const auto [last, saved] =
      train_classifier(model, data, recipe, folder, std::bind_front(report_epoch, session));
  report_result(session, folder, saved.epoch, model, data, recipe.batch(),
                {{"steps", last.steps},
                 {"epochs", last.epoch},
                 {"loss", last.train.loss()},
                 {"skipped", skipped}});
  suggest_prediction(session, folder, data);
  return 0;
}

}  // namespace

int train(const Session& session, const TrainOptions& options) {
  if (!options.out.empty()) RunFolder::check_is_free(options.out, options.resume);
  const TrainOptions filled = with_defaults(options);
  return is_upscaler(filled.model, filled.architecture) ? train_super_resolution(session, options)
                                                        : train_a_classifier(session, filled);
}

}  // namespace fovea::cli
