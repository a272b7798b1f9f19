#include "models/onnx/import/patterns.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace fovea::onnx {
namespace {

bool is_near(double value, double wanted) {
  return std::abs(value - wanted) <= 2e-6 * std::abs(wanted);
}

/// A tree of multiplications, as its factors and a number.
struct Product {
  std::vector<std::string> factors = {};
  double scale = 1;
};

class Patterns {
 public:
  explicit Patterns(File& file) : file_(file) {}

  /// Nodes are visited in order, so each sees what became of its inputs.
  void rewrite_all() {
    for (FileNode& node : file_.nodes) {
      if (node.inputs.size() == 2 && (node.type == "Mul" || node.type == "Div"))
        find_activation(node);
      if (node.inputs.size() == 2 && node.type == "Reshape") find_group_norm(node);
      if (node.inputs.size() == 2 && node.type == "Add") find_bias(node);
      if (node.inputs.size() == 2 && node.type == "Gather") find_view(node);
      producers_[node.outputs.front()] = &node;
    }
  }

 private:
  /// Null unless a node of that type makes the value.
  const FileNode* made_by(const std::string& value, std::string_view type) const {
    const auto found = producers_.find(value);
    return found != producers_.end() && found->second->type == type ? found->second : nullptr;
  }

  /// NaN unless it is a constant with one value.
  double scalar(const std::string& value) const {
    const auto found = file_.constants.find(value);
    return found != file_.constants.end() && found->second.size() == 1 ? found->second.item() : NAN;
  }

  void collect(const std::string& value, Product& product, int depth) const {
    const FileNode* node =
        made_by(value, "Mul") != nullptr ? made_by(value, "Mul") : made_by(value, "Div");
    if (!std::isnan(scalar(value))) {
      product.scale *= scalar(value);
    } else if (node == nullptr || depth == 0 || !collect(*node, product, depth - 1)) {
      product.factors.push_back(value);
    }
  }

  bool collect(const FileNode& node, Product& product, int depth) const {
    if (node.type == "Div" && std::isnan(scalar(node.input(1)))) return false;
    collect(node.input(0), product, depth);
    if (node.type == "Div") product.scale /= scalar(node.input(1));
    if (node.type == "Mul") collect(node.input(1), product, depth);
    return true;
  }

  /// x, if the value is x + number.
  std::string before_adding(const std::string& value, double number) const {
    const FileNode* sum = made_by(value, "Add");
    for (size_t side = 0; side < 2 && sum != nullptr; ++side) {
      if (scalar(sum->input(side)) == number) return sum->input(1 - side);
    }
    return "";
  }

  std::string input_of(const std::string& value, std::string_view type) const {
    const FileNode* node = made_by(value, type);
    return node != nullptr ? node->input(0) : "";
  }

  /// The one node that x * gate * scale is, or nothing.
  std::string gated(const std::string& x, const std::string& gate, double scale) const {
    if (x.empty()) return "";
    const FileNode* ramp = made_by(gate, "HardSigmoid");
    if (scale == 1 && input_of(gate, "Sigmoid") == x) return "Swish";
    if (scale == 1 && input_of(input_of(gate, "Tanh"), "Softplus") == x) return "Mish";
    if (scale == 1 && ramp != nullptr && ramp->input(0) == x &&
        is_near(ramp->number("alpha", 0.2), 1.0 / 6) && ramp->number("beta", 0.5) == 0.5)
      return "HardSwish";
    const FileNode* clip = made_by(gate, "Clip");
    if (is_near(scale, 1.0 / 6) && clip != nullptr && before_adding(clip->input(0), 3) == x &&
        scalar(clip->input(1)) == 0 && scalar(clip->input(2)) == 6)
      return "HardSwish";
    Product inside;
    collect(input_of(before_adding(gate, 1), "Erf"), inside, 1);
    const bool is_gelu = scale == 0.5 && inside.factors == std::vector{x} &&
                         is_near(inside.scale, 1 / std::numbers::sqrt2);
    return is_gelu ? "Gelu" : "";
  }

  /// x may be a product itself, so the shallowest reading of the tree is tried first.
  void find_activation(FileNode& node) const {
    for (int depth = 0; depth < 2; ++depth) {
      for (const size_t deep_side : {0, 1}) {
        Product product;
        if (node.type == "Div" && !collect(node, product, depth)) return;
        for (size_t side = 0; side < 2 && node.type == "Mul"; ++side)
          collect(node.inputs[side], product, side == deep_side ? depth : 0);
        for (size_t i = 0; i < 2 && product.factors.size() == 2; ++i) {
          const std::string type = gated(product.factors[i], product.factors[1 - i], product.scale);
          if (type.empty()) continue;
          node = {type, node.name, {product.factors[i]}, node.outputs};
          return;
        }
      }
    }
  }

