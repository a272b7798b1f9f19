#include "data/images/drawing.h"
#include "data/images/lettering.h"
#include "models/classifiers/imagenet.h"
#include "models/dog_app.h"
#include "models/dog_app/viola_jones.h"
#include "models/model_file.h"
#include "nn/layers.h"
#include "tests/command.h"
#include "tests/dog_fixtures.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("dogs");

/// Whether a detection is the square with its margin, to within a fifth of its side.
bool frames(const Box& found, const Box& square) {
  const auto close = [&](int64_t a, int64_t b) { return std::abs(a - b) <= square.width * 2 / 5; };
  return close(found.top, square.top - square.height / 2) &&
         close(found.left, square.left - square.width / 2) && close(found.width, 2 * square.width);
}

TEST_CASE("the detector finds its pattern at any scale, largest first") {
  const TempFolder folder;
  write_file(folder / "squares.xml", {square_cascade()});
  const Cascade cascade = load_cascade(folder / "squares.xml");
  const Box small{30, 40, 20, 20};
  const Box large{90, 180, 60, 60};
  for (const int64_t most_pixels : {1'000'000, 30'000}) {
    const std::vector<Box> found =
        detect(cascade, with_squares({200, 300}, {small, large}), {.most_pixels = most_pixels});
    REQUIRE(found.size() == 2);
    CHECK(frames(found[0], large));
    CHECK(frames(found[1], small));
  }
  CHECK(detect(cascade, with_squares({50, 50}, {})).empty());
  CHECK(detect(cascade, Image(1, 500, 3)).empty());
}

TEST_CASE("a box needs neighbours, and must not lie in a stronger one") {
  std::vector<Box> boxes{{10, 10, 40, 40}, {12, 10, 40, 40}, {10, 14, 40, 40}};
  CHECK(merge_neighbours(boxes, 3).empty());
  boxes.push_back({16, 14, 44, 44});
  CHECK(merge_neighbours(boxes, 3) == std::vector<Box>{{12, 12, 41, 41}});
  boxes.insert(boxes.end(), 5, {0, 0, 100, 100});
  CHECK(merge_neighbours(boxes, 3) == std::vector<Box>{{0, 0, 100, 100}});
}

TEST_CASE("a cascade that cannot be used is refused") {
  const TempFolder folder;
  const auto load = [&](const std::string& text) {
    write_file(folder / "bad.xml", {text});
    load_cascade(folder / "bad.xml");
  };
  CHECK_FAILS(load(""), "bad.xml: it is not XML");
  CHECK_FAILS(load("<a/>"), "not one of OpenCV's Haar cascades");
  CHECK_FAILS(load(square_cascade("0 9 12 4")), "outside the window");
  CHECK_FAILS(load(square_cascade("0 9 12")), "a rectangle is not 5 numbers");
}

bool has_face_cascade() { return error_of(find_face_cascade) == "no error"; }

/// Light skin, with dark hair, brows, eyes and mouth, blurred.
Image drawn_face() {
  Image face = with_squares({40, 40}, {{4, 8, 5, 24}});
  fill_box(face, {9, 8, 26, 24}, {170, 170, 170});
  for (const int64_t left : {12, 22}) fill_box(face, {16, left, 3, 6}, {50, 50, 50});
  fill_box(face, {24, 18, 1, 4}, {100, 100, 100});
  fill_box(face, {28, 16, 2, 8}, {80, 80, 80});
  return resize(face, 160, Filter::Bilinear);
}

TEST_CASE("OpenCV's cascade finds a drawn face" * doctest::test_suite("needs_face_cascade") *
          doctest::skip(!has_face_cascade())) {
  const Cascade cascade = load_cascade(find_face_cascade());
  CHECK(cascade.stages.size() == 22);
  const std::vector<Box> faces = detect(cascade, drawn_face());
  REQUIRE(faces.size() == 1);
  CHECK(std::abs(faces[0].left + faces[0].width / 2 - 80) < 8);
  CHECK(detect(cascade, with_squares({160, 160}, {{40, 40, 60, 60}})).empty());
}

TEST_CASE("dogs tells dogs, humans and other things apart, and draws them") {
  const TempFolder folder;
  write_file(folder / "squares.xml", {square_cascade()});
  save_constant_model(folder / "sees-dog", imagenet_classes(), {{268, 30}, {269, 29}, {151, 20}});
  save_constant_model(folder / "sees-wolf", imagenet_classes(), {{269, 30}, {162, 20}});
  save_constant_model(folder / "mine", {"001.Affenpinscher", "002.Afghan_hound"}, {{1, 5}});
  const Image two = with_squares({200, 300}, {{30, 40, 20, 20}, {90, 180, 60, 60}});
  save_image(folder / "in/two.png", two);
  save_image(folder / "in/none.png", with_squares({40, 40}, {}));
  const auto dogs = [&](const std::string& arguments) {
    return run_fovea(folder, "dogs --cascade squares.xml --json " + arguments);
  };

  const auto dog = dogs("in/two.png --detector sees-dog").result();
  CHECK(dog["kind"] == "dog");
  CHECK(dog["predictions"][0]["label"] == "Mexican hairless");
  CHECK(dog["predictions"][0]["probability"] > 0.99);
  CHECK(dog["predictions"][1]["index"] == 151);
  CHECK(dogs("in/two.png --detector sees-dog --model mine").result()["predictions"][0]["label"] ==
        "Afghan hound");

  const auto lines = dogs("in --detector sees-wolf --out drawn").objects();
  REQUIRE(lines.size() == 2);
  CHECK(lines[0]["kind"] == "neither");
  CHECK(lines[0]["predictions"].empty());
  CHECK(lines[1]["kind"] == "human");
  CHECK(lines[1]["faces"].size() == 2);
  CHECK(lines[1]["faces"][1]["predictions"][0]["label"] == "beagle");
  const Image drawn = load_image(folder / "drawn/two.png");
  const uint8_t* corner = drawn.at(lines[1]["faces"][0]["top"], lines[1]["faces"][0]["left"]);
  CHECK(corner[1] > corner[0]);

  CHECK_CONTAINS(dogs("in --detector sees-wolf --out in/../in").err, "would overwrite");
  CHECK(load_image(folder / "in/two.png") == two);
  CHECK_CONTAINS(dogs("in --detector mine").err, "ImageNet's classes");
}

/// To it, red is a beagle, green a Samoyed, and anything grey a tench. Its cells have 8 pixels.
Classifier detector_of_colours() {
  Sequential network(AvgPool({.window = 8}), GlobalAvgPool());
  Dense& head = network.add(Dense(3, 1000));
  head.weight = Tensor::zeros({1000, 3});
  head.bias = Tensor::zeros({1000});
  Tensor weight = head.weight.value();
  Tensor bias = head.bias.value();
  std::ranges::copy(Floats{60, 0, -60}, weight.mutable_values().begin() + ptrdiff_t{3} * 162);
  std::ranges::copy(Floats{0, 60, -60}, weight.mutable_values().begin() + ptrdiff_t{3} * 258);
  bias.mutable_values()[0] = 10;
  return {"colours", std::move(network), imagenet_classes(), {.size = 64}};
}

TEST_CASE("each dog gets a box and a breed, and a person beside them gets a face") {
  const TempFolder folder;
  write_file(folder / "squares.xml", {square_cascade()});
  DogApp app(detector_of_colours(), load_cascade(folder / "squares.xml"));
  // The first two touch. The third has the first's breed.
  const std::vector<Box> dogs{{8, 8, 80, 64}, {16, 72, 64, 56}, {32, 176, 48, 48}};
  Image photo = with_squares({96, 320}, {{30, 270, 20, 20}});
  for (size_t i = 0; i < dogs.size(); ++i)
    fill_box(photo, dogs[i], i == 1 ? Colour{90, 250, 90} : Colour{250, 90, 90});
  const Sighting sighting = app.look_at(photo, 1);
  CHECK(sighting.subject == Subject::Dog);
  REQUIRE(sighting.dogs.size() == 3);
  for (size_t i = 0; i < dogs.size(); ++i) {
    CHECK(sighting.dogs[i].box == dogs[i]);
    CHECK(sighting.dogs[i].breeds.front().index == (i == 1 ? 258 : 162));
  }
  REQUIRE(sighting.faces.size() == 1);
  CHECK(sighting.faces.front().box.left > 240);
}

bool has_font() { return exists(Path("/usr/share/fonts/truetype/dejavu/DejaVuSans.ttf")); }

TEST_CASE("labels have the letters of any script, and keep off each other" *
          doctest::skip(!has_font())) {
  const std::vector<std::string> words{"?????", "Spitz", "Шпитц",
                                       "Σπιτς", "Špïťż", "\uE000\uE000\uE000\uE000\uE000"};
  for (size_t i = 0; i < words.size(); ++i) {
    CHECK(std::ranges::max(lettering(words[i], 20).pixels) > 200);
    for (size_t other = 0; other < i; ++other)
      CHECK(lettering(words[i], 20) != lettering(words[other], 20));
  }
  CHECK(lettering("e\u0301", 20) == lettering("\u00e9", 20));
  Image picture = with_squares({60, 80}, {});
  const Box first = draw_caption(picture, "a label that is too long", 50, 70, 2, {0, 0, 0});
  CHECK(first.bottom() <= 60);
  CHECK_FALSE(draw_caption(picture, "another", 50, 0, 1, {0, 0, 0}, {first}).overlaps(first));
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
