// Stopping and going on, and the trainers for super-resolution.
#include <csignal>
#include "data/prepare.h"
#include "experiments/classifier_run.h"
#include "experiments/upscaler_losses.h"
#include "models/model_file.h"
#include "models/srgan.h"
#include "nn/layers.h"
#include "nn/losses.h"
#include "tests/command.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("resume");

/// The first result cannot be printed, which ends the run there, after the checkpoint of step 3.
void check_resumes(const TempFolder& folder, const std::string& options) {
  INFO(options);
  const std::string command = "train --data data --json --checkpoint-every 3 " + options;
  auto unbroken = run_fovea(folder, command + " --out whole").result();
  CHECK_CONTAINS(run_fovea(folder, command + " --out broken --resume >/dev/full").err,
                 "cannot write the output");
  CHECK(Checkpoint::load(folder / "broken/checkpoint.safetensors").steps == 3);
  for (int times = 0; times < 2; ++times) {  // The second time it has finished.
    auto resumed = run_fovea(folder, command + " --out broken --resume --threads 3").result();
    for (const char* path : {"model", "report"}) resumed[path] = unbroken[path];
    CHECK(resumed == unbroken);
  }
  for (const char* name :
       {"model.safetensors", "metrics.csv", "checkpoint.safetensors", "report.html"}) {
    const bool are_equal =
        read_file(folder / "whole" / name) == read_file(folder / "broken" / name);
    CHECK_MESSAGE(are_equal, std::string(name));
  }
}

TEST_CASE("a classifier resumes mid-epoch in a new process, to the same bits") {
  for (const std::string more :
       {"", " --device emu --emu-fast --precision fp16 --model dog-cnn",
        " --device emu --emu-fast --emu-card sm_80 --precision bf16 --image-size 4"}) {
    const TempFolder folder;
    write_striped_classes(folder / "data", 7, 16, 1);
    check_resumes(folder, "--batch 4 --steps 12 --augment flip,shift" + more);
  }
}

TEST_CASE("so do SRResNet and SRGAN") {
  for (const char* options :
       {"--model srresnet --scale 2 --crop 16 --measuring-steps 2 --jpeg-share 0.5",
        "--model srgan --loss l1"}) {
    const TempFolder folder;
    write_striped_classes(folder / "data", 1, 100, 1);
    check_resumes(folder, std::string("--batch 1 --steps 5 --report-every 4 ") + options);
    CHECK(exists(folder / "broken/samples/step-0000005.png"));
  }
}

TEST_CASE("resume names what has changed, and says when the bits may differ") {
  const TempFolder folder;
  write_striped_classes(folder / "data", 3, 8, 1);
  const std::string command = "train --steps 1 --out run --json --device cpu --data ";
  run_fovea(folder, command + "data").result();
  CHECK_CONTAINS(run_fovea(folder, command + "data").err, "add --resume");
  CHECK_CONTAINS(run_fovea(folder, command + "data --resume --lr 0.5").err,
                 "--lr: 0.003 before, 0.5 now");
  rename(folder / "data", folder / "moved");
  const Outcome elsewhere = run_fovea(folder, command + "moved --resume --no-fusion");
  CHECK(elsewhere.status == 0);
  CHECK_CONTAINS(elsewhere.err, "the bits may differ");
  write_striped_classes(folder / "moved", 3, 8, 2);
  CHECK_CONTAINS(run_fovea(folder, command + "moved --resume").err,
                 "the training images: 6 with checksum");
  remove(folder / "run/checkpoint.safetensors");
  CHECK_CONTAINS(run_fovea(folder, command + "moved --resume").err, "with no checkpoint");
}

TEST_CASE("a signal saves a checkpoint and stops") {
  const TempFolder temporary;
  write_striped_classes(temporary / "data", 2, 8, 1);
  Dataset data = open_dataset(temporary / "data");
  Classifier model(*find_architecture("cnn9"), data.classes, {.size = 8});
  prepare_images(data, model.preprocessing);
  for (const int signal : {SIGINT, SIGTERM}) {
    RunFolder folder(temporary / std::to_string(signal));
    CHECK_FAILS(train_classifier(model, data, {.steps = 9, .batch_size = 3}, folder,
                                 [=](const EpochResult&) { std::raise(signal); }),
                "Stopped after step 2");
    CHECK(Checkpoint::load(folder.path() / "checkpoint.safetensors").steps == 2);
  }
}

