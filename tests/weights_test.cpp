#include <cmath>

#include "models/classifiers/imagenet.h"
#include "models/files/foreign_weights.h"
#include "models/files/timm_config.h"
#include "models/model_file.h"
#include "models/pretrained.h"
#include "tensor/support/half.h"
#include "tests/command.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("weights");

std::string with_header(const std::string& header, const std::string& data) {
  const uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), 8) + header + data;
}

TEST_CASE("F16 and BF16 are read as F32") {
  const TempFolder folder;
  const std::string header = R"({"a": {"dtype": "F16", "shape": [3], "data_offsets": [0, 6]},
                                 "b": {"dtype": "BF16", "shape": [1], "data_offsets": [6, 8]}})";
  write_file(folder / "file",
             {with_header(header, std::string("\x00\xC1\xFF\x7B\x01\x00\x49\x40", 8))});
  const NamedTensors tensors = load_safetensors(folder / "file").tensors;
  CHECK(tensors.at("a").to_vector() == Floats{-2.5F, 65504, 0x1p-24F});
  CHECK(tensors.at("b").item() == 3.140625);
  CHECK(from_fp16(0xFC00) == -INFINITY);
  CHECK(std::isnan(from_fp16(0x7E00)));
}

TEST_CASE("damaged weights are refused with their path and the cause") {
  const TempFolder folder;
  const Architecture* architecture = find_architecture("cnn9");
  const NamedTensors state = architecture->build({.classes = 3}).state_dict();
  const auto check = [&](const std::string& bytes, const std::string& cause) {
    write_file(folder / "bad.safetensors", {bytes});
    const std::string message =
        error_of([&] { load_classifier(folder / "bad.safetensors", architecture); });
    CHECK_CONTAINS(message, "bad.safetensors: ");
    CHECK_CONTAINS(message, cause);
  };
  const auto changed = [&](const std::string& name, const Tensor& tensor) {
    NamedTensors tensors = state;
    tensors[name] = tensor;
    if (!tensor) tensors.erase(name);
    save_safetensors(folder / "file", {tensors});
    return read_file(folder / "file");
  };
  const std::string whole = changed("fc.bias", state.at("fc.bias"));
  check("", "it is empty");
  check("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n", "Git LFS pointer");
  check("PK\3\4 archive/data.pkl", "cut short");
  check("\x80\x02\x8a\x0a legacy torch", "pickle");
  check("\x89HDF\r\n\x1a\n and more", "HDF5");
  check("\x08\x07\x12\x07pytorch", "ONNX");
  check("<!DOCTYPE html>", "web page");
  check(whole.substr(0, 100), "cut short, inside its header");
  check(whole.substr(0, whole.size() - 1), "cut short, inside tensor");
  check(
      with_header(
          R"({"a": {"dtype": "F32", "shape": [100000000000], "data_offsets": [0, 400000000000]}})",
          ""),
      "cut short");
  check(changed("stage2.0.conv.weight", {}), "'stage2.0.conv.weight' is missing");
  check(changed("fc.weight", Tensor::zeros({3, 127})),
        "'fc.weight' is [3, 127], but the model needs [3, 128]");
  check(changed("extra", Tensor::zeros({1})), "no tensor 'extra'");
}

TEST_CASE("a bare file needs --arch, and its head, classes and channels are found") {
  const TempFolder folder;
  NamedTensors wrapped;
  const Sequential network = find_architecture("cnn9")->build({4, 1, Head::Transfer});
  for (const auto& [name, tensor] : network.state_dict()) {
    if (!name.ends_with("num_batches_tracked")) wrapped["module." + name] = tensor;
  }
  save_safetensors(folder / "bare.safetensors", {wrapped});
  write_striped_classes(folder / "data", 1, 8, 1);
  CHECK_CONTAINS(run_fovea(folder, "predict bare.safetensors data").err,
                 "name its architecture with --arch");
  CHECK(run_fovea(folder, "predict bare.safetensors data --arch cnn9 --json")
            .result()["predictions"]
            .size() == 4);

  const Classifier loaded = load_classifier(folder / "bare.safetensors", find_architecture("cnn9"));
  CHECK(loaded.network.state_dict().at("fc.3.weight").to_vector() ==
        wrapped["module.fc.3.weight"].to_vector());
  save_classifier(folder / "own.safetensors", loaded);
  CHECK_FAILS(load_classifier(folder / "own.safetensors", find_architecture("cnn18")),
              "it is a cnn9, not a cnn18");
}

TEST_CASE("timm's VGG head becomes torchvision's") {
  const Tensor filters = Random({1}).normal_tensor({2, 3, 7, 7});
  const NamedTensors renamed =
      with_torchvision_names({{"features.0.weight", filters},
                              {"pre_logits.fc1.weight", filters},
                              {"pre_logits.fc2.weight", Tensor::zeros({2, 2, 1, 1})},
                              {"head.fc.bias", Tensor::zeros({2})}});
  CHECK(renamed.at("features.0.weight").shape() == filters.shape());
  CHECK(renamed.at("classifier.0.weight").shape() == Shape{2, 147});
  CHECK(renamed.at("classifier.0.weight").to_vector() == filters.to_vector());
  CHECK(renamed.at("classifier.3.weight").shape() == Shape{2, 2});
  CHECK(renamed.contains("classifier.6.bias"));
}

