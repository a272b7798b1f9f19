#include "tests/fuzz/parsers.h"

#include <algorithm>
#include <stdexcept>

#include "autograd/ops.h"
#include "data/sets/formats.h"
#include "models/dog_app/viola_jones.h"
#include "models/files/pytorch/state_dict.h"
#include "models/files/timm_config.h"
#include "models/files/transformers_config.h"
#include "models/graphs/graph_json.h"
#include "models/graphs/graph_module.h"
#include "models/onnx.h"
#include "models/onnx/graph_writer.h"
#include "nn/inspection/trace.h"
#include "nn/layers.h"
#include "tensor/error.h"
#include "tensor/safetensors.h"

namespace fovea::test {
namespace {

using namespace std::string_literals;

void expect(bool holds, const char* property) {
  if (!holds) throw std::logic_error(property);
}

/// Not synced, for speed.
Path written(const Path& file, const std::string& bytes) {
  std::ofstream(file, std::ios::binary) << bytes;
  return file;
}

void check_samples(const Dataset& data) {
  for (const Sample& sample : data.train) {
    expect(sample.label >= 0 && sample.label < std::ssize(data.classes), "a label has a class");
    const Image& image = *sample.image;
    expect(!image.pixels.empty() &&
               std::ssize(image.pixels) == image.height * image.width * image.channels,
           "an image has all its pixels");
  }
}

void parse_safetensors(const std::string& bytes, const Path& folder) {
  size_t total = 0;
  for (const auto& [name, tensor] : load_safetensors(written(folder / "weights", bytes)).tensors)
    total += tensor.bytes();
  expect(total <= 2 * bytes.size(), "tensors take at most twice the file's size");
}

/// The first byte says how many of the rest are the labels' file.
void parse_idx(const std::string& bytes, const Path& folder) {
  if (bytes.empty()) fail("there are no files");
  const std::string labels = bytes.substr(1, static_cast<uint8_t>(bytes[0]));
  written(folder / "train-labels-idx1-ubyte", labels);
  written(folder / "train-images-idx3-ubyte", bytes.substr(1 + labels.size()));
  check_samples(read_idx_folder(folder));
}

/// Class names, a zero, and the records.
void parse_cifar(const std::string& bytes, const Path& folder) {
  const size_t end = bytes.find('\0');
  written(folder / "batches.meta.txt", bytes.substr(0, end));
  for (const char* name : {"data_batch_1", "data_batch_2", "data_batch_3", "data_batch_4",
                           "data_batch_5", "test_batch"})
    written(folder / (name + ".bin"s), bytes.substr(end + 1));
  check_samples(read_cifar_folder(folder));
}

void parse_cascade(const std::string& bytes, const Path& folder) {
  const Cascade cascade = load_cascade(written(folder / "cascade.xml", bytes));
  Image image(cascade.window.height + 2, cascade.window.width + 2, 3);
  for (size_t i = 0; i < image.pixels.size(); ++i) image.pixels[i] = i * i;
  for (const Box& box : detect(cascade, image, {.neighbours = 0}))
    expect(box.height > 0 && box.width > 0, "a detection has an area");
}

void parse_config(const std::string& bytes, const Path& /*folder*/) {
  const Preprocessing preprocessing = parse_timm_config(bytes).preprocessing;
  const Shape shape = preprocessing.batch_shape(1);
  if (element_count(shape) > 10'000) return;  // It would only be slow.
  expect(preprocessing.to_tensor(Image(3, 5, 3)).shape() == shape, "an image can be fitted");
}

/// It has most kinds of op, a constant, and modules inside modules.
struct FuzzedNetwork : Module {
  Variable forward(const Variable& x) override {
    Variable y = body(x) + x * scale;
    y = concatenate({max_pool(y), avg_pool(pixel_shuffle(y, 2), {4})}, 3);
    return softmax(head(flatten(clamp(slice(y, 3, 1, 2), -1, 1)) - mean(y)));
  }

  Sequential& body = add_module("body", Sequential(Conv2d(4, 4, 3, {.padding = 1, .groups = 2}),
                                                   BatchNorm(4), PRelu(), Dropout(0.5F)));
  Dense& head = add_module("head", Dense(8, 2));
  Variable scale = Tensor::full({4}, 2);
};

struct GraphExample {
  GraphExample() {
    const Random draws = module_random();
    FuzzedNetwork network;
    module_random() = draws;
    description = describe_network(network, {{1, 4, 4, 4}});
    tensors = network.state_dict();
  }

  NetworkDescription description;
  NamedTensors tensors;
};

const GraphExample& graph_example() {
  static const GraphExample example;
  return example;
}

/// A network that loads must also run, forward and backward. False if it is too large to try.
bool check_runs(const std::unique_ptr<Module>& network, std::vector<Shape> shapes) {
  for (Shape& shape : shapes) shape[0] = 2;
  const Graph graph = trace(*network, shapes).graph;
  const auto is_large = [](const GraphNode& node) { return element_count(node.shape) > 2'000; };
  if (std::ranges::any_of(graph.nodes, is_large)) return false;
  Variables inputs;
  for (const Shape& shape : shapes) inputs.emplace_back(Tensor::full(shape, 0.5));
  const Variable output = network->call(inputs).front();
  expect(output.value().shape() == graph.nodes[graph.outputs.front()].shape,
         "a trace has the true shapes");
  if (output.requires_grad()) sum(output).backward();
  return true;
}

/// It must serve transfer learning too.
void parse_graph(const std::string& bytes, const Path& /*folder*/) {
  NetworkDescription description = parse_description(bytes);
  description.constants = graph_example().description.constants;
  const std::unique_ptr<Module> network = build_network(description, graph_example().tensors);
  if (!check_runs(network, description.input_shapes())) return;
  NetworkDescription backbone = describe_network(*network, description.input_shapes());
  remove_head(backbone);
  build_network(backbone, network->state_dict());
}

void parse_onnx(const std::string& bytes, const Path& folder) {
  const LoadedNetwork network = import_onnx(written(folder / "model.onnx", bytes), Size2(4));
  check_runs(network.module, network.inputs);
}

/// It has weights, a pattern, arithmetic on sizes, and values that move.
std::string example_onnx() {
  using onnx::Integers;
  onnx::GraphWriter file;
  const auto node = [&](const char* type, const std::vector<std::string>& inputs,
                        const onnx::Attributes& attributes = {}) {
    return file.add_node("n", type, inputs, attributes);
  };
  const auto weights = [&](const Shape& shape) {
    return file.add_constant("w", Tensor::full(shape, 0.5));
  };
  const auto list = [&](const Integers& values) {
    return file.add_constant("l", Tensor::from(values, {std::ssize(values)}));
  };
  file.add_input("x", {"n", 2, 4, 4});
  std::string y = node("Conv", {"x", weights({2, 1, 2, 2}), weights({2})},
                       {{"group", int64_t{2}}, {"pads", Integers{0, 0, 1, 1}}});
  y = node("Mul", {y, node("Sigmoid", {y})});
  y = node("Resize",
           {node("MaxPool", {y}, {{"kernel_shape", Integers{3, 3}}}), "", "", list({1, 2, 4, 4})},
           {{"mode", "linear"}});
  y = node("Pad", {node("Slice", {y, list({0}), list({4}), list({3}), list({2})}),
                   list({0, 0, 0, 1, 0, 0, 0, 0})});
  const std::string batch = node("Gather", {node("Shape", {y}), list({0})});
  y = node("Reshape", {node("Transpose", {y}, {{"perm", Integers{0, 2, 1, 3}}}),
                       node("Concat", {batch, list({-1})}, {{"axis", int64_t{0}}})});
  file.add_output("y", node("Softmax", {node("Gemm", {y, weights({24, 2})})}), {"n", 2});
  return file.to_model({});
}

void parse_pytorch(const std::string& bytes, const Path& /*folder*/) {
  int64_t values = 0;
  for (const auto& [name, tensor] : parse_pytorch_file(bytes)) values += tensor.size();
  expect(values <= 4 * std::ssize(bytes),
         "tensors have at most four values for each byte of the file");
}

/// Of {"w": a 2x1 tensor in the storage "0"}.
std::string example_pickle() {
  return "\x80\2ccollections\nOrderedDict\nq\0)Rq\1(X\1\0\0\0wctorch._utils\n_rebuild_tensor_v2\n(("
         "U\7storage"
         "ctorch\nFloatStorage\nU\1"
         "0U\3cpuK\2tQK\0K\2K\1\x86K\1K\1\x86\x89h\0)RtRu."s;
}

std::string example_older_pytorch() {
  return "\x80\2\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.\x80\2M\xe9\3.\x80\2}."s +
         example_pickle() +
         "\x80\2]U\1"
         "0a.\2\0\0\0\0\0\0\0"
         "12345678"s;
}

/// It has no checksums, so that damage reaches the pickle.
std::string example_zipped_pytorch() {
  const auto number = [](size_t value, size_t bytes) {
    return std::string(reinterpret_cast<const char*>(&value), bytes);
  };
  std::string members;
  std::string directory;
  for (const auto& [name, contents] :
       {std::pair("a/data.pkl"s, example_pickle()), {"a/data/0", "12345678"}}) {
    const std::string sizes =
        number(contents.size(), 4) + number(contents.size(), 4) + number(name.size(), 4);
    directory += fmt::format("PK\1\2{}{}{}{}{}", std::string(16, '\0'), sizes,
                             std::string(10, '\0'), number(members.size(), 4), name);
    members += fmt::format("PK\3\4{}{}{}{}", std::string(14, '\0'), sizes, name, contents);
  }
  return members + directory + "PK\5\6" + std::string(12, '\0') + number(members.size(), 6);
}

void parse_transformers(const std::string& bytes, const Path& /*folder*/) {
  transformers_architecture(bytes);
  transformers_classes(bytes);
  transformers_preprocessing(bytes).validate();
}

std::string example_weights() {
  const std::string header =
      R"({"__metadata__":{"k":"v"},"a":{"dtype":"F32","shape":[2,1],"data_offsets":[0,8]},)"
      R"("b":{"dtype":"BF16","shape":[],"data_offsets":[8,10]}})";
  return static_cast<char>(header.size()) + std::string(7, '\0') + header + "0123456789";
}

constexpr const char* kExampleCascade =
    "<opencv_storage><cascade><featureType>HAAR</featureType><height>8</height><width>8</width>"
    "<stages><_><stageThreshold>1</stageThreshold><weakClassifiers><_>"
    "<internalNodes>0 -1 0 0.5</internalNodes><leafValues>1 2</leafValues></_></weakClassifiers>"
    "</_></stages><features><_><rects><_>0 0 4 8 1.</_><_>4 0 4 8 -1.</_></rects></_></features>"
    "</cascade></opencv_storage>";

constexpr const char* kExampleConfig =
    R"({"architecture":"resnet18","label_names":["a","b"],"pretrained_cfg":{"input_size":[3,8,8],)"
    R"("crop_pct":0.9,"crop_mode":"center","interpolation":"bicubic","mean":[0.5,0.5,0.5],)"
    R"("std":[0.2,0.2,0.2]}})";

}  // namespace

bool Parser::accepts(const std::string& bytes, const Path& scratch_folder) const {
  try {
    parse(bytes, scratch_folder);
    return true;
  } catch (const Error&) {
    return false;
  }
}

const std::vector<Parser>& parsers() {
  static const std::vector<Parser> all{
      {"safetensors", example_weights(), parse_safetensors},
      {"idx", "\x0A\0\0\x08\1\0\0\0\2\0\1"s + "\0\0\x08\3\0\0\0\2\0\0\0\2\0\0\0\2"s + "12345678",
       parse_idx},
      {"cifar", "cat\ndog\n\0\1"s + std::string(3072, 'x'), parse_cifar},
      {"cascade", kExampleCascade, parse_cascade},
      {"config", kExampleConfig, parse_config},
      {"transformers",
       R"({"model_type":"resnet","depths":[3,4,6,3],"id2label":{"0":"a"},"size":8,"crop_pct":0.9,"image_mean":[0.5],"image_std":[0.2]})",
       parse_transformers},
      {"pth", example_zipped_pytorch(), parse_pytorch},
      {"older_pth", example_older_pytorch(), parse_pytorch},
      {"onnx", example_onnx(), parse_onnx},
      {"graph", to_json_text(graph_example().description), parse_graph}};
  return all;
}

}  // namespace fovea::test
