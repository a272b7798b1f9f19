#include "data/loading/resident_images.h"
#include "experiments/fit.h"
#include "kernels/copy/copy.h"
#include "kernels/runtime/checker.h"
#include "nn/layers.h"
#include "tensor/memory/recording.h"
#include "tensor/memory/side_by_side.h"
#include "tests/cards.h"
#include "tests/support.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("replay");

std::vector<Device> gpus() {
  std::vector<Device> all = devices();
  std::erase(all, Device::Cpu);
  return all;
}

Dataset stripes(int count) {
  Random random({1});
  Dataset data;
  for (int i = 0; i < count; ++i)
    data.train.push_back({i % 3, {}, std::make_shared<Image>(striped_image(i % 3, 6, random))});
  data.valid = Samples(data.train.begin(), data.train.begin() + 2);
  return data;
}

/// Every loss and weight of a run with all that changes from step to step: data, augmentation,
/// dropout, the rate, Adam's count, and a last batch of another size.
Floats trained(Device device, bool replays, bool on_features) {
  set_replay(replays);
  seed_modules(1);
  Sequential network{Conv2d(3, 8, 3), BatchNorm(8),    PRelu(),       Conv2d(8, 8, 1),
                     MaxPool(),       GlobalAvgPool(), Dropout(0.3F), Dense(8, 3)};
  network.to(device);
  Dataset data = stripes(17);
  for (Samples* split : {&data.train, &data.valid}) {
    for (Sample& sample : *split)
      sample.features =
          on_features ? Random({sample.image->pixels[0]}).normal_tensor({1, 8}) : Tensor();
  }
  Optimizer optimizer = adam(network.parameters());
  Floats all;
  const auto note = [&](const EpochResult& epoch) {
    all.insert(all.end(), {static_cast<float>(epoch.train.loss()),
                           static_cast<float>(epoch.valid.value_or(Score()).loss())});
  };
  fit(on_features ? network.part(7) : network, optimizer, data, {.size = 6},
      {.steps = 11,
       .schedule = cosine_schedule(0.01, 11),
       .batch_size = 3,
       .augmentation = {true, 0.2, 0.1, 10},
       .after_epoch = note});
  for (const auto& [name, tensor] : network.state_dict())
    std::ranges::copy(tensor.to_vector(), std::back_inserter(all));
  set_replay(true);
  return all;
}

TEST_CASE("replay equals eager, bit for bit") {
  for (const Device device : gpus()) {
    for (const Precision precision :
         {Precision::Fp32, Precision::Tf32, Precision::Bf16, Precision::Fp16}) {
      const Imitating imitating("sm_80", precision);
      CHECK(trained(device, true, false) == trained(device, false, false));
    }
    const Floats copied_ahead = trained(device, true, true);
    CHECK(copied_ahead == trained(device, false, true));
    const Shape shape{std::ssize(copied_ahead)};
    CHECK(kernels::relative_error(Tensor::from(copied_ahead, shape),
                                  Tensor::from(trained(Device::Cpu, false, true), shape)) < 1e-5);
  }
}

/// Replayed steps, with all that may change the weights between them, and with a second recording.
Floats interrupted(Device device, bool replays, bool clamps) {
  set_replay(replays);
  seed_modules(1);
  Sequential network{Conv2d(3, 8, 3), Conv2d(8, 8, 1), GlobalAvgPool(), Dense(8, 2)};
  network.to(device);
  const NamedTensors first_weights = network.state_dict();
  Optimizer optimizer = sgd(network.parameters(), {0.5});
  const Tensor images = Random({1}).normal_tensor({2, 4, 4, 3}).to(device);
  const auto step = [&] {
    optimizer.backward(mean(square(network(images) - 1)));
    optimizer.step();
    for (const Variable& parameter : clamps ? network.parameters() : std::vector<Variable>())
      kernels::broadcast(clamp(parameter.detach(), -0.2F, 0.2F).value(), {parameter.value()});
  };
  Tensor answer;
  Replayed training(device, step);
  Replayed inference(device, [&] { answer = network(images).value(); });
  Floats all;
  for (int turn = 0; turn < 9; ++turn) {
    if (turn == 4) step();
    if (turn == 6) network.load_state_dict(first_weights);
    training();
    if (turn % 2 == 0) inference();
    std::ranges::copy(answer.to_vector(), std::back_inserter(all));
  }
  set_replay(true);
  return all;
}

