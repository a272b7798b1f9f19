// Tasks of one's own, and the tools of a training script.
#include <csignal>

#include "experiments/recipes.h"
#include "experiments/supervised.h"
#include "experiments/task.h"
#include "models/model_file.h"
#include "nn/layers.h"
#include "nn/losses.h"
#include "nn/moving_average.h"
#include "tensor/memory/recording.h"
#include "tests/command.h"
#include "tests/support.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("tasks");

Tensors noisy_pair(int64_t index, Random& random) {
  const Variable clean = Random({static_cast<uint64_t>(index)}).uniform_tensor({1, 4, 4, 1}, 0, 1);
  return {(clean + random.normal_tensor(clean.shape(), 0, 0.1)).value(), clean.value()};
}

struct Autoencoder {
  explicit Autoencoder(Device device = Device::Cpu) {
    network.to(device);
    network.part(0).freeze();
  }

  SupervisedEpoch train(const Path& folder, int64_t epochs = 3) const {
    return train_supervised(
        task, {.epochs = epochs, .batch_size = 4, .learning_rate = 0.02, .clip_norm = 0.5F}, folder,
        {.resume = true});
  }

  Sequential network =
      (seed_modules(1), Sequential{Conv2d(1, 8, 2, {.stride = 2}), BatchNorm(8), Relu(),
                                   Dropout(0.1F), Conv2d(8, 4, 1), PixelShuffle(2)});
  SupervisedTask task{
      .name = "autoencoder",
      .network = network,
      .train = {18, noisy_pair},
      .valid = {5, noisy_pair},
      .loss = [](const Variables& outputs,
                 const Tensors& targets) { return mse_loss(outputs[0], targets[0]); },
      .metrics = {{"mae", [](const Variables& outputs,
                             const Tensors& targets) { return l1_loss(outputs[0], targets[0]); }}},
      .average_decay = 0.5,
      .adjust_optimizer =
          [this](Optimizer& optimizer) {
            optimizer.add_group(network.part(0).parameters(), {.rate_factor = 0.1});
          },
      .before_epoch =
          [this](int64_t epoch) {
            if (epoch >= 2) network.unfreeze();
          }};
};

void check_same_run(const Path& one, const Path& other) {
  for (const char* file :
       {"model.safetensors", "checkpoint.safetensors", "metrics.csv", "report.html"})
    CHECK_MESSAGE(read_file(one / file) == read_file(other / file), file);
}

TEST_CASE(
    "a task of one's own learns, reports, and resumes to the same bits wherever it is stopped") {
  const TempFolder folder;
  const Autoencoder whole;
  const SupervisedEpoch last = whole.train(folder / "whole");
  CHECK(last.steps == 15);
  const Metrics metrics = parse_metrics(read_file(folder / "whole/metrics.csv"));
  Autoencoder().train(folder / "long", 30);
  const std::vector<double> losses =
      parse_metrics(read_file(folder / "long/metrics.csv")).at("valid_loss");
  CHECK(losses.back() < losses.front() / 2);
  CHECK(metrics.at("valid_mae").back() == doctest::Approx(last.valid.at("mae")));
  CHECK_CONTAINS(read_file(folder / "whole/report.html"), ">mae<");
  const auto is_events = [](const Path& file) { return contains(file, "tfevents"); };
  CHECK(std::ranges::count_if(std::filesystem::directory_iterator(folder / "whole"), is_events) ==
        1);
  CHECK(run_fovea(folder, "summary whole --json").result()["model"] == "autoencoder");

  // Two samples are loaded at the start, and an epoch then loads 18 and 5.
  for (const int loads : {3, 17, 21, 30, 69}) {
    for (const bool is_signal : {true, false}) {
      const Path run = folder / fmt::format("broken-{}-{}", loads, is_signal);
      Autoencoder broken;
      int loaded = 0;
      broken.task.train.load = broken.task.valid.load = [&](int64_t index, Random& random) {
        if (++loaded == loads && !is_signal) fail("the sample is gone");
        if (loaded == loads) std::raise(SIGINT);
        return noisy_pair(index, random);
      };
      CHECK_FAILS(broken.train(run), is_signal ? "Stopped after step" : "the sample is gone");
      CHECK(Autoencoder().train(run).valid == last.valid);
      check_same_run(run, folder / "whole");
    }
  }
  CHECK_FAILS(Autoencoder().train(folder / "whole", 4), "--steps: 15 before, 20 now");
}

