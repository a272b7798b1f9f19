#include "models/onnx.h"

#include "models/model_file.h"
#include "models/onnx/translator.h"
#include "tensor/error.h"
#include "tensor/random.h"

namespace fovea {
namespace {

struct Pass {
  uint64_t input;
  Variable output;
  std::vector<TracedOp> ops;
  std::map<uint64_t, Tensor> leaves;
};

/// The values are random, so that anything that was computed from them outside an op will differ
/// between two passes.
Pass trace(Module& network, const Shape& shape) {
  const Variable input = Random({static_cast<uint64_t>(shape.front())})
                             .uniform_tensor(shape, 0, 1)
                             .to(network.device());
  const Inference inference(network);
  const Tracer tracer;
  const Variable output = network(input);
  return {input.id(), output, tracer.ops(), tracer.leaves()};
}

bool is_same_constant(const Tensor& one, const Tensor& other) {
  return one.shape() == other.shape() && (one.raw_data() == other.raw_data() ||
                                          one.to_vector<double>() == other.to_vector<double>());
}

void check_same_graph(const Pass& pass, const Pass& twin) {
  const auto name_of = [](const TracedOp& op) {
    return std::pair(op.description.name, op.inputs.size());
  };
  if (!std::ranges::equal(pass.ops, twin.ops, {}, name_of, name_of))
    fail("cannot export a network whose ops depend on its input");
  for (size_t i = 0; i < pass.ops.size(); ++i) {
    for (size_t j = 0; j < pass.ops[i].inputs.size(); ++j) {
      const uint64_t id = pass.ops[i].inputs[j];
      const auto other = twin.leaves.find(twin.ops[i].inputs[j]);
      if (id == pass.input || !pass.leaves.contains(id)) continue;
      if (other == twin.leaves.end() || !is_same_constant(pass.leaves.at(id), other->second)) {
        fail("cannot export {} in '{}': its input {} depends on the network's, but no op made it",
             pass.ops[i].description.name, pass.ops[i].scope().path, j);
      }
    }
  }
}

/// With channels first, and with a name wherever the twins differ.
std::vector<onnx::Dimension> dimensions(const Shape& shape, const Shape& twin,
                                        const std::string& prefix) {
  const bool is_image = shape.size() == 4;
  std::vector<onnx::Dimension> all;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    std::string name = fmt::format("{}axis{}", prefix, axis);
    if (axis == 0 && shape[0] == 1 && twin[0] == 2) name = "batch";
    if (is_image && (axis == 1 || axis == 2)) name = prefix + (axis == 1 ? "height" : "width");
    all.push_back(shape[axis] == twin.at(axis) ? onnx::Dimension(shape[axis]) : name);
  }
  if (is_image) std::rotate(all.begin() + 1, all.begin() + 3, all.end());
  return all;
}

}  // namespace

void export_onnx(const Path& file, Module& network, const Shape& input,
                 const OnnxOptions& options) {
  if (input.empty() || (options.has_free_size && input.size() != 4))
    fail("cannot export for an input of {}: it needs a batch axis, and four axes for a free size",
         to_string(input));
  Shape shape = input;
  Shape twin_shape = input;
  shape[0] = 1;
  twin_shape[0] = 2;
  if (options.has_free_size) twin_shape = {2, 3 * input[1], 4 * input[2], input[3]};
  const Pass pass = trace(network, shape);
  const Pass twin = trace(network, twin_shape);
  check_same_graph(pass, twin);

  onnx::GraphWriter graph;
  onnx::Translator translator(graph, options.own_ops);
  std::map<const std::byte*, std::string> names;
  for (const auto& [name, tensor] : network.live_tensors()) names[tensor.raw_data()] = name;
  for (const auto& [id, tensor] : pass.leaves) {
    const auto named = names.find(tensor.raw_data());
    if (id != pass.input)
      translator.add_constant(id, named != names.end() ? named->second : "constant", tensor);
  }
  graph.add_input("input", dimensions(shape, twin_shape, ""));
  translator.add_input(pass.input, {"input", shape.size() == 4});
  for (size_t i = 0; i < pass.ops.size(); ++i) translator.add(pass.ops[i], twin.ops[i]);

  const Variable& output = pass.output;
  if (output.id() != pass.input &&
      std::ranges::count(pass.ops, output.id(), &TracedOp::output) == 0)
    fail("cannot export a network whose output no op made");
  graph.add_output(options.output, translator.value_of(output.id(), output.shape().size() == 4),
                   dimensions(output.shape(), twin.output.shape(), "output_"));
  write_file(file, {graph.to_model(options.metadata)});
}

void export_onnx(const Path& file, Classifier& classifier) {
  export_onnx(file, classifier.network, classifier.preprocessing.batch_shape(1),
              {.output = "logits", .metadata = metadata_of(classifier)});
}

void export_onnx(const Path& file, Upscaler& upscaler) {
  const int64_t side = upscaler.architecture->usual_size;
  export_onnx(
      file, upscaler.network, {1, side, side, 3},
      {.has_free_size = true,
       .metadata = {{"fovea.architecture", std::string(upscaler.architecture->name)},
                    {"fovea.scale", std::to_string(upscaler.scale)},
                    {"fovea.preprocessing", R"({"input_range":[0,1],"output_range":[-1,1]})"}}});
}

}  // namespace fovea