TEST_CASE("a replay never reads a stale copy of the weights") {
  for (const Device device : gpus()) {
    for (const Precision precision : {Precision::Tf32, Precision::Bf16}) {
      const Imitating imitating("sm_80", precision);
      for (const bool clamps : {false, true})
        CHECK(interrupted(device, true, clamps) == interrupted(device, false, clamps));
    }
  }
}

TEST_CASE("running out of memory in a recording frees nothing, which would ruin it") {
  Tensor::empty({1000}, Device::Emu);  // The cache now has a block that could be freed.
  CHECK_FAILS(Recording(Device::Emu, [] { Tensor::empty({int64_t{1} << 35}, Device::Emu); }),
              "or add --no-replay");
}

TEST_CASE("a replay runs no host code, so a value that is not in a tensor is frozen") {
  for (const Device device : gpus()) {
    const Tensor total = Tensor::zeros({}, device);
    const Tensor in_a_tensor = Tensor::zeros({}, device);
    int on_the_host = 0;
    Replayed step(device, [&] {
      kernels::broadcast(in_a_tensor, {total, true});
      kernels::broadcast({}, {total, true}, ++on_the_host);
    });
    for (const double value : {100, 200, 300, 400}) {
      kernels::fill(in_a_tensor, value);
      step();
    }
    CHECK(on_the_host == 2);
    CHECK(total.item() == 1000 + 1 + 2 + 2 + 2);
  }
}

TEST_CASE("a recording runs nothing, keeps its memory to itself, and marks what it writes") {
  for (const Device device : gpus()) {
    const Tensor result = Tensor::zeros({100}, device);
    Tensor input = Tensor::full({100}, 3, device);
    Recording recording(device, [&] { kernels::broadcast(square(input).value(), {result}); });
    CHECK(result.to_vector().back() == 0);

    input = {};
    const std::vector<Tensor> others{Tensor::full({100}, 5, device),
                                     Tensor::full({100}, 5, device)};
    const int64_t version = result.version();
    recording.replay();
    CHECK(result.to_vector().back() == 9);
    CHECK(result.version() > version);
    for (const Tensor& other : others) CHECK(other.to_vector().back() == 5);
  }
}

TEST_CASE(
    "work that is recorded side by side shares no memory, and both sides come before the rest") {
  for (const Device device : gpus()) {
    const Variable ones(Tensor::full({1000}, 1, device));
    std::array<const void*, 2> scratch{};
    std::array<Variable, 2> sides;
    const auto side = [&](int i) {
      const Variable twos = ones + ones;
      scratch[i] = twos.value().raw_data();
      sides[i] = sum(twos);
    };
    Variable total;
    Recording recording(device, [&] {
      side_by_side(device, [&] { side(0); }, [&] { side(1); });
      total = sides[0] + sides[1];
    });
    recording.replay();
    CHECK(scratch[0] != scratch[1]);
    CHECK(total.value().item() == 4000);
    sides = {};
    total = {};
  }
}

TEST_CASE("a step that needs the host cannot be recorded, and the device recovers") {
  for (const Device device : gpus()) {
    const Variable weight(Tensor::full({}, 2, device), true);
    CHECK_FAILS(Recording(device, [&] { weight.item(); }),
                "cannot copy a tensor to or from the host");
    CHECK_FAILS(Recording(device, [&] { Tensor::zeros({1}, device); }), "cannot copy");
    Optimizer optimizer = adam({weight});
    square(weight).backward();
    CHECK_FAILS(Recording(device, [&] { optimizer.step(); }), "run it once first");
    CHECK(square(weight).item() == 4);
  }
}

TEST_CASE(
    "images that are augmented on the device match the host's, but for its rounding to bytes") {
  const Dataset data = stripes(5);
  const Preprocessing preprocessing{
      .size = {6, 4}, .mean = {0.1F, 0.2F, 0.3F}, .deviation = {1, 2, 4}};
  LoaderOptions options{5, true, {true, 0.3, 0.2, 30}, 7, 2};
  const Batch expected = Loader(data.train, preprocessing, options).next().value_or(Batch());
  options.images_are_resident = true;
  const Batch plan = Loader(data.train, preprocessing, options).next().value_or(Batch());
  CHECK(plan.labels.to_vector() == expected.labels.to_vector());
  for (const Device device : devices()) {
    const Tensor images = ResidentImages(data.train, preprocessing, device)
                              .gather(plan.picks.to(device), plan.warps.to(device));
    CHECK(near(images, expected.images.to_vector<double>(), 0.501 / 255));
  }
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
