#include "models/pretrained.h"

#include <algorithm>

#include "data/network/download.h"
#include "data/network/hub.h"
#include "models/files/timm_config.h"
#include "models/files/transformers_config.h"
#include "models/model_file.h"
#include "models/onnx.h"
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
    Pin{"timm/wide_resnet50_2.racm_in1k", "30f73aceaaa1911830a9795b83ab1908dba18719",
        "44d10627879a5a80aeb460ada0ca52e5b058f0e477243ad2817a12c56b487817",
        "03b71d65fb2c73bb0de079a1781009f27a782ec481d2f64ab3bde9b1cdec3000"},
    Pin{"timm/resnext50_32x4d.a1h_in1k", "cc736cb0940158d05966023116d90fca4c38dae3",
        "9520f00e74b200e93f72fc91941ee1bae7d1428449bb1ea4f7d6e9678752f2fc",
        "b952952a7b3e856b16ebf82fb44d2aa8c502e73ec678976c9e3b970fcd530bd5"},
    Pin{"timm/mobilenetv3_large_100.ra_in1k", "96f46a1c52932f27492dff66c72378eb99b443a7",
        "0823b9dd769e485a33b12783116b511ed7035961db29372c792577193e44f751",
        "f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85"},
    Pin{"timm/mobilenetv3_small_100.lamb_in1k", "76b303ec28c466e9df37f4745dfb7aef20ab87ae",
        "07194b4b5f5140b0d1d1b80c49b6568b726c6e2f88858340cb7618061816b6e8",
        "46d2c063b18125884c48937afa4c49e18128869e52e8db96df48bf0a4d7ff697"},
    Pin{"timm/efficientnet_b0.ra_in1k", "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a",
        "c8146deb938c28e0e895b1d2d437d204aa757cb76a5d53c76120e259fe4efe92",
        "d569899762ea9b1384ee07f4af64805cf8caa1c55f9253ebb1080dc40e87a2cd"},
    Pin{"timm/efficientnet_b2.ra_in1k", "3577c4a7d84723645311bb5a9e5086f1b62ec8e2",
        "c661df6cbac745243bb787559fbc781140bf7e2d58869c5d30ffa4e51e0a43da",
        "e9adbcce7e5d5055c571c4cafdcc7f920b6a6ec42e643c49dff1aabe1d5f53c5"},
    Pin{"timm/efficientnet_b3.ra2_in1k", "0366a75518620e0f2077789202073759f2d61393",
        "d3413ca359c4c5283bbabbba46ef66a265a14031b0b86132de9aa59f84b8d363",
        "279d2a53898aa89dab43fd6bd7df9f706aea4cb9cf916223988bbcb8e5850469"},
    Pin{"timm/efficientnet_b4.ra2_in1k", "442c00e15609ff467772913d230768706a406aca",
        "aab4254a3592d0cf83e4ef6fb76a420de527d71874d81a4b0ca6204d08dfc687",
        "8030f9c929ed71a06728db4b61323960e573b463e68f310bd1bfb31ed62cbf91"},
    Pin{"timm/inception_v3.tv_in1k", "393d84cc85c467d8fbc0dc81a65c04e87a32572c",
        "8c604829e2dfa57ed5a7202b9705ee7876ad04801050c4a721da0908cd8941c6",
        "9c452c63a67fd03a38a78c401ba12d4be0e926df63c93403de3a29f6df20fefb"},
    Pin{"timm/vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
        "2f504c53940e0fdec8898e2b846add0f540283d10c96ba8cd05024f672a1f9c5",
        "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8"},
};

/// What a repository or a folder may have in place of weights that Fovea finds there.
std::vector<std::string> other_formats() {
  return {"model.safetensors.index.json", "pytorch_model.bin.index.json",
          "open_clip_model.safetensors", "tf_model.h5", "flax_model.msgpack"};
}

