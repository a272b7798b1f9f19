// tests/files has what PyTorch 2.13 wrote: one state dict zipped, the same inside a checkpoint of
// the older form, and a whole model.
#include "models/files/pytorch/state_dict.h"
#include "models/files/transformers_config.h"
#include "models/pretrained.h"
#include "tests/command.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("pytorch_files");

TEST_CASE("both forms give their tensors, whatever their types and strides") {
  for (const char* name : {"zipped.pth", "older-checkpoint.pth"}) {
    INFO(name);
    const NamedTensors tensors = load_pytorch_file(stored_file(name));
    CHECK(tensors.size() == 8);
    for (const char* grid : {"grid", "half", "brain"})
      CHECK(near(tensors.at(grid), {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, 0));
    CHECK(tensors.at("turned").shape() == Shape{4, 3});
    CHECK(near(tensors.at("turned"), {0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11}, 0));
    CHECK(near(tensors.at("row"), {5, 6, 7}, 0));
    CHECK(near(tensors.at("learnt"), {1.5, -2}, 0));
    CHECK(near(tensors.at("flags"), {1, 0}, 0));
    CHECK(tensors.at("count").dtype() == DType::I64);
    CHECK(tensors.at("count").item() == 7);
  }
  // Python would have made this folder on loading the checkpoint.
  CHECK_CONTAINS(read_file(stored_file("older-checkpoint.pth")), "made-by-a-pickle");
  CHECK_FALSE(exists(Path("made-by-a-pickle")));
}

TEST_CASE("what is no state dict, or is damaged, is refused with the cause") {
  CHECK_FAILS(load_pytorch_file(stored_file("whole-model.pth")), "save model.state_dict()");
  for (const char* name : {"zipped.pth", "older-checkpoint.pth"}) {
    const std::string bytes = read_file(stored_file(name));
    CHECK_FAILS(parse_pytorch_file(bytes.substr(0, bytes.size() - 30)), "cut short");
  }
  std::string damaged = read_file(stored_file("zipped.pth"));
  damaged[damaged.find("turned")] = 'b';
  CHECK_FAILS(parse_pytorch_file(damaged), "does not match its checksum");
}

TEST_CASE("a .pth file is a model, once its architecture is named") {
  const TempFolder folder;
  const std::string file = stored_file("zipped.pth");
  CHECK_CONTAINS(run_fovea(folder, "summary " + file).err, "--arch");
  CHECK_CONTAINS(run_fovea(folder, "summary --arch cnn9 " + file).err, "is missing");
}

TEST_CASE("a loss beside the network is left out, and any other tensor there is named") {
  const TempFolder folder;
  NamedTensors tensors{{"criterion.weight", Tensor::zeros({3})}};
  for (const auto& [name, tensor] : find_architecture("cnn9")->build({.classes = 3}).state_dict())
    tensors["model." + name] = tensor;
  save_safetensors(folder / "one.safetensors", {tensors});
  CHECK(load_trained(folder / "one.safetensors", "cnn9").classes.size() == 3);
  tensors["temperature"] = Tensor::zeros({1});
  save_safetensors(folder / "two.safetensors", {tensors});
  CHECK_FAILS(load_trained(folder / "two.safetensors", "cnn9"),
              "under 'model.', but also 'temperature'");
}

/// The other way from from_transformers_name().
std::string transformers_name(const std::string& name) {
  const std::string tensor = name.substr(name.rfind('.'));
  if (name.starts_with("fc.")) return "classifier.1" + tensor;
  const bool is_conv = contains(name, "conv") || contains(name, "downsample.0");
  const std::string part = (is_conv ? "convolution" : "normalization") + tensor;
  if (!name.starts_with("layer")) return "resnet.embedder.embedder." + part;
  const std::string block =
      fmt::format("resnet.encoder.stages.{}.layers.{}.", name[5] - '1', name[7]);
  if (contains(name, "downsample")) return block + "shortcut." + part;
  return fmt::format("{}layer.{}.{}", block, name[name.rfind('.') - 1] - '1', part);
}

TEST_CASE(
    "transformers' ResNet loads with its classes and preprocessing, and its variants do not") {
  const TempFolder folder;
  const NamedTensors state = find_architecture("resnet18")->build({.classes = 2}).state_dict();
  NamedTensors theirs;
  for (const auto& [name, tensor] : state) theirs[transformers_name(name)] = tensor;
  save_safetensors(folder / "model.safetensors", {theirs});
  write_file(folder / kPreprocessorFileName,
             {R"({"crop_pct": 0.5, "size": {"shortest_edge": 64}, "resample": 3,
                  "image_mean": [0.1, 0.2, 0.3], "image_std": [1, 1, 2]})"});
  const auto load_with = [&](const std::string& more) {
    write_file(folder / "config.json",
               {R"({"model_type": "resnet", "layer_type": "basic", "depths": [2, 2, 2, 2],
                    "id2label": {"1": "dog", "0": "cat"})",
                more, "}"});
    return load_trained(folder.path());
  };
  const Classifier model = load_with("");
  for (const auto& [name, tensor] : model.network.state_dict())
    CHECK(tensor.to_vector() == state.at(name).to_vector());
  CHECK(model.classes == std::vector<std::string>{"cat", "dog"});
  CHECK(model.preprocessing.size == Size2(64));
  CHECK(model.preprocessing.crop_fraction == 0.5);
  CHECK(model.preprocessing.filter == Filter::Bicubic);
  CHECK(model.preprocessing.deviation == Floats{1, 1, 2});
  CHECK_FAILS(load_with(R"(, "hidden_act": "gelu")"), "hidden_act");
  CHECK_FAILS(load_with(R"(, "downsample_in_bottleneck": true)"), "a variant that Fovea lacks");
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
