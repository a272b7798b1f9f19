#include "data/codecs/codecs.h"
#include "tensor/error.h"

namespace fovea::codecs {

Image decode_tiff(const File& /*file*/) {
  fail("it is TIFF, and this Fovea was built without libtiff: install libtiff-dev and build again");
}

Notes notes_of_tiff(const File& /*file*/) { return {}; }

}  // namespace fovea::codecs
