#include "models/pretrained.h"

#include "data/hub.h"
#include "models/foreign_weights.h"
#include "models/model_file.h"
#include "tensor/error.h"

namespace fovea {

std::string hub_repository(const std::string& model) {
  if (model == "hf:") fail("a hub model is named as in hf:timm/resnet18.a1_in1k");
  if (model.starts_with("hf:")) return model.substr(3);
  const Architecture* architecture = find_architecture(model);
  return architecture != nullptr ? std::string(architecture->hub_weights) : "";
}

Path fetch_pretrained(const std::string& repository) {
  // The small file goes first, so that no weights are fetched for a model that cannot be built.
  const auto check_config = [](const Path& file) { parse_timm_config(read_file(file)); };
  return fetch_from_hub(repository, {{.name = kConfigFileName, .check = check_config},
                                     {.name = kModelFileName, .has_sha256 = true}});
}

Classifier load_trained(const std::string& model, const std::string& architecture) {
  const Architecture* wanted = find_architecture(architecture);
  if (wanted == nullptr && !architecture.empty()) {
    fail("there is no architecture '{}': choose from {}", architecture, architecture_names());
  }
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

}  // namespace fovea
