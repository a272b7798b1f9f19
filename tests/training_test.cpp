#include <algorithm>
#include <cmath>

#include "experiments/classifier_run.h"
#include "experiments/fit.h"
#include "experiments/training/recipe.h"
#include "kernels/emulator/emulator.h"
#include "kernels/runtime/parallel.h"
#include "models/classifiers/small_cnns.h"
#include "models/model_file.h"
#include "nn/init.h"
#include "tensor/memory/allocator.h"
#include "tests/support.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("training");

Dataset stripes(int count, int64_t side) {
  Random random({1});
  Dataset data{.classes = {"across", "down", "plain"}};
  for (int i = 0; i < count; ++i) {
    data.train.push_back({i % 3, {}, std::make_shared<Image>(striped_image(i % 3, side, random))});
  }
  return data;
}

struct Run {
  Run(int images, int64_t side, Device device = Device::Cpu)
      : data(stripes(images, side)), preprocessing{.size = side} {
    network.to(device);
  }

  EpochResult train(const FitOptions& options) {
    Optimizer optimizer = adam(network.parameters());
    return fit(network, optimizer, data, preprocessing, options);
  }

  static Sequential seeded_network() {
    seed_modules(5);
    return cnn9({.classes = 3});
  }

  Dataset data;
  Preprocessing preprocessing;
  Sequential network = seeded_network();
};

Score score_of(double loss, const Floats& logits, const std::vector<int32_t>& labels) {
  Score score;
  score.add(loss, Tensor::from(logits, {std::ssize(logits)}).reshape({std::ssize(labels), -1}),
            Tensor::from(labels, {std::ssize(labels)}));
  return score;
}

TEST_CASE("33 samples at batch 32 finish the epoch, even where the last maps are 1x1") {
  const EpochResult result =
      Run(33, 4).train({.steps = Loader::batch_count(33, 32), .batch_size = 32});
  CHECK(result.epoch == 1);
  CHECK(result.train.images() == 33);
}

TEST_CASE("one seed gives the same bits, twice, with 1 and 4 threads") {
  const int usual_threads = thread_count();
  const auto weights = [](int threads, uint64_t seed) {
    set_thread_count(threads);
    Run run(40, 24);
    run.train({.steps = 4, .batch_size = 16, .augmentation = {true, 0.2, 0.1, 10}, .seed = seed});
    Floats all;
    for (const auto& [name, tensor] : run.network.state_dict()) {
      std::ranges::copy(tensor.to_vector(), std::back_inserter(all));
    }
    return all;
  };
  const Floats first = weights(1, 7);
  for (const int threads : {1, 4, 4}) CHECK(weights(threads, 7) == first);
  CHECK(weights(4, 8) != first);
  set_thread_count(usual_threads);
}

TEST_CASE("every device follows the CPU's losses") {
  const auto losses = [](Device device) {
    std::vector<double> all;
    Run(4, 8, device)
        .train({.steps = 3, .batch_size = 4, .after_epoch = [&](const EpochResult& epoch) {
                  all.push_back(epoch.train.loss());
                }});
    return all;
  };
  const std::vector<double> expected = losses(Device::Cpu);
  CHECK(expected.back() < expected.front());
  for (const Device device : devices()) {
    CHECK(near(Tensor::from(losses(device), {3}), expected, 1e-3));
  }
}

TEST_CASE("a warm step asks the system for no tensor memory") {
  const int usual_threads = thread_count();
  set_thread_count(1);  // Each thread's scratch grows when it first meets a layer.
  kernels::emulator::settings().watch = false;
  for (const Device device : devices()) {
    Run run(1, 4, device);
    Optimizer optimizer = adam(run.network.parameters());
    const Tensor images = Random({1}).normal_tensor({2, 4, 4, 3}).to(device);
    const Tensor labels = Tensor::zeros({2}, device, DType::I32);
    const auto allocations_after_two_steps = [&] {
      for (int step = 0; step < 2; ++step) train_step(run.network, optimizer, images, labels);
      return allocator(device).stats().system_allocations;
    };
    const int64_t warm = allocations_after_two_steps();
    CHECK(allocations_after_two_steps() == warm);
  }
  kernels::emulator::settings().watch = true;
  set_thread_count(usual_threads);
}

TEST_CASE("any function is a schedule, and a loss that is not finite names its step") {
  const Schedule explode_at_third = [](int64_t step) { return step == 2 ? 1e38 : 1e-3; };
  CHECK_FAILS(Run(24, 4).train({.steps = 6, .schedule = explode_at_third, .batch_size = 4}),
              "at step 4");
}

TEST_CASE("a score counts ranks, and weighs batches by their size") {
  Score score = score_of(1, {3, 2, 1, 0, 0, 0, NAN, 1, 0}, {1, 0, 1});
  score.add(5, Tensor::from<float>({1, 2, 3}, {1, 3}), Tensor::from<int32_t>({0}, {1}));
  CHECK(score.loss() == 2);
  CHECK(score.top(1) == 0.25);
  CHECK(score.top(2) == 0.5);
  CHECK(score.top(5) == 0.75);
}

TEST_CASE("a run folder keeps the best epoch on validation, and is not shared") {
  const TempFolder temporary;
  RunFolder folder(temporary / "run");
  CHECK_FAILS(RunFolder(temporary / "run"), "another run is writing");
  BestEpoch best;
  const auto record = [&](int64_t epoch, double loss, int32_t label) {
    const Score score = score_of(loss, {1, 0}, {label});
    best.record({epoch, epoch, 0.1, 1, score, score},
                Classifier(*find_architecture("dog-cnn"), {std::to_string(epoch)}, {}), folder);
    return load_classifier(folder.path()).classes.front();
  };
  CHECK(record(1, 0.5, 1) == "1");
  CHECK(record(2, 0.7, 0) == "2");
  CHECK(record(3, 0.1, 1) == "2");
  CHECK(record(4, 0.6, 0) == "4");
  CHECK_CONTAINS(read_file(folder.path() / "metrics.csv"), "\n3,3,0.1,0.1,0,0.1,0,0\n4,");
  CHECK_FAILS(RunFolder::check_is_free(folder.path()), "already holds a run");
  CHECK(RunFolder::unused_name(folder.path()) == temporary / "run-2");
}

TEST_CASE("the default length of a run suits the data") {
  CHECK(Recipe().total_steps(938) == 2 * 938);
  CHECK(Recipe().total_steps(100) == 1800);
  CHECK(Recipe().total_steps(1) == 50);
  CHECK(Recipe{.epochs = 3}.total_steps(7) == 21);
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
