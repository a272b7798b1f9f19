#include "data/images/drawing.h"

#include <stb_easy_font.h>

#include <algorithm>
#include <cmath>

namespace fovea {
namespace {

constexpr int64_t kMargin = 2;

std::string printable(const std::string& text) {
  std::string ascii;
  for (const unsigned char byte : text) {
    const bool continues_a_character = (byte & 0xC0) == 0x80;
    if (!continues_a_character) ascii += byte >= ' ' && byte <= '~' ? static_cast<char>(byte) : '?';
  }
  return ascii;
}

/// The font's letters are made of horizontal and vertical strokes.
std::vector<Box> strokes_of(std::string ascii) {
  struct Corner {
    float x, y, z;
    uint8_t colour[4];
  };
  constexpr size_t kMostStrokesOfALetter = 16;
  std::vector<std::array<Corner, 4>> quads(ascii.size() * kMostStrokesOfALetter);
  stb_easy_font_spacing(0);
  quads.resize(stb_easy_font_print(0, 0, ascii.data(), nullptr, quads.data(),
                                   static_cast<int>(quads.size() * sizeof(quads[0]))));
  std::vector<Box> strokes;
  strokes.reserve(quads.size());
  for (const auto& quad : quads) {
    strokes.push_back({std::lround(quad[0].y), std::lround(quad[0].x),
                       std::lround(quad[2].y - quad[0].y), std::lround(quad[2].x - quad[0].x)});
  }
  return strokes;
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

Box caption_box(const std::string& text, int64_t scale) {
  std::string ascii = printable(text);

  return {0, 0, (stb_easy_font_height(ascii.data()) + kMargin) * scale,
          (stb_easy_font_width(ascii.data()) + 2 * kMargin) * scale};
}

void draw_caption(Image& image, const std::string& text, int64_t top, int64_t left, int64_t scale,
                  Colour plate) {
  while (scale > 1 && caption_box(text, scale).width > image.width) --scale;
  Box box = caption_box(text, scale);
  box.top = std::max<int64_t>(0, std::min(top, image.height - box.height));
  box.left = std::max<int64_t>(0, std::min(left, image.width - box.width));
  fill_box(image, box, plate);
  for (const Box& stroke : strokes_of(printable(text))) {
    fill_box(image,
             {box.top + (kMargin + stroke.top) * scale, box.left + (kMargin + stroke.left) * scale,
              stroke.height * scale, stroke.width * scale},
             {255, 255, 255});
  }
}

Image side_by_side(const std::vector<std::pair<std::string, Image>>& panels) {
  constexpr Colour kGround{40, 40, 40};
  const Image& first = panels.front().second;
  const int64_t scale = std::max<int64_t>(1, first.width / 200);
  const int64_t heading = caption_box("A", scale).height;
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