TEST_CASE("a loss that is not finite names its step, and leaves the last good checkpoint") {
  const TempFolder folder;
  write_striped_classes(folder / "data", 1, 16, 1);
  const Outcome outcome = run_fovea(folder,
                                    "train --model srresnet --data data --crop 16 --batch 2 "
                                    "--steps 9 --lr 1e20 --checkpoint-every 5 --out run");
  CHECK(outcome.status == 1);
  CHECK_CONTAINS(outcome.err, "at step 2");
  CHECK(Checkpoint::load(folder / "run/checkpoint.safetensors").steps == 0);

  const auto loss = [](float logit, float target) {
    return bce_with_logits(Tensor::full({1}, logit), Tensor::full({1}, target)).item();
  };
  CHECK(near(Tensor::from<double>({loss(-100, 1), loss(100, 0), loss(0, 1)}, {3}),
             {100, 100, 0.693147}));
}

TEST_CASE("each of SRGAN's losses reaches its own network alone") {
  Sequential generator = srresnet(/*blocks=*/1, /*width=*/8);
  const Classifier vgg(*find_architecture("vgg19"), {"a"}, {}, Head::Transfer);
  UpscalerLosses losses{.mse_weight = 0, .adversarial_weight = 1e-3F};
  const Module& features = losses.vgg.emplace(vgg, "conv2_2").network();
  const Module& judge = losses.discriminator.emplace(discriminator());
  CHECK(features.named_parameters().back().name == "7.bias");
  CHECK_FAILS(VggLoss(vgg, "conv2_3"), "no layer 'conv2_3'");

  const auto reached = [](const Module& network) {
    const std::vector<Variable> all = network.parameters();
    const auto count = std::ranges::count_if(
        all, [](const Variable& one) { return static_cast<bool>(one.grad()); });
    for (Variable one : all) one.clear_grad();
    return static_cast<double>(count) / static_cast<double>(all.size());
  };
  const Tensor real = Random({1}).uniform_tensor({2, 96, 96, 3}, -1, 1);
  const Variable made = generator(Random({2}).uniform_tensor({2, 24, 24, 3}, 0, 1));
  losses.of_discriminator(made.value(), real).backward();
  CHECK(std::array{reached(generator), reached(judge), reached(features)} ==
        std::array{0.0, 1.0, 0.0});
  losses.of_generator(made, real).backward();
  CHECK(std::array{reached(generator), reached(judge), reached(features)} ==
        std::array{1.0, 0.0, 0.0});
}

TEST_CASE(
    "the grid loss keeps an error that repeats every four pixels, and not one that does not") {
  const auto loss_of_waves = [](int64_t half_period) {
    Floats error(size_t{2} * 32 * 64);
    for (int64_t i = 0; i < std::ssize(error); ++i)
      error[i] = (i / 64 / half_period + i / half_period) % 2 == 0 ? 0.5F : -0.5F;
    return grid_loss(Tensor::from(error, {2, 32, 64, 1}), Tensor::zeros({2, 32, 64, 1})).item();
  };
  CHECK(loss_of_waves(1) == 0.25);
  CHECK(loss_of_waves(2) == 0.25);
  CHECK(loss_of_waves(4) == 0);
}

TEST_CASE("Muon steps about as far along a weak direction as along a strong one") {
  for (const Device device : devices()) {
    const Variable filters(Tensor::zeros({2, 1, 1, 2}, device), true);
    Optimizer optimizer = muon({filters}, {.learning_rate = 1.0 / 15});
    sum(filters * Tensor::from<float>({0, 100, -1, 0}, {2, 1, 1, 2}).to(device)).backward();
    optimizer.step();
    CHECK(near(filters.value(), {0, -1, 1, 0}, 0.32));
  }
}

TEST_SUITE_END();

}  // namespace

}  // namespace fovea::test
