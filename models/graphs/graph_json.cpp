#include "models/graphs/graph_json.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "kernels/copy/copy.h"
#include "tensor/error.h"
#include "tensor/support/json.h"

namespace fovea {
namespace {

using Json = nlohmann::json;

constexpr int64_t kMostEntries = 20'000;
constexpr int kDeepestNesting = 32;
constexpr size_t kLongestName = 200;
constexpr int64_t kLargestWindowNumber = 4096;
constexpr int64_t kLargestSize = int64_t{1} << 40;

// ---- Writing

struct AttributeWriter {
  Json operator()(const auto* value) const { return *value; }
  /// JSON has no number for infinity, which is a common bound of clamp.
  Json operator()(const float* value) const {
    return std::isfinite(*value) ? Json(*value) : Json(fmt::to_string(*value));
  }
  Json operator()(const Size2* size) const { return {size->height, size->width}; }
  Json operator()(const DType* dtype) const { return to_string(*dtype); }
  Json operator()(const Activation* activation) const {
    return {activation->name(), (*this)(&activation->slope)};
  }
};

Json node_to_json(GraphNode node) {
  Json object{{"op", name_of(node.op)}};
  if (node.as<op::Input>() != nullptr) object["shape"] = node.shape;
  if (const auto* leaf = node.as<op::Leaf>()) object["name"] = leaf->tensor;
  while (!node.inputs.empty() && node.inputs.back() == kAbsent) node.inputs.pop_back();
  if (node.is_op()) object["inputs"] = node.inputs;
  if (node.no_grad) object["no_grad"] = true;
  for (const auto& [name, field] : attributes_of(node.op)) {
    object[std::string(name)] =
        std::visit([](const auto* value) { return AttributeWriter()(value); }, field);
  }
  return object;
}

Json graph_to_json(const Graph& graph) {
  Json object;
  for (const GraphNode& node : graph.nodes) object["nodes"].push_back(node_to_json(node));
  for (const ModuleCall& call : graph.calls) {
    object["calls"].push_back({{"module", call.path},
                               {"parent", call.parent},
                               {"first", call.first_node},
                               {"end", call.end_node},
                               {"inputs", call.inputs},
                               {"outputs", call.outputs}});
  }
  return object;
}

// ---- Reading

int64_t number_within(const Json& value, int64_t low, int64_t high) {
  const int64_t number = whole_number(value);
  if (number < low || number > high)
    fail("its graph has {} where it needs a number from {} to {}", number, low, high);
  return number;
}

/// A position in a list of `count` entries, or perhaps kAbsent.
int index_below(const Json& value, size_t count, int lowest = 0) {
  return static_cast<int>(number_within(value, lowest, static_cast<int64_t>(count) - 1));
}

const Json& list_at(const Json& object, const char* key) {
  const Json& list = object.at(key);
  if (!list.is_array() || list.size() > kMostEntries)
    fail("its graph's '{}' is not a list of at most {} entries", key, kMostEntries);
  return list;
}

std::vector<int> indices_below(const Json& object, const char* key, size_t count, int lowest = 0) {
  std::vector<int> indices;
  for (const Json& value : list_at(object, key))
    indices.push_back(index_below(value, count, lowest));
  return indices;
}

struct AttributeReader {
  void operator()(bool* field) const { *field = value.get<bool>(); }
  void operator()(int* field) const { *field = index_below(value, 16, -16); }
  void operator()(int64_t* field) const {
    *field = value == op::Slice::kToTheEnd && name == "end"
                 ? op::Slice::kToTheEnd
                 : number_within(value, -(1 << 24), 1 << 24);
  }
  void operator()(float* field) const {
    if (value == "inf" || value == "-inf") {
      *field = value == "inf" ? INFINITY : -INFINITY;
    } else {
      *field = static_cast<float>(std::clamp<double>(value.get<double>(), -FLT_MAX, FLT_MAX));
    }
  }
  void operator()(Size2* field) const {
    *field = {number_within(value.at(0), 0, kLargestWindowNumber),
              number_within(value.at(1), 0, kLargestWindowNumber)};
  }
  void operator()(Shape* field) const {
    *field = whole_numbers(value);
    for (const Json& size : value) number_within(size, -1, kLargestSize);
  }
  void operator()(std::vector<int>* field) const {
    whole_numbers(value);  // It limits their number.
    for (const Json& axis : value) AttributeReader{name, axis}(&field->emplace_back());
  }
  void operator()(DType* field) const {
    for (const DType dtype : {DType::F32, DType::F64, DType::BF16, DType::F16}) {
      *field = dtype;
      if (value == to_string(dtype)) return;
    }
    fail("its graph casts to an unknown type");
  }
  void operator()(Activation* field) const {
    const std::string kind = value.at(0);
    float slope = 1;
    AttributeReader{name, value.at(1)}(&slope);
    *field = kind == "prelu" ? Activation::prelu() : Activation::leaky_relu(slope);
    for (int curve = 0; curve < kCurves; ++curve) {
      if (kind == curve_name(static_cast<Curve>(curve)))
        *field = Activation::of(static_cast<Curve>(curve));
    }
    if (field->name() != kind)
      fail("its graph has an unknown activation: {} with a slope of {}", kind, slope);
  }