void check_config(const Path& file) {
  const std::string text = read_file(file, kMostJsonMegabytes);
  if (is_transformers_config(text)) {
    transformers_architecture(text);
  } else {
    parse_timm_config(text);
  }
}

Path fetch_with_config(const std::string& repository, HubFile weights,
                       StandardCache standard_cache) {
  // The small file goes first, so that no weights are fetched for a model that cannot be built.
  HubFile config{.name = kConfigFileName, .check = check_config};
  if (const auto* pin = std::ranges::find(kPins, repository, &Pin::name); pin != std::end(kPins)) {
    config.pinned_sha256 = pin->config_sha256;
    weights.pinned_sha256 = pin->weights_sha256;
  }
  Path folder = fetch_from_hub(repository, {config, weights}, standard_cache);
  if (!is_transformers_config(read_file(folder / kConfigFileName, kMostJsonMegabytes)))
    return folder;
  return fetch_from_hub(repository, {config, {kPreprocessorFileName}, weights}, standard_cache);
}

/// Older repositories have only the file of torch.save.
Path find_pretrained(const std::string& repository, StandardCache standard_cache) {
  try {
    return fetch_with_config(
        repository, {.name = kModelFileName, .has_sha256 = true, .other_formats = other_formats()},
        standard_cache);
  } catch (const DownloadError& error) {
    const bool may_be_absent = error.status == 404 || (error.is_refusal && error.status == 0);
    if (!may_be_absent || std::ranges::count(kPins, repository, &Pin::name) > 0) throw;
    try {
      return fetch_with_config(repository, {.name = "pytorch_model.bin", .has_sha256 = true},
                               standard_cache);
    } catch (const DownloadError& second) {
      if (!second.is_refusal) throw;
    }
    throw;
  }
}

void check_format(const Path& folder) {
  const auto is_there = [&](const char* name) { return exists(folder / name); };
  if (!is_directory(folder) || std::ranges::any_of(kWeightsFileNames, is_there)) return;
  if (is_there("model.onnx"))
    fail("{} has only an ONNX model: name its file, model.onnx", folder.string());
  for (const std::string& other : other_formats()) {
    if (exists(folder / other))
      fail("{} has no {}, only {}, a format that Fovea lacks", folder.string(), kModelFileName,
           other);
  }
}

Classifier load_as_stated(const std::string& model, const std::string& architecture,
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

Classifier load_model(const std::string& model, const ModelHints& hints,
                      decltype(&load_classifier) load) {
  if (is_onnx_file(model)) return import_onnx_classifier(model, hints);
  Classifier classifier = load_as_stated(model, hints.architecture, load);
  hints.apply_to(classifier.preprocessing);
  if (load == load_classifier) hints.apply_to(classifier.classes);  // A backbone's are not used.
  return classifier;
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

Classifier load_trained(const std::string& model, const ModelHints& hints) {
  return load_model(model, hints, load_classifier);
}

Classifier load_backbone(const std::string& model, const ModelHints& hints) {
  return load_model(model, hints, load_classifier_or_backbone);
}

bool is_upscaler(const std::string& model, const ModelHints& hints) {
  for (const Architecture* named :
       {find_architecture(model), find_architecture(hints.architecture)}) {
    if (named != nullptr) return !named->is_classifier();
  }
  return kind_of_model(model) == ModelKind::Upscaler;
}

Upscaler load_trained_upscaler(const std::string& model, const ModelHints& hints) {
  if (is_onnx_file(model)) return import_onnx_upscaler(model, hints);
  if (!hints.mean.empty()) fail("--mean and --std are for an upscaler that is an ONNX file");
  const Architecture* named = find_architecture(model);
  const Architecture* wanted = wanted_architecture(hints.architecture);
  if (named != nullptr && !named->is_classifier()) return load_upscaler(shipped_weights(model));
  if (named != nullptr || !std::filesystem::exists(model))
    fail("model '{}' is not srresnet, srgan, or a folder or file that holds one", model);
  return load_upscaler(model, wanted);
}

}  // namespace fovea
