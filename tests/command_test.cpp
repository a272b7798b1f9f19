#include "tests/command.h"
#include "models/model_file.h"
#include "nn/init.h"

#include <algorithm>

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("command");

void write_splits(const TempFolder& folder) {
  write_striped_classes(folder / "data/train", 16, 8, 1);
  write_striped_classes(folder / "data/valid", 4, 8, 2);
  write_striped_classes(folder / "data/test", 5, 8, 3);
}

TEST_CASE("predict takes pictures in batches, and each gets its own answer or its own error") {
  const TempFolder folder;
  write_striped_classes(folder / "data", 50, 12, 1);
  write_file(folder / "data/down/20.png", {"not a picture"});
  seed_modules(1);
  Classifier model(*find_architecture("cnn9"), {"a", "b", "c"}, {.size = 12});
  save_classifier(folder / "model.safetensors", model);

  const Outcome outcome =
      run_fovea(folder, "predict model.safetensors data absent.png --top 1 --json");
  CHECK(outcome.status == 1);
  CHECK_CONTAINS(outcome.err, "down/20.png");
  CHECK_CONTAINS(outcome.err, "absent.png");
  const auto lines = outcome.objects();
  CHECK(lines.size() == 149);
  for (const auto& line : lines) {
    const Prediction alone = model.predict(folder / line["image"].get<std::string>(), 1).front();
    CHECK(line["predictions"][0]["index"] == alone.index);
    CHECK(std::abs(line["predictions"][0]["probability"].get<double>() - alone.probability) < 1e-6);
  }
}

TEST_CASE("train, judge and predict") {
  const TempFolder folder;
  write_splits(folder);
  const Outcome training = run_fovea(
      folder, "train --data data --out 'my run' --epochs 12 --batch 8 --augment flip,shift --json");
  const auto trained = training.result();
  CHECK(trained["steps"] == 72);
  CHECK(trained["split"] == "test");
  CHECK(trained["top1"] == 1);
  CHECK(training.objects().size() == 13);
  CHECK(std::ranges::count(read_file(folder / "my run/metrics.csv"), '\n') == 13);
  CHECK_CONTAINS(training.err, "predict 'my run' data/test/across/0.png\n");

  const auto judged = run_fovea(folder, "eval 'my run' --data data --batch 8 --json").result();
  CHECK(judged["images"] == 15);
  CHECK(judged["loss"] == trained["test_loss"]);
  CHECK(judged["top5"] == 1);
  CHECK(
      run_fovea(folder, "eval 'my run' --data data/train --all-images --json").result()["images"] ==
      48);

  const auto predicted =
      run_fovea(folder, "predict 'my run/model.safetensors' data/test/down --top 2 --json")
          .objects();
  REQUIRE(predicted.size() == 5);
  CHECK(predicted[0]["image"] == "data/test/down/0.png");
  CHECK(predicted[0]["predictions"].size() == 2);
  CHECK(predicted[0]["predictions"][0]["label"] == "down");
  CHECK(predicted[0]["predictions"][0]["index"] == 1);
  CHECK(predicted[0]["predictions"][0]["probability"] > 0.5);

  const Outcome partly =
      run_fovea(folder, "predict 'my run' absent.png data/test/down/0.png --json");
  CHECK(partly.status == 1);
  CHECK_CONTAINS(partly.err, "absent.png");
  CHECK(partly.objects().size() == 1);

  CHECK(run_fovea(folder, "train --model 'my run' --data data --steps 1 --lr 0 --json")
            .result()["top1"] == 1);
  CHECK(exists(folder / "runs/cnn9-data/model.safetensors"));
}

TEST_CASE("neither the test split nor an unreadable file changes the model") {
  const TempFolder folder;
  write_splits(folder);
  const auto model = [&](const std::string& out) {
    run_fovea(folder, "train --data data --epochs 3 --batch 16 --json --out " + out).result();
    return read_file(folder / out / "model.safetensors");
  };
  const std::string first = model("a");
  write_striped_classes(folder / "data/test", 9, 12, 4);
  write_file(folder / "data/train/down/00.png", {"broken"});
  CHECK((model("b") == first));
  CHECK_CONTAINS(read_file(folder / ".err"), "data/train/down/00.png");
}

TEST_CASE("training in the emulator gives the CPU's loss") {
  const TempFolder folder;
  write_striped_classes(folder / "data", 2, 8, 1);
  const auto result = [&](const std::string& device) {
    return run_fovea(folder, "train --data data --steps 2 --json --device " + device).result();
  };
  const auto on_cpu = result("cpu");
  const auto emulated = result("emu");
  CHECK(on_cpu["split"] == "valid");
  for (const char* key : {"loss", "valid_loss"}) {
    CHECK(std::abs(on_cpu[key].get<double>() - emulated[key].get<double>()) < 1e-3);
  }
}

