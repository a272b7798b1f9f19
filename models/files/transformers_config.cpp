#include "models/files/transformers_config.h"

#include <algorithm>
#include <cstdio>

#include "models/classifiers/imagenet.h"
#include "tensor/error.h"
#include "tensor/support/json.h"

namespace fovea {
namespace {

using Json = nlohmann::json;

template <class Read>
decltype(auto) read_config(const std::string& text, const Read& read) {
  try {
    return read(parse_json(text));
  } catch (const Json::exception& error) {
    fail("it has a malformed config: {}", error.what());
  }
}

/// transformers lists all of a class's names, as in "tench, Tinca tinca".
bool is_imagenet_label(const std::string& label, const std::string& ours) {
  return label.find(ours.substr(0, ours.find(" ("))) != std::string::npos;
}

/// A number, or an object with a height and a width, or with the shorter side.
Size2 size_in(const Json& size) {
  if (!size.is_object()) return whole_number(size);
  if (size.contains("shortest_edge")) return whole_number(size["shortest_edge"]);
  return {whole_number(size.at("height")), whole_number(size.at("width"))};
}

/// ConvNeXt's processor, which ResNet shares, states the share that it crops. Others state a size.
void read_framing(const Json& fields, Preprocessing& input) {
  constexpr int64_t kSmallestUncropped = 384;
  const Size2 resized = input.size = size_in(fields.at("size"));
  input.framing = Framing::Stretch;
  if (fields.contains("crop_pct")) {
    if (resized.height >= kSmallestUncropped) return;
    input.crop_fraction = fields["crop_pct"].is_null() ? 0.875 : fields["crop_pct"].get<double>();
    input.framing = Framing::Auto;
  } else if (fields.value("do_center_crop", false)) {
    input.size = size_in(fields.at("crop_size"));
    input.crop_fraction =
        static_cast<double>(input.size.height) / static_cast<double>(resized.height);
    input.framing = Framing::Auto;
  }
}

}  // namespace

bool is_transformers_config(const std::string& config) {
  const Json top = parse_json(config);
  return top.is_object() && top.contains("model_type") && !top.contains("architecture");
}

const Architecture& transformers_architecture(const std::string& config) {
  return read_config(config, [](const Json& top) -> const Architecture& {
    const std::string type = top.at("model_type");
    if (type != "resnet")
      fail(
          "it is a {} for the transformers library, an architecture that Fovea lacks: export it as "
          "ONNX",
          type);
    const bool is_basic = top.value("layer_type", "bottleneck") == "basic";
    const Json plain{
        {"hidden_act", "relu"},
        {"embedding_size", 64},
        {"downsample_in_first_stage", false},
        {"downsample_in_bottleneck", false},
        {"hidden_sizes", is_basic ? Shape{64, 128, 256, 512} : Shape{256, 512, 1024, 2048}}};
    for (const auto& [key, value] : plain.items()) {
      if (top.contains(key) && top[key] != value)
        fail("its {} is not {}, so it is a variant that Fovea lacks", key, value.dump());
    }
    const std::map<std::pair<bool, Shape>, const char*> names{
        {{true, {2, 2, 2, 2}}, "resnet18"},
        {{true, {3, 4, 6, 3}}, "resnet34"},
        {{false, {3, 4, 6, 3}}, "resnet50"},
        {{false, {3, 4, 23, 3}}, "resnet101"},
        {{false, {3, 8, 36, 3}}, "resnet152"}};
    const Shape depths = whole_numbers(top.at("depths"));
    const auto found = names.find({is_basic, depths});
    if (found == names.end())
      fail("it is a ResNet with stages of {} blocks, a variant that Fovea lacks",
           to_string(depths));
    return *find_architecture(found->second);
  });
}

std::vector<std::string> transformers_classes(const std::string& config) {
  return read_config(config, [](const Json& top) {
    std::vector<std::string> names(top.contains("id2label") ? top["id2label"].size() : 0);
    for (size_t i = 0; i < names.size(); ++i) names[i] = top["id2label"].at(std::to_string(i));
    return std::ranges::equal(names, imagenet_classes(), is_imagenet_label) ? imagenet_classes()
                                                                            : names;
  });
}

Preprocessing transformers_preprocessing(const std::string& preprocessor_config) {
  return read_config(preprocessor_config, [](const Json& fields) {
    constexpr int kPillowsBicubic = 3;
    Preprocessing input{.filter = fields.value("resample", 2) == kPillowsBicubic
                                      ? Filter::Bicubic
                                      : Filter::Bilinear};
    read_framing(fields, input);
    if (fields.value("do_normalize", true)) {
      fields.at("image_mean").get_to(input.mean);
      fields.at("image_std").get_to(input.deviation);
    }
    const double scale =
        fields.value("do_rescale", true) ? fields.value("rescale_factor", 1 / 255.0) : 1;
    if (std::abs(255 * scale - 1) > 1e-6 || fields.value("rescale_offset", false) ||
        fields.value("do_flip_channel_order", false) || fields.value("include_top", false))
      fail("its preprocessing has steps that Fovea lacks");
    input.validate();
    return input;
  });
}

std::string from_transformers_name(const std::string& name) {
  if (name == "classifier.1.weight" || name == "classifier.1.bias") return "fc" + name.substr(12);
  const std::string path = name.starts_with("resnet.") ? name.substr(7) : name;
  const std::string tensor = path.substr(path.rfind('.') + 1);
  const bool is_conv = path.ends_with("convolution.weight");
  if (path.starts_with("embedder.embedder.")) return (is_conv ? "conv1." : "bn1.") + tensor;
  unsigned stage = 0;
  unsigned block = 0;
  unsigned layer = 0;
  // NOLINTBEGIN(bugprone-unchecked-string-to-number-conversion): three digits always fit.
  const int numbers =
      std::sscanf(path.c_str(), "encoder.stages.%3u.layers.%3u.layer.%3u", &stage, &block, &layer);
  // NOLINTEND(bugprone-unchecked-string-to-number-conversion)
  if (numbers < 2) return name;
  return fmt::format("layer{}.{}.{}.{}", stage + 1, block,
                     numbers == 2 ? fmt::format("downsample.{}", is_conv ? 0 : 1)
                                  : fmt::format("{}{}", is_conv ? "conv" : "bn", layer + 1),
                     tensor);
}

}  // namespace fovea
