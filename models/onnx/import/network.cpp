#include "models/onnx/import/network.h"

#include <algorithm>
#include <cmath>

#include "autograd/graph/recorder.h"
#include "data/support/text.h"
#include "models/onnx/import/patterns.h"
#include "tensor/error.h"

namespace fovea::onnx {
namespace {

const Importers& importers() {
  static const Importers all = [] {
    Importers merged = layer_importers();
    merged.merge(pointwise_importers());
    merged.merge(shape_importers());
    return merged;
  }();
  return all;
}

bool is_any_of(const std::string& type, std::initializer_list<std::string_view> types) {
  return std::ranges::count(types, type) > 0;
}

bool has_weights(const FileNode& node) {
  return is_any_of(node.type, {"Conv", "ConvTranspose", "Gemm", "MatMul"});
}

/// A stage is best begun by a layer, so that the one before ends with its activation.
bool may_begin_stage(const FileNode& node) {
  return has_weights(node) || is_any_of(node.type, {"GlobalAveragePool", "ReduceMean"});
}

bool gives_integers(const Step& step, const Flow& result) {
  if (is_any_of(step.node.type, {"Cast", "CastLike", "ConstantOfShape"})) return result.is_integer;
  const size_t source = step.node.type == "Where" ? 1 : 0;
  return result.is_integer || (source < step.inputs.size() && step.inputs[source].is_integer);
}

Flow constant_from(const Tensor& tensor, bool is_initializer) {
  Flow constant;
  const bool is_integer = tensor && !is_floating(tensor.dtype());
  if (tensor) constant = Laid(is_integer ? tensor.to(DType::F64) : tensor);
  constant.is_constant = true;
  constant.is_integer = is_integer;
  constant.is_weight = is_initializer && !is_integer;
  return constant;
}

}  // namespace

FileNetwork::FileNetwork(File file) : file_(std::move(file)) {
  simplify(file_);
  std::set<std::string> other_uses;
  for (const Port& output : file_.outputs) other_uses.insert(output.name);
  for (const FileNode& node : file_.nodes) {
    if (!importers().contains(node.type))
      fail("its node '{}' is a {}, an op that Fovea lacks", node.name, node.type);
    const bool is_dense =
        is_any_of(node.type, {"Gemm", "MatMul"}) && node.integer("transA", 0) == 0 &&
        file_.constants.contains(node.input(1)) && file_.constants[node.input(1)].rank() == 2;
    for (size_t i = 0; i < node.inputs.size(); ++i)
      (is_dense && i == 0 ? dense_only_ : other_uses).insert(node.inputs[i]);
  }
  std::erase_if(dense_only_, [&](const std::string& value) { return other_uses.contains(value); });
  folded_values_left_ = int64_t{1} << 24;
  for (const auto& [name, tensor] : file_.constants) {
    fixed_[name] = constant_from(tensor, file_.initializers.contains(name));
    folded_values_left_ += 4 * tensor.size();
  }
  takes_channels_first_ = takes_channels_first();
  plan_stages();
}

/// The first convolution's channels tell. Where both ends of the shape would do, it is whether a
/// Transpose moves the channels to the front before that convolution.
bool FileNetwork::takes_channels_first() const {
  const Shape& input = file_.inputs.front().shape;
  const auto conv = std::ranges::find(file_.nodes, "Conv", &FileNode::type);
  if (input.size() != 4 || conv == file_.nodes.end()) return true;
  if (const auto weight = file_.constants.find(conv->input(1));
      weight != file_.constants.end() && weight->second.rank() == 4) {
    const int64_t channels = weight->second.dim(1) * conv->integer("group", 1);
    if ((input[1] == channels) != (input[3] == channels)) return input[1] == channels;
  }
  return std::none_of(file_.nodes.begin(), conv, [](const FileNode& node) {
    return node.type == "Transpose" && node.integers("perm") == Shape{0, 3, 1, 2};
  });
}

Places FileNetwork::places_at_port(size_t rank) const {
  return rank == 4 && takes_channels_first_ ? with_last(4, 1) : in_order(rank);
}

/// The network is cut wherever a single value carries all that is known of the input.
void FileNetwork::plan_stages() {
  std::map<std::string, size_t> last_uses;
  for (size_t i = 0; i < file_.nodes.size(); ++i) {
    for (const std::string& input : file_.nodes[i].inputs) last_uses[input] = i;
  }
  std::vector<std::string> outputs;
  for (const Port& output : file_.outputs)
    last_uses[outputs.emplace_back(output.name)] = file_.nodes.size();
  const auto add_stage = [&](size_t end, std::vector<std::string> results) {
    stages_.push_back({&add_module(fmt::format("stage{}", stages_.size() + 1), Holder("Stage")),
                       end, std::move(results)});
  };
  std::set<std::string> alive;
  for (const Port& input : file_.inputs) alive.insert(input.name);
  bool has_layer = false;
  for (size_t i = 0; i < file_.nodes.size(); ++i) {
    const FileNode& node = file_.nodes[i];
    std::erase_if(alive, [&](const std::string& value) {
      return !last_uses.contains(value) || last_uses[value] < i;
    });
    const auto is_alive = [&](const std::string& value) { return alive.contains(value); };
    if (node.type == "Shape" || std::ranges::none_of(node.inputs, is_alive)) continue;
    if (may_begin_stage(node) && std::exchange(has_layer, true) && alive.size() == 1)
      add_stage(i, {*alive.begin()});
    alive.insert(node.outputs.begin(), node.outputs.end());
    alive.erase("");
  }
  add_stage(file_.nodes.size(), outputs);
}

bool FileNetwork::has_free_image_size() const {
  const Shape& shape = file_.inputs.front().shape;
  return shape.size() == 4 && shape[2] == 0;
}

std::vector<Shape> FileNetwork::input_shapes(std::optional<Size2> image_size,
                                             std::optional<Size2> otherwise) const {
  std::vector<Shape> shapes;
  for (const auto& [name, stated, holds_floats] : file_.inputs) {
    if (!holds_floats || stated.size() < 2 || stated.size() > 6)
      fail("its input '{}' is not a batch of floats", name);
    const Places places = places_at_port(stated.size());
    Shape& shape = shapes.emplace_back(stated.size());
    for (size_t axis = 0; axis < shape.size(); ++axis)
      shape[places[axis]] = axis == 0 ? 1 : stated[axis];
    const std::optional<Size2> size =
        image_size || std::ranges::count(shape, 0) == 0 ? image_size : otherwise;
    if (shape.size() == 4 && size) shape = {1, size->height, size->width, shape[3]};
    // Some exporters leave even the channels free, and the first convolution then knows them.
    const auto conv = std::ranges::find(file_.nodes, name, [](const FileNode& node) {
      return node.type == "Conv" ? node.input(0) : "";
    });
    if (shape.back() == 0 && conv != file_.nodes.end() && fixed_.contains(conv->input(1)) &&
        fixed_.at(conv->input(1)).rank() == 4)
      shape.back() = fixed_.at(conv->input(1)).shape()[1] * conv->integer("group", 1);
    if (std::ranges::count(shape, 0) > 0)
      fail("it leaves the size of its input '{}' free: give it with --input-size", name);
    if (element_count(shape) > (int64_t{1} << 30))
      fail("its input '{}' is too large: {}", name, to_string(shape));
  }
  return shapes;
}

Variables FileNetwork::forward_many(const Variables& inputs) {
  const auto forget_values = [this](FileNetwork*) { values_.clear(); };
  const std::unique_ptr<FileNetwork, decltype(forget_values)> even_after_errors(this,
                                                                                forget_values);
  batch_ = inputs.front().dim(0);
  for (size_t i = 0; i < inputs.size(); ++i)
    values_[file_.inputs.at(i).name] = Laid(inputs[i], places_at_port(inputs[i].shape().size()));
  Variables results = inputs;
  for (size_t stage = 0; stage < stages_.size(); ++stage)
    results = stages_[stage].module->in_scope(results, [&] { return run_stage(stage); });
  return results;
}

Variables FileNetwork::run_stage(size_t stage) {
  const auto& [module, end, outputs] = stages_[stage];
  for (size_t node = stage == 0 ? 0 : stages_[stage - 1].end; node < end; ++node)
    run_node(node, *module);
  Variables results;
  for (const std::string& name : outputs) {
    const Flow& value = values_[name];
    if (!value.tensor || value.is_constant)
      fail("its value '{}' does not depend on its input", name);
    if (stage + 1 == stages_.size() && (value.rank() == 0 || value.shape()[0] != batch_))
      fail(
          "its output '{}' does not have an entry for each input of a batch: export it with a "
          "dynamic batch axis",
          name);
    results.push_back(stage + 1 < stages_.size() ? value.tensor
                                                 : value.as(places_at_port(value.rank())));
  }
  return results;
}

void FileNetwork::run_node(size_t index, Holder& stage) {
  const FileNode& node = file_.nodes[index];
  if (fixed_.contains(node.outputs.front())) return;
  const auto holder = [&]() -> Holder& {
    Holder*& own = holders_[index];
    if (own == nullptr) {
      own = &stage.add_module(lowercase(node.type) + std::to_string(++holder_counts_[node.type]),
                              Holder(node.type));
      own->set_training(stage.is_training());
    }
    return *own;
  };
  Step step{node,
            {},
            file_.opset,
            /*is_folded=*/true,
            dense_only_.contains(node.outputs.front()),
            file_.inputs.front().shape.front(),
            batch_,
            holder,
            shared_weights_};
  bool is_fixed = true;
  try {
    for (const std::string& name : node.inputs) {
      const bool varies = !name.empty() && !fixed_.contains(name);
      if (varies && !values_.contains(name)) fail("no earlier node makes its input '{}'", name);
      step.inputs.push_back(name.empty() ? constant_from({}, false)
                                         : (varies ? values_ : fixed_).at(name));
      is_fixed &= !varies;
      // These two look only at a value's shape or type.
      const bool is_read =
          node.type != "Shape" && (node.type != "CastLike" || step.inputs.size() == 1);
      step.is_folded &= step.inputs.back().is_constant || !is_read;
    }
    const Flows results = step.is_folded ? fold(step) : import_node(step);
    for (size_t i = 0; i < std::min(results.size(), node.outputs.size()); ++i)
      (is_fixed ? fixed_ : values_)[node.outputs[i]] = results[i];
  } catch (const Error& error) {
    fail("its node '{}', a {}: {}", node.name, node.type, error.what());
  }
}

Flows FileNetwork::import_node(const Step& step) {
  Flows results = importers().at(step.node.type)(step);
  const bool only_moves =
      is_any_of(step.node.type, {"Reshape", "Squeeze", "Unsqueeze", "Flatten", "Transpose"});
  for (Flow& result : results) {
    if (!result.tensor) fail("it leaves no values");
    if (result.rank() > 8) fail("it gives a result with over 8 axes");
    element_count(result.shape());  // It refuses sizes that no tensor can have.
    result.is_constant = result.is_weight = false;
    result.is_integer |= only_moves && step[0].is_integer;
    result.follows_weights =
        has_weights(step.node) || std::ranges::any_of(step.inputs, &Flow::follows_weights);
  }
  return results;
}

/// Constants are computed in F64, which holds any size exactly. The ops are recorded first, so that
/// an absurd size is refused before any memory is taken.
Flows FileNetwork::fold(Step step) {
  const Folding folding;
  int64_t given = 0;
  for (Flow& input : step.inputs) {
    if (!input.tensor || !input.is_constant) continue;
    input.tensor = input.tensor.value().to(DType::F64);
    given += input.tensor.value().size();
  }
  const Recorder recorder({.fuses = false});
  Flows results = importers().at(step.node.type)(step);
  for (Flow& result : results) {
    const bool is_integer = gives_integers(step, result);
    if (result.tensor) {
      if (element_count(result.shape()) > given) check_constant_size(result.shape());
      folded_values_left_ -= element_count(result.shape());
      if (folded_values_left_ < 0 || result.rank() > 8)
        fail("the file's constants grow beyond Fovea's limit");
      std::vector<double> values = result.as(in_order(result.rank())).value().to_vector<double>();
      for (double& value : values)
        value = is_integer ? std::trunc(value) : static_cast<float>(value);
      result = Laid(Tensor::from(values, result.shape()));
    }
    result.is_constant = true;
    result.is_integer = is_integer;
    result.is_weight = !is_integer && !step.inputs.empty() && step.inputs.front().is_weight;
  }
  return results;
}

}  // namespace fovea::onnx