TEST_CASE("with no options it learns Fashion-MNIST, and its suggestion runs" *
          doctest::test_suite("needs_fashion_mnist") *
          doctest::skip(!std::filesystem::exists("/usr/share/datasets/fashion-mnist"))) {
  const TempFolder folder;
  const Outcome training = run_fovea(folder, "train --limit 640 --steps 40 --batch 16 --json");
  CHECK(training.result()["top1"] > 0.3);
  const std::string suggestion = training.err.substr(training.err.rfind(" predict "));
  CHECK(suggestion == " predict runs/cnn9-fashion-mnist runs/cnn9-fashion-mnist/sample.png\n");
  CHECK_CONTAINS(run_fovea(folder, suggestion.substr(0, suggestion.size() - 1) + " --top 10").out,
                 "Ankle boot");
}

TEST_CASE("a model that has diverged is not saved") {
  const TempFolder folder;
  write_striped_classes(folder / "data", 4, 8, 1);
  const Outcome outcome = run_fovea(folder, "train --data data --steps 1 --lr 1e30 --out run");
  CHECK(outcome.status == 1);
  CHECK_CONTAINS(outcome.err, "try a lower learning rate");
  CHECK_FALSE(exists(folder / "run/model.safetensors"));
}

TEST_CASE("each optimiser and schedule lowers the loss") {
  const TempFolder folder;
  write_striped_classes(folder / "data", 8, 8, 1);
  for (const std::string options :
       {"sgd --schedule step", "adamw --schedule cosine", "rmsprop --schedule constant"}) {
    const auto lines =
        run_fovea(folder, "train --data data --epochs 12 --json --optimizer " + options).objects();
    CHECK(lines.back()["loss"].get<double>() < lines.front()["loss"].get<double>() / 2);
  }
}

TEST_CASE("summary, bench and doctor") {
  const TempFolder folder;
  const auto summary = run_fovea(folder, "summary cnn18 --classes 100 --json").result();
  CHECK(summary["parameters"] == 1'065'776 + 90 * 129);
  CHECK(summary["layers"].back()["shape"] == Shape{1, 100});
  CHECK_CONTAINS(run_fovea(folder, "summary dog-cnn").out, "[1, 223, 223, 16]");

  const auto timing = run_fovea(folder, "bench train-dog-cnn --steps 2 --json").result();
  CHECK(timing["workload"] == "train-dog-cnn");
  CHECK(timing["ms"] >= timing["min_ms"]);

  const Outcome doctor = run_fovea(folder, "doctor --quick --json");
  CHECK(doctor.objects().front()["devices"].size() == 3);
  CHECK(doctor.result()["checked"] == doctor.objects().size() - 2);
  CHECK(doctor.result()["failed"] == 0);
}

TEST_CASE("a mistake gets one line and a failing status") {
  const TempFolder folder;
  write_striped_classes(folder / "data", 2, 8, 1);
  write_file(folder / "taken/metrics.csv", {"precious"});
  create_directory(folder / "empty");
  const auto check = [&](const std::string& arguments, int status, const std::string& message) {
    INFO(arguments);
    const Outcome outcome = run_fovea(folder, arguments, "CUDA_VISIBLE_DEVICES=");
    CHECK(outcome.status == status);
    CHECK(outcome.out == "");
    CHECK(std::ranges::count(outcome.err, '\n') == 1);
    CHECK_CONTAINS(outcome.err, message);
  };
  check("train --data absent", 1, "absent: there is no such folder");
  check("train --data empty", 1, "empty has no class folders");
  check("train --data data --image-size 2", 1, "too small");
  check("train --data data --device cuda", 1, "cannot use device cuda");
  check("train --data data --out taken", 1, "taken already holds a run");
  check("train --data data --model cnn10", 1, "'cnn10' is not a file, a folder, hf:ORG/NAME or an");
  check("train --data data --model srresnet --augment flip", 1, "srresnet gives pictures");
  check("train --data data --scale 2", 1, "an option for super-resolution");
  check("train --data data --model cnn9 --pretrained", 1, "cnn9 has no trained weights");
  check("fetch everything", 1, "nothing to fetch");
  check("predict cnn9 data", 1, "cnn9 has no trained weights");
  check("eval empty --data data", 1, "empty/model.safetensors: No such file");
  check("bench train-everything", 1, "unknown workload");
  check("doctor --kernel conv=fastest", 1, "no variant 'fastest'");
  check("doctor --kernel conv", 2, "not OP=VARIANT");
  check("bench --precision bf16 --device cpu", 1, "the CPU computes in fp32");
  check("bench --precision bf16 --device emu", 1, "add --emu-card sm_80");
  check("kernels resnet19", 1, "is not a shape");
  check("train --batch 0", 2, "--batch: 0 is not a number from 1");
  check("train --lr nan", 2, "--lr");
  check("train --epochs 1 --steps 1", 2, "excludes");
  check("train --augment blur", 2, "unknown augmentation");
  check("tarin --batch 1", 2, "no command 'tarin'; the commands are train eval");
  CHECK(read_file(folder / "taken/metrics.csv") == "precious");
  CHECK_FALSE(exists(folder / "runs"));
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
