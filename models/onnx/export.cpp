#include "models/onnx.h"

#include "autograd/graph/free_sizes.h"
#include "autograd/ops.h"
#include "models/model_file.h"
#include "models/onnx/translator.h"
#include "nn/inspection/trace.h"
#include "tensor/error.h"

namespace fovea {
namespace {

/// With `is_larger`, everything that is to be free has another size.
Trace trace_for_export(Module& network, std::vector<Shape> inputs, bool has_free_size,
                       bool is_larger) {
  for (Shape& shape : inputs) {
    if (shape.empty() || (has_free_size && &shape == inputs.data() && shape.size() != 4))
      fail("cannot export for an input of {}: it needs a batch axis, and four axes for a free size",
           to_string(shape));
    shape[0] = is_larger ? 2 : 1;
    if (is_larger && has_free_size && shape.size() == 4)
      shape = {2, 3 * shape[1], 4 * shape[2], shape[3]};
  }
  const Inference inference(network);
  return trace(network, inputs);
}

Graph exportable_graph(const Trace& pass, const Trace& twin) {
  try {
    for (const int output : pass.graph.outputs) {
      if (pass.graph.nodes[output].as<op::Leaf>() != nullptr) fail("no op made its output");
    }
    return with_free_sizes(pass, twin);
  } catch (const Error& error) {
    fail("cannot export the network: {}", error.what());
  }
}

std::string numbered(const std::string& name, size_t number) {
  return number == 0 ? name : name + std::to_string(number);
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

/// The file gives numbers in the data's units, so their scale is folded into the last layer.
void export_regression(const Path& file, Classifier& model) {
  const Variables head = model.head().parameters();
  if (head.size() < 2 || head.back().shape() != Shape{std::ssize(model.classes)})
    fail("cannot export {}: it does not end in a dense layer", model.architecture->name);
  Tensor weight = head[head.size() - 2].value();
  Tensor bias = head.back().value();
  const auto put_back = [&, targets = model.targets, weights = weight.clone(),
                         biases = bias.clone()](Classifier* it) {
    weight.copy_from(weights);
    bias.copy_from(biases);
    it->targets = targets;
  };
  const std::unique_ptr<Classifier, decltype(put_back)> afterwards(&model, put_back);
  const Tensor deviation = Tensor::from(model.targets.deviation, {bias.size(), 1});
  weight.copy_from((Variable(weight.to(Device::Cpu)) * deviation).value());
  bias.copy_from(Tensor::from(model.numbers(bias.to(Device::Cpu)), bias.shape()));
  model.targets = {TaskKind::Regression};
  export_onnx(file, model);
}

}  // namespace

void export_onnx(const Path& file, Module& network, const Shape& input,
                 const OnnxOptions& options) {
  std::vector<Shape> inputs = options.more_inputs;
  inputs.insert(inputs.begin(), input);
  const Trace pass = trace_for_export(network, inputs, options.has_free_size, /*is_larger=*/false);
  const Trace twin = trace_for_export(network, inputs, options.has_free_size, /*is_larger=*/true);
  const Graph graph = exportable_graph(pass, twin);
  const auto sizes_of = [&](int node, const std::string& prefix) {
    return dimensions(graph.nodes[node].shape, twin.graph.nodes[node].shape, prefix);
  };

  onnx::GraphWriter writer;
  onnx::Translator translator(graph, twin.graph, writer, options.own_ops);
  for (size_t i = 0; i < inputs.size(); ++i) {
    writer.add_input(numbered("input", i),
                     sizes_of(graph.inputs[i], i == 0 ? "" : numbered("input", i) + "_"));
    translator.add_input(graph.inputs[i], {numbered("input", i), inputs[i].size() == 4});
  }
  std::map<const std::byte*, std::string> names;
  for (const auto& [name, tensor] : network.live_tensors()) names[tensor.raw_data()] = name;
  const std::vector<bool> is_needed = graph.needed_nodes();
  for (int node = 0; node < graph.size(); ++node) {
    if (graph.nodes[node].as<op::Leaf>() != nullptr) {
      const Tensor& tensor = pass.variables[node].value();
      translator.add_constant(node, names.try_emplace(tensor.raw_data(), "constant").first->second,
                              tensor);
    } else if (is_needed[node] && graph.nodes[node].is_op()) {
      translator.add(node);
    }
  }
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const int node = graph.outputs[i];
    writer.add_output(numbered(options.output, i), translator.output_of(node),
                      sizes_of(node, numbered("output", i) + "_"));
  }
  write_file(file, {writer.to_model(options.metadata)});
}

void export_onnx(const Path& file, Classifier& classifier) {
  if (!classifier.targets.mean.empty()) return export_regression(file, classifier);
  export_onnx(file, classifier.network, classifier.preprocessing.batch_shape(1),
              {.output = classifier.targets.task == TaskKind::Regression ? "values" : "logits",
               .metadata = metadata_of(classifier)});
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
