// Stopping and going on, and the trainers for super-resolution.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "data/prepare.h"
#include "experiments/classifier_run.h"
#include "experiments/upscaler_run.h"
#include "models/model_file.h"
#include "models/upscalers/srgan.h"
#include "nn/init.h"
#include "nn/layers.h"
#include "nn/losses.h"
#include "tests/command.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("resume");

/// The run hangs as it prints its first result, to a pipe that is full, and is killed there.
void kill_at_first_result(const TempFolder& folder, const std::string& command) {
  mkfifo((folder / "pipe").c_str(), 0600);
  const int pipe = open((folder / "pipe").c_str(), O_RDWR | O_NONBLOCK);
  while (write(pipe, "x", 1) == 1) continue;
  write_file(folder / "killer", {R"("$@" >pipe &
    while [ ! -e broken/metrics.csv ] && kill -0 $!; do sleep 0.02; done
    kill -KILL $!; wait)"});
  run_fovea(folder, command + " --out broken --resume", "sh killer");
  close(pipe);
}

/// The first result comes after the checkpoint of step 3.
void check_resumes(const TempFolder& folder, const std::string& options) {
  INFO(options);
  const std::string command = "train --data data --json --checkpoint-every 3 " + options;
  auto unbroken = run_fovea(folder, command + " --out whole").result();
  kill_at_first_result(folder, command);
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
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGUSR1, SIGXCPU}) {
    std::signal(signal, SIG_DFL);
    RunFolder folder(temporary / std::to_string(signal));
    CHECK_FAILS(train_classifier(model, data, {.steps = 9, .batch_size = 3}, folder,
                                 [=](const EpochResult&) { std::raise(signal); }),
                "Stopped after step 2");
    CHECK(Checkpoint::load(folder.path() / "checkpoint.safetensors").steps == 2);
  }

  std::signal(SIGHUP, SIG_IGN);  // As nohup does.
  RunFolder folder(temporary / "nohup");
  const auto hang_up = [](const EpochResult&) { std::raise(SIGHUP); };
  CHECK(train_classifier(model, data, {.steps = 9, .batch_size = 3}, folder, hang_up).last.steps ==
        9);
  std::signal(SIGHUP, SIG_DFL);
}

TEST_CASE("output that cannot be written saves a checkpoint and stops") {
  const TempFolder folder;
  write_striped_classes(folder / "data", 7, 16, 1);
  std::array<int, 2> pipe_ends{};
  REQUIRE(pipe(pipe_ends.data()) == 0);
  close(pipe_ends[0]);
  const std::string closed_pipe = fmt::format(" >/dev/fd/{}", pipe_ends[1]);
  for (const std::string model : {"cnn9", "srresnet --crop 16 --report-every 5"}) {
    const std::string command =
        "train --data data --batch 4 --steps 7 --json --resume --model " + model;
    run_fovea(folder, command + " --out whole").result();
    for (const auto& [output, status] :
         {std::pair(closed_pipe, 128 + SIGPIPE), {" >/dev/full", 1}}) {
      CHECK(run_fovea(folder, fmt::format("{} --out run{}", command, output)).status == status);
      CHECK(Checkpoint::load(folder / "run/checkpoint.safetensors").steps == 5);
      run_fovea(folder, command + " --out run").result();
      CHECK(read_file(folder / "run/metrics.csv") == read_file(folder / "whole/metrics.csv"));
      remove_all(folder / "run");
    }
    remove_all(folder / "whole");
  }
  close(pipe_ends[1]);
}

TEST_CASE(
    "a file that goes missing saves a checkpoint, from which the run goes on when it is back") {
  const TempFolder temporary;
  write_striped_classes(temporary / "data", 7, 8, 1);
  Dataset data = open_dataset(temporary / "data");
  data.hold_out_validation(0.1, 0);
  const auto train = [&](const Path& out, const Path& lost) {
    seed_modules(1);
    Classifier model(*find_architecture("cnn9"), data.classes, {.size = 8});
    RunFolder folder(temporary / out, {.resume = true});
    train_classifier(model, data, {.steps = 10, .batch_size = 4}, folder, [&](const EpochResult&) {
      if (!lost.empty()) rename(lost, temporary / "aside");
    });
  };
  train("whole", "");
  for (const Sample& lost : {data.train[0], data.train[9], data.valid[0]}) {
    CHECK_FAILS(train("run", lost.file), lost.file.string());
    const int64_t steps = Checkpoint::load(temporary / "run/checkpoint.safetensors").steps;
    CHECK((lost.file == data.valid[0].file ? steps == 10 : steps >= 5 && steps < 10));
    rename(temporary / "aside", lost.file);
    train("run", "");
    for (const char* name : {"metrics.csv", "model.safetensors"})
      CHECK((read_file(temporary / "run" / name) == read_file(temporary / "whole" / name)));
    remove_all(temporary / "run");
  }
}

TEST_CASE("so it does for super-resolution") {
  const TempFolder temporary;
  write_striped_classes(temporary / "data", 1, 16, 1);
  Dataset data = open_photos(temporary / "data");
  data.hold_out_validation(0.1, 0);
  const auto train = [&](const Path& out, const Path& lost) {
    seed_modules(1);
    Upscaler model{find_architecture("srresnet"), 4, srresnet(/*blocks=*/1, /*width=*/8)};
    UpscalerLosses losses;
    RunFolder folder(temporary / out, {.resume = true});
    const UpscalerPlan plan{
        .steps = 24, .crops = {.side = 16, .batch_size = 2}, .report_every = 12};
    train_upscaler(model, losses, data, plan, folder, [&](const UpscalerReport&) {
      if (!lost.empty()) rename(lost, temporary / "aside");
    });
  };
  train("whole", "");
  for (const Sample& lost : {data.train[0], data.valid[0]}) {
    CHECK_FAILS(train("run", lost.file), lost.file.string());
    CHECK(Checkpoint::load(temporary / "run/checkpoint.safetensors").steps >= 12);
    rename(temporary / "aside", lost.file);
    train("run", "");
    CHECK(read_file(temporary / "run/metrics.csv") == read_file(temporary / "whole/metrics.csv"));
    remove_all(temporary / "run");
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