TEST_CASE("a task of one's own is replayed to the same bits") {
  for (const Device device : devices()) {
    if (device == Device::Cpu) continue;
    const TempFolder folder;
    int calls = 0;
    for (const bool replays : {false, true}) {
      set_replay(replays);
      Autoencoder run(device);
      run.task.loss = [&, loss = run.task.loss](const Variables& outputs, const Tensors& targets) {
        calls += replays ? -1 : 1;
        return loss(outputs, targets);
      };
      run.train(folder / (replays ? "replayed" : "plain"), 2);
    }
    CHECK(calls == 4);  // Each epoch's third and fourth steps ran no host code.
    check_same_run(folder / "plain", folder / "replayed");
  }
}

TEST_CASE("a task's mistakes are named") {
  const TempFolder folder;
  const auto refusal = [&](const std::function<void(SupervisedTask&)>& change) {
    Autoencoder run;
    change(run.task);
    return error_of([&] { run.train(RunFolder::unused_name(folder / "run")); });
  };
  CHECK_CONTAINS(refusal([](SupervisedTask& task) { task.loss = nullptr; }), "and a loss");
  CHECK_CONTAINS(refusal([](SupervisedTask& task) {
                   task.metrics["all"] = [](const Variables& outputs, const Tensors&) {
                     return outputs[0];
                   };
                 }),
                 "'all' must give a single value");
  CHECK_CONTAINS(refusal([](SupervisedTask& task) { task.metrics["a,b"] = task.loss; }),
                 "cannot be named 'a,b'");
  CHECK_CONTAINS(refusal([](SupervisedTask& task) {
                   task.train.load = [](int64_t, Random&) {
                     return Tensors{Tensor::zeros({4, 4, 1})};
                   };
                 }),
                 "needs a first axis of 1");
  CHECK_CONTAINS(refusal([](SupervisedTask& task) {
                   task.train.load = [](int64_t i, Random&) {
                     return Tensors{Tensor::zeros({1, 4 + 2 * i, 4, 1})};
                   };
                 }),
                 "cannot share a batch");
}

/// A GAN on pairs of numbers, written with no care for the gradients that each update leaves
/// behind.
struct Gan : Task {
  explicit Gan(Device device) : device(device) {}

  Dense on_device(Dense layer) const {
    layer.to(device);
    return layer;
  }

  std::vector<Learner> learners() override {
    return {{maker, making}, {judge_network, judging, nullptr, second_name}};
  }
  int64_t total_steps() const override { return 12; }
  int64_t begin_round() override { return position.steps / 5 * 5 + 5; }
  Tensors next_batch(int64_t step) override {
    if (step == stop_at) std::raise(SIGINT);
    Random random({static_cast<uint64_t>(step)});
    return {random.normal_tensor({4, 2}), random.normal_tensor({4, 2}, 3)};
  }
  Tensors step(const Tensors& batch) override {
    const Variable made = maker(batch[0]);
    judging.backward(
        mean(softplus(judge_network(made.detach())) + softplus(-judge_network(batch[1]))));
    judging.step();
    const Variable loss = mean(softplus(-judge_network(made)));
    making.backward(loss);
    making.step();
    return {loss.value()};
  }
  StepSummary count(const Tensors& results) override { return {results[0].item(), 4, ""}; }
  std::map<std::string, double> metrics() const override {
    return {{"shift", mean(maker.bias).item()}};
  }

  Device device;
  Dense maker = (seed_modules(1), on_device(Dense(2, 2)));
  Dense judge_network = on_device(Dense(2, 1));
  Optimizer making = adam(maker.parameters());
  Optimizer judging = adam(judge_network.parameters());
  std::string second_name = "judge";
  int64_t stop_at = -1;
};

