#include "nn/summary.h"

#include "experiments/cli/output.h"
#include "models/pretrained.h"
#include "tensor/error.h"

namespace fovea::cli {
namespace {

struct Subject {
  const Architecture* architecture;
  Sequential network;
  Preprocessing preprocessing;
};

Subject subject_of(const SummaryOptions& options) {
  if (const Architecture* architecture = find_architecture(options.model)) {
    if (options.classes && !architecture->is_classifier()) fail("{} has no classes", options.model);
    return {architecture,
            architecture->build({.classes = options.classes.value_or(architecture->usual_classes),
                                 .head = head_named(options.head)}),
            {.size = architecture->usual_size}};
  }
  if (options.classes || head_named(options.head) != Head::Linear) {
    fail("--classes and --head go with an architecture's name; {} has its own", options.model);
  }
  if (is_upscaler(options.model, options.architecture)) {
    Upscaler model = load_trained_upscaler(options.model, options.architecture);
    return {model.architecture, std::move(model.network), {.size = model.architecture->usual_size}};
  }
  Classifier model = load_trained(options.model, options.architecture);
  return {model.architecture, std::move(model.network), model.preprocessing};
}

}  // namespace

int summary(const Session& session, const SummaryOptions& options) {
  Subject model = subject_of(options);
  if (options.image_size) model.preprocessing.size = *options.image_size;
  model.preprocessing.validate();
  const Summary summary = summarize(model.network, model.preprocessing.batch_shape(1));

  Json layers = Json::array();
  for (const LayerSummary& layer : summary.layers) {
    layers.push_back({{"name", layer.name},
                      {"type", layer.type},
                      {"shape", layer.output},
                      {"parameters", layer.parameters},
                      {"flops", layer.flops}});
  }
  std::string table = fmt::format("Model: {}\n{}", model.architecture->name, to_string(summary));
  table.pop_back();
  report(session,
         {{"model", model.architecture->name},
          {"input", summary.input},
          {"parameters", summary.trainable_parameters},
          {"flops", summary.flops},
          {"layers", layers}},
         table);
  return 0;
}

}  // namespace fovea::cli
