// How much of a picture a classifier sees.
#include "data/images/drawing.h"
#include "models/classifiers/imagenet.h"
#include "models/dog_app.h"
#include "tests/command.h"
#include "tests/dog_fixtures.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("framing");

/// 16x64 noise, whose left end is bright in the second class.
void write_strips(const TempFolder& folder) {
  Random random({1});
  for (int i = 0; i < 80; ++i) {
    Image strip = crop(striped_image(2, 64, random), {0, 0, 16, 64});
    if (i % 2 == 1) fill_box(strip, {0, 0, 16, 8}, {250, 250, 250});
    save_image(folder / fmt::format("data/{}/{}/{}.png", i < 48 ? "train" : "test", i % 2, i),
               strip);
  }
}

TEST_CASE("a class that shows at one end of a strip is learnt, and the model records how") {
  const TempFolder folder;
  write_strips(folder);
  write_striped_classes(folder / "source", 12, 16, 1);
  run_fovea(folder, "train --data source --steps 40 --batch 8 --framing crop --out base --json")
      .result();
  const auto train = [&](const std::string& options) {
    remove_all(folder / "run");
    return run_fovea(folder, "train --data data --batch 8 --out run --json " + options)
        .result()["top1"]
        .get<double>();
  };
  const auto saved = [&] { return load_classifier(folder / "run").preprocessing; };
  for (const char* options : {"--steps 40", "--model base --freeze-backbone"}) {
    CHECK(train(options) == 1);
    CHECK(saved().framing == Framing::Stretch);
  }
  CHECK(train("--steps 40 --image-size 8x32") == 1);
  CHECK(saved().batch_shape(1) == Shape{1, 8, 32, 3});
  CHECK(run_fovea(folder, "eval run --data data --json").result()["top1"] == 1);
  CHECK(run_fovea(folder, "profile run --steps 1 --batch 2 --json").result()["image_size"] ==
        nlohmann::json{8, 32});
  CHECK(train("--steps 40 --image-size 16 --framing crop") < 0.8);
  CHECK(saved().framing == Framing::Crop);
}

TEST_CASE("--image-size takes a side, or a height and a width") {
  const TempFolder folder;
  CHECK(run_fovea(folder, "summary cnn9 --image-size 16x64 --json").result()["input"] ==
        nlohmann::json{1, 16, 64, 3});
  for (const std::string size : {"0", "16x", "16x0", "4x4x4", "1.5", "-3"})
    CHECK(run_fovea(folder, "summary cnn9 --image-size=" + size).status == 2);
}

TEST_CASE("a published model's centre crop gives way where it would lose most of the picture") {
  const auto sees_the_end = [](Framing framing, int64_t width) {
    const Image seen = Preprocessing{.size = 16, .framing = framing}.fit(
        with_squares({16, width}, {{0, 0, 16, 4}}));
    return *seen.at(8, 0) < 128;
  };
  CHECK_FALSE(sees_the_end(Framing::Auto, 24));
  CHECK(sees_the_end(Framing::Auto, 48));
  CHECK_FALSE(sees_the_end(Framing::Crop, 48));
  CHECK(load_classifier(stored_file("model-v1.safetensors")).preprocessing.framing ==
        Framing::Crop);
}

/// It takes anything dark for a beagle, and else sees a tench.
Classifier detector_of_dark_things() {
  Classifier model(*find_architecture("dog-cnn"), imagenet_classes(),
                   {.size = 32, .mean = {0.5, 0.5, 0.5}});
  NamedTensors state = model.network.state_dict();
  for (auto& [name, tensor] : state) {
    const bool is_first_layer = tensor.rank() == 4 && tensor.dim(1) == 3;
    const float weight = is_first_layer ? -1 : 1;
    std::ranges::fill(tensor.mutable_values(), tensor.rank() < 4 ? 0 : weight);
  }
  state.at("fc.bias").mutable_values()[0] = 10;
  state.at("fc.weight").mutable_values()[size_t{162} * 64] = 1;
  model.network.load_state_dict(state);
  return model;
}

TEST_CASE("a dog at the edge of a landscape is found") {
  const TempFolder folder;
  write_file(folder / "squares.xml", {square_cascade()});
  DogApp app(detector_of_dark_things(), load_cascade(folder / "squares.xml"));
  CHECK(app.look_at(with_squares({100, 190}, {}), 1).subject == Subject::Neither);
  for (const int64_t left : {5, 155}) {
    const Sighting sighting = app.look_at(with_squares({100, 190}, {{30, left, 30, 30}}), 1);
    REQUIRE(sighting.subject == Subject::Dog);
    CHECK(sighting.breeds.front().index == 162);
  }
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