  std::string_view name;
  const Json& value;
};

GraphNode parse_node(const Json& object, size_t earlier_nodes) {
  const std::string name = object.at("op");
  if (name == "tensor") return {op::Leaf{object.at("name")}};
  if (name == "input") {
    const Shape shape = whole_numbers(object.at("shape"));
    if (shape.empty() || element_count(shape) > (int64_t{1} << 31))
      fail("its graph has an input of {}", to_string(shape));
    return {op::Input{}, {}, shape};
  }
  GraphNode node{op_named(name), indices_below(object, "inputs", earlier_nodes, kAbsent)};
  node.no_grad = object.value("no_grad", false);
  for (const auto& [key, field] : attributes_of(node.op)) {
    const bool may_be_absent = key == "ceil_mode" || key == "counts_padding";
    if (!may_be_absent || object.contains(key))
      std::visit(AttributeReader{key, object.at(key)}, field);
  }
  return node;
}

/// Calls must nest, as the calls of functions do.
std::vector<ModuleCall> parse_calls(const Json& object, size_t nodes) {
  std::vector<ModuleCall> calls;
  std::vector<int> depths;
  std::vector<int> next_nodes;  // For each call, where the next call inside it may begin.
  for (const Json& entry : list_at(object, "calls")) {
    ModuleCall call{
        .path = entry.at("module"),
        .parent = index_below(entry.at("parent"), calls.size(), calls.empty() ? kAbsent : 0),
        .inputs = indices_below(entry, "inputs", nodes),
        .outputs = indices_below(entry, "outputs", nodes)};
    const auto last = calls.empty() ? static_cast<int>(nodes) : calls[call.parent].end_node;
    call.first_node =
        index_below(entry.at("first"), last + 1, calls.empty() ? 0 : next_nodes[call.parent]);
    call.end_node = index_below(entry.at("end"), last + 1, call.first_node);
    if (!calls.empty()) next_nodes[call.parent] = call.end_node;
    next_nodes.push_back(call.first_node);
    depths.push_back(calls.empty() ? 0 : depths[call.parent] + 1);
    if (depths.back() > kDeepestNesting)
      fail("its graph's calls nest over {} deep", kDeepestNesting);
    calls.push_back(std::move(call));
  }
  return calls;
}

Graph parse_graph(const Json& object) {
  Graph graph;
  for (const Json& node : list_at(object, "nodes"))
    graph.nodes.push_back(parse_node(node, graph.nodes.size()));
  graph.calls = parse_calls(object, graph.nodes.size());
  if (graph.calls.empty() || graph.calls.front().inputs.empty() ||
      graph.calls.front().outputs.empty())
    fail("its graph has no inputs or no outputs");
  graph.inputs = graph.calls.front().inputs;
  graph.outputs = graph.calls.front().outputs;
  for (const int input : graph.inputs) {
    if (graph.nodes[input].as<op::Input>() == nullptr)
      fail("node {} of its graph is no input", input);
  }
  return graph;
}

std::vector<NetworkDescription::Part> parse_parts(const Json& object) {
  std::vector<NetworkDescription::Part> parts;
  std::vector<int> depths;
  for (const Json& entry : list_at(object, "modules")) {
    const int parent = index_below(entry.at("parent"), parts.size(), parts.empty() ? kAbsent : 0);
    depths.push_back(parts.empty() ? 0 : depths[parent] + 1);
    if (depths.back() > kDeepestNesting) fail("its modules nest over {} deep", kDeepestNesting);
    parts.push_back({parent, parts.empty() ? "" : checked_name(entry.at("name")),
                     checked_name(entry.at("type"))});
  }
  if (parts.empty()) fail("its graph has no modules");
  return parts;
}

NetworkDescription::Slot parse_slot(const Json& entry, const NetworkDescription& so_far) {
  const size_t axes = list_at(entry, "file_order").size();
  NetworkDescription::Slot slot{index_below(entry.at("module"), so_far.parts.size()),
                                checked_name(entry.at("name")), entry.at("learns"),
                                indices_below(entry, "file_order", axes),
                                index_below(entry.at("tied_to"), so_far.slots.size(), kAbsent)};
  kernels::permuted_shape(Shape(axes, 1),
                          slot.file_order);  // It throws unless each axis comes once.
  return slot;
}

}  // namespace

std::string checked_name(const std::string& name) {
  if (name.empty() || name.size() > kLongestName || name != printable(name) ||
      name.find_first_of("/\\") != std::string::npos) {
    fail("the name '{}' is not 1 to {} printable characters without a slash",
         printable(name.substr(0, kLongestName)), kLongestName);
  }
  return name;
}

std::string to_json_text(const NetworkDescription& description) {
  Json object{{"free_size", description.has_free_size},
              {"tensors", Json::array()},
              {"evaluation", graph_to_json(description.evaluation)},
              {"training", graph_to_json(description.training)}};
  for (const auto& [parent, name, type] : description.parts)
    object["modules"].push_back({{"parent", parent}, {"name", name}, {"type", type}});
  for (const auto& [part, name, is_parameter, file_order, tied_to] : description.slots) {
    object["tensors"].push_back({{"module", part},
                                 {"name", name},
                                 {"learns", is_parameter},
                                 {"file_order", file_order},
                                 {"tied_to", tied_to}});
  }
  return object.dump(-1, ' ', false, Json::error_handler_t::replace);
}

NetworkDescription parse_description(std::string_view text) {
  try {
    const Json object = parse_json(text);
    NetworkDescription description{.parts = parse_parts(object),
                                   .evaluation = parse_graph(object.at("evaluation")),
                                   .training = parse_graph(object.at("training")),
                                   .has_free_size = object.at("free_size")};
    for (const Json& entry : list_at(object, "tensors"))
      description.slots.push_back(parse_slot(entry, description));
    return description;
  } catch (const Json::exception& error) {
    fail("its graph is malformed: {}", error.what());
  }
}

}  // namespace fovea
