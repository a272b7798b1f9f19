// The parts of the eight-epoch method: whitening, initialisation, optimiser, augmentation and
// views.
#include <set>

#include "autograd/ops.h"
#include "data/loader.h"
#include "data/loading/resident_images.h"
#include "experiments/fit.h"
#include "experiments/training/recipe.h"
#include "models/classifiers/small_cnns.h"
#include "nn/layers.h"
#include "nn/whitening.h"
#include "tensor/memory/recording.h"
#include "tests/support.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("fast_recipe");

TEST_CASE("whitening leaves a patch's values uncorrelated, with a variance of 1 and both signs") {
  // Blurring makes neighbours alike, as they are in photos.
  const Tensor images =
      avg_pool(Random({1}).normal_tensor({60, 12, 12, 2}), {.window = 3, .stride = 1}).value();
  Whitening layer(2);
  CHECK_FALSE(layer.is_measured());
  layer.measure(images, /*epsilon=*/0);
  CHECK(layer.is_measured());
  CHECK(layer.parameters().size() == 1);

  const Variable values = reshape(layer(images) - layer.bias, {-1, 16});
  std::vector<double> expected(256);
  for (size_t i = 0; i < 16; ++i) {
    expected[17 * i] = 1;
    expected[16 * i + (i + 8) % 16] = -1;
  }
  const Variable products = matmul(permute(values, {1, 0}), values);
  CHECK(near((products / static_cast<float>(values.dim(0))).value(), expected, 1e-4));
  CHECK_FAILS(layer.measure(Tensor::zeros({1, 4, 4, 3})), "images of 2 channels");
}

TEST_CASE(
    "a layer that starts as the identity passes its input on, and has random filters beside") {
  const Tensor x = Random({1}).normal_tensor({1, 4, 4, 3});
  const Variable y = Conv2d(3, 5, 3, {.padding = 1, .init = Init::Identity})(x);
  CHECK(near(slice(y, 3, 0, 3).value(), x.to_vector<double>()));
  CHECK(sum(square(slice(y, 3, 3, 2))).item() > 0.1);
}

TEST_CASE("Nesterov's momentum is PyTorch's, and a group can have a momentum of its own") {
  for (const Device device : devices()) {
    const Variable first(Tensor::zeros({1}, device), true);
    const Variable second(Tensor::zeros({1}, device), true);
    Optimizer optimizer =
        sgd({first, second}, {.learning_rate = 1, .momentum = 0.5F, .nesterov = true});
    optimizer.add_group({second}, {.momentum = 0.25F});
    for (int step = 0; step < 2; ++step) {
      sum(first + second).backward();
      optimizer.step();
    }
    CHECK(near(first.value(), {-1.5 - 1.75}));
    CHECK(near(second.value(), {-1.25 - 1.3125}));
  }
}

TEST_CASE("Muon can hold the filters' norm, and then steps by about its rate") {
  for (const Device device : devices()) {
    const Variable filters(Tensor::from<float>({5, 0, 0, 5}, {2, 1, 1, 2}).to(device), true);
    Optimizer optimizer =
        sgd({filters}, {.learning_rate = 0.1, .momentum = 0.6F, .nesterov = true});
    optimizer.orthogonalise_filters({.holds_norm = true});
    sum(filters * Tensor::from<float>({0, 30, -1, 0}, {2, 1, 1, 2}).to(device)).backward();
    optimizer.step();
    CHECK(near(filters.value(), {1, -0.1, 0.1, 1}, 0.032));
  }
}

/// Images of one row, whose pixels are their own positions.
Samples ramps(int count, int width) {
  Image ramp(1, width, 1);
  for (int column = 0; column < width; ++column) *ramp.at(0, column) = column;
  return Samples(count, {0, {}, std::make_shared<Image>(ramp)});
}

Preprocessing unscaled(int width) {
  return {.size = {1, width}, .mean = {0}, .deviation = {1.0F / 255}};
}

TEST_CASE("an alternating flip shows both forms of each image in any two epochs") {
  const Samples samples = ramps(40, 2);
  const auto mirrored_in = [&](int64_t epoch) {
    const LoaderOptions options{40, false, Augmentation::parse({"flip=alternate"}), 3, epoch};
    return slice(Loader(samples, unscaled(2), options).next().value_or(Batch()).images, 2, 0, 1);
  };
  for (const int64_t epoch : {1, 2})
    CHECK(near((mirrored_in(epoch) + mirrored_in(epoch + 1)).value(), std::vector<double>(40, 1)));
  CHECK(std::abs(sum(mirrored_in(1)).item() - 20) < 12);
}

