#include "models/files/timm_config.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "data/support/text.h"
#include "models/classifiers/imagenet.h"
#include "tensor/error.h"
#include "tensor/support/json.h"

namespace fovea {
namespace {

using Json = nlohmann::json;

/// To timm, null means the default.
bool states(const Json& fields, const char* key) {
  return fields.contains(key) && !fields[key].is_null();
}

/// Arguments of timm's networks that change what they compute, often with the same tensors, and the
/// values with which they compute what Fovea's do.
const Json& supported_values() {
  static const Json values = Json::parse(R"({
    "act_layer": ["relu"], "norm_layer": ["batchnorm", "batchnorm2d"], "conv_layer": [],
    "aa_layer": [""], "global_pool": ["avg", "fast", "fastavg"], "output_stride": [32],
    "cardinality": [1], "base_width": [64], "stem_width": [64], "stem_type": [""],
    "replace_stem_pool": [false], "block_reduce_first": [1], "down_kernel_size": [1],
    "avg_down": [false], "block_args": [{}], "mlp_ratio": [1], "features_only": [false],
    "label_offset": [0]})");
  return values;
}

/// Those that act only in training, or whose effect shows in the shapes of the tensors.
bool needs_no_check(const std::string& argument) {
  static const std::set<std::string> names{
      "drop_rate", "drop_path_rate", "drop_block_rate", "zero_init_last", "num_classes", "in_chans",
      "layers",    "channels",       "pretrained",      "scriptable",     "exportable",  "no_jit"};
  return names.contains(argument);
}

bool is_supported(const Json& value, const Json& supported) {
  if (value.is_string())
    return std::ranges::count(supported, Json(lowercase(value.get<std::string>()))) > 0;
  return value.is_null() || std::ranges::count(supported, value) > 0;
}

/// A list or an object is not printed, since it may be nested too deeply for that.
[[noreturn]] void fail_variant(const std::string& key, const Json& value) {
  fail("it has {} {}, a variant that Fovea lacks", key,
       value.is_structured() ? "set" : value.dump());
}

void check_variant(const Json& fields, bool is_backbone) {
  for (const auto& [key, value] : fields.items()) {
    if (!supported_values().contains(key) || is_supported(value, supported_values()[key])) continue;
    if (is_backbone && key == "global_pool" && value == Json(""))
      continue;  // A new head brings its own.
    fail_variant(key, value);
  }
}

/// The three places where a config says things, each of which overrides the next.
struct Config {
  explicit Config(const Json& top)
      : top(top),
        arguments(states(top, "model_args") ? top["model_args"] : kNone),
        // The oldest configs have everything at the top.
        settings(states(top, "pretrained_cfg") ? top["pretrained_cfg"] : top) {
    if (!arguments.is_object()) fail("its model_args is not a JSON object");
  }

  /// Null if none states it.
  const Json* find(const char* key) const {
    for (const Json* fields : {&top, &arguments, &settings}) {
      if (states(*fields, key)) return &(*fields)[key];
    }
    return nullptr;
  }

  /// -1 if it is not stated.
  int64_t class_count() const {
    const Json* count = find("num_classes");
    return count != nullptr && count->is_number_integer() ? whole_number(*count) : -1;
  }

  void check_is_plain() const {
    for (const Json* fields : {&top, &arguments, &settings})
      check_variant(*fields, class_count() == 0);
    for (const auto& [key, value] : arguments.items()) {
      if (!value.is_null() && !needs_no_check(key) && !supported_values().contains(key))
        fail_variant(key, value);
    }
  }

