#include "tests/task_data.h"

#include "data/images/drawing.h"

namespace fovea::test {
namespace {

Image noise_around(Colour colour, int64_t side, Random& random) {
  Image image(side, side, 3);
  for (size_t i = 0; i < image.pixels.size(); ++i)
    image.pixels[i] = static_cast<uint8_t>(colour[i % 3] + random.integer(0, 50));
  return image;
}

}  // namespace

void write_tinted_images(const Path& folder, int count, uint64_t seed) {
  create_directories(folder);
  Random random({seed});
  std::string table = "file,tags\n";
  for (int i = 0; i < count; ++i) {
    Colour colour{};
    table += fmt::format("{}.png,", i);
    for (int c = 0; const char* name : {"red ", "green ", "blue "}) {
      const bool is_there = (i >> c & 1) == 1;
      colour[c++] = is_there ? 150 : 0;
      if (is_there) table += name;
    }
    table += "\n";
    save_image(folder / fmt::format("{}.png", i), noise_around(colour, 8, random));
  }
  write_file(folder / "labels.csv", {table});
}

void write_priced_images(const Path& folder, int count, uint64_t seed) {
  create_directories(folder);
  Random random({seed});
  std::string table = "file,price\n";
  for (int i = 0; i < count; ++i) {
    const auto level = static_cast<uint8_t>(random.integer(0, 200));
    table += fmt::format("{}.png,{}\n", i, 1000 + 5 * level);
    save_image(folder / fmt::format("{}.png", i), noise_around({level, level, level}, 8, random));
  }
  write_file(folder / "labels.csv", {table});
}

void write_squares_and_masks(const Path& folder, int count, uint64_t seed) {
  for (const char* part : {"images", "masks"}) create_directories(folder / part);
  Random random({seed});
  for (int i = 0; i < count; ++i) {
    Image image = noise_around({60, 60, 60}, 16, random);
    Image mask(16, 16, 1);
    for (const uint8_t label : {1, 2}) {
      const Box square{random.integer(0, 10), random.integer(0, 10), 6, 6};
      fill_box(image, square, label == 1 ? Colour{220, 60, 60} : Colour{60, 60, 220});
      for (int64_t row = square.top; row < square.bottom(); ++row)
        std::fill_n(mask.at(row, square.left), square.width, label);
    }
    std::fill_n(mask.at(0, 0), mask.width, 255);
    save_image(folder / fmt::format("images/{}.png", i), image);
    save_image(folder / fmt::format("masks/{}.png", i), mask);
  }
}

void write_task_data(const std::string& task, const Path& folder, int count, uint64_t seed) {
  if (task == "segmentation") return write_squares_and_masks(folder, count, seed);
  (task == "regression" ? write_priced_images : write_tinted_images)(folder, count, seed);
}

}  // namespace fovea::test
