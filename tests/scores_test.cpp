// A score counts only images that the model has not seen, with classes that it knows.
#include <set>

#include "data/resize.h"
#include "experiments/studies/study.h"
#include "tests/command.h"
#include "tests/image_files.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("scores");

/// Smooth noise, which is another for each number.
Image picture(uint64_t number) {
  Random random({number});
  Image image = striped_image(2, 16, random);
  for (uint8_t& value : image.pixels) value *= 2;
  return resize(image, 64, Filter::Bicubic);
}

struct Fixture {
  /// The pictures from `first` on, in two classes that have nothing to do with them.
  void add(const std::string& place, int first, int count, const std::string& ending = ".png",
           int64_t side = 64) const {
    for (int i = first; i < first + count; ++i)
      save_image(folder / fmt::format("{}/{}/{}{}", place, i % 2, i, ending),
                 resize(picture(i), side, Filter::Bicubic));
  }
  nlohmann::json result(const std::string& arguments) const {
    return run_fovea(folder, arguments + " --json").result();
  }

  TempFolder folder;
};

std::set<int> numbers_in(const Samples& samples) {
  std::set<int> numbers;
  for (const Sample& sample : samples) numbers.insert(std::stoi(sample.file.filename()));
  return numbers;
}

bool share_a_picture(const Samples& first, const Samples& second) {
  return std::ranges::any_of(numbers_in(first),
                             [&](int number) { return numbers_in(second).contains(number); });
}

TEST_CASE_FIXTURE(Fixture, "copies stay on one side of a split, even if saved again or resized") {
  add("data", 0, 40);
  add("data", 0, 40, " copy.png");
  add("data", 0, 20, " again.jpg");
  add("data", 20, 20, " larger.png", 100);
  const auto trained = result("train --data data --steps 1 --valid-fraction 0.3 --out run");
  CHECK(trained["images"] == 12);
  CHECK(trained["left_out"] == 24);
  const Dataset split = open_dataset(folder / "run/split.csv");
  CHECK(split.train.size() + split.valid.size() == 120);
  CHECK_FALSE(share_a_picture(split.train, split.valid));

  const Dataset study = open_study_data({.out = folder / "study", .data = folder / "data"});
  CHECK(study.test.size() == 8);
  CHECK_FALSE(share_a_picture(study.train, study.test));
  CHECK_FALSE(share_a_picture(study.train, study.valid));
  CHECK_FALSE(share_a_picture(study.valid, study.test));
}

TEST_CASE_FIXTURE(Fixture, "a score leaves out, and counts, the images that were trained on") {
  add("data/train", 0, 20);
  add("data/test", 14, 10, " other name.png");
  add("data/test", 0, 2, ".jpg");
  for (const char* command : {"train --data data --steps 1 --out run", "eval run --data data",
                              "eval run --data data/test"}) {
    const auto scores = result(command);
    CHECK(scores["images"] == 4);
    CHECK(scores["left_out"] == 8);
  }
  CHECK_CONTAINS(run_fovea(folder, "eval run --data data/train").err,
                 "trained on all 20 of these images");
  CHECK(result("eval run --data data/train --all-images")["images"] == 20);

  // A model remembers what the one before it saw.
  add("more", 100, 10);
  result("train --model run --pretrained --data more --steps 1 --out next");
  CHECK(result("eval next --data data/test")["left_out"] == 8);

  // For a model that has no list, the data's own training split stands in.
  TensorFile unlisted = load_safetensors(folder / "run/model.safetensors");
  unlisted.metadata.erase("fovea.trained_on");
  save_safetensors(folder / "unlisted", unlisted);
  CHECK(result("eval unlisted --data data")["left_out"] == 8);
}

/// A dark square at a place of its own.
Image with_mark(Image image, int64_t side, uint64_t number) {
  Random random({number});
  const auto place = [&] {
    return static_cast<int64_t>(random.uniform(0, static_cast<double>(image.width - side)));
  };
  const int64_t top = place();
  const int64_t left = place();
  for (int64_t row = top; row < top + side; ++row)
    std::fill_n(image.at(row, left), side * image.channels, 0);
  return image;
}

