#include "nn/summary.h"

#include "experiments/cli/any_model.h"
#include "experiments/cli/output.h"

namespace fovea::cli {

int summary(const Session& session, const SummaryOptions& options) {
  ShapedNetwork model = open_network(options);
  const Summary summary = summarize(model.network, model.input);

  Json layers = Json::array();
  for (const LayerSummary& layer : summary.layers) {
    layers.push_back({{"name", layer.name},
                      {"type", layer.type},
                      {"shape", layer.output},
                      {"parameters", layer.parameters},
                      {"flops", layer.flops}});
  }
  std::string table = fmt::format("Model: {}\n{}", model.architecture, to_string(summary));
  table.pop_back();
  report(session,
         {{"model", model.architecture},
          {"input", summary.input},
          {"parameters", summary.trainable_parameters},
          {"flops", summary.flops},
          {"layers", layers}},
         table);
  return 0;
}

}  // namespace fovea::cli
