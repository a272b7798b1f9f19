#include "experiments/recipes/starting_model.h"

#include "data/sets/survey.h"
#include "models/pretrained.h"
#include "models/unet.h"
#include "nn/init.h"
#include "nn/summary.h"
#include "tensor/error.h"

namespace fovea {
namespace {

/// Format 1 read every file as RGB, and took 65535 as the white of 16 bits.
ImageSurvey survey_of(const Samples& samples, bool is_of_format_1) {
  if (!is_of_format_1) return survey_images(samples);
  return {samples.front().file.empty() ? samples.front().image->channels : 3, {{0, 65535}}};
}

/// Small images of one size are taken as they are.
Classifier fresh_model(const TrainOptions& options, const Dataset& data,
                       const ImageSurvey& survey) {
  const Architecture& architecture = *find_architecture(options.model);
  // A mask needs more detail than a class does.
  const int64_t usual = data.targets.task == TaskKind::Segmentation
                            ? std::max<int64_t>(architecture.usual_size, 128)
                            : architecture.usual_size;
  const Preprocessing preprocessing{.size = options.image_size
                                                ? *options.image_size
                                                : common_size(data.train, usual).value_or(usual),
                                    .mean = std::vector<float>(survey.channels, 0),
                                    .deviation = std::vector<float>(survey.channels, 1),
                                    .value_ranges = survey.value_ranges};
  return {architecture, data.classes, preprocessing, head_named(options.head)};
}

Classifier transferred(Classifier source, const TrainOptions& options, const Dataset& data,
                       const ImageSurvey& survey) {
  const int64_t known = source.preprocessing.channels();
  if (survey.channels != known && std::max(survey.channels, known) > 3) {
    fail(
        "the images have {} channels, and {} was trained on {}: train without --pretrained or "
        "--freeze-backbone",
        survey.channels, options.model, known);
  }
  Classifier model = data.targets.task == TaskKind::Segmentation
                         ? std::move(source)
                         : source.with_new_head(data.classes, head_named(options.head));
  model.preprocessing.value_ranges = survey.value_ranges;
  return model;
}

Classifier going_on(Classifier source, const TrainOptions& options, Dataset& data,
                    bool is_of_format_1) {
  if (options.head_is_given)
    fail("{} has a head of its own: add --pretrained to replace it", options.model);
  // Format 1 matched classes that have no names by their numbers.
  if (is_of_format_1 && !data.classes_are_named && data.classes.size() <= source.classes.size()) {
    data.classes = source.classes;
    data.classes_are_named = true;
  }
  try {
    source.relabel(data);
  } catch (const Error& error) {
    fail("{}; add --pretrained to give it a new head", error.what());
  }
  return source;
}

/// A model that is to learn new classes sees whole pictures, and one that goes on sees what it saw.
void choose_framing(Preprocessing& input, const TrainOptions& options, bool is_of_format_1) {
  if (is_of_format_1) {
    input.framing = Framing::Crop;
  } else if (options.framing || !options.recipe.goes_on) {
    input.framing = framing_named(options.framing.value_or("stretch"));
    if (input.framing == Framing::Stretch) input.crop_fraction = 1;
  }
}

void check_input_size(Classifier& model) {
  model.preprocessing.validate();
  try {
    summarize(model.network, model.preprocessing.batch_shape(1));
  } catch (const Error& error) {
    fail("{} cannot take {} images, so change --image-size ({})", model.architecture->name,
         to_string(model.preprocessing.size), error.what());
  }
}

Classifier as_unet(const Classifier& backbone, const Dataset& data, bool is_pretrained) {
  Classifier unet = unet_on(backbone, data.classes, data.targets.masks);
  unet.has_pretrained_backbone = is_pretrained;
  return unet;
}

}  // namespace

std::optional<Classifier> load_source(const TrainOptions& options) {
  seed_modules(options.recipe.seed);
  if (options.pretrained) return load_backbone(options.model, options.hints);
  if (find_architecture(options.model) != nullptr) return std::nullopt;
  return load_trained(options.model, options.hints);
}

Classifier starting_model(const TrainOptions& options, std::optional<Classifier> source,
                          Dataset& data, bool is_of_format_1, const Preprocessing* known) {
  const bool goes_on = source && !options.pretrained;
  Classifier model = [&] {
    if (goes_on) return going_on(std::move(*source), options, data, is_of_format_1);
    const ImageSurvey survey = known != nullptr
                                   ? ImageSurvey{known->channels(), known->value_ranges}
                                   : survey_of(data.train, is_of_format_1);
    return source ? transferred(std::move(*source), options, data, survey)
                  : fresh_model(options, data, survey);
  }();
  if (options.image_size) model.preprocessing.size = *options.image_size;
  choose_framing(model.preprocessing, options, is_of_format_1);
  check_input_size(model);
  if (data.targets.task == TaskKind::Segmentation) {
    if (options.head_is_given || model.preprocessing.framing != Framing::Stretch)
      fail("a U-Net has its own head and sees whole pictures, so leave out --head and --framing");
    if (!goes_on) return as_unet(model, data, options.pretrained);
  }
  model.targets = data.targets;
  return model;
}

}  // namespace fovea
