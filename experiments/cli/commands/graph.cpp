#include <spawn.h>
#include <sys/wait.h>

#include <array>

#include "experiments/cli/any_model.h"
#include "experiments/cli/commands.h"
#include "experiments/cli/output.h"
#include "experiments/cli/output_guard.h"
#include "nn/dot.h"
#include "tensor/support/partial.h"

extern char** environ;  // NOLINT(readability-redundant-declaration): macOS has it in no header.

namespace fovea::cli {
namespace {

struct GraphOptions : SummaryOptions {
  Path out;
  int64_t batch = 2;
  std::optional<int> depth;
  bool fused = false;
  bool infer = false;
};

void add_graph_options(CLI::App& app, GraphOptions& options) {
  add_summary_options(app, options);
  app.add_option("--out", options.out, "A .dot or .svg file; the other goes beside it [graph.dot]")
      ->default_str("");
  app.add_option("--depth", options.depth, "Fold each module this far down into one box [every op]")
      ->check(within(1, 1000));
  app.add_option("--batch", options.batch, "For the shapes")->check(positive());
  app.add_flag("--fused", options.fused, "Show the ops that really run, after the fusion rules");
  app.add_flag("--infer", options.infer,
               "Inference, instead of the forward pass of a training step");
}

/// False if Graphviz is not installed.
bool run_graphviz(const Path& dot_file, const Path& svg_file) {
  std::array<std::string, 4> words{"dot", "-Tsvg", "-o" + absolute(svg_file).string(),
                                   absolute(dot_file)};
  const std::array<char*, 5> arguments{words[0].data(), words[1].data(), words[2].data(),
                                       words[3].data(), nullptr};
  pid_t child = 0;
  if (posix_spawnp(&child, "dot", nullptr, nullptr, arguments.data(), environ) != 0) return false;
  int status = 0;
  if (waitpid(child, &status, 0) != child || status != 0) fail("Graphviz could not draw the graph");
  return true;
}

/// Empty if Graphviz is not installed. It works on files of its own, beside `out`.
std::string svg_of(const std::string& dot, const Path& out) {
  const Path dot_file = partial_name(out);
  const Path svg_file = partial_name(out);
  const auto remove_both = [&](const Path*) {
    std::error_code absent;
    for (const Path& file : {dot_file, svg_file}) remove(file, absent);
  };
  const std::unique_ptr<const Path, decltype(remove_both)> cleaner(&out, remove_both);
  write_file(dot_file, {dot});
  return run_graphviz(dot_file, svg_file) ? read_file(svg_file) : "";
}

int run_graph(const Session& session, const GraphOptions& options) {
  const Path out = options.out.empty() ? Path("graph.dot") : options.out;
  if (out.extension() != ".dot" && out.extension() != ".svg")
    fail("the graph's name must end in .dot or .svg, not {}", out.string());
  const OutputGuard guard(session, {options.model});
  guard.check(out, options.out.empty() ? NamedBy::Command : NamedBy::User);
  LoadedNetwork network = open_network(options);
  for (Shape& shape : network.inputs) shape.front() = options.batch;
  std::optional<Inference> inference;
  if (options.infer) inference.emplace(*network.module);
  const GraphDrawing drawing = draw_graph(*network.module, network.inputs.front(), options.depth,
                                          {options.fused, more_inputs(network)});
  create_directories(absolute(out).parent_path());
  const std::string svg = svg_of(drawing.dot, out);

  Json object{{"ops", drawing.ops},
              {"saved_bytes", drawing.saved_bytes},
              {"dot", nullptr},
              {"svg", nullptr}};
  std::string text = fmt::format("{} ops save {:.1f} MB for backward.", drawing.ops,
                                 static_cast<double>(drawing.saved_bytes) / 1e6);
  for (const auto& [kind, contents] : {std::pair("dot", drawing.dot), {"svg", svg}}) {
    const Path file = Path(out).replace_extension(kind);
    if (contents.empty()) {
      text += " Install Graphviz for an SVG.";
    } else if (file == out || guard.allows(file, NamedBy::Command)) {
      write_file(file, {contents});
      object[kind] = file;
      text += fmt::format(" Wrote {}.", printable(file.native()));
    } else {
      text += fmt::format(" Left {} as it was; --overwrite replaces it.", printable(file.native()));
    }
  }
  if (object["dot"].is_null() && svg.empty())
    fail("cannot draw {}, as Graphviz is not installed", out.string());
  report(session, object, text);
  return 0;
}

}  // namespace

Command graph_command() {
  return {"graph", "Draw a model's graph, as written or fused",
          "resnet18 --depth 2 --out resnet18.svg", add_graph_options, run_graph};
}

}  // namespace fovea::cli