TEST_CASE_FIXTURE(Fixture, "copies of plain shapes are found, at any input size, and remembered") {
  for (int i = 0; i < 16; ++i) {
    const Image shape = with_mark(flat_image(28, {255, 255, 255}), 5 + i, i);
    if (i < 12) save_image(folder / fmt::format("data/train/{}/{}.png", i % 2, i), shape);
    save_image(folder / fmt::format("data/test/{}/{}.jpg", i % 2, i), shape);
  }
  for (const char* command :
       {"train --data data --image-size 8x12 --steps 1 --out run", "eval run --data data/test",
        "train --model run --data data --image-size 16 --steps 1 --out next",
        "eval next --data data"})
    CHECK_MESSAGE(result(command)["left_out"] == 12, command);
  CHECK_CONTAINS(run_fovea(folder, "train --model run --data data --valid-fraction 0.2").err,
                 "trained on all of these training images, so none can be held out");
}

TEST_CASE_FIXTURE(Fixture, "one scene with a small mark in another place is no copy") {
  for (int i = 0; i < 24; ++i) {
    save_image(folder / fmt::format("data/{}/{}/{}.png", i < 12 ? "train" : "test", i % 2, i),
               with_mark(picture(i % 12), 4, i));
  }
  CHECK(result("train --data data --steps 1 --out run")["images"] == 12);
  CHECK(result("eval run --data data")["images"] == 12);
}

TEST_CASE_FIXTURE(Fixture, "a test split of nothing but copies gives way to validation") {
  add("data/train", 0, 20);
  add("data/test", 0, 6);
  const auto scores = result("train --data data --steps 1 --out run");
  CHECK(scores["split"] == "valid");
  CHECK(scores["left_out"] == 6);
}

TEST_CASE_FIXTURE(Fixture, "super-resolution is not judged on its training photos either") {
  add("data/train", 0, 4);
  add("data/test", 2, 3);
  const auto scores =
      result("train --model srresnet --crop 16 --batch 1 --data data --steps 1 --out run");
  CHECK(scores["images"] == 1);
  CHECK(scores["left_out"] == 2);
}

/// 4x4 images, whose test split begins with the training split again.
void write_idx(const TempFolder& folder, const std::string& name, uint32_t test_images) {
  for (const auto& [split, count] : {std::pair("train", 10U), {"t10k", test_images}}) {
    std::string images = big_endian(0x803) + big_endian(count) + big_endian(4) + big_endian(4);
    std::string labels = big_endian(0x801) + big_endian(count);
    for (uint32_t i = 0; i < count; ++i) {
      images += big_endian(i) + std::string(12, 'a');
      labels += static_cast<char>(i % 2);
    }
    write_file(folder / (name + "/" + split + "-images-idx3-ubyte"), {images});
    write_file(folder / (name + "/" + split + "-labels-idx1-ubyte"), {labels});
  }
}

TEST_CASE_FIXTURE(Fixture, "a benchmark keeps its official test set, and other arrays do not") {
  write_idx(folder, "benchmark", 10'000);
  write_idx(folder, "own", 30);
  CHECK(result("train --data benchmark --steps 1 --out run")["images"] == 10'000);
  CHECK(result("eval run --data benchmark")["images"] == 10'000);
  CHECK(result("train --data own --steps 1 --out other")["images"] == 20);
}

TEST_CASE_FIXTURE(Fixture, "IDX data is refused for a model whose classes are not its numbers") {
  write_idx(folder, "digits", 30);
  write_striped_classes(folder / "stripes", 2, 8, 1);
  result("train --data stripes --steps 1 --out named");
  for (const char* command : {"eval named --data digits", "train --model named --data digits"}) {
    const Outcome outcome = run_fovea(folder, command);
    CHECK(outcome.status == 1);
    CHECK_CONTAINS(outcome.err, "a class '0', which is not among the model's 3 classes");
  }
  add("numbered", 0, 4);
  result("train --data numbered --steps 1 --out numbers");
  CHECK(result("eval numbers --data digits")["images"] == 30);
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
