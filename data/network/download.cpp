#include "data/network/download.h"

#include <fmt/ranges.h>
#include <openssl/evp.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <memory>
#include <optional>

#include "data/network/client.h"
#include "data/support/progress.h"
#include "data/support/text.h"
#include "tensor/support/partial.h"

namespace fovea {
namespace {

constexpr size_t kSha256Digits = 64;

int64_t number_in(const std::string& header) { return std::strtoll(header.c_str(), nullptr, 10); }

/// Empty unless the tag, less its quotes and its W/, is a SHA-256.
std::string sha256_in(const std::string& etag) {
  std::string tag = lowercase(etag.starts_with("W/") ? etag.substr(2) : etag);
  std::erase(tag, '"');
  return tag.size() == kSha256Digits &&
                 tag.find_first_not_of("0123456789abcdef") == std::string::npos
             ? tag
             : "";
}

/// What servers state of a file. The first claim stands: the ETag of the storage behind a redirect
/// is no hash of the file.
struct Claims {
  void note_redirect(const http::Response& response) {
    note(response, "x-linked-etag", "x-linked-size");
  }
  void note_final(const http::Response& response) {
    note_redirect(response);
    note(response, "etag", "content-length");
  }
  void note(const http::Response& response, const char* tag_header, const char* size_header) {
    if (commit.empty()) commit = response.header("x-repo-commit");
    if (sha256.empty()) sha256 = sha256_in(response.header(tag_header));
    if (size == 0) size = number_in(response.header(size_header));
  }

  std::string commit;
  std::string sha256;
  int64_t size = 0;  ///< 0 until a server states it.
};

/// A download under way, in a file of its own beside its destination.
class Transfer {
 public:
  explicit Transfer(const Download& request)
      : request_(request),
        client_(request.url, request.token,
                [this](const auto& hop) { claims_.note_redirect(hop); }),
        partial_(partial_name(request.file)),
        out_(std::fopen(partial_.c_str(), "wbx"), close_file) {
    if (!out_) fail_to_write();
  }
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() { std::remove(partial_.c_str()); }

  /// Returns the temporary file, whole and checked.
  const Path& complete() {
    http::keep_trying(Retry::WhileItMayHelp, [this] { return attempt(); });
    if (std::fflush(out_.get()) != 0 || fsync(fileno(out_.get())) != 0) fail_to_write();
    if (const std::string wanted = expected_sha256(); !wanted.empty()) {
      const std::string actual = sha256_of(partial_);
      if (actual != wanted) fail("its SHA-256 is {}, but should be {}", actual, wanted);
    }
    return partial_;
  }

 private:
  static void close_file(std::FILE* file) { std::fclose(file); }

  std::optional<http::Setback> attempt() {
    // Some mirrors state the hash only in answer to HEAD, which is what the hub's own client asks.
    if (lacks_hash()) {
      const http::Response head = client_.get({.headers_only = true});
      if (!head.error.empty() || head.status == 429) return client_.setback_in(head);
      if (head.status == 200) claims_.note_final(head);
    }
    std::optional<http::Setback> setback = receive_rest();
    if (setback) setback->made_progress = received_ > most_received_;
    most_received_ = std::max(most_received_, received_);
    return setback;
  }

  std::optional<http::Setback> receive_rest() {
    body_has_begun_ = false;
    const http::Response response = client_.get(
        {.first_byte = received_, .receive = [this](const auto&... piece) { receive(piece...); }});
    if (progress_) progress_->clear();
    if (received_ > 0 && received_ == claims_.size) return {};  // However the connection ended.
    if (auto setback = client_.setback_in(response)) return setback;
    if (received_ > 0 && claims_.size == 0) return {};
    return http::Setback{
        fmt::format("it gave {} bytes, where {} were announced", received_, claims_.size)};
  }

  std::string expected_sha256() const {
    return request_.sha256.empty() && request_.sha256_is_in_headers ? claims_.sha256
                                                                    : request_.sha256;
  }

  bool lacks_hash() const { return request_.sha256_is_in_headers && expected_sha256().empty(); }

