#include "data/prepare.h"
#include "experiments/fit.h"
#include "experiments/tasks/features.h"
#include "kernels/runtime/checker.h"
#include "models/classifiers/imagenet.h"
#include "models/model_file.h"
#include "nn/layers.h"
#include "tests/command.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("transfer");

/// Whether each tensor outside (or inside) the head is the same in both files.
bool same_tensors(const Path& a, const Path& b, bool of_head) {
  const NamedTensors before = load_safetensors(a).tensors;
  bool same = true;
  for (const auto& [name, tensor] : load_safetensors(b).tensors) {
    if (name.starts_with("fc.") != of_head) continue;
    same = same && before.contains(name) && before.at(name).to_vector() == tensor.to_vector();
  }
  return same;
}

struct Trained {
  Trained() {
    write_striped_classes(folder / "source", 12, 8, 1);
    run_fovea(folder, "train --data source --epochs 15 --batch 8 --out base --json").result();
    write_striped_classes(folder / "data", 10, 8, 2);
    remove_all(folder / "data/plain");
    rename(folder / "data/down", folder / "data/vertical");
  }

  nlohmann::json train(const std::string& options) const {
    remove_all(folder / "new");
    return run_fovea(folder, "train --model base --data data --batch 6 --out new --json " + options)
        .result();
  }
  bool keeps_backbone() const {
    return same_tensors(folder / "base" / kModelFileName, folder / "new" / kModelFileName, false);
  }

  TempFolder folder;
};

TEST_CASE_FIXTURE(Trained,
                  "a frozen backbone is unchanged, statistics too, even with weight decay") {
  for (const std::string options : {"", "--augment flip", "--head transfer", "--optimizer adamw"}) {
    INFO(options);
    CHECK(train("--pretrained --freeze-backbone --weight-decay 0.1 --epochs 8 " +
                options)["top1"] == 1);
    CHECK(keeps_backbone());
    CHECK(load_classifier(folder / "new").classes ==
          std::vector<std::string>{"across", "vertical"});
  }
  CHECK(train("--pretrained")["top1"] == 1);
  CHECK_FALSE(keeps_backbone());
  CHECK_CONTAINS(run_fovea(folder, "train --model base --data data").err, "add --pretrained");
}

TEST_CASE_FIXTURE(Trained,
                  "a transfer run goes on gently, and is never saved worse than it began") {
  const auto start = train("--freeze-backbone --valid-fraction 0.3");
  const std::string command =
      "train --model new --data data --batch 6 --valid-fraction 0.3 --json --out ";
  const Outcome gentle = run_fovea(folder, command + "gentle --seed 5");
  CHECK_CONTAINS(gentle.err, "adam at 3e-05");
  CHECK(gentle.result()["images"] == start["images"]);
  CHECK(gentle.result()["top1"] >= start["top1"]);
  CHECK(gentle.result()["valid_loss"].get<double>() <= start["valid_loss"].get<double>() + 1e-6);

  for (int times = 0; times < 2; ++times)  // The second time it has finished.
    CHECK(run_fovea(folder, command + "wild --lr 0.1 --steps 2 --resume").result()["saved_epoch"] ==
          0);
  for (const bool of_head : {false, true})
    CHECK(same_tensors(folder / "new" / kModelFileName, folder / "wild" / kModelFileName, of_head));
}

TEST_CASE("so does a trained upscaler") {
  const TempFolder folder;
  write_striped_classes(folder / "data", 1, 32, 1);
  const std::string command =
      "train --model srresnet --pretrained --data data --crop 16 --batch 1 --steps 2 --json --out ";
  CHECK_CONTAINS(run_fovea(folder, command + "gentle").err, "muon at 0.0001");
  const double start = run_fovea(folder, command + "still --lr 0").result()["psnr"];
  const Outcome wild = run_fovea(folder, command + "wild --lr 0.05 --schedule constant");
  CHECK(wild.objects().front()["valid_psnr"] < start);
  CHECK(wild.result()["psnr"] == start);
}

TEST_CASE("cached features train a head exactly as images do, with the stored statistics") {
  Random random({1});
  Dataset data{.classes = {"a", "b", "c"}};
  for (int i = 0; i < 12; ++i)
    data.train.push_back({i % 3, {}, std::make_shared<Image>(striped_image(i % 3, 8, random))});
  const auto trained_head = [&](Device device, bool cached) {
    seed_modules(1);
    Classifier model(*find_architecture("cnn9"), data.classes, {.size = 4});
    model.freeze_backbone();
    model.network.to(device);
    model.network.set_training(true);
    Optimizer optimizer = sgd(model.network.parameters(), {0.5});
    const Dataset features{.train = cached ? with_features(model, data.train) : Samples()};
    fit(cached ? model.head() : model.network, optimizer, cached ? features : data,
        model.preprocessing, {.steps = 2, .batch_size = 6});
    return model.head().state_dict().at("weight");
  };
  const Tensor expected = trained_head(Device::Cpu, false);
  for (const Device device : devices())
    CHECK(kernels::relative_error(trained_head(device, true), expected) < 1e-5);
}

