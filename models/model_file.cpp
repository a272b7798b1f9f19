#include "models/model_file.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "models/foreign_weights.h"
#include "tensor/error.h"

namespace fovea {
namespace {

using Json = nlohmann::json;

constexpr const char* kVersionKey = "fovea.format_version";
constexpr const char* kArchitectureKey = "fovea.architecture";
constexpr const char* kClassesKey = "fovea.classes";
constexpr const char* kPreprocessingKey = "fovea.preprocessing";

Json describe(const Preprocessing& preprocessing) {
  return {{"height", preprocessing.size.height},
          {"width", preprocessing.size.width},
          {"crop_fraction", preprocessing.crop_fraction},
          {"filter", preprocessing.filter == Filter::Bicubic ? "bicubic" : "bilinear"},
          {"mean", preprocessing.mean},
          {"deviation", preprocessing.deviation}};
}

Preprocessing parse_preprocessing(const Json& fields) {
  Preprocessing preprocessing{
      {fields.at("height").get<int64_t>(), fields.at("width").get<int64_t>()},
      fields.at("crop_fraction"),
      filter_named(fields.at("filter")),
      fields.at("mean"),
      fields.at("deviation")};
  preprocessing.validate();
  return preprocessing;
}

ModelDescription read_metadata(const TensorFile& contents) {
  const auto field = [&](const char* key) {
    if (!contents.metadata.contains(key)) {
      fail("its metadata has no {}", key);
    }
    return contents.metadata.at(key);
  };
  if (field(kVersionKey) != std::to_string(kModelFormatVersion)) {
    fail("it has format version {}, and this Fovea reads version {}", field(kVersionKey),
         kModelFormatVersion);
  }
  const Architecture* architecture = find_architecture(field(kArchitectureKey));
  if (architecture == nullptr) fail("this Fovea has no architecture '{}'", field(kArchitectureKey));
  return {architecture, Json::parse(field(kClassesKey)),
          parse_preprocessing(Json::parse(field(kPreprocessingKey)))};
}

ModelDescription describe_foreign(const Path& file, const NamedTensors& tensors,
                                  const Architecture* architecture) {
  const Path config = file.parent_path() / kConfigFileName;
  if (file.filename() == kModelFileName && exists(config)) {
    try {
      return parse_timm_config(read_file(config));
    } catch (const Error& error) {
      if (architecture == nullptr) fail("{} cannot describe it: {}", config.string(), error.what());
      warn("{} is ignored: {}", config.string(), error.what());
    }
  }
  if (architecture == nullptr) {
    fail("it was not saved by Fovea, so name its architecture with --arch ({})",
         architecture_names());
  }
  return usual_description(*architecture, tensors);
}

Classifier from_contents(const Path& file, const TensorFile& contents,
                         const Architecture* architecture) {
  const bool is_ours = contents.metadata.contains(kVersionKey);
  const NamedTensors tensors =
      is_ours ? contents.tensors : with_torchvision_names(contents.tensors);
  const ModelDescription description =
      is_ours ? read_metadata(contents) : describe_foreign(file, tensors, architecture);
  if (architecture != nullptr && architecture != description.architecture) {
    fail("it is a {}, not a {}", description.architecture->name, architecture->name);
  }
  return assemble_classifier(description, tensors);
}

}  // namespace

void save_classifier(const Path& file, const Classifier& classifier) {
  const std::string classes =
      Json(classifier.classes).dump(-1, ' ', false, Json::error_handler_t::replace);
  save_safetensors(file, {classifier.network.state_dict(),
                          {{kVersionKey, std::to_string(kModelFormatVersion)},
                           {kArchitectureKey, std::string(classifier.architecture->name)},
                           {kClassesKey, classes},
                           {kPreprocessingKey, describe(classifier.preprocessing).dump()}}});
}

Classifier load_classifier(const Path& file_or_folder, const Architecture* architecture) {
  const Path file = is_directory(file_or_folder) ? file_or_folder / kModelFileName : file_or_folder;
  const TensorFile contents = load_safetensors(file);
  try {
    return from_contents(file, contents, architecture);
  } catch (const Json::exception& error) {
    fail("cannot load {}: its metadata is malformed: {}", file.string(), error.what());
  } catch (const Error& error) {
    fail("cannot load {}: {}", file.string(), error.what());
  }
}

}  // namespace fovea