  void begin_body(const http::Response& response) {
    body_has_begun_ = true;
    if (response.status == 206) return;
    claims_.note_final(response);
    if (lacks_hash()) fail("the server gives no SHA-256 to check it by");
    if (!request_.commit.empty() && !claims_.commit.empty() && claims_.commit != request_.commit)
      fail("the server has it from commit {}, not {}", claims_.commit, request_.commit);
    // A server that ignores the range starts again.
    if (std::fseek(out_.get(), 0, SEEK_SET) != 0 || ftruncate(fileno(out_.get()), 0) != 0)
      fail_to_write();
    received_ = 0;
    progress_.emplace(claims_.size, Progress::Unit::Bytes);
  }

  void receive(const http::Response& response, std::string_view bytes) {
    if (!body_has_begun_) begin_body(response);
    received_ += std::ssize(bytes);
    const int64_t size = claims_.size;
    if (size > 0 && received_ > size) fail("it is longer than the {} bytes announced", size);
    if (std::fwrite(bytes.data(), 1, bytes.size(), out_.get()) != bytes.size()) fail_to_write();
    if (progress_ && size > 0)
      progress_->advance(std::ssize(bytes), fmt::format("of {} MB", size / 1'000'000));
  }

  [[noreturn]] void fail_to_write() const {
    fail("cannot write {}: {}", partial_.string(), std::strerror(errno));
  }

  const Download& request_;
  Claims claims_;
  http::Client client_;
  Path partial_;
  std::unique_ptr<std::FILE, decltype(&close_file)> out_;
  int64_t received_ = 0;
  int64_t most_received_ = 0;
  bool body_has_begun_ = false;
  std::optional<Progress> progress_;
};

DownloadFailure failure_in(const Error& error) {
  const auto* known = dynamic_cast<const DownloadError*>(&error);
  return known != nullptr ? DownloadFailure(*known) : DownloadFailure{error.what()};
}

}  // namespace

void download(const Download& request) {
  if (exists(request.file)) return;
  std::optional<FolderLock> lock;
  std::optional<Transfer> transfer;
  Path partial;
  try {
    // Jobs that start together share one download. Where locks do nothing, each has its own.
    lock.emplace(request.file.parent_path()).lock();
    if (exists(request.file)) return;
    fmt::print(stderr, "Downloading {}\n", request.url);
    partial = transfer.emplace(request).complete();
  } catch (const Error& error) {
    if (!exists(request.file)) fail_download(request.url, request.file, failure_in(error));
  }
  if (exists(request.file)) return;  // Another job was faster, and may be reading its file.
  if (request.check) request.check(partial);
  rename(partial, request.file);
}

RemoteFile describe_remote(const std::string& url, const std::string& token, Retry retry) {
  Claims claims;
  http::Client client(url, token, [&](const auto& hop) { claims.note_redirect(hop); });
  try {
    http::keep_trying(retry, [&]() -> std::optional<http::Setback> {
      const http::Response head =
          client.get({.headers_only = true, .is_brief = retry == Retry::Never});
      if (head.status == 405 || head.status == 501) return {};  // It knows only GET.
      if (head.status == 200) claims.note_final(head);
      return client.setback_in(head);
    });
  } catch (const Error& error) {
    throw DownloadError(fmt::format("cannot reach {}: {}", url, error.what()), failure_in(error));
  }
  return {claims.commit, claims.sha256};
}

std::string sha256_of(const Path& file) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> hash(EVP_MD_CTX_new(),
                                                                     EVP_MD_CTX_free);
  EVP_DigestInit_ex(hash.get(), EVP_sha256(), nullptr);
  std::ifstream in = open_file(file);
  std::string piece(size_t{1} << 20, '\0');
  while (in.read(piece.data(), std::ssize(piece)).gcount() > 0) {
    EVP_DigestUpdate(hash.get(), piece.data(), in.gcount());
  }
  std::array<unsigned char, kSha256Digits / 2> digest{};
  EVP_DigestFinal_ex(hash.get(), digest.data(), nullptr);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace fovea
