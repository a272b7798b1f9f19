#include "data/images/codecs/codecs.h"
#include "tensor/error.h"

namespace fovea::codecs {
namespace {

[[noreturn]] void fail_absent() {
  fail("it is TIFF, and this Fovea was built without libtiff: install libtiff-dev and build again");
}

}  // namespace

Decoded decode_tiff(const File& /*file*/) { fail_absent(); }
Decoded render_tiff(const File& /*file*/) { fail_absent(); }
std::string encode_tiff(const Image& /*image*/, std::string_view /*colour_profile*/) {
  fail_absent();
}

}  // namespace fovea::codecs
