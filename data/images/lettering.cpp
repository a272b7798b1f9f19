#include "data/images/lettering.h"

#include <stb_truetype.h>
#include <utf8proc.h>

#include <algorithm>
#include <cmath>
#include <list>

#include "data/support/text.h"
#include "tensor/error.h"

namespace fovea {
namespace {

/// DejaVu Sans has Latin, Greek, Cyrillic, Hebrew and Arabic. The later ones add other scripts.
std::vector<Path> font_files() {
  return {environment("FOVEA_FONT"),
          "/usr/share/fonts/truetype/dejavu/DejaVuSans.ttf",
          "/usr/share/fonts/dejavu-sans-fonts/DejaVuSans.ttf",
          "/usr/share/fonts/TTF/DejaVuSans.ttf",
          environment("CONDA_PREFIX") + "/fonts/DejaVuSansMono.ttf",
          "/usr/share/fonts/opentype/noto/NotoSansCJK-Regular.ttc",
          "/usr/share/fonts/truetype/droid/DroidSansFallbackFull.ttf",
          "/System/Library/Fonts/Supplemental/Arial Unicode.ttf"};
}

struct Font {
  explicit Font(const Path& file) : bytes(read_file(file)) {
    constexpr size_t kSmallestFont = 256;
    const auto* data = reinterpret_cast<const unsigned char*>(bytes.data());
    const int offset = bytes.size() < kSmallestFont ? -1 : stbtt_GetFontOffsetForIndex(data, 0);
    if (offset < 0 || stbtt_InitFont(&info, data, offset) == 0)
      fail("{} is not a TrueType font", file.string());
  }

  std::string bytes;
  stbtt_fontinfo info = {};
};

const std::list<Font>& fonts() {
  static const std::list<Font> all = [] {
    std::list<Font> found;
    if (const Path named = font_files().front(); !named.empty() && !exists(named))
      fail("FOVEA_FONT names {}, and there is no such file", named.string());
    for (const Path& file : font_files()) {
      if (is_regular_file(file)) found.emplace_back(file);
    }
    if (found.empty())
      warn(
          "pictures get no labels, as there is no font: install DejaVu Sans, or name a .ttf file "
          "in FOVEA_FONT");
    return found;
  }();
  return all;
}

std::u32string characters_of(const std::string& text) {
  const std::string clean = usual_spelling(printable(text));
  std::u32string characters;
  const auto* next = reinterpret_cast<const utf8proc_uint8_t*>(clean.c_str());
  while (*next != 0) {
    utf8proc_int32_t character = 0;
    next += std::max<utf8proc_ssize_t>(1, utf8proc_iterate(next, -1, &character));
    characters += character < 0 ? U'\uFFFD' : static_cast<char32_t>(character);
  }
  return in_visual_order(characters);
}

struct Glyph {
  const stbtt_fontinfo* font;
  int index;
  float scale;
  float left;
};

/// Each character comes from the first font that has it. Returns the line's width too.
std::pair<std::vector<Glyph>, float> laid_out(const std::u32string& characters, float size) {
  std::vector<Glyph> glyphs;
  float left = 0;
  for (const char32_t character : characters) {
    const auto index_in = [&](const Font& font) {
      return stbtt_FindGlyphIndex(&font.info, static_cast<int>(character));
    };
    const auto having = std::ranges::find_if(fonts(), index_in);
    const Font& font = having != fonts().end() ? *having : fonts().front();
    Glyph glyph{&font.info, index_in(font), stbtt_ScaleForMappingEmToPixels(&font.info, size),
                left};
    if (!glyphs.empty() && glyphs.back().font == glyph.font)
      glyph.left += glyph.scale * static_cast<float>(stbtt_GetGlyphKernAdvance(
                                      glyph.font, glyphs.back().index, glyph.index));
    int advance = 0;
    stbtt_GetGlyphHMetrics(glyph.font, glyph.index, &advance, nullptr);
    left = glyph.left + glyph.scale * static_cast<float>(advance);
    glyphs.push_back(glyph);
  }
  return {glyphs, left};
}

void add_ink(Image& line, const Glyph& glyph, int64_t baseline) {
  const float whole = std::floor(glyph.left);
  int width = 0;
  int height = 0;
  int left = 0;
  int top = 0;
  unsigned char* ink =
      stbtt_GetGlyphBitmapSubpixel(glyph.font, glyph.scale, glyph.scale, glyph.left - whole, 0,
                                   glyph.index, &width, &height, &left, &top);
  const Box box{baseline + top, static_cast<int64_t>(whole) + left, height, width};
  const Box inside = clipped(box, line);
  for (int64_t row = inside.top; row < inside.bottom(); ++row) {
    for (int64_t column = inside.left; column < inside.right(); ++column)
      *line.at(row, column) =
          std::max(*line.at(row, column), ink[(row - box.top) * width + column - box.left]);
  }
  stbtt_FreeBitmap(ink, nullptr);
}

}  // namespace

Image lettering(const std::string& text, int64_t height) {
  // The rest of the height is for accents and descenders.
  const auto [glyphs, width] =
      laid_out(fonts().empty() ? U"" : characters_of(text), 0.8F * static_cast<float>(height));
  Image line(height, static_cast<int64_t>(width) + 1, 1);
  std::ranges::fill(line.pixels, 0);
  for (const Glyph& glyph : glyphs) add_ink(line, glyph, /*baseline=*/height - height * 2 / 9);
  return line;
}

}  // namespace fovea