TEST_CASE("translation moves by whole pixels and reflects the edges, on every device") {
  const Samples samples = ramps(60, 4);
  LoaderOptions options{60, false, Augmentation::parse({"translate"})};
  const Tensor images = Loader(samples, unscaled(4), options).next().value_or(Batch()).images;
  std::set<Floats> seen;
  for (int64_t i = 0; i < 60; ++i) seen.insert(images.rows(i, 1).to_vector());
  CHECK(seen ==
        std::set<Floats>{{2, 1, 0, 1}, {1, 0, 1, 2}, {0, 1, 2, 3}, {1, 2, 3, 2}, {2, 3, 2, 1}});

  options.images_are_resident = true;
  const Batch plan = Loader(samples, unscaled(4), options).next().value_or(Batch());
  for (const Device device : devices()) {
    const ResidentImages resident(samples, unscaled(4), device);
    CHECK(
        near(resident.gather(plan.picks.to(device), plan.warps.to(device), /*reflects_edges=*/true),
             images.to_vector<double>()));
  }
  CHECK_FAILS(Augmentation::parse({"translate=1.5"}), "a whole number");
}

TEST_CASE("six views are the image, its two diagonal moves, and the mirror image of each") {
  Lambda first_pixel([](const Variable& x) { return flatten(slice(slice(x, 1, 0, 1), 2, 0, 1)); });
  const Tensor image = Tensor::from<float>({1, 2, 4, 8, 16, 32, 64, 128, 256}, {1, 3, 3, 1});
  CHECK(logits_over_views(first_pixel, image, 1).item() == 1);
  CHECK(logits_over_views(first_pixel, image, 2).item() == 2.5);
  CHECK(logits_over_views(first_pixel, image, 6).item() ==
        (1 + 4) / 4.0 + (16 + 16 + 16 + 16) / 8.0);
  CHECK_FAILS(logits_over_views(first_pixel, image, 3), "1, 2 or 6");
}

struct StripesRun {
  StripesRun() {
    Random random({1});
    for (int i = 0; i < 120; ++i) {
      (i < 96 ? data.train : data.valid)
          .push_back({i % 3, {}, std::make_shared<Image>(striped_image(i % 3, 12, random))});
    }
  }

  EpochResult train(Module& network, int64_t steps,
                    const std::function<void(const EpochResult&)>& after_epoch = nullptr) const {
    const Recipe recipe = with_airbench_defaults({}, std::ssize(data.train));
    Optimizer optimizer = recipe.make_optimizer(network.parameters());
    return fit(network, optimizer, data,
               {.size = 12, .mean = {0.5F, 0.5F, 0.5F}, .deviation = {0.25F, 0.25F, 0.25F}},
               {steps, recipe.make_schedule(steps), recipe.batch(),
                Augmentation::parse({"translate=1"}), 0.2F, 0, after_epoch});
  }

  Dataset data{.classes = {"across", "down", "plain"}};
};

TEST_CASE("airbench learns, and its whitening is measured first and frozen after three epochs") {
  seed_modules(1);
  Sequential network = airbench({.classes = 3});
  auto& whitening = dynamic_cast<Whitening&>(network.part(0));
  std::vector<Floats> biases;
  const EpochResult last = StripesRun().train(network, 24, [&](const EpochResult&) {
    biases.push_back(whitening.bias.value().to_vector());
  });
  CHECK(whitening.is_measured());
  CHECK(biases[1] != biases[2]);
  CHECK(biases[2] == biases[7]);
  CHECK(last.valid.value_or(Score()).top(1) > 0.9);
}

TEST_CASE("every device takes that recipe's steps as the CPU does, replayed or not") {
  const auto filters_after = [](Device device) {
    seed_modules(1);
    Sequential network(Whitening(3), Conv2d(24, 4, 1), BatchNorm(4), GlobalAvgPool(), Dense(4, 3));
    network.to(device);
    StripesRun run;
    run.data.valid.clear();
    run.train(network, 3);
    return network.state_dict().at("1.weight");
  };
  const std::vector<double> expected = filters_after(Device::Cpu).to_vector<double>();
  for (const Device device : devices()) {
    const Tensor replayed = filters_after(device);
    CHECK(near(replayed, expected, 1e-2));
    set_replay(false);
    CHECK(filters_after(device).to_vector() == replayed.to_vector());
    set_replay(true);
  }
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
