#include "data/images/codecs/codecs.h"
#include "tensor/error.h"

namespace fovea::codecs {

Decoded decode_heif(const File& file) {
  const bool is_avif = file.bytes.substr(0, 32).find("avif") != std::string::npos;
  fail("it is {}, and this Fovea was built without libheif: install libheif-dev and build again",
       is_avif ? "AVIF" : "HEIC");
}

}  // namespace fovea::codecs
