#include "experiments/cli/any_model.h"

#include "models/onnx.h"
#include "models/pretrained.h"
#include "tensor/error.h"

namespace fovea::cli {
namespace {

LoadedNetwork shaped(const Architecture& architecture, Sequential network,
                     Preprocessing preprocessing, const SummaryOptions& options) {
  if (options.image_size) preprocessing.size = *options.image_size;
  preprocessing.validate();
  return {std::string(architecture.name),
          std::make_unique<Sequential>(std::move(network)),
          {preprocessing.batch_shape(1)}};
}

LoadedNetwork saved_network(const SummaryOptions& options) {
  LoadedNetwork network = load_network(options.model);
  if (!options.image_size) return network;
  Preprocessing{.size = *options.image_size}.validate();
  for (Shape& shape : network.inputs) {
    if (shape.size() == 4)
      shape = {1, options.image_size->height, options.image_size->width, shape[3]};
  }
  return network;
}

}  // namespace

void add_summary_options(CLI::App& app, SummaryOptions& options) {
  app.add_option("model", options.model, architecture_names() + ", or a saved model")->required();
  add_model_hints(app, options.hints);
  add_head_option(app, options.head);
  app.add_option("--classes", options.classes, "[the model's usual number]")->check(within(1, 1e6));
  add_image_size(app, options.image_size, "[the model's own]");
}

AnyModel load_any_model(const std::string& model, const ModelHints& hints) {
  if (is_upscaler(model, hints)) return load_trained_upscaler(model, hints);
  return load_trained(model, hints);
}

LoadedNetwork open_network(const SummaryOptions& options) {
  if (const Architecture* named = find_architecture(options.model)) {
    if (options.classes && !named->is_classifier()) fail("{} has no classes", options.model);
    return shaped(*named,
                  named->build({.classes = options.classes.value_or(named->usual_classes),
                                .head = head_named(options.head)}),
                  {.size = named->usual_size}, options);
  }
  if (options.classes || head_named(options.head) != Head::Linear)
    fail("--classes and --head go with an architecture's name; {} has its own", options.model);
  if (is_onnx_file(options.model))
    return import_onnx(options.model, options.image_size ? options.image_size : options.hints.size);
  if (kind_of_model(options.model) == ModelKind::Network) return saved_network(options);
  AnyModel model = load_any_model(options.model, options.hints);
  if (auto* classifier = std::get_if<Classifier>(&model))
    return shaped(*classifier->architecture, std::move(classifier->network),
                  classifier->preprocessing, options);
  auto& upscaler = std::get<Upscaler>(model);
  return shaped(*upscaler.architecture, std::move(upscaler.network),
                {.size = upscaler.architecture->usual_size}, options);
}

}  // namespace fovea::cli
