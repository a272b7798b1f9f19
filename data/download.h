// Downloads and archives. A build without them has network/absent.cpp instead.
#pragma once

#include <functional>
#include <string>

#include "tensor/error.h"
#include "tensor/files.h"

namespace fovea {

struct Download {
  std::string url;
  Path file;
  std::string sha256 = {};  ///< In hexadecimal. Empty if it is not known beforehand.
  /// The hub states a file's SHA-256 in X-Linked-ETag on a redirect, and else in ETag.
  bool sha256_is_in_headers = false;
  std::string token = {};  ///< Goes only to the scheme, host and port of `url`.
  /// Throws if what has arrived is of no use.
  std::function<void(const Path&)> check = nullptr;
};

/// Does nothing if the file exists. Otherwise it appears whole and checked, or not at all, and the
/// error says what to fetch by hand and where to put it.
void download(const Download& request);

std::string sha256_of(const Path& file);

/// Unpacks a tar, compressed or not, or a zip. It refuses links and any path that leaves the
/// folder.
void unpack(const Path& archive, const Path& folder);

[[noreturn]] inline void fail_download(const std::string& url, const Path& file,
                                       const std::string& cause) {
  fail("cannot download {}: {}. To do it by hand, save that address as {}", url, cause,
       file.string());
}

}  // namespace fovea
