#include "nn/dot.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "nn/inspection/trace.h"
#include "tensor/error.h"

namespace fovea {
namespace {

std::string label_text(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) {
    if (!text.empty()) text += "\\n";
    for (const char letter : printable(line)) {
      if (letter == '"' || letter == '\\') text += '\\';
      text += letter == '&' ? "&amp;" : std::string(1, letter);
    }
  }
  return '"' + text + '"';
}

std::string size_text(int64_t bytes) {
  const auto count = static_cast<double>(bytes);
  return bytes < 1'000'000 ? fmt::format("{:.1f} kB", count / 1e3)
                           : fmt::format("{:.1f} MB", count / 1e6);
}

/// A module that an op ran in.
struct Frame {
  bool operator==(const Frame&) const = default;

  std::string path;
  std::string type;
  bool has_parts;
};

/// An op, or the consecutive ops of a folded module.
struct GraphBox {
  std::vector<Frame> around;  ///< From the outermost module in, without the model itself.
  bool is_folded;
  std::vector<int> nodes;
};

std::vector<GraphBox> boxes_of(const Graph& graph, std::optional<int> depth) {
  std::vector<GraphBox> boxes;
  for (int node = 0; node < graph.size(); ++node) {
    if (!graph.nodes[node].is_op()) continue;
    std::vector<Frame> around;
    for (int call = graph.nodes[node].call; call > 0; call = graph.calls[call].parent) {
      const ModuleCall& module = graph.calls[call];
      around.insert(around.begin(), {module.path, module.type, module.has_parts});
    }
    const bool is_folded = depth && std::ssize(around) >= *depth;
    if (is_folded) around.resize(*depth);
    if (!is_folded || boxes.empty() || boxes.back().around != around)
      boxes.push_back({around, is_folded, {}});
    boxes.back().nodes.push_back(node);
  }
  return boxes;
}

/// The op's name, and what has been fused into it.
std::string op_title(GraphNode node) {
  std::string title(name_of(node.op));
  const auto* conv = node.as<op::Conv2d>();
  if ((conv != nullptr && node.inputs[op::Conv2d::Residual] != kAbsent) ||
      (node.as<op::BatchNorm>() != nullptr && node.inputs[op::BatchNorm::Residual] != kAbsent))
    title += " + add";
  if (const Activation* last = epilogue_of(node.op); last != nullptr && !last->is_identity())
    title += fmt::format(" + {}", op::Activate{*last}.name());
  return conv != nullptr && conv->statistics ? title + " + statistics" : title;
}

class Drawer {
 public:
  Drawer(const Module& model, const Trace& trace) : trace_(trace) {
    for (const auto& [name, tensor] : model.live_tensors())
      own_tensors_[tensor.raw_data()] = name.substr(name.rfind('.') + 1);
    for (const Variable& parameter : model.parameters()) parameters_.insert(parameter.id());
    for (const int input : trace.graph.inputs) {
      const std::string name = makers_.empty() ? "input" : fmt::format("input{}", makers_.size());
      makers_[input] = name;
      nodes_ += fmt::format("{} [shape=ellipse label={}]\n", name,
                            label_text({name, to_string(trace.graph.nodes[input].shape)}));
    }
  }

  void add(const GraphBox& box) {
    const std::string name = fmt::format("n{}", boxes_++);
    // A layer's own ops carry its name, and need no frame around them.
    const bool is_framed = !box.around.empty() && !box.is_folded && box.around.back().has_parts;
    move_to({box.around.begin(), box.around.end() - (box.around.empty() || is_framed ? 0 : 1)});
    nodes_ += fmt::format("{} [label={}]\n", name,
                          label_text(box.is_folded ? folded_label(box) : op_label(box)));
    for (const int node : box.nodes) {
      connect(trace_.graph.nodes[node], name, /*shows_parameters=*/!box.is_folded);
      makers_[node] = name;
    }
  }

  GraphDrawing finish(int64_t ops) {
    move_to({});
    return {
        "digraph {\ngraph [fontname=Helvetica fontsize=11 labeljust=l color=gray60 ranksep=0.3]\n"
        "node [fontname=Helvetica fontsize=10 shape=box style=\"rounded,filled\" "
        "fillcolor=\"#e3f1fb\"]\n" +
            nodes_ + fmt::format("{}}}\n", fmt::join(edges_, "")),
        ops, saved_bytes_};
  }