TEST_CASE("timm's config gives the preprocessing") {
  const auto config = [](const std::string& architecture) {
    return parse_timm_config(R"({"architecture": ")" + architecture +
                             R"(", "pretrained_cfg": {"input_size": [3, 160, 192],
        "interpolation": "bicubic", "crop_pct": 0.95, "mean": [0.1, 0.2, 0.3], "std": [1, 2, 3]}})");
  };
  const Preprocessing preprocessing = config("resnet34").preprocessing;
  CHECK(preprocessing.batch_shape(1) == Shape{1, 160, 192, 3});
  CHECK(preprocessing.crop_fraction == 0.95);
  CHECK(preprocessing.filter == Filter::Bicubic);
  CHECK(preprocessing.deviation == Floats{1, 2, 3});
  CHECK_FAILS(config("resnet50d"), "it is a resnet50d");
  CHECK_FAILS(parse_timm_config(R"({"architectures": ["ResNetForImageClassification"]})"),
              "not in timm's format");
}

/// `fields` go at the top, and `settings` into pretrained_cfg. Each ends in a comma.
std::string config_with(const std::string& fields, const std::string& settings = "") {
  return R"({"architecture": "resnet18", )" + fields + R"("pretrained_cfg": {)" + settings +
         R"("input_size": [3, 32, 32], "mean": [0, 0, 0], "std": [1, 1, 1]}})";
}

TEST_CASE("a variant that timm's config asks for is refused, unless it computes the same") {
  for (const auto& [key, value] :
       std::map<std::string, std::string>{{"act_layer", "\"silu\""},
                                          {"global_pool", "\"max\""},
                                          {"output_stride", "8"},
                                          {"aa_layer", "\"avg\""},
                                          {"block_args", R"({"a": 1})"}}) {
    const std::string field = fmt::format(R"("{}": {})", key, value);
    CHECK_FAILS(parse_timm_config(config_with(R"("model_args": {)" + field + "},")),
                "it has " + key);
    CHECK_FAILS(parse_timm_config(config_with(field + ",")), "it has " + key);
  }
  CHECK_FAILS(parse_timm_config(config_with(R"("model_args": {"novelty": 2},)")), "novelty 2");
  CHECK_FAILS(parse_timm_config(config_with(R"("global_pool": "",)")), "global_pool");
  CHECK_FAILS(parse_timm_config(config_with(R"("model_args": {"in_chans": 1},)")), "1 channels");
  CHECK(parse_timm_config(config_with(R"("global_pool": "avg", "model_args": {"act_layer": "ReLU",
      "output_stride": 32, "aa_layer": null, "drop_rate": 0.2, "in_chans": 3, "num_classes": 2},)"))
            .architecture->name == "resnet18");
  CHECK(parse_timm_config(R"({"architecture": "resnet18", "model_args": {"in_chans": 1},
      "pretrained_cfg": {"input_size": [3, 8, 8], "mean": [0], "std": [1]}})")
            .preprocessing.channels() == 1);
  CHECK_FAILS(parse_timm_config(R"({"architecture": "vgg16", "pretrained_cfg":
      {"input_size": [1, 256, 256], "mean": [0], "std": [1]}})"),
              "VGG on 256x256");
}

TEST_CASE("class names are found wherever timm finds them") {
  using Names = std::vector<std::string>;
  const auto names = [](const std::string& fields, const std::string& settings = "") {
    return parse_timm_config(config_with(fields, settings)).classes;
  };
  CHECK(names("", R"("label_names": ["a", "b"],)") == Names{"a", "b"});
  CHECK(names(R"("label_names": ["c", "d"],)", R"("label_names": ["a", "b"],)") == Names{"c", "d"});
  CHECK(names(R"("label_names": ["a"], "label_descriptions": {"a": "an ant"},)") == Names{"a"});
  CHECK(names(R"("num_classes": 12, "label_names": {"10": "k", "2": "c", "0": "a"},)") ==
        Names{"a", "1", "c", "3", "4", "5", "6", "7", "8", "9", "k", "11"});
  CHECK_FAILS(names(R"("num_classes": 2,)", R"("label_names": ["a"],)"), "1 names for 2 classes");
  CHECK_FAILS(names(R"("label_names": {"cat": "0"},)"), "the key 'cat'");
  CHECK_FAILS(names(R"("num_classes": 2, "label_names": {"2": "c"},)"), "the key '2'");
}

