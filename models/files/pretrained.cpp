#include "models/pretrained.h"

#include <algorithm>

#include "data/network/hub.h"
#include "models/files/timm_config.h"
#include "models/model_file.h"
#include "tensor/error.h"
#include "tensor/support/host.h"
#include "tensor/support/json.h"

namespace fovea {
namespace {

/// Null if none is named.
const Architecture* wanted_architecture(const std::string& name) {
  const Architecture* wanted = find_architecture(name);
  if (wanted == nullptr && !name.empty())
    fail("there is no architecture '{}': choose from {}", name, architecture_names());
  return wanted;
}

/// Beside the program in a build folder, and beside its bin once installed.
std::vector<Path>& weights_folders() {
  static std::vector<Path> folders{program_file().parent_path() / "share/fovea",
                                   program_file().parent_path().parent_path() / "share/fovea"};
  return folders;
}

Path shipped_weights(const std::string& name) {
  for (const Path& folder : weights_folders()) {
    if (Path file = folder / (name + ".safetensors"); exists(file)) return file;
  }
  fail("the trained weights of {} are not in {}: name a run folder or a file instead", name,
       weights_folders().back().string());
}

/// The commit of a repository that a built-in name stands for, and the SHA-256 of its files there.
struct Pin {
  std::string name() const { return fmt::format("{}@{}", repository, commit); }

  std::string_view repository;
  std::string_view commit;
  std::string_view config_sha256;
  std::string_view weights_sha256;
};

constexpr Pin kPins[] = {
    Pin{"timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf",
        "a15887d36094642dbffa237f2c7b66101d7f8ab704c45981b9fafb107cd99d28",
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612"},
    Pin{"timm/resnet34.a1_in1k", "0e8757122c4c09b15fb9300c0fd09b3fe89e28bf",
        "51c481d69e2acf61cdda5e655f42083afdcf56d6cef03992cdd687ec0acf9d8a",
        "829a220f9529d2b1ffdc8719d3273463001e0daf411eaf1916865d9db62c0ed2"},
    Pin{"timm/resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef",
        "ff00d936f02c3b5f9f80a169d651ed28f9b6dc9cb1fd0464f92da4761caaac50",
        "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb"},
    Pin{"timm/vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
        "2f504c53940e0fdec8898e2b846add0f540283d10c96ba8cd05024f672a1f9c5",
        "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8"},
};

/// What a repository or a folder may have in place of model.safetensors.
std::vector<std::string> other_formats() {
  return {"pytorch_model.bin",
          "model.safetensors.index.json",
          "pytorch_model.bin.index.json",
          "open_clip_model.safetensors",
          "model.pth",
          "model.onnx",
          "tf_model.h5",
          "flax_model.msgpack"};
}

Path find_pretrained(const std::string& repository, StandardCache standard_cache) {
  // The small file goes first, so that no weights are fetched for a model that cannot be built.
  HubFile config{.name = kConfigFileName, .check = [](const Path& file) {
                   parse_timm_config(read_file(file, kMostJsonMegabytes));
                 }};
  HubFile weights{.name = kModelFileName, .has_sha256 = true, .other_formats = other_formats()};
  if (const auto* pin = std::ranges::find(kPins, repository, &Pin::name); pin != std::end(kPins)) {
    config.pinned_sha256 = pin->config_sha256;
    weights.pinned_sha256 = pin->weights_sha256;
  }
  return fetch_from_hub(repository, {config, weights}, standard_cache);
}

void check_format(const Path& folder) {
  if (!is_directory(folder) || exists(folder / kModelFileName)) return;
  for (const std::string& other : other_formats()) {
    if (exists(folder / other))
      fail("{} has no {}, only {}, a format that Fovea lacks", folder.string(), kModelFileName,
           other);
  }
}

Classifier load_model(const std::string& model, const std::string& architecture,
                      decltype(&load_classifier) load) {
  const Architecture* wanted = wanted_architecture(architecture);
  // A bare name is the architecture even beside a folder of that name, which is ./NAME.
  if (const std::string repository = hub_repository(model); !repository.empty()) {
    return load(find_pretrained(repository, StandardCache::Borrow),
                wanted != nullptr ? wanted : find_architecture(model));
  }
  check_format(model);
  if (std::filesystem::exists(model)) return load(model, wanted);
  if (const Architecture* named = find_architecture(model)) {
    if (!named->is_classifier())
      fail("{} gives pictures, not classes, and this needs a classifier", model);
    fail("{0} has no trained weights: run `train --model {0}` and name the folder that it writes",
         model);
  }
  fail("model '{}' is not a file, a folder, hf:ORG/NAME or an architecture ({})", model,
       architecture_names());
}

}  // namespace

void add_weights_folder(const Path& folder) { weights_folders().push_back(folder); }

std::string hub_repository(const std::string& model) {
  if (model == "hf:") fail("a hub model is named as in hf:timm/resnet18.a1_in1k");
  if (model.starts_with("hf:")) return model.substr(3);
  const Architecture* architecture = find_architecture(model);
  if (architecture == nullptr) return "";
  const auto* pin = std::ranges::find(kPins, architecture->hub_weights, &Pin::repository);
  return pin != std::end(kPins) ? pin->name() : std::string(architecture->hub_weights);
}

Path fetch_pretrained(const std::string& repository) {
  return find_pretrained(repository, StandardCache::Copy);
}

Classifier load_trained(const std::string& model, const std::string& architecture) {
  return load_model(model, architecture, load_classifier);
}

Classifier load_backbone(const std::string& model, const std::string& architecture) {
  return load_model(model, architecture, load_classifier_or_backbone);
}

bool is_upscaler(const std::string& model, const std::string& architecture) {
  for (const Architecture* named : {find_architecture(model), find_architecture(architecture)}) {
    if (named != nullptr) return !named->is_classifier();
  }
  return kind_of_model(model) == ModelKind::Upscaler;
}

Upscaler load_trained_upscaler(const std::string& model, const std::string& architecture) {
  const Architecture* named = find_architecture(model);
  const Architecture* wanted = wanted_architecture(architecture);
  if (named != nullptr && !named->is_classifier()) return load_upscaler(shipped_weights(model));
  if (named != nullptr || !std::filesystem::exists(model))
    fail("model '{}' is not srresnet, srgan, or a folder or file that holds one", model);
  return load_upscaler(model, wanted);
}

}  // namespace fovea
