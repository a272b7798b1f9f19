// An ONNX file as a network, a classifier or an upscaler.
#include <algorithm>

#include "data/support/text.h"
#include "models/files/timm_config.h"
#include "models/files/transformers_config.h"
#include "models/graphs/graph_module.h"
#include "models/onnx.h"
#include "models/onnx/import/network.h"
#include "models/onnx/import/patterns.h"
#include "nn/inspection/trace.h"
#include "tensor/error.h"
#include "tensor/support/json.h"

namespace fovea {
namespace {

constexpr const char* kAskForScaling =
    "it does not say how pixels are scaled, and a guess could give wrong answers. Give the --mean "
    "and --std of pixels from 0 to 1: most ImageNet models from PyTorch take --mean "
    "0.485,0.456,0.406 --std 0.229,0.224,0.225 --crop-fraction 0.875, and a model that takes 0 to "
    "1 "
    "as it is has --mean 0 --std 1";

/// Gives the file's contents to `use`, and names the file in any error.
template <class Use>
auto with_onnx(const Path& path, Reading reading, const Use& use) {
  std::string bytes = read_file(path);
  try {
    // NOLINTNEXTLINE(misc-const-correctness): some uses move from it.
    onnx::File file = onnx::parse_onnx(bytes, absolute(path).parent_path(), reading);
    bytes = std::string();
    return use(std::move(file));
  } catch (const Error& error) {
    fail("cannot load {}: {}", path.string(), error.what());
  }
}

/// It is not the name in the metadata, since the tensors no longer have that architecture's names.
constexpr const char* kImportedName = "onnx";

NetworkDescription described(onnx::FileNetwork& network, const std::vector<Shape>& inputs) {
  {
    const EvaluationMode mode(network);
    trace(network, inputs);  // The first call makes its layers.
  }
  return describe_network(network, inputs);
}

/// The hub keeps ONNX files in a folder of that name, below the configs.
std::string config_beside(const Path& file, const char* name) {
  Path folder = absolute(file).parent_path();
  if (folder.filename() == "onnx" && !exists(folder / name)) folder = folder.parent_path();
  return exists(folder / name) ? read_file(folder / name, kMostJsonMegabytes) : "";
}

struct Statements {
  std::vector<std::string> classes = {};
  std::optional<Preprocessing> preprocessing = {};
  Targets targets = {};
};

Statements stated_for(const Path& path, const onnx::File& file) {
  if (file.metadata.contains("fovea.classes")) {
    const ModelDescription ours = described_by(file.metadata);
    return {ours.classes, ours.preprocessing, ours.targets};
  }
  Statements stated;
  const std::string config = config_beside(path, kConfigFileName);
  const std::string preprocessor = config_beside(path, kPreprocessorFileName);
  if (!preprocessor.empty()) stated.preprocessing = transformers_preprocessing(preprocessor);
  if (config.empty()) return stated;
  if (const std::optional<ModelDescription> timm = timm_inputs_and_classes(config))
    return {timm->classes, timm->preprocessing};
  stated.classes = transformers_classes(config);
  return stated;
}

/// Fovea's classifiers give logits, and its losses and predictions take the softmax themselves.
void end_in_logits(onnx::File& file) {
  onnx::simplify(file);
  std::string& output = file.outputs.front().name;
  std::string last = output;
  for (size_t i = file.nodes.size(); i-- > 0;) {
    const onnx::FileNode& node = file.nodes[i];
    if (node.outputs.front() != last) continue;
    if (node.type == "Sigmoid")
      fail("it ends in a sigmoid, and Fovea's classifiers choose one of several classes");
    if (node.type.ends_with("Softmax")) output = node.input(0);
    if (node.type != "Reshape" && node.type != "Squeeze" && node.type != "Flatten") break;
    last = node.input(0);
  }
  file.nodes.push_back({"Flatten", "logits", {output}, {"fovea.logits"}});
  output = "fovea.logits";
}

/// Puts x * scale + shift, for each channel, on one of the graph's images.
void add_scaling(onnx::File& file, bool is_input, const std::vector<float>& scale,
                 const std::vector<float>& shift) {
  std::string& port = (is_input ? file.inputs : file.outputs).front().name;
  const std::string name = is_input ? "fovea.input" : "fovea.output";
  const Shape shape = file.inputs.front().shape.at(1) == 3 ? Shape{3, 1, 1} : Shape{3};
  file.constants[name + ".scale"] = Tensor::from(scale, shape);
  file.constants[name + ".shift"] = Tensor::from(shift, shape);
  const std::vector<onnx::FileNode> nodes{
      {"Mul", name, {is_input ? name : port, name + ".scale"}, {name + ".scaled"}},
      {"Add", name, {name + ".scaled", name + ".shift"}, {is_input ? port : name}}};
  file.nodes.insert(is_input ? file.nodes.begin() : file.nodes.end(), nodes.begin(), nodes.end());
  port = name;
}

/// Fovea's upscalers take pixels from 0 to 1 and give them from -1 to 1. The file's takes and gives
/// them standardised.
void adapt_pixels(onnx::File& file, const ModelHints& hints) {
  if (hints.mean.empty()) fail("{}", kAskForScaling);
  Preprocessing pixels;
  hints.apply_to(pixels);
  std::vector<float> scale(3);
  std::vector<float> shift(3);
  std::ranges::transform(pixels.deviation, scale.begin(),
                         [](float deviation) { return 1 / deviation; });
  std::ranges::transform(pixels.mean, scale, shift.begin(),
                         [](float mean, float by) { return -mean * by; });
  add_scaling(file, /*is_input=*/true, scale, shift);
  std::ranges::transform(pixels.deviation, scale.begin(),
                         [](float deviation) { return 2 * deviation; });
  std::ranges::transform(pixels.mean, shift.begin(), [](float mean) { return 2 * mean - 1; });
  add_scaling(file, /*is_input=*/false, scale, shift);
}

ModelKind kind_of(const onnx::File& file) {
  const Shape& input = file.inputs.front().shape;
  const Shape& output = file.outputs.front().shape;
  if (file.inputs.size() > 1 || file.outputs.size() > 1 || input.size() != 4)
    return ModelKind::Network;
  if (file.metadata.contains(kTargetsKey) || output.size() <= 2 ||
      (output.size() == 4 && output[2] == 1 && (output[1] == 1 || output[3] == 1)))
    return ModelKind::Classifier;
  const size_t channels = input[1] == 3 ? 1 : 3;
  const bool may_enlarge = output.size() == 4 && input[channels] == 3 &&
                           (output[channels] == 3 || output[channels] == 0) &&
                           (output[2] == 0 || output[2] > input[2]);
  return may_enlarge ? ModelKind::Upscaler : ModelKind::Network;
}

void expect_kind(const onnx::File& file, ModelKind wanted) {
  const ModelKind kind = kind_of(file);
  if (kind == ModelKind::Network)
    fail(
        "it is neither a classifier (one image in, one vector out) nor an upscaler (one RGB image "
        "in, a larger one out): it serves `summary`, `graph`, `profile`, `bench`, `export` and "
        "load_network()");
  if (kind != wanted)
    fail("it gives {}",
         kind == ModelKind::Upscaler ? "pictures, not classes" : "classes, not pictures");
}

Preprocessing preprocessing_for(const Shape& input, const std::optional<Preprocessing>& stated,
                                const ModelHints& hints) {
  if (!stated && hints.mean.empty()) fail("{}", kAskForScaling);
  Preprocessing preprocessing = stated.value_or(Preprocessing{
      .mean = std::vector<float>(input[3], 0), .deviation = std::vector<float>(input[3], 1)});
  preprocessing.size = {input[1], input[2]};
  if (preprocessing.channels() != input[3])
    fail("it takes {} channels, but its preprocessing has {}", input[3], preprocessing.channels());
  hints.apply_to(preprocessing);
  if (!stated && !hints.crop_fraction)
    warn(
        "the model does not say how pictures are cropped, so it sees their whole shorter side: set "
        "--crop-fraction, which is 0.875 for most ImageNet models");
  return preprocessing;
}

}  // namespace

bool is_onnx_file(const Path& file) {
  return lowercase(file.extension()) == ".onnx" && !is_directory(file);
}

ModelKind kind_of_onnx(const Path& file) { return with_onnx(file, Reading::MetadataOnly, kind_of); }

bool onnx_states_preprocessing(const Path& path) {
  return with_onnx(path, Reading::MetadataOnly, [&](const onnx::File& file) {
    return file.metadata.contains("fovea.scale") ||
           (kind_of(file) == ModelKind::Classifier && stated_for(path, file).preprocessing);
  });
}

LoadedNetwork import_onnx(const Path& path, std::optional<Size2> image_size) {
  return with_onnx(path, Reading::Everything, [&](onnx::File file) {
    constexpr int64_t kUsualSide = 224;
    onnx::FileNetwork network(std::move(file));
    const NetworkDescription description =
        described(network, network.input_shapes(image_size, kUsualSide));
    return LoadedNetwork{kImportedName, build_network(description, network.state_dict()),
                         description.input_shapes(),
                         description.has_free_size && network.has_free_image_size()};
  });
}

Classifier import_onnx_classifier(const Path& path, const ModelHints& hints) {
  return with_onnx(path, Reading::Everything, [&](onnx::File file) {
    if (!hints.architecture.empty())
      fail("an ONNX file has its own architecture, so leave out --arch");
    expect_kind(file, ModelKind::Classifier);
    auto [classes, stated, targets] = stated_for(path, file);
    if (targets.task != TaskKind::Segmentation) end_in_logits(file);
    onnx::FileNetwork network(std::move(file));
    const Shape input =
        network.input_shapes(hints.size, stated ? std::optional(stated->size) : std::nullopt)
            .front();
    const Preprocessing preprocessing = preprocessing_for(input, stated, hints);
    const NetworkDescription description = described(network, {input});
    const int64_t count =
        description.evaluation.nodes[description.evaluation.outputs.front()].shape.back();
    if ((count < 2 && targets.are_classes()) || count > kMostClasses)
      fail("a classifier has from 2 to {} outputs, and it has {}", kMostClasses, count);
    if (classes.empty() || !hints.class_names.empty()) classes = numbered_classes(count);
    hints.apply_to(classes);
    Classifier model(kImportedName, build_sequential(description, network.state_dict()), classes,
                     preprocessing);
    model.targets = targets;
    model.check_outputs();
    model.has_pretrained_backbone = targets.task != TaskKind::Segmentation;
    return model;
  });
}

Upscaler import_onnx_upscaler(const Path& path, const ModelHints& hints) {
  return with_onnx(path, Reading::Everything, [&](onnx::File file) {
    constexpr int64_t kSide = 24;
    expect_kind(file, ModelKind::Upscaler);
    if (!file.metadata.contains("fovea.scale") || !hints.mean.empty()) adapt_pixels(file, hints);
    onnx::FileNetwork imported(std::move(file));
    const NetworkDescription description = described(imported, imported.input_shapes(kSide, kSide));
    if (!description.has_free_size)
      fail(
          "its graph holds for only one size of picture: export it with dynamic axes, and with no "
          "Reshape that changes both sides, as PyTorch writes for a pixel unshuffle");
    Sequential network = build_sequential(description, imported.state_dict());
    const int64_t scale = output_shape(network, {1, kSide, kSide, 3}).at(1) / kSide;
    if (scale < 2 || output_shape(network, {1, 2 * kSide, 3 * kSide, 3}) !=
                         Shape{1, 2 * kSide * scale, 3 * kSide * scale, 3})
      fail("it does not enlarge pictures by a whole factor");
    return Upscaler{&own_architecture(kImportedName, kSide, 0), scale, std::move(network)};
  });
}

}  // namespace fovea