  bool is_filled_with(const std::string& value, float number) const {
    const auto found = file_.constants.find(value);
    return found != file_.constants.end() && found->second &&
           std::ranges::count(found->second.to_vector(), number) == found->second.size();
  }

  /// PyTorch reshapes to [batch, groups, -1], normalises each instance, and reshapes back.
  void find_group_norm(FileNode& node) const {
    const FileNode* norm = made_by(node.input(0), "InstanceNormalization");
    const FileNode* split = norm != nullptr ? made_by(norm->input(0), "Reshape") : nullptr;
    if (split == nullptr || !is_filled_with(norm->input(1), 1) ||
        !is_filled_with(norm->input(2), 0))
      return;
    const auto groups = static_cast<double>(file_.constants.at(norm->input(1)).size());
    node = {"GroupNormalization",
            norm->name,
            {split->input(0), "", "", node.input(1)},
            node.outputs,
            {{"num_groups", {groups}}, {"epsilon", {norm->number("epsilon", 1e-5)}}}};
  }

  /// PyTorch spells as_strided as a Gather from the flattened tensor, even where it moves nothing.
  void find_view(FileNode& node) {
    const FileNode* flat = made_by(node.input(0), "Reshape");
    const auto found = file_.constants.find(node.input(1));
    if (flat == nullptr || scalar(flat->input(1)) != -1 || found == file_.constants.end() ||
        found->second.rank() < 2)
      return;
    const Tensor& positions = found->second;
    for (double next = 0; const double position : positions.to_vector<double>()) {
      if (position != next++) return;
    }
    const std::string shape = node.outputs.front() + ".shape";
    file_.constants[shape] = Tensor::from(positions.shape(), {positions.rank()});
    node = {"Reshape", node.name, {flat->input(0), shape}, node.outputs};
  }

  /// Empty unless the value is an initializer.
  Shape weight_shape(const std::string& value) const {
    return file_.initializers.contains(value) ? file_.constants.at(value).shape() : Shape();
  }

  bool is_for_each_channel(const std::string& value) const {
    const Shape shape = weight_shape(value);
    return shape.size() >= 3 && shape[shape.size() - 3] == element_count(shape) &&
           element_count(shape) > 1;
  }

  /// A matrix product takes on the vector that is added to it, and a group normalisation the weight
  /// and the bias that follow it.
  void find_bias(FileNode& node) const {
    for (const size_t side : {0, 1}) {
      const std::string bias = node.inputs[1 - side];
      const FileNode* product = made_by(node.inputs[side], "MatMul");
      const FileNode* scaled = made_by(node.inputs[side], "Mul");
      const FileNode* norm =
          scaled != nullptr ? made_by(scaled->input(0), "GroupNormalization") : nullptr;
      if (product != nullptr && product->inputs.size() == 2 &&
          weight_shape(product->input(1)).size() == 2 &&
          weight_shape(bias) == Shape{weight_shape(product->input(1))[1]}) {
        node = {
            "MatMul", product->name, {product->inputs[0], product->inputs[1], bias}, node.outputs};
        return;
      }
      if (norm != nullptr && norm->input(1).empty() && is_for_each_channel(scaled->input(1)) &&
          is_for_each_channel(bias)) {
        node = {norm->type,
                norm->name,
                {norm->input(0), scaled->input(1), bias, norm->input(3)},
                node.outputs,
                norm->numbers};
        return;
      }
    }
  }

  File& file_;
  std::map<std::string, const FileNode*> producers_;
};

/// An exporter gives equal weights one initializer and an Identity each. Fovea's layers take
/// copies.
void bypass_identities(File& file) {
  std::map<std::string, std::string> sources;
  const auto resolve = [&](std::string& name) {
    if (sources.contains(name)) name = sources[name];
  };
  for (FileNode& node : file.nodes) {
    std::ranges::for_each(node.inputs, resolve);
    if (node.type == "Identity" || node.type == "Dropout")
      sources[node.outputs.front()] = node.input(0);
  }
  for (Port& output : file.outputs) resolve(output.name);
}

void drop_unneeded(File& file) {
  std::set<std::string> needed;
  for (const Port& output : file.outputs) needed.insert(output.name);
  std::vector<FileNode> kept;
  for (size_t i = file.nodes.size(); i-- > 0;) {
    FileNode& node = file.nodes[i];
    const auto is_needed = [&](const std::string& output) {
      return !output.empty() && needed.contains(output);
    };
    if (std::ranges::none_of(node.outputs, is_needed)) continue;
    needed.insert(node.inputs.begin(), node.inputs.end());
    kept.push_back(std::move(node));
  }
  file.nodes.assign(kept.rbegin(), kept.rend());
}

}  // namespace

void simplify(File& file) {
  bypass_identities(file);
  Patterns(file).rewrite_all();
  drop_unneeded(file);
}

}  // namespace fovea::onnx
