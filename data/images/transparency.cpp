#include "data/images/transparency.h"

#include <deque>

namespace fovea {

Image with_hidden_colours_replaced(Image image) {
  if (!image.has_alpha()) return image;
  const int64_t colour_bytes = image.colours() * size_of(image.depth);
  const auto shows = [&](int64_t pixel) {
    return with_value_type(image.depth,
                           [&]<class T>(T) { return image.at<T>(0, pixel)[image.colours()] > 0; });
  };
  std::vector<bool> has_colour(image.height * image.width);
  std::deque<int64_t> frontier;
  for (int64_t pixel = 0; pixel < std::ssize(has_colour); ++pixel) {
    has_colour[pixel] = shows(pixel);
    if (has_colour[pixel]) {
      frontier.push_back(pixel);
    } else {
      std::fill_n(image.at(0, pixel), colour_bytes, 0);
    }
  }
  for (; !frontier.empty(); frontier.pop_front()) {
    const int64_t pixel = frontier.front();
    const int64_t column = pixel % image.width;
    for (const int64_t next :
         {pixel - image.width, pixel + image.width, column > 0 ? pixel - 1 : -1,
          column + 1 < image.width ? pixel + 1 : -1}) {
      if (next < 0 || next >= std::ssize(has_colour) || has_colour[next]) continue;
      std::copy_n(image.at(0, pixel), colour_bytes, image.at(0, next));
      has_colour[next] = true;
      frontier.push_back(next);
    }
  }
  return image;
}

}  // namespace fovea
