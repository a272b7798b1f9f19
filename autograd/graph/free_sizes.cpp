#include "autograd/graph/free_sizes.h"

#include <algorithm>
#include <cstring>

#include "tensor/error.h"

namespace fovea {
namespace {

/// One node, as a trace has it.
struct TracedNode {
  const GraphNode& node() const { return trace.graph.nodes[index]; }
  const Shape& input() const { return trace.graph.input_shape(node(), 0); }
  bool keeps_size(size_t axis) const {
    return axis < input().size() && node().shape[axis] == input()[axis];
  }

  const Trace& trace;
  int index;
};

[[noreturn]] void fail_on_difference(const GraphNode& node) {
  fail("{}: it depends on the input's size, or on something else that changes from call to call",
       describe(node));
}

op::Reshape free_reshape(const TracedNode& one, const TracedNode& other) {
  Shape sizes = one.node().shape;
  if (sizes.size() != other.node().shape.size()) fail_on_difference(one.node());
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] != other.node().shape[axis])
      sizes[axis] = one.keeps_size(axis) && other.keeps_size(axis) ? 0 : -1;
  }
  if (std::ranges::count(sizes, -1) > 1) fail_on_difference(one.node());
  return {sizes};
}

/// Each edge must stay where it is, counted either from the start or from the end.
op::Slice free_slice(const TracedNode& one, const TracedNode& other) {
  const op::Slice& first = *one.node().as<op::Slice>();
  const op::Slice& second = *other.node().as<op::Slice>();
  if (first.axis != second.axis) fail_on_difference(one.node());
  const auto free_edge = [&](int64_t op::Slice::* edge) {
    if (first.*edge == second.*edge) return first.*edge;
    const int64_t from_end = first.*edge - one.input()[first.axis];
    if (from_end != second.*edge - other.input()[first.axis]) fail_on_difference(one.node());
    return from_end == 0 ? op::Slice::kToTheEnd : from_end;
  };
  return {first.axis, free_edge(&op::Slice::start), free_edge(&op::Slice::end)};
}

/// A size that follows the input's, as a U-Net's does, must be a whole multiple of it.
op::Interpolate free_interpolation(const TracedNode& one, const TracedNode& other) {
  const auto factor = [](const TracedNode& traced) -> Size2 {
    const Shape& result = traced.node().shape;
    if (result[1] % traced.input()[1] != 0 || result[2] % traced.input()[2] != 0)
      fail_on_difference(traced.node());
    return {result[1] / traced.input()[1], result[2] / traced.input()[2]};
  };
  if (factor(one) != factor(other)) fail_on_difference(one.node());
  return {one.node().as<op::Interpolate>()->interpolation, factor(one), /*is_factor=*/true};
}

bool have_same_values(const Tensor& one, const Tensor& other) {
  if (one.raw_data() == other.raw_data()) return true;
  const Tensor first = one.to(Device::Cpu);
  return std::memcmp(first.raw_data(), other.to(Device::Cpu).raw_data(), first.bytes()) == 0;
}

/// A tensor that forward() fills is a constant only if each call makes a new one, and fills it
/// before any op uses it.
bool is_rewritten(const Trace& trace, const Tensor& leaf, bool outlives_the_call) {
  return std::ranges::any_of(trace.accesses, [&](const Trace::Access& access) {
    return access.tensor.storage_id() == leaf.storage_id() && access.version != leaf.version() &&
           (outlives_the_call || access.is_after_use);
  });
}

void check_same_leaves(const TracedNode& one, const TracedNode& other) {
  for (size_t i = 0; i < one.node().inputs.size(); ++i) {
    const int input = one.node().inputs[i];
    if (input == kAbsent || one.trace.graph.nodes[input].as<op::Leaf>() == nullptr) continue;
    const Tensor& first = one.trace.variables[input].value();
    const Tensor& second = other.trace.variables[input].value();
    if (first.shape() != second.shape() || first.dtype() != second.dtype()) {
      fail(
          "input {} of {} follows the input's size, but no op made it: let it broadcast, or make "
          "it with ops, as in x * 0",
          i, describe(one.node()));
    }
    if (!have_same_values(first, second) ||
        is_rewritten(one.trace, first, first.storage_id() == second.storage_id()))
      fail("input {} of {} changes from call to call, but no op made it", i, describe(one.node()));
  }
}

}  // namespace

Graph with_free_sizes(const Trace& trace, const Trace& other_size) {
  const auto is_alike = [](const GraphNode& one, const GraphNode& other) {
    return one.op.index() == other.op.index() && name_of(one.op) == name_of(other.op) &&
           one.inputs == other.inputs && one.no_grad == other.no_grad;
  };
  Graph graph = trace.graph;
  if (!std::ranges::equal(graph.nodes, other_size.graph.nodes, is_alike) ||
      graph.outputs != other_size.graph.outputs)
    fail("its ops depend on its input, or on something else that changes from call to call");
  const std::vector<bool> is_needed = graph.needed_nodes();
  for (int index = 0; index < graph.size(); ++index) {
    const TracedNode one{trace, index};
    const TracedNode other{other_size, index};
    GraphNode& node = graph.nodes[index];
    if (is_needed[index]) check_same_leaves(one, other);
    if (node.as<op::Reshape>() != nullptr) {
      node.op = free_reshape(one, other);
    } else if (node.as<op::Slice>() != nullptr) {
      node.op = free_slice(one, other);
    } else if (!is_same_op(node.op, other.node().op)) {
      if (node.as<op::Interpolate>() == nullptr) fail_on_difference(node);
      node.op = free_interpolation(one, other);
    }
  }
  return graph;
}

std::string describe(const GraphNode& node) {
  return fmt::format("{}{}{}", name_of(node.op), node.layer.empty() ? "" : " in ", node.layer);
}

}  // namespace fovea
