#include "nn/dot.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "autograd/trace.h"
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

/// An op, or the consecutive ops of a folded module.
struct GraphBox {
  std::vector<Scope> around;
  bool is_folded;
  std::vector<const TracedOp*> ops;
};

std::vector<GraphBox> boxes_of(const std::vector<TracedOp>& ops, std::optional<int> depth) {
  std::vector<GraphBox> boxes;
  for (const TracedOp& op : ops) {
    std::vector<Scope> around(op.scopes.begin() + 1, op.scopes.end());  // Without the model itself.
    const bool is_folded = depth && std::ssize(around) >= *depth;
    if (is_folded) around.resize(*depth);
    if (!is_folded || boxes.empty() || boxes.back().around != around)
      boxes.push_back({around, is_folded, {}});
    boxes.back().ops.push_back(&op);
  }
  return boxes;
}

class Drawer {
 public:
  Drawer(const Module& model, const Variable& input) {
    for (const auto& [name, tensor] : model.live_tensors())
      own_tensors_[tensor.raw_data()] = name.substr(name.rfind('.') + 1);
    for (const auto& [name, variable] : model.named_parameters())
      parameters_[variable.id()] = variable;
    makers_[input.id()] = "input";
    nodes_ = fmt::format("input [shape=ellipse label={}]\n",
                         label_text({"input", to_string(input.shape())}));
  }

  void add(const GraphBox& box) {
    const std::string name = fmt::format("n{}", boxes_++);
    // A layer of one op needs no frame around it.
    const bool is_framed = !box.around.empty() && !box.is_folded && box.around.back().has_parts;
    move_to({box.around.begin(), box.around.end() - (box.around.empty() || is_framed ? 0 : 1)});
    nodes_ += fmt::format("{} [label={}]\n", name,
                          label_text(box.is_folded ? folded_label(box) : op_label(box)));
    for (const TracedOp* op : box.ops) {
      connect(*op, name, /*shows_parameters=*/!box.is_folded);
      makers_[op->output] = name;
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
  void move_to(const std::vector<Scope>& modules) {
    const auto kept = std::ranges::mismatch(open_, modules).in1 - open_.begin();
    for (; std::ssize(open_) > kept; open_.pop_back()) nodes_ += "}\n";
    for (auto next = modules.begin() + kept; next != modules.end(); ++next) {
      nodes_ += fmt::format("subgraph cluster{} {{ label={}\n", frames_++,
                            label_text({next->path + ": " + next->type}));
      open_.push_back(*next);
    }
  }

  void connect(const TracedOp& op, const std::string& box, bool shows_parameters) {
    for (const uint64_t input : op.inputs) {
      if (shows_parameters && parameters_.contains(input) && !makers_.contains(input)) {
        const Tensor& value = parameters_.at(input).value();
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

  std::vector<std::string> op_label(const GraphBox& box) {
    const TracedOp& op = *box.ops.front();
    std::vector<std::string> lines{
        fmt::format("{}{}", op.description.name, fused_activation(op.description))};
    if (!box.around.empty() && !box.around.back().has_parts)
      lines.front() += ": " + op.scope().path;
    lines.push_back(to_string(op.shape));
    for (const auto& [role, tensor] : op.saved) {
      count(tensor);
      const auto own = own_tensors_.find(tensor.raw_data());
      lines.push_back(fmt::format("saves {} {}", own != own_tensors_.end() ? own->second : role,
                                  to_string(tensor.shape())));
    }
    return lines;
  }

  std::vector<std::string> folded_label(const GraphBox& box) {
    int64_t bytes = 0;
    for (const TracedOp* op : box.ops) {
      for (const auto& [role, tensor] : op->saved) bytes += count(tensor);
    }
    return {box.around.back().path + ": " + box.around.back().type,
            to_string(box.ops.back()->shape),
            fmt::format("{} {}, saving {}", box.ops.size(), box.ops.size() == 1 ? "op" : "ops",
                        size_text(bytes))};
  }

  std::map<const std::byte*, std::string> own_tensors_;
  std::map<uint64_t, Variable> parameters_;
  std::map<uint64_t, std::string> makers_;  ///< The node that gives each variable.
  std::set<const std::byte*> saved_;
  std::vector<Scope> open_;
  std::string nodes_;
  std::set<std::string> edges_;
  int boxes_ = 0;
  int frames_ = 0;
  int64_t saved_bytes_ = 0;
};

}  // namespace

GraphDrawing draw_graph(Module& model, const Shape& input, std::optional<int> depth) {
  if (depth && *depth < 1) fail("the depth must be at least 1, not {}", *depth);
  // A pass in training mode moves batchnorm's statistics and dropout's counter.
  NamedTensors before = model.live_tensors();
  for (auto& [name, tensor] : before) tensor = tensor.clone();
  const Variable zeros = Tensor::zeros(input, model.device());
  const Tracer tracer;
  model(zeros);
  for (auto& [name, tensor] : model.live_tensors()) tensor.copy_from(before.at(name));

  Drawer drawer(model, zeros);
  for (const GraphBox& box : boxes_of(tracer.ops(), depth)) drawer.add(box);
  return drawer.finish(std::ssize(tracer.ops()));
}

}  // namespace fovea
