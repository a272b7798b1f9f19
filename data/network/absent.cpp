#include "data/network/download.h"
#include "tensor/error.h"

namespace fovea {
namespace {

constexpr const char* kCause = "this Fovea was built without libcurl, libarchive and libcrypto";

}  // namespace

void download(const Download& request) {
  if (!exists(request.file))
    fail_download(request.url, request.file, {kCause, /*is_refusal=*/true});
}

RemoteFile describe_remote(const std::string& /*url*/, const std::string& /*token*/,
                           Retry /*retry*/) {
  throw DownloadError(kCause, {kCause, /*is_refusal=*/true});
}

std::string sha256_of(const Path& file) {
  fail("cannot check {}: {}; unpack it yourself, and name the folder", file.string(), kCause);
}

void unpack(const Path& archive, const Path& /*folder*/) {
  fail("cannot unpack {}: {}", archive.string(), kCause);
}

}  // namespace fovea