TEST_CASE("a task with a step of its own gets a report, and resumes to the same bits") {
  for (const Device device : devices()) {
    const TempFolder folder;
    const auto train = [&](const char* name, int64_t stop_at, const char* second_name = "judge") {
      Gan gan(device);
      gan.stop_at = stop_at;
      gan.second_name = second_name;
      RunFolder run(folder / name, {.resume = true});
      train_task(gan, run);
    };
    train("whole", -1);
    for (const int64_t step : {2, 4, 8}) CHECK_FAILS(train("broken", step), "Stopped after step");
    train("broken", -1);
    for (const char* file : {"checkpoint.safetensors", "metrics.csv", "report.html"})
      CHECK_MESSAGE(read_file(folder / "whole" / file) == read_file(folder / "broken" / file),
                    file);
    CHECK(parse_metrics(read_file(folder / "whole/metrics.csv")).at("shift").size() == 3);
    CHECK_FAILS(train("clash", -1, "network"), "'network' is taken");
  }
}

TEST_CASE("the library's recipe trains the command's model") {
  const TempFolder folder;
  write_striped_classes(folder / "data", 10, 16, 1);
  run_fovea(folder, "train --model dog-cnn --data data --steps 3 --device cpu --out command --json")
      .result();
  auto [model, data, recipe, run, left_out] = set_up_classifier({.model = "dog-cnn",
                                                                 .data = folder / "data",
                                                                 .out = folder / "library",
                                                                 .recipe = {.steps = 3}});
  train_classifier(model, data, recipe, *run);
  CHECK(read_file(folder / "library/model.safetensors") ==
        read_file(folder / "command/model.safetensors"));
}

TEST_CASE("groups have their own rates and decays") {
  for (const Device device : devices()) {
    const Variable a(Tensor::full({1}, 1, device), true);
    const Variable b(Tensor::full({1}, 1, device), true);
    Optimizer optimizer = sgd({a, b}, {.learning_rate = 1, .weight_decay = 0.5F});
    optimizer.add_group({b}, {.rate_factor = 0.25, .weight_decay = 0});
    optimizer.set_learning_rate(0.5);
    optimizer.backward(a + b);
    optimizer.step();
    CHECK(a.item() == 1 - 0.5 * 1.5);
    CHECK(b.item() == 1 - 0.125);
    CHECK_FAILS(optimizer.add_group({Variable(Tensor::zeros({2}), true)}, {}), "was not given");
  }
}

TEST_CASE("clipping scales all gradients alike, and sees through the loss scale") {
  for (const Device device : devices()) {
    for (const Precision precision : {Precision::Fp32, Precision::Fp16}) {
      set_precision(precision);
      const Variable a(Tensor::zeros({1}, device), true);
      const Variable b(Tensor::zeros({1}, device), true);
      Optimizer optimizer = sgd({a, b}, {.learning_rate = 1});
      optimizer.clip_gradients_to(1);
      for (const float size : {1.0F, 0.1F}) {  // A norm of 5, and then of 0.5.
        optimizer.backward(size * (3 * a + 4 * b));
        optimizer.step();
      }
      CHECK(a.item() == doctest::Approx(-0.6 - 0.3));
      CHECK(b.item() == doctest::Approx(-0.8 - 0.4));
    }
    set_precision(Precision::Fp32);
  }
}

TEST_CASE("an unfrozen layer learns and measures again, under the optimiser that it had") {
  BatchNorm norm(1);
  norm.freeze();
  Optimizer optimizer = sgd(norm.parameters(), {.learning_rate = 1});
  norm.unfreeze();
  optimizer.backward(sum(norm(Tensor::from<float>({1, 3}, {2, 1}))));
  optimizer.step();
  CHECK(norm.tensors.bias.item() == -2);
  CHECK(norm.tensors.running_mean.item() == doctest::Approx(0.2));
}

TEST_CASE("a moving average follows the weights, and can stand in for them") {
  for (const Device device : devices()) {
    PRelu layer;
    layer.to(device);
    MovingAverage average(layer, 0.75);
    Tensor(layer.weight.value()).copy_from(Tensor::full({1}, 4.25));
    average.update();
    average.swap();
    CHECK(layer.weight.item() == 1.25);
    average.swap();
    CHECK(layer.weight.item() == 4.25);
    CHECK_FAILS(MovingAverage(layer, 1), "from 0 to under 1");
  }
}

TEST_CASE("an image in memory gives what its file gives") {
  const TempFolder folder;
  Random random({1});
  for (const char* name : {"a.png", "a.jpg"}) {
    save_image(folder / name, striped_image(0, 9, random));
    CHECK(decode_image(read_file(folder / name)).pixels == load_image(folder / name).pixels);
  }
  CHECK_FAILS(decode_image("no picture"), "cannot read the image in memory");
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
