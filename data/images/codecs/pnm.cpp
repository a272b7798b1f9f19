// PGM and PPM. stb_image misreads those whose white is not 255.
#include <limits>
#include <sstream>

#include "data/images/codecs/codecs.h"
#include "tensor/error.h"

namespace fovea::codecs {
namespace {

int next_number(std::istream& text) {
  while ((text >> std::ws).peek() == '#')
    text.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  int number = -1;
  return text >> number ? number : -1;
}

}  // namespace

Decoded decode_pnm(const File& file) {
  std::istringstream in(file.bytes);
  const char kind = static_cast<char>(in.ignore().get());
  const int width = next_number(in);
  const int height = next_number(in);
  const int white = next_number(in);
  if (white < 1 || white > 65535) fail("its header is damaged");
  check_size(height, width);
  in.ignore();

  const auto next_value = [&] {
    if (kind == '2' || kind == '3') return next_number(in);
    const int first = in.get();
    return white < 256 ? first : first * 256 + in.get();
  };
  Image image(height, width, kind == '2' || kind == '5' ? 1 : 3,
              white < 256 ? Depth::U8 : Depth::U16);
  for (int64_t i = 0; i < image.height * image.width * image.channels; ++i) {
    const int value = next_value();
    if (!in || value < 0 || value > white) fail("it is cut short or damaged");
    if (image.is_deep()) {
      image.values<uint16_t>()[i] = value;
    } else {
      image.pixels[i] = (255 * value + white / 2) / white;
    }
  }
  // Programs write 65535 for any 16-bit file, so that one says nothing.
  if (image.is_deep() && white < 65535) image.stated_white = static_cast<float>(white);
  return {std::move(image)};
}

}  // namespace fovea::codecs
