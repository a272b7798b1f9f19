#include "experiments/cli/any_model.h"

#include "models/pretrained.h"
#include "tensor/error.h"

namespace fovea::cli {
namespace {

ShapedNetwork shaped(const Architecture& architecture, Sequential network,
                     Preprocessing preprocessing, const SummaryOptions& options) {
  if (options.image_size) preprocessing.size = *options.image_size;
  preprocessing.validate();
  return {architecture.name, std::move(network), preprocessing.batch_shape(1)};
}

}  // namespace

AnyModel load_any_model(const std::string& model, const std::string& architecture) {
  if (is_upscaler(model, architecture)) return load_trained_upscaler(model, architecture);
  return load_trained(model, architecture);
}

ShapedNetwork open_network(const SummaryOptions& options) {
  if (const Architecture* named = find_architecture(options.model)) {
    if (options.classes && !named->is_classifier()) fail("{} has no classes", options.model);
    return shaped(*named,
                  named->build({.classes = options.classes.value_or(named->usual_classes),
                                .head = head_named(options.head)}),
                  {.size = named->usual_size}, options);
  }
  if (options.classes || head_named(options.head) != Head::Linear)
    fail("--classes and --head go with an architecture's name; {} has its own", options.model);
  AnyModel model = load_any_model(options.model, options.architecture);
  if (auto* classifier = std::get_if<Classifier>(&model))
    return shaped(*classifier->architecture, std::move(classifier->network),
                  classifier->preprocessing, options);
  auto& upscaler = std::get<Upscaler>(model);
  return shaped(*upscaler.architecture, std::move(upscaler.network),
                {.size = upscaler.architecture->usual_size}, options);
}

}  // namespace fovea::cli