TEST_CASE("--arch never overrules a config that describes another model") {
  const TempFolder folder;
  save_safetensors(folder / kModelFileName,
                   {find_architecture("cnn9")->build({.classes = 2}).state_dict()});
  const auto load_with = [&](const std::string& config) {
    write_file(folder / kConfigFileName, {config});
    return load_trained(folder.path(), "cnn9");
  };
  CHECK_FAILS(load_with(R"({"architecture": "cnn9_gelu"})"), "an architecture that Fovea lacks");
  CHECK_FAILS(load_with(R"({"architecture": "cnn9", "act_layer": "gelu"})"), "act_layer");
  CHECK_FAILS(load_with(R"({"architectures": ["ViTModel"], "model_type": "vit"})"), "transformers");
  CHECK_FAILS(load_with(R"({"architecture": "cnn9", "pretrai)"), "not a JSON object");
  CHECK(load_with(R"({"architecture": "cnn9", "learning_rate": 0.1})").classes.size() == 2);
  CHECK_FAILS(load_trained(folder.path(), "cnn10"), "no architecture 'cnn10'");

  rename(folder / kModelFileName, folder / "tf_model.h5");
  CHECK_FAILS(load_trained(folder.path()), "only tf_model.h5, a format that Fovea lacks");
}

TEST_CASE("metadata may be null") {
  const TempFolder folder;
  write_file(folder / "file", {with_header(R"({"__metadata__": null,
      "a": {"dtype": "BF16", "shape": [1], "data_offsets": [0, 2]}})",
                                           {0x49, 0x40})});
  CHECK(load_safetensors(folder / "file").tensors.at("a").item() == 3.140625);
}

TEST_CASE("the names that wrappers and containers give are undone") {
  using Names = std::vector<std::string>;
  const auto undone = [](const std::string& prefix, const Names& names) {
    NamedTensors tensors;
    for (const std::string& name : names) tensors[prefix + name] = Tensor::zeros({1});
    Names result;
    for (const auto& [name, tensor] : with_torchvision_names(tensors)) result.push_back(name);
    return result;
  };
  const Names plain{"conv1.weight", "fc.bias"};
  for (const char* prefix :
       {"", "model.", "module.model._orig_mod.", "_orig_mod.module.module.net.", "timm_model."})
    CHECK(undone(prefix, plain) == plain);
  CHECK(undone("", {"module.conv1.weight", "module.fc.bias", "n_averaged"}) == plain);
  const Names features{"features.0.weight", "features.28.weight"};
  CHECK(undone("", features) == features);
  CHECK(undone("features.module.", {"0.weight", "28.weight"}) == features);
  CHECK(undone("backbone.", {"0.weight", "1.bias", "4.0.conv1.weight", "7.1.bn1.bias"}) ==
        Names{"bn1.bias", "conv1.weight", "layer1.0.conv1.weight", "layer4.1.bn1.bias"});
  CHECK_FAILS(undone("", {"fc.bias", "module.fc.bias"}), "two tensors stand for 'fc.bias'");
}

TEST_CASE("a backbone with no head serves for transfer, and never predicts") {
  const TempFolder folder;
  std::string architecture = "resnet18";
  Head head = Head::Linear;
  SUBCASE("from timm") {
    write_file(folder / kConfigFileName,
               {config_with(R"("num_classes": 0, "model_args": {"global_pool": ""},)")});
  }
  SUBCASE("a VGG's features") {
    architecture = "vgg16";
    head = Head::Transfer;
  }
  NamedTensors backbone = find_architecture(architecture)->build({.head = head}).state_dict();
  std::erase_if(backbone, [](const auto& named) {
    return named.first.starts_with("fc.") || named.first.starts_with("classifier.");
  });
  save_safetensors(folder / kModelFileName, {backbone});
  CHECK_FAILS(load_trained(folder.path(), architecture), "--pretrained");

  const Classifier model =
      load_backbone(folder.path(), architecture).with_new_head({"a", "b", "c"}, head);
  const NamedTensors state = model.network.state_dict();
  for (const auto& [name, tensor] : backbone) {
    if (tensor.dtype() == DType::F32)
      CHECK(std::ranges::equal(state.at(name).values(), tensor.values()));
  }

  backbone.erase(std::prev(backbone.end()));
  save_safetensors(folder / kModelFileName, {backbone});
  CHECK_FAILS(load_backbone(folder.path(), architecture), "is missing");
}

TEST_CASE("a name gives its own default weights, and no other model's") {
  const TempFolder folder;
  const Path cached = folder / "cache/hub/timm/resnet34.a1_in1k" / kModelFileName;
  create_directories(cached.parent_path());
  save_safetensors(cached, {find_architecture("resnet18")->build({}).state_dict()});
  write_file(cached.parent_path() / kConfigFileName,
             {R"({"architecture": "resnet18", "pretrained_cfg":
      {"input_size": [3, 32, 32], "mean": [0, 0, 0], "std": [1, 1, 1]}})"});
  write_striped_classes(folder / "data", 1, 8, 1);
  CHECK_CONTAINS(run_fovea(folder, "predict resnet34 data").err,
                 "it is a resnet18, not a resnet34");
  CHECK_CONTAINS(run_fovea(folder, "predict resnet18 data").err, "timm/resnet18.a1_in1k");

  rename(cached.parent_path(), folder / "cache/hub/timm/resnet18.a1_in1k");
  const auto best = run_fovea(folder, "predict resnet18 data --json").result()["predictions"][0];
  CHECK(best["label"] == imagenet_classes().at(best["index"]));
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
