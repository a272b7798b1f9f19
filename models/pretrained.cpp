#include "models/pretrained.h"

#include "data/hub.h"
#include "models/foreign_weights.h"
#include "models/model_file.h"
#include "tensor/error.h"
#include "tensor/host.h"
#include "tensor/json.h"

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

}  // namespace

void add_weights_folder(const Path& folder) { weights_folders().push_back(folder); }

std::string hub_repository(const std::string& model) {
  if (model == "hf:") fail("a hub model is named as in hf:timm/resnet18.a1_in1k");
  if (model.starts_with("hf:")) return model.substr(3);
  const Architecture* architecture = find_architecture(model);
  return architecture != nullptr ? std::string(architecture->hub_weights) : "";
}

Path fetch_pretrained(const std::string& repository) {
  // The small file goes first, so that no weights are fetched for a model that cannot be built.
  const auto check_config = [](const Path& file) {
    parse_timm_config(read_file(file, kMostJsonMegabytes));
  };
  return fetch_from_hub(repository, {{.name = kConfigFileName, .check = check_config},
                                     {.name = kModelFileName, .has_sha256 = true}});
}

Classifier load_trained(const std::string& model, const std::string& architecture) {
  const Architecture* wanted = wanted_architecture(architecture);
  // A bare name is the architecture even beside a folder of that name, which is ./NAME.
  if (const std::string repository = hub_repository(model); !repository.empty()) {
    return load_classifier(fetch_pretrained(repository),
                           wanted != nullptr ? wanted : find_architecture(model));
  }
  if (std::filesystem::exists(model)) return load_classifier(model, wanted);
  if (const Architecture* named = find_architecture(model)) {
    if (!named->is_classifier())
      fail("{} gives pictures, not classes, and this needs a classifier", model);
    fail("{0} has no trained weights: run `train --model {0}` and name the folder that it writes",
         model);
  }
  fail("model '{}' is not a file, a folder, hf:ORG/NAME or an architecture ({})", model,
       architecture_names());
}

bool is_upscaler(const std::string& model, const std::string& architecture) {
  for (const Architecture* named : {find_architecture(model), find_architecture(architecture)}) {
    if (named != nullptr) return !named->is_classifier();
  }
  return holds_upscaler(model);
}

Upscaler load_trained_upscaler(const std::string& model, const std::string& architecture) {
  const Architecture* named = find_architecture(model);
  if (named != nullptr && !named->is_classifier()) return load_upscaler(shipped_weights(model));
  if (named != nullptr || !std::filesystem::exists(model))
    fail("model '{}' is not srresnet, srgan, or a folder or file that holds one", model);
  return load_upscaler(model, wanted_architecture(architecture));
}

}  // namespace fovea