  static inline const Json kNone = Json::object();
  const Json& top;
  const Json& arguments;
  const Json& settings;
};

/// Null if Fovea lacks it. timm's name is that of the default weights, less the tag after the dot.
const Architecture* named_architecture(const std::string& name) {
  const std::string plain = name.substr(0, name.find('.'));
  for (const Architecture& architecture : architectures()) {
    if (architecture.hub_weights.starts_with("timm/" + plain + ".")) return &architecture;
  }
  return find_architecture(plain);
}

const Architecture& architecture_of(const Json& config) {
  if (!states(config, "architecture"))
    fail("it is not in timm's format: it names no 'architecture'");
  const std::string name = config["architecture"];
  const Architecture* architecture = named_architecture(name);
  if (architecture == nullptr)
    fail("it is a {}, an architecture that Fovea lacks: it has {}", name, architecture_names());
  return *architecture;
}

/// The supported values are those of a plain ResNet or VGG. Other networks have other defaults.
void check_arguments_suit(const Architecture& architecture, const Json& arguments) {
  if (architecture.name.starts_with("resnet") || architecture.name.starts_with("vgg")) return;
  for (const auto& [key, value] : arguments.items()) {
    if (!value.is_null() && !needs_no_check(key) && key != "global_pool") fail_variant(key, value);
  }
}

Preprocessing timm_preprocessing(const Json& settings, const Json& arguments) {
  Shape input = whole_numbers(settings.at("input_size"));
  if (input.size() != 3) fail("its input_size is not channels, height and width");
  if (states(arguments, "in_chans")) input[0] = whole_number(arguments["in_chans"]);
  const std::string mode = settings.value("crop_mode", "center");
  if (mode != "center" && mode != "squash")
    fail("its crop_mode is '{}', and only 'center' and 'squash' are supported", mode);
  Preprocessing preprocessing{{input[1], input[2]},
                              settings.value("crop_pct", 0.875),
                              filter_named(settings.value("interpolation", "bicubic")),
                              settings.at("mean"),
                              settings.at("std"),
                              mode == "squash" ? Framing::Stretch : Framing::Auto};
  preprocessing.validate();
  if (input[0] != preprocessing.channels()) fail("its mean does not have {} channels", input[0]);
  return preprocessing;
}

/// Over a larger map than 7x7, timm's VGG slides its dense layers, where torchvision's pools first.
void check_vgg_input(const Architecture& architecture, Size2 size) {
  constexpr int64_t kStride = 32;
  if (architecture.name.starts_with("vgg") && std::max(size.height, size.width) / kStride > 7)
    fail("it is timm's VGG on {}x{} pictures, a variant that Fovea lacks", size.width, size.height);
}

/// A dictionary may have gaps, and those classes keep their numbers.
std::vector<std::string> names_by_index(const Json& labels, int64_t count) {
  std::vector<std::string> names(std::clamp<int64_t>(count, 0, kMostClasses));
  for (const auto& [key, name] : labels.items()) {
    int64_t index = -1;
    const char* end = std::from_chars(key.data(), key.data() + key.size(), index).ptr;
    if (end != key.data() + key.size() || index < 0 ||
        index >= (count > 0 ? std::ssize(names) : kMostClasses))
      fail("its label_names has the key '{}', which is not the number of a class", key);
    if (index >= std::ssize(names)) names.resize(index + 1);
    if (!names[index].empty()) fail("its label_names has class {} twice", index);
    name.get_to(names[index]);
  }
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty()) names[i] = std::to_string(i);
  }
  return names;
}

std::vector<std::string> class_names(const Config& config) {
  const Json* labels = config.find("label_names");
  if (labels == nullptr) labels = config.find("labels");  // Its name in older configs.
  if (labels == nullptr || labels->empty() || config.class_count() == 0) return {};
  std::vector<std::string> names = labels->is_object()
                                       ? names_by_index(*labels, config.class_count())
                                       : labels->get<std::vector<std::string>>();
  if (config.class_count() > 0 && std::ssize(names) != config.class_count())
    fail("its label_names has {} names for {} classes", names.size(), config.class_count());
  // timm knows ImageNet's classes as n01440764 and so on, and shows them by their descriptions.
  const bool is_imagenet = std::ranges::equal(names, imagenet_classes(), {}, imagenet_name);
  return is_imagenet ? imagenet_classes() : names;
}

}  // namespace

std::optional<ModelDescription> timm_inputs_and_classes(const std::string& text) {
  const Json top = parse_json(text);
  if (!top.is_object()) fail("it has a config that is not a JSON object");
  try {
    const Config config(top);
    if (!states(config.settings, "mean")) return std::nullopt;
    ModelDescription description{nullptr, class_names(config),
                                 timm_preprocessing(config.settings, config.arguments)};
    // timm too takes 1,000 classes without names to be ImageNet's.
    if (description.classes.empty() && config.class_count() == std::ssize(imagenet_classes()))
      description.classes = imagenet_classes();
    return description;
  } catch (const Json::exception& error) {
    fail("it has a malformed config: {}", error.what());
  }
}

ModelDescription parse_timm_config(const std::string& text) {
  const Json top = parse_json(text);
  if (!top.is_object()) fail("it has a config that is not a JSON object");
  try {
    const Architecture& architecture = architecture_of(top);
    const Config config(top);
    config.check_is_plain();
    check_arguments_suit(architecture, config.arguments);
    const Preprocessing preprocessing = timm_preprocessing(config.settings, config.arguments);
    check_vgg_input(architecture, preprocessing.size);
    return {&architecture, class_names(config), preprocessing};
  } catch (const Json::exception& error) {
    fail("it has a malformed config: {}", error.what());
  }
}

bool adds_nothing_to(const Architecture& architecture, const std::string& text) {
  const Json top = parse_json(text);
  if (!top.is_object()) return false;
  for (const char* key :
       {"pretrained_cfg", "label_names", "architectures", "transformers_version"}) {
    if (states(top, key)) return false;
  }
  if (states(top, "architecture")) {
    const Json& name = top["architecture"];
    if (states(top, "mean") || !name.is_string() ||
        named_architecture(lowercase(name.get<std::string>())) != &architecture)
      return false;
  }
  Config(top).check_is_plain();
  return true;
}

}  // namespace fovea
