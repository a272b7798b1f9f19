#include "models/model_file.h"

#include <algorithm>

#include "models/foreign_weights.h"
#include "models/srgan.h"
#include "tensor/error.h"
#include "tensor/json.h"

namespace fovea {
namespace {

using Json = nlohmann::json;

constexpr const char* kVersionKey = "fovea.format_version";
constexpr const char* kArchitectureKey = "fovea.architecture";
constexpr const char* kClassesKey = "fovea.classes";
constexpr const char* kPreprocessingKey = "fovea.preprocessing";
constexpr const char* kTrainedOnKey = "fovea.trained_on";
constexpr const char* kBackboneKey = "fovea.backbone";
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

const std::string& field(const TensorFile& contents, const char* key) {
  if (!contents.metadata.contains(key)) fail("its metadata has no {}", key);
  return contents.metadata.at(key);
}

const Architecture* stated_architecture(const TensorFile& contents) {
  const std::string& version = field(contents, kVersionKey);
  if (version != "1" && version != std::to_string(kModelFormatVersion))
    fail("it has format version {}, and this Fovea reads versions 1 to {}", version,
         kModelFormatVersion);
  const Architecture* architecture = find_architecture(field(contents, kArchitectureKey));
  if (architecture == nullptr)
    fail("this Fovea has no architecture '{}'", field(contents, kArchitectureKey));
  return architecture;
}

ModelDescription read_metadata(const TensorFile& contents) {
  const Architecture* architecture = stated_architecture(contents);
  if (!architecture->is_classifier())
    fail("{} gives pictures, not classes: use `upscale` and `compare`", architecture->name);
  Json preprocessing = parse_json(field(contents, kPreprocessingKey));
  // Format 1 always cut out the centre, and took 65535 as the white of a 16-bit file.
  if (field(contents, kVersionKey) == "1")
    preprocessing.update(Json::parse(R"({"framing": "crop", "value_ranges": [[0, 65535]]})"));
  return {architecture, parse_json(field(contents, kClassesKey)),
          parse_preprocessing(preprocessing)};
}

Classifier from_contents(const Path& file, const TensorFile& contents,
                         const Architecture* architecture, Headless headless) {
  const bool is_ours = contents.metadata.contains(kVersionKey);
  const NamedTensors tensors =
      is_ours ? contents.tensors : with_torchvision_names(contents.tensors);
  const ModelDescription description =
      is_ours ? read_metadata(contents) : describe_foreign(file, tensors, architecture);
  if (architecture != nullptr && architecture != description.architecture) {
    fail("it is a {}, not a {}", description.architecture->name, architecture->name);
  }
  Classifier classifier = assemble_classifier(description, tensors, headless);
  const auto& metadata = contents.metadata;
  if (is_ours && metadata.contains(kTrainedOnKey))
    classifier.trained_on = parse_signatures(metadata.at(kTrainedOnKey));
  // Where a file does not say, an architecture with published weights most likely began with them.
  classifier.has_pretrained_backbone = metadata.contains(kBackboneKey)
                                           ? metadata.at(kBackboneKey) == "pretrained"
                                           : !classifier.architecture->hub_weights.empty();
  return classifier;
}

Upscaler upscaler_from(const TensorFile& contents, const Architecture* architecture) {
  if (contents.metadata.contains(kVersionKey)) architecture = stated_architecture(contents);
  if (architecture == nullptr)
    fail("it was not saved by Fovea, so name its architecture with --arch srresnet");
  if (architecture->is_classifier())
    fail("it is a {}, which gives classes, not pictures", architecture->name);
  const NamedTensors tensors = with_torchvision_names(contents.tensors);
  const int64_t scale = tensors.contains("up2.0.weight") ? 4 : 2;
  const BlankWeights blank;
  Upscaler upscaler{architecture, scale, srresnet(/*blocks=*/16, /*width=*/64, scale)};
  upscaler.network.load_state_dict(tensors);
  if (contents.metadata.contains(kTrainedOnKey))
    upscaler.trained_on = parse_fingerprints(contents.metadata.at(kTrainedOnKey));
  return upscaler;
}

TensorFile load_weights(const Path& file) {
  TensorFile contents = load_safetensors(file);
  if (contents.metadata.contains("fovea.checkpoint_version"))
    fail("{} is a checkpoint, which only --resume reads: name its run's {}", file.string(),
         kModelFileName);
  return contents;
}

Path file_in(const Path& file_or_folder) {
  return is_directory(file_or_folder) ? file_or_folder / kModelFileName : file_or_folder;
}

Classifier read_classifier(const Path& file_or_folder, const Architecture* architecture,
                           Headless headless) {
  const Path file = file_in(file_or_folder);
  const TensorFile contents = load_weights(file);
  try {
    return from_contents(file, contents, architecture, headless);
  } catch (const Json::exception& error) {
    fail("cannot load {}: its metadata is malformed: {}", file.string(), error.what());
  } catch (const Error& error) {
    fail("cannot load {}: {}", file.string(), error.what());
  }
}

}  // namespace

std::map<std::string, std::string> metadata_of(const Classifier& classifier) {
  return {
      {kArchitectureKey, std::string(classifier.architecture->name)},
      {kClassesKey, Json(classifier.classes).dump(-1, ' ', false, Json::error_handler_t::replace)},
      {kPreprocessingKey, describe(classifier.preprocessing).dump()}};
}

void save_classifier(const Path& file, const Classifier& classifier) {
  TensorFile contents{classifier.network.state_dict(), metadata_of(classifier)};
  contents.metadata[kVersionKey] = std::to_string(kModelFormatVersion);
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
  const std::string photos =
      upscaler.trained_on.size() <= kMostFingerprints ? to_hex(upscaler.trained_on) : "";
  save_safetensors(file,
                   {upscaler.network.state_dict(),
                    {{kVersionKey, std::to_string(kModelFormatVersion)},
                     {kArchitectureKey, std::string(upscaler.architecture->name)},
                     {kTrainedOnKey, photos}}},
                   stored);
}

Upscaler load_upscaler(const Path& file_or_folder, const Architecture* architecture) {
  const Path file = file_in(file_or_folder);
  const TensorFile contents = load_weights(file);
  try {
    return upscaler_from(contents, architecture);
  } catch (const Error& error) {
    fail("cannot load {}: {}", file.string(), error.what());
  }
}

bool holds_upscaler(const Path& file_or_folder) {
  if (!is_regular_file(file_in(file_or_folder))) return false;
  const Architecture* architecture = find_architecture(
      load_safetensors(file_in(file_or_folder), Reading::MetadataOnly).metadata[kArchitectureKey]);
  return architecture != nullptr && !architecture->is_classifier();
}

}  // namespace fovea
