#include "models/model_file.h"

#include <algorithm>

#include "models/files/foreign_weights.h"
#include "models/files/pytorch/state_dict.h"
#include "models/graphs/graph_json.h"
#include "models/graphs/graph_module.h"
#include "models/graphs/stored_graph.h"
#include "models/onnx.h"
#include "models/upscalers/srgan.h"
#include "nn/inspection/trace.h"
#include "tensor/error.h"
#include "tensor/support/json.h"

namespace fovea {
namespace {

using Json = nlohmann::json;

constexpr const char* kVersionKey = "fovea.format_version";
constexpr const char* kArchitectureKey = "fovea.architecture";
constexpr const char* kClassesKey = "fovea.classes";
constexpr const char* kPreprocessingKey = "fovea.preprocessing";
constexpr const char* kTrainedOnKey = "fovea.trained_on";
constexpr const char* kBackboneKey = "fovea.backbone";
constexpr const char* kOwnKey = "fovea.own";
constexpr size_t kMostFingerprints = 500'000;  // More might not fit the header.

Json describe(const Preprocessing& preprocessing) {
  Json ranges = Json::array();
  for (const auto& [low, high] : preprocessing.value_ranges) ranges.push_back({low, high});
  return {{"height", preprocessing.size.height},
          {"width", preprocessing.size.width},
          {"crop_fraction", preprocessing.crop_fraction},
          {"filter", preprocessing.filter == Filter::Bicubic ? "bicubic" : "bilinear"},
          {"mean", preprocessing.mean},
          {"deviation", preprocessing.deviation},
          {"framing", to_string(preprocessing.framing)},
          {"value_ranges", ranges}};
}

Preprocessing parse_preprocessing(const Json& fields) {
  Preprocessing preprocessing{{whole_number(fields.at("height")), whole_number(fields.at("width"))},
                              fields.at("crop_fraction"),
                              filter_named(fields.at("filter")),
                              fields.at("mean"),
                              fields.at("deviation"),
                              framing_named(fields.at("framing"))};
  for (const Json& range : fields.at("value_ranges"))
    preprocessing.value_ranges.push_back({range.at(0), range.at(1)});
  preprocessing.validate();
  return preprocessing;
}

Json describe(const Targets& targets) {
  Json fields{{"task", to_string(targets.task)}};
  if (targets.task == TaskKind::Regression)
    fields.update({{"mean", targets.mean}, {"deviation", targets.deviation}});
  if (targets.task == TaskKind::Segmentation) fields["mask_values"] = targets.masks.values;
  if (targets.masks.ignored) fields["ignored"] = *targets.masks.ignored;
  return fields;
}

Targets parse_targets(const Json& fields, size_t outputs) {
  Targets targets{task_named(fields.at("task"))};
  if (targets.task == TaskKind::Regression) {
    targets.mean = fields.at("mean").get<std::vector<float>>();
    targets.deviation = fields.at("deviation").get<std::vector<float>>();
    if (targets.mean.size() != targets.deviation.size() ||
        (!targets.mean.empty() && targets.mean.size() != outputs))
      fail("it needs a mean and a deviation for each of its {} numbers", outputs);
  }
  if (targets.task == TaskKind::Segmentation) {
    targets.masks.values = fields.at("mask_values").get<std::vector<int32_t>>();
    if (fields.contains("ignored")) targets.masks.ignored = fields.at("ignored").get<int32_t>();
    if (targets.masks.values.size() != outputs || outputs > MaskCoding::kMostClasses)
      fail("it needs a mask value for each of its classes, and at most {} of those",
           MaskCoding::kMostClasses);
  }
  return targets;
}

const std::string& field(const TensorFile& contents, const char* key) {
  if (!contents.metadata.contains(key)) fail("its metadata has no {}", key);
  return contents.metadata.at(key);
}

/// "classifier", "upscaler" or "network" if the architecture is not one of Fovea's, and else empty.
std::string own_kind(const TensorFile& contents) {
  return contents.metadata.contains(kOwnKey) ? contents.metadata.at(kOwnKey) : "";
}

void check_version(const TensorFile& contents) {
  const std::string& version = field(contents, kVersionKey);
  if (version.size() != 1 || version[0] < '1' || version[0] > '0' + kModelFormatVersion)
    fail("it has format version {}, and this Fovea reads versions 1 to {}", version,
         kModelFormatVersion);
}

/// `given` is the one that the caller named, or null.
const Architecture* stated_architecture(const TensorFile& contents, const Architecture* given) {
  check_version(contents);
  const std::string& name = field(contents, kArchitectureKey);
  if (given != nullptr && given->name != name) fail("it is a {}, not a {}", name, given->name);
  if (given != nullptr && !given->is_built_in()) return given;
  if (own_kind(contents) == "network") {
    fail(
        "{} is neither a classifier nor an upscaler: it serves `summary`, `graph`, `profile`, "
        "`export` and load_network()",
        name);
  }
  constexpr int64_t kUsualSide = 24;
  if (!own_kind(contents).empty())
    return &own_architecture(name, kUsualSide, own_kind(contents) == "classifier" ? 1 : 0);
  const Architecture* architecture = find_architecture(name);
  if (architecture == nullptr) fail("this Fovea has no architecture '{}'", name);
  return architecture;
}

ModelDescription read_metadata(const TensorFile& contents, const Architecture* given) {
  const Architecture* architecture = stated_architecture(contents, given);
  if (!architecture->is_classifier())
    fail("{} gives pictures, not classes: use `upscale` and `compare`", architecture->name);
  ModelDescription description = described_by(contents.metadata);
  description.architecture = architecture;
  return description;
}

/// With the program's own function if it has named one, and otherwise from the graph.
Classifier own_classifier(const ModelDescription& description, const TensorFile& contents) {
  const auto& [architecture, classes, preprocessing, targets] = description;
  if (architecture->build != nullptr) {
    const NamedTensors weights = stored_weights(contents);
    Classifier linear(*architecture, classes, preprocessing);
    const bool is_linear = linear.network.state_dict().size() >= weights.size();
    Classifier model = is_linear
                           ? std::move(linear)
                           : Classifier(*architecture, classes, preprocessing, Head::Transfer);
    model.network.load_state_dict(weights);
    return model;
  }
  Classifier model(std::string(architecture->name),
                   build_sequential(stored_graph(contents), contents.tensors), classes,
                   preprocessing);
  model.targets = targets;
  model.check_outputs();
  return model;
}

Classifier foreign_classifier(const Path& file, const TensorFile& contents,
                              const Architecture* architecture, Headless headless) {
  const NamedTensors tensors = with_torchvision_names(contents.tensors);
  const ModelDescription description = describe_foreign(file, tensors, architecture);
  if (architecture != nullptr && architecture != description.architecture)
    fail("it is a {}, not a {}", description.architecture->name, architecture->name);
  return assemble_classifier(description, tensors, headless);
}

Classifier from_contents(const Path& file, const TensorFile& contents,
                         const Architecture* architecture, Headless headless) {
  const auto& metadata = contents.metadata;
  const bool is_ours = metadata.contains(kVersionKey);
  Classifier classifier = [&] {
    if (!is_ours) return foreign_classifier(file, contents, architecture, headless);
    const ModelDescription description = read_metadata(contents, architecture);
    Classifier model = description.architecture->is_built_in()
                           ? assemble_classifier(description, contents.tensors, headless)
                           : own_classifier(description, contents);
    model.targets = description.targets;
    if (!model.targets.are_classes()) model.check_outputs();
    return model;
  }();
  if (is_ours && metadata.contains(kTrainedOnKey))
    classifier.trained_on = parse_signatures(metadata.at(kTrainedOnKey));
  // Where a file does not say, an architecture with published weights most likely began with them.
  classifier.has_pretrained_backbone = metadata.contains(kBackboneKey)
                                           ? metadata.at(kBackboneKey) == "pretrained"
                                           : !classifier.architecture->hub_weights.empty();
  return classifier;
}

Upscaler built_in_upscaler(const TensorFile& contents, const Architecture* architecture) {
  const NamedTensors tensors = with_torchvision_names(contents.tensors);
  const int64_t scale = tensors.contains("up2.0.weight") ? 4 : 2;
  const BlankWeights blank;
  Upscaler upscaler{architecture, scale, srresnet(/*blocks=*/16, /*width=*/64, scale)};
  upscaler.network.load_state_dict(tensors);
  return upscaler;
}

Upscaler own_upscaler(const TensorFile& contents, const Architecture* architecture) {
  const bool has_function = architecture->build != nullptr;
  Sequential network = has_function ? architecture->build({})
                                    : build_sequential(stored_graph(contents), contents.tensors);
  if (has_function) network.load_state_dict(stored_weights(contents));
  const int64_t side = architecture->usual_size;
  const Shape output = output_shape(network, {1, side, side, 3});
  const int64_t scale = output.size() == 4 ? output[1] / side : 0;
  if (output != Shape{1, scale * side, scale * side, 3})
    fail("its network gives {} for a picture of {} pixels a side", to_string(output), side);
  return {architecture, scale, std::move(network)};
}

Upscaler upscaler_from(const TensorFile& contents, const Architecture* architecture) {
  if (contents.metadata.contains(kVersionKey)) {
    // srresnet and srgan are one network, so either name may be given for the other.
    const bool is_own = architecture != nullptr && !architecture->is_built_in();
    architecture = stated_architecture(contents, is_own ? architecture : nullptr);
  }
  if (architecture == nullptr)
    fail("it was not saved by Fovea, so name its architecture with --arch srresnet");
  if (architecture->is_classifier())
    fail("it is a {}, which gives classes, not pictures", architecture->name);
  Upscaler upscaler =
      (architecture->is_built_in() ? built_in_upscaler : own_upscaler)(contents, architecture);
  if (contents.metadata.contains(kTrainedOnKey))
    upscaler.trained_on = parse_fingerprints(contents.metadata.at(kTrainedOnKey));
  return upscaler;
}

Path file_in(const Path& file_or_folder) {
  if (!is_directory(file_or_folder)) return file_or_folder;
  for (const char* name : kWeightsFileNames) {
    if (exists(file_or_folder / name)) return file_or_folder / name;
  }
  return file_or_folder / kModelFileName;
}

/// Gives the file's contents to `read`, and names the file in any error.
template <class Read>
auto read_model(const Path& file_or_folder, const Read& read) {
  const Path file = file_in(file_or_folder);
  const TensorFile contents =
      is_pytorch_file(file) ? TensorFile{load_pytorch_file(file)} : load_safetensors(file);
  if (contents.metadata.contains("fovea.checkpoint_version"))
    fail("{} is a checkpoint, which only --resume reads: name its run's {}", file.string(),
         kModelFileName);
  try {
    return read(contents);
  } catch (const Json::exception& error) {
    fail("cannot load {}: its metadata is malformed: {}", file.string(), error.what());
  } catch (const Error& error) {
    fail("cannot load {}: {}", file.string(), error.what());
  }
}

Classifier read_classifier(const Path& file_or_folder, const Architecture* architecture,
                           Headless headless) {
  return read_model(file_or_folder, [&](const TensorFile& contents) {
    return from_contents(file_in(file_or_folder), contents, architecture, headless);
  });
}

/// What every model file has. `kind` is empty for a built-in architecture.
TensorFile contents_of(const NetworkToSave& network, const std::string& kind, GraphMemo& memo) {
  TensorFile contents{network.module.state_dict(),
                      {{kVersionKey, std::to_string(kModelFormatVersion)},
                       {kArchitectureKey, checked_name(network.name)}}};
  if (!kind.empty()) contents.metadata[kOwnKey] = kind;
  const Verify verify = kind == "network" ? Verify::AsModule : Verify::AsSequential;
  store_graph(contents, network.module, network.inputs, memo, kind.empty() ? Verify::No : verify);
  return contents;
}

TensorFile contents_of(const Classifier& model) {
  return contents_of(
      {std::string(model.architecture->name), model.network, {model.preprocessing.batch_shape(1)}},
      model.architecture->is_built_in() ? "" : "classifier", model.graph_memo);
}

TensorFile contents_of(const Upscaler& model) {
  const int64_t side = model.architecture->usual_size;
  return contents_of({std::string(model.architecture->name), model.network, {{1, side, side, 3}}},
                     model.architecture->is_built_in() ? "" : "upscaler", model.graph_memo);
}

}  // namespace

ModelDescription described_by(const std::map<std::string, std::string>& metadata) {
  const TensorFile contents{{}, metadata};
  try {
    Json preprocessing = parse_json(field(contents, kPreprocessingKey));
    // Format 1 always cut out the centre, and took 65535 as the white of a 16-bit file. Its ONNX
    // files, like later ones, state no version.
    if (metadata.contains(kVersionKey) ? metadata.at(kVersionKey) == "1"
                                       : !preprocessing.contains("framing"))
      preprocessing.update(Json::parse(R"({"framing": "crop", "value_ranges": [[0, 65535]]})"));
    ModelDescription description{nullptr, parse_json(field(contents, kClassesKey)),
                                 parse_preprocessing(preprocessing)};
    if (metadata.contains(kTargetsKey))
      description.targets =
          parse_targets(parse_json(metadata.at(kTargetsKey)), description.classes.size());
    return description;
  } catch (const Json::exception& error) {
    fail("its metadata is malformed: {}", error.what());
  }
}

std::map<std::string, std::string> metadata_of(const Classifier& classifier) {
  return {
      {kArchitectureKey, std::string(classifier.architecture->name)},
      {kClassesKey, Json(classifier.classes).dump(-1, ' ', false, Json::error_handler_t::replace)},
      {kPreprocessingKey, describe(classifier.preprocessing).dump()},
      {kTargetsKey, describe(classifier.targets).dump()}};
}

void save_classifier(const Path& file, const Classifier& classifier) {
  TensorFile contents = contents_of(classifier);
  contents.metadata.merge(metadata_of(classifier));
  contents.metadata[kTrainedOnKey] = to_text(classifier.trained_on);
  contents.metadata[kBackboneKey] = classifier.has_pretrained_backbone ? "pretrained" : "own";
  save_safetensors(file, contents);
}

Classifier load_classifier(const Path& file_or_folder, const Architecture* architecture) {
  return read_classifier(file_or_folder, architecture, Headless::Refuse);
}

Classifier load_classifier_or_backbone(const Path& file_or_folder,
                                       const Architecture* architecture) {
  return read_classifier(file_or_folder, architecture, Headless::Accept);
}

void save_upscaler(const Path& file, const Upscaler& upscaler, Stored stored) {
  TensorFile contents = contents_of(upscaler);
  contents.metadata[kTrainedOnKey] =
      upscaler.trained_on.size() <= kMostFingerprints ? to_hex(upscaler.trained_on) : "";
  save_safetensors(file, contents, stored);
}

Upscaler load_upscaler(const Path& file_or_folder, const Architecture* architecture) {
  return read_model(file_or_folder, [&](const TensorFile& contents) {
    return upscaler_from(contents, architecture);
  });
}

void save_network(const Path& file, const NetworkToSave& network) {
  save_safetensors(file, contents_of(network, "network", network.graph_memo));
}

LoadedNetwork load_network(const Path& file_or_folder) {
  if (is_onnx_file(file_or_folder)) return import_onnx(file_or_folder);
  return read_model(file_or_folder, [](const TensorFile& contents) {
    check_version(contents);
    const NetworkDescription description = stored_graph(contents);
    return LoadedNetwork{checked_name(field(contents, kArchitectureKey)),
                         build_network(description, contents.tensors), description.input_shapes(),
                         description.has_free_size};
  });
}

void load_weights(const Path& file_or_folder, Module& module) {
  read_model(file_or_folder, [&](const TensorFile& contents) {
    if (!contents.metadata.contains(kVersionKey)) return module.load_state_dict(contents.tensors);
    check_version(contents);
    module.load_state_dict(stored_weights(contents));
  });
}

std::string find_graph_obstacle(const Classifier& classifier) {
  if (!classifier.architecture->is_built_in()) contents_of(classifier);
  return classifier.graph_memo.obstacle;
}

std::string find_graph_obstacle(const Upscaler& upscaler) {
  if (!upscaler.architecture->is_built_in()) contents_of(upscaler);
  return upscaler.graph_memo.obstacle;
}

std::string find_graph_obstacle(const NetworkToSave& network) {
  contents_of(network, "network", network.graph_memo);
  return network.graph_memo.obstacle;
}

ModelKind kind_of_model(const Path& file_or_folder) {
  if (is_onnx_file(file_or_folder)) return kind_of_onnx(file_or_folder);
  if (!is_regular_file(file_in(file_or_folder)) || is_pytorch_file(file_in(file_or_folder)))
    return ModelKind::Classifier;
  TensorFile header = load_safetensors(file_in(file_or_folder), Reading::MetadataOnly);
  if (own_kind(header) == "network") return ModelKind::Network;
  const Architecture* named = find_architecture(header.metadata[kArchitectureKey]);
  const bool is_upscaler = own_kind(header).empty() ? named != nullptr && !named->is_classifier()
                                                    : own_kind(header) == "upscaler";
  return is_upscaler ? ModelKind::Upscaler : ModelKind::Classifier;
}

}  // namespace fovea
