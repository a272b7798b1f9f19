#include "data/images/drawing.h"

#include <algorithm>

#include "data/images/lettering.h"

namespace fovea {
namespace {

constexpr int64_t kMargin = 2;

/// The nearest free place above or below, or else where it is.
Box moved_off(const Box& box, const std::vector<Box>& taken, int64_t image_height) {
  for (int64_t step = 0; step < 2 * image_height; ++step) {
    Box moved = box;
    moved.top += step % 2 == 0 ? step / 2 : -step / 2;
    const auto is_in_the_way = [&](const Box& other) { return moved.overlaps(other); };
    if (moved.top >= 0 && moved.bottom() <= image_height &&
        std::ranges::none_of(taken, is_in_the_way))
      return moved;
  }
  return box;
}

}  // namespace

void fill_box(Image& image, const Box& box, Colour colour) {
  const Box inside = clipped(box, image);
  for (int64_t row = inside.top; row < inside.bottom(); ++row) {
    for (int64_t column = inside.left; column < inside.right(); ++column) {
      std::ranges::copy(colour, image.at(row, column));
    }
  }
}

void outline_box(Image& image, const Box& box, int64_t thickness, Colour colour) {
  fill_box(image, {box.top, box.left, thickness, box.width}, colour);
  fill_box(image, {box.bottom() - thickness, box.left, thickness, box.width}, colour);
  fill_box(image, {box.top, box.left, box.height, thickness}, colour);
  fill_box(image, {box.top, box.right() - thickness, box.height, thickness}, colour);
}

Box draw_caption(Image& image, const std::string& text, int64_t top, int64_t left, int64_t scale,
                 Colour plate, const std::vector<Box>& taken) {
  constexpr int64_t kLeastHeight = 10;
  const int64_t margin = kMargin * scale;
  Image ink = lettering(text, kCaptionHeight * scale);
  if (const int64_t room = image.width - 2 * margin; ink.width > room)
    ink = lettering(text, std::max(kLeastHeight, ink.height * room / ink.width));
  Box box{0, 0, ink.height, ink.width + 2 * margin};
  box.top = std::max<int64_t>(0, std::min(top, image.height - box.height));
  box.left = std::max<int64_t>(0, std::min(left, image.width - box.width));
  box = moved_off(box, taken, image.height);
  fill_box(image, box, plate);
  const Box written = clipped({box.top, box.left + margin, ink.height, ink.width}, image);
  for (int64_t row = 0; row < written.height; ++row) {
    for (int64_t column = 0; column < written.width; ++column) {
      uint8_t* pixel = image.at(written.top + row, written.left + column);
      for (int c = 0; c < 3; ++c) pixel[c] += (255 - pixel[c]) * *ink.at(row, column) / 255;
    }
  }
  return box;
}

Image side_by_side(const std::vector<std::pair<std::string, Image>>& panels) {
  constexpr Colour kGround{40, 40, 40};
  const Image& first = panels.front().second;
  const int64_t scale = std::max<int64_t>(1, first.width / 200);
  const int64_t heading = kCaptionHeight * scale;
  const int64_t gap = kMargin * scale;
  const int64_t count = std::ssize(panels);
  Image sheet(heading + first.height, count * (first.width + gap) - gap, 3);
  fill_box(sheet, {0, 0, sheet.height, sheet.width}, kGround);
  for (int64_t i = 0; i < count; ++i) {
    const auto& [label, image] = panels[i];
    const int64_t left = i * (first.width + gap);
    draw_caption(sheet, label, 0, left, scale, kGround);
    for (int64_t row = 0; row < image.height; ++row)
      std::copy_n(image.at(row, 0), 3 * image.width, sheet.at(heading + row, left));
  }
  return sheet;
}

}  // namespace fovea
