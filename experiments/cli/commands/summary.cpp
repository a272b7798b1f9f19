#include "nn/summary.h"

#include "experiments/cli/any_model.h"
#include "experiments/cli/commands.h"
#include "experiments/cli/output.h"

namespace fovea::cli {
namespace {

int run_summary(const Session& session, const SummaryOptions& options) {
  const LoadedNetwork model = open_network(options);
  const Summary summary = summarize(*model.module, model.inputs.front(), more_inputs(model));

  Json layers = Json::array();
  for (const LayerSummary& layer : summary.layers) {
    layers.push_back({{"name", layer.name},
                      {"type", layer.type},
                      {"shape", layer.output},
                      {"parameters", layer.parameters},
                      {"flops", layer.flops}});
  }
  std::string table = fmt::format("Model: {}\n{}", model.name, to_string(summary));
  table.pop_back();
  report(session,
         {{"model", model.name},
          {"input", summary.input},
          {"parameters", summary.trainable_parameters},
          {"flops", summary.flops},
          {"layers", layers}},
         table);
  return 0;
}

}  // namespace

Command summary_command() {
  return {"summary", "Show a model's layers, shapes, parameters and FLOPs", "cnn18 --classes 100",
          add_summary_options, run_summary};
}

}  // namespace fovea::cli
