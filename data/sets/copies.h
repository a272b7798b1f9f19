// Finds the copies among pictures: the same pixels, or the same picture saved again or resized.
#pragma once

#include <functional>

#include "data/sets/signature.h"

namespace fovea {

struct Copies {
  /// For each picture, the position of the first one that is a copy of it, which may be its own.
  std::vector<size_t> firsts;
  /// The pictures whose detail is also that of a picture which proved to be different.
  std::vector<size_t> misleading;
};

/// Gives a picture in 8 bits, with no side shrunk below the one asked for, or nothing if it is
/// known only by its signature.
using PictureLoader = std::function<std::optional<Image>(size_t position, int64_t least_side)>;

/// Equal hashes always make a copy. Within a class, pictures whose signatures are alike are loaded
/// and compared, and where one cannot be, their detail decides. A picture that looks like many
/// others, as the photos of one part on a production line do, is a copy of none.
Copies find_copies(const std::vector<Signature>& pictures, const PictureLoader& load);

}  // namespace fovea
