// Downloads and archives. A build without them has network/absent.cpp instead.
#pragma once

#include <functional>
#include <string>

#include "tensor/error.h"
#include "tensor/support/files.h"

namespace fovea {

struct Download {
  std::string url;
  Path file;
  std::string sha256 = {};  ///< In hexadecimal. Empty if it is not known beforehand.
  /// The hub states a file's SHA-256 in X-Linked-ETag on a redirect, and else in ETag.
  bool sha256_is_in_headers = false;
  /// Goes only to the scheme, host and port of `url`.
  /// If it is refused, the file is asked for without it.
  std::string token = {};
  std::string commit = {};  ///< If it is given, the server may not state another.
  /// Throws if what has arrived is of no use.
  std::function<void(const Path&)> check = nullptr;
};

struct DownloadFailure {
  std::string cause;
  /// The server or a setting says no, so that, unlike after a timeout, trying later is no use.
  bool is_refusal = false;
  long status = 0;            ///< The server's, if it refused.
  std::string hub_code = {};  ///< X-Error-Code, such as "RevisionNotFound".
};

struct DownloadError : Error, DownloadFailure {
  DownloadError(const std::string& message, const DownloadFailure& failure)
      : Error(message), DownloadFailure(failure) {}
};

/// Does nothing if the file exists. Otherwise it appears whole and checked, or not at all, and the
/// DownloadError says what to fetch by hand and where to put it.
/// What `check` throws passes as it is.
void download(const Download& request);

/// What the hub states of a file in answer to HEAD. A mirror may leave either empty.
struct RemoteFile {
  std::string commit;
  std::string sha256;
};

enum class Retry : uint8_t { Never, WhileItMayHelp };

/// Throws a DownloadError.
RemoteFile describe_remote(const std::string& url, const std::string& token, Retry retry);

std::string sha256_of(const Path& file);

/// Unpacks a tar, compressed or not, or a zip.
/// It refuses links and any path that leaves the folder.
void unpack(const Path& archive, const Path& folder);

[[noreturn]] inline void fail_download(const std::string& url, const Path& file,
                                       const DownloadFailure& failure) {
  throw DownloadError(
      fmt::format("cannot download {}: {}. To do it by hand, save that address as {}", url,
                  failure.cause, file.string()),
      failure);
}

}  // namespace fovea
