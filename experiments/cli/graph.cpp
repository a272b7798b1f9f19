#include <spawn.h>
#include <sys/wait.h>

#include <array>

#include "experiments/cli/any_model.h"
#include "experiments/cli/output.h"
#include "nn/dot.h"

extern char** environ;  // NOLINT(readability-redundant-declaration): macOS has it in no header.

namespace fovea::cli {
namespace {

/// False if Graphviz is not installed.
bool render(const Path& dot_file, const Path& svg_file) {
  std::array<std::string, 4> words{"dot", "-Tsvg", "-o" + absolute(svg_file).string(),
                                   absolute(dot_file)};
  const std::array<char*, 5> arguments{words[0].data(), words[1].data(), words[2].data(),
                                       words[3].data(), nullptr};
  pid_t child = 0;
  if (posix_spawnp(&child, "dot", nullptr, nullptr, arguments.data(), environ) != 0) return false;
  int status = 0;
  if (waitpid(child, &status, 0) != child || status != 0)
    fail("Graphviz could not draw {}", dot_file.string());
  return true;
}

}  // namespace

int graph(const Session& session, const GraphOptions& options) {
  const Path out = options.out.empty() ? Path("graph.dot") : options.out;
  if (out.extension() != ".dot" && out.extension() != ".svg")
    fail("the graph's name must end in .dot or .svg, not {}", out.string());
  auto [architecture, network, input] = open_network(options);
  input.front() = options.batch;
  const GraphDrawing drawing = draw_graph(network, input, options.depth);

  const Path dot_file = Path(out).replace_extension(".dot");
  const Path svg_file = Path(out).replace_extension(".svg");
  create_directories(absolute(out).parent_path());
  write_file(dot_file, {drawing.dot});
  const bool has_svg = render(dot_file, svg_file);
  report(session,
         {{"ops", drawing.ops},
          {"saved_bytes", drawing.saved_bytes},
          {"dot", dot_file},
          {"svg", has_svg ? Json(svg_file) : Json()}},
         fmt::format("{} ops save {:.1f} MB for backward. Wrote {}{}", drawing.ops,
                     static_cast<double>(drawing.saved_bytes) / 1e6, printable(dot_file.native()),
                     has_svg ? " and " + printable(svg_file.native())
                             : "; install Graphviz for an SVG too"));
  return 0;
}

}  // namespace fovea::cli
