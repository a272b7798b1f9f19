#include "data/support/text.h"
#include "experiments/cli/any_model.h"
#include "experiments/cli/commands.h"
#include "experiments/cli/output.h"
#include "experiments/cli/output_guard.h"
#include "models/onnx.h"
#include "nn/inspection/trace.h"

namespace fovea::cli {
namespace {

struct ExportOptions {
  std::string model;
  ModelHints hints;
  Path out;
};

void add_export_options(CLI::App& app, ExportOptions& options) {
  app.add_option("model", options.model, kTrainedModel)->required();
  add_model_hints(app, options.hints);
  app.add_option("--out", options.out, "A .onnx file")->required()->default_str("");
}

/// ONNX has no adaptive pooling, whose windows would have to follow the size.
bool can_free_size(const LoadedNetwork& network) {
  const auto has_windows = [](const GraphNode& node) {
    return node.as<op::AdaptiveAvgPool>() != nullptr && node.as<op::AdaptiveAvgPool>()->size != 1;
  };
  const Inference inference(*network.module);
  return network.has_free_size && network.inputs.front().size() == 4 &&
         std::ranges::none_of(trace(*network.module, network.inputs).graph.nodes, has_windows);
}

/// Whether it is exported with no classes and no preprocessing.
bool is_bare_network(const ExportOptions& options) {
  if (find_architecture(options.model) != nullptr) return false;
  if (kind_of_model(options.model) == ModelKind::Network) return true;
  return is_onnx_file(options.model) && options.hints.mean.empty() &&
         !onnx_states_preprocessing(options.model);
}

int run_export(const Session& session, const ExportOptions& options) {
  if (lowercase(options.out.extension()) != ".onnx")
    fail("the file's name must end in .onnx, not {}", options.out.string());
  OutputGuard(session, {options.model}).check(options.out, NamedBy::User);
  if (is_bare_network(options)) {
    const LoadedNetwork network = open_network({.model = options.model, .hints = options.hints});
    create_directories(absolute(options.out).parent_path());
    export_onnx(options.out, *network.module, network.inputs.front(),
                {.has_free_size = can_free_size(network),
                 .metadata = {{"fovea.architecture", network.name}},
                 .more_inputs = more_inputs(network)});
  } else {
    AnyModel model = load_any_model(options.model, options.hints);
    create_directories(absolute(options.out).parent_path());
    std::visit([&](auto& either) { export_onnx(options.out, either); }, model);
  }
  const uintmax_t bytes = file_size(options.out);
  report(session, {{"output", options.out}, {"bytes", bytes}},
         fmt::format("Wrote {} ({:.1f} MB)", printable(options.out.native()),
                     static_cast<double>(bytes) / 1e6));
  return 0;
}

}  // namespace

Command export_command() {
  return {"export", "Write a model as ONNX", "resnet18 --out resnet18.onnx", add_export_options,
          run_export};
}

}  // namespace fovea::cli