 private:
  /// Closes and opens frames, to be inside just these modules.
  void move_to(const std::vector<Frame>& modules) {
    const auto kept = std::ranges::mismatch(open_, modules).in1 - open_.begin();
    for (; std::ssize(open_) > kept; open_.pop_back()) nodes_ += "}\n";
    for (auto next = modules.begin() + kept; next != modules.end(); ++next) {
      nodes_ += fmt::format("subgraph cluster{} {{ label={}\n", frames_++,
                            label_text({next->path + ": " + next->type}));
      open_.push_back(*next);
    }
  }

  void connect(const GraphNode& node, const std::string& box, bool shows_parameters) {
    for (const int input : node.inputs) {
      if (input == kAbsent) continue;
      if (shows_parameters && parameters_.contains(trace_.variables[input].id()) &&
          !makers_.contains(input)) {
        const Tensor& value = trace_.variables[input].value();
        makers_[input] = fmt::format("p{}", makers_.size());
        nodes_ +=
            fmt::format("{} [fillcolor=\"#fdeecb\" label={}]\n", makers_[input],
                        label_text({own_tensors_.at(value.raw_data()), to_string(value.shape())}));
      }
      if (makers_.contains(input) && makers_[input] != box)
        edges_.insert(fmt::format("{} -> {}\n", makers_[input], box));
    }
  }

  /// Returns the bytes, or 0 if the tensor is the model's own or an earlier op saved it.
  int64_t count(const Tensor& saved) {
    if (own_tensors_.contains(saved.raw_data()) || !saved_.insert(saved.raw_data()).second)
      return 0;
    saved_bytes_ += static_cast<int64_t>(saved.bytes());
    return static_cast<int64_t>(saved.bytes());
  }

  Trace::SavedTensors saved_by(int node) const {
    return trace_.saved.contains(node) ? trace_.saved.at(node) : Trace::SavedTensors();
  }

  std::vector<std::string> op_label(const GraphBox& box) {
    const GraphNode& node = trace_.graph.nodes[box.nodes.front()];
    std::vector<std::string> lines{op_title(node), to_string(node.shape)};
    if (!box.around.empty() && !box.around.back().has_parts)
      lines.front() += ": " + box.around.back().path;
    for (const auto& [role, tensor] : saved_by(box.nodes.front())) {
      count(tensor);
      const auto own = own_tensors_.find(tensor.raw_data());
      lines.push_back(fmt::format("saves {} {}", own != own_tensors_.end() ? own->second : role,
                                  to_string(tensor.shape())));
    }
    return lines;
  }

  std::vector<std::string> folded_label(const GraphBox& box) {
    int64_t bytes = 0;
    for (const int node : box.nodes) {
      for (const auto& [role, tensor] : saved_by(node)) bytes += count(tensor);
    }
    return {box.around.back().path + ": " + box.around.back().type,
            to_string(trace_.graph.nodes[box.nodes.back()].shape),
            fmt::format("{} {}, saving {}", box.nodes.size(), box.nodes.size() == 1 ? "op" : "ops",
                        size_text(bytes))};
  }

  const Trace& trace_;
  std::map<const std::byte*, std::string> own_tensors_;
  std::set<uint64_t> parameters_;
  std::map<int, std::string> makers_;  ///< The box that gives each node's result.
  std::set<const std::byte*> saved_;
  std::vector<Frame> open_;
  std::string nodes_;
  std::set<std::string> edges_;
  int boxes_ = 0;
  int frames_ = 0;
  int64_t saved_bytes_ = 0;
};

}  // namespace

GraphDrawing draw_graph(Module& model, const Shape& input, std::optional<int> depth,
                        const DrawingOptions& options) {
  if (depth && *depth < 1) fail("the depth must be at least 1, not {}", *depth);
  std::vector<Shape> inputs = options.more_inputs;
  inputs.insert(inputs.begin(), input);
  const Trace traced = trace(model, inputs, {.runs = true, .fuses = options.is_fused});

  Drawer drawer(model, traced);
  for (const GraphBox& box : boxes_of(traced.graph, depth)) drawer.add(box);
  return drawer.finish(std::ranges::count_if(traced.graph.nodes, &GraphNode::is_op));
}

}  // namespace fovea