TEST_CASE_FIXTURE(Trained,
                  "fine-tuning starts from a trained head, and keeps batchnorm's statistics") {
  CHECK(train("--pretrained --lr 0")["loss"] < 0.3);
  CHECK(keeps_backbone());
}

TEST_CASE("inference folds batchnorm, and folds again when a tensor changes") {
  Random random({1});
  Sequential network{Conv2d(3, 5, 3, {.padding = 1}), BatchNorm(5, Activation::relu()),
                     Conv2d(5, 4, 1, {.bias = false}), BatchNorm(4)};
  const Tensor x = random.normal_tensor({2, 4, 4, 3});
  for (const Device device : devices()) {
    network.to(device);
    for (int round = 0; round < 2; ++round) {
      NamedTensors state = network.state_dict();
      for (auto& [name, tensor] : state)
        tensor = random.uniform_tensor(tensor.shape(), name.ends_with("var") ? 0.5 : -1, 1);
      network.load_state_dict(state);
      const Inference inference(network);
      const Tensor folded = network(x.to(device)).value();
      set_fusion(false);
      const Tensor plain = network(x.to(device)).value();
      set_fusion(true);
      CHECK(kernels::relative_error(folded, plain) < 1e-5);
      CHECK(folded.to_vector() != plain.to_vector());  // They round differently, so it did fold.
    }
  }
}

TEST_CASE("class order is saved, and a test folder's labels are matched by name") {
  const TempFolder folder;
  write_striped_classes(folder / "train", 12, 8, 1);
  write_striped_classes(folder / "spare", 3, 8, 2);
  for (const auto& [from, to] : {std::pair("across", "2"), {"down", "10"}, {"plain", "1"}})
    rename(folder / "train" / from, folder / "train" / to);
  rename(folder / "spare/across", folder / "test/2");
  run_fovea(folder, "train --data train --epochs 15 --batch 8 --out run --json").result();
  CHECK(load_classifier(folder / "run").classes == std::vector<std::string>{"1", "10", "2"});

  const auto judged = run_fovea(folder, "eval run --data test --top 2 --json").result();
  CHECK(judged["top1"] == 1);
  CHECK(judged["k"] == 2);
  CHECK(judged["classes"] ==
        nlohmann::json::parse(R"([{"label": "2", "index": 2, "images": 3, "top1": 1, "topk": 1,
          "precision": 1, "f1": 1}])"));
  rename(folder / "spare/down", folder / "test/3");
  CHECK_CONTAINS(run_fovea(folder, "eval run --data test").err, "class '3', which is not among");
}

TEST_CASE("a score by class") {
  Score score;
  score.add(0, Tensor::from<float>({1, 0, 0, 1, 2, 0, 2, 1, 0}, {3, 3}),
            Tensor::from<int32_t>({0, 0, 2}, {3}));
  const std::map<int32_t, Score> classes = score.by_class();
  CHECK(classes.size() == 2);
  CHECK(classes.at(0).top(1) == 0.5);
  CHECK(classes.at(0).top(2) == 1);
  CHECK(classes.at(2).top(2) == 0);
}

TEST_CASE("small images that are enlarged stay within the memory budget") {
  Dataset data{.train = Samples(4, {0, {}, std::make_shared<Image>(2, 2, 1)})};
  const Preprocessing preprocessing{.size = 10, .crop_fraction = 0.9};
  prepare_images(data, preprocessing, /*cache_bytes=*/600);
  CHECK(data.train[1].image->height == 10);
  CHECK(data.train[2].image->height == 2);
  CHECK(fitted_image(data.train[2], preprocessing) == fitted_image(data.train[1], preprocessing));
}

TEST_CASE("ImageNet's names") {
  CHECK(imagenet_classes().size() == 1000);
  CHECK(imagenet_classes()[kFirstImageNetDog] == "Chihuahua");
  CHECK(imagenet_classes()[kLastImageNetDog] == "Mexican hairless");
  CHECK(imagenet_name("n02113186-Cardigan") == imagenet_classes()[264]);
  CHECK(imagenet_name("Golden_Retriever") == imagenet_classes()[207]);
  CHECK(imagenet_name("my_cat") == "my_cat");
  CHECK(readable_name("n02085782-Japanese_spaniel") == "Japanese spaniel");
  CHECK(readable_name("091.Japanese_chin") == "Japanese chin");
  for (const char* name : {"1.5", "10", "n-gram", "7."}) CHECK(readable_name(name) == name);
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
