#include "data/download.h"

#include <fmt/ranges.h>
#include <openssl/evp.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstring>
#include <memory>
#include <optional>
#include <thread>

#include "data/network/http.h"
#include "data/progress.h"
#include "data/text.h"
#include "tensor/error.h"

namespace fovea {
namespace {

constexpr int kAttempts = 4;
constexpr int kMostRedirects = 10;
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

std::string describe_refusal(long status) {
  const char* meaning =
      status == 401 || status == 403 ? ", so the file is private, gated or not offered here" : "";
  return fmt::format("the server answered {}{}", status,
                     status == 404 ? ", so there is no such file" : meaning);
}

/// A download under way, in a file beside its destination.
class Transfer {
 public:
  explicit Transfer(const Download& request)
      : request_(request),
        partial_(request.file.string() + ".partial"),
        out_(std::fopen(partial_.c_str(), "wb"), close_file),
        sha256_(request.sha256) {
    if (!out_) fail_to_write();
  }
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() { std::remove(partial_.c_str()); }

  /// Goes on from the bytes that it has. Returns why it failed, if another try may do better.
  std::string attempt() {
    http::Response response;
    // Some mirrors state the hash only in answer to HEAD, which is what the hub's own client asks.
    if (lacks_hash()) response = follow_redirects(/*headers_only=*/true);
    if (response.status == 200) note_final_claims(response);
    if (response.error.empty()) response = follow_redirects(/*headers_only=*/false);
    if (progress_) progress_->clear();
    if (!response.error.empty()) {
      if (!response.error_may_pass) fail("{}", response.error);
      return response.error;
    }
    if (response.status == 408 || response.status == 429 || response.status >= 500) {
      return describe_refusal(response.status);
    }
    if (response.status != 200 && response.status != 206)
      fail("{}", describe_refusal(response.status));
    if (received_ == 0 || (size_ > 0 && received_ != size_)) {
      return fmt::format("it gave {} bytes, where {} were announced", received_, size_);
    }
    return "";
  }

  void check_and_move_into_place() {
    if (std::fflush(out_.get()) != 0 || fsync(fileno(out_.get())) != 0) fail_to_write();
    if (!sha256_.empty()) {
      const std::string actual = sha256_of(partial_);
      if (actual != sha256_) fail("its SHA-256 is {}, but should be {}", actual, sha256_);
    }
    if (request_.check) request_.check(partial_);
    std::filesystem::rename(partial_, request_.file);
  }

 private:
  static void close_file(std::FILE* file) { std::fclose(file); }

  /// Here and not in libcurl, because each hop's headers matter, and so that the rule for the token
  /// is in plain sight.
  http::Response follow_redirects(bool headers_only) {
    const std::string home = http::origin_of(request_.url);
    std::string url = request_.url;
    for (int hop = 0; hop <= kMostRedirects; ++hop) {
      const std::string origin = http::origin_of(url);
      if (home.starts_with("https:") && !origin.starts_with("https:"))
        fail("it redirects from https to plain http");
      body_has_begun_ = false;
      http::Response response =
          http::get({url, origin == home ? request_.token : "", headers_only, received_,
                     [this](const auto&... piece) { receive(piece...); }});
      if (response.redirect.empty()) return response;
      note_claims(response, "x-linked-etag", "x-linked-size");
      url = response.redirect;
    }
    fail("it redirects more than {} times", kMostRedirects);
  }

  /// The first claim stands: the ETag of the storage behind a redirect is no hash of the file.
  void note_claims(const http::Response& response, const std::string& tag,
                   const std::string& size) {
    if (lacks_hash()) sha256_ = sha256_in(response.header(tag));
    if (size_ == 0) size_ = number_in(response.header(size));
  }

  void note_final_claims(const http::Response& response) {
    note_claims(response, "x-linked-etag", "x-linked-size");
    note_claims(response, "etag", "content-length");
  }

  bool lacks_hash() const { return request_.sha256_is_in_headers && sha256_.empty(); }

  void begin_body(const http::Response& response) {
    body_has_begun_ = true;
    if (response.status == 206) return;
    note_final_claims(response);
    if (lacks_hash()) fail("the server gives no SHA-256 to check it by");
    // A server that ignores the range starts again.
    if (std::fseek(out_.get(), 0, SEEK_SET) != 0 || ftruncate(fileno(out_.get()), 0) != 0)
      fail_to_write();
    received_ = 0;
    progress_.emplace(size_, Progress::Unit::Bytes);
  }

  void receive(const http::Response& response, std::string_view bytes) {
    if (!body_has_begun_) begin_body(response);
    received_ += std::ssize(bytes);
    if (size_ > 0 && received_ > size_) fail("it is longer than the {} bytes announced", size_);
    if (std::fwrite(bytes.data(), 1, bytes.size(), out_.get()) != bytes.size()) fail_to_write();
    if (progress_ && size_ > 0)
      progress_->advance(std::ssize(bytes), fmt::format("of {} MB", size_ / 1'000'000));
  }

  [[noreturn]] void fail_to_write() const {
    fail("cannot write {}: {}", partial_.string(), std::strerror(errno));
  }

  const Download& request_;
  Path partial_;
  std::unique_ptr<std::FILE, decltype(&close_file)> out_;
  std::string sha256_;
  int64_t size_ = 0;  ///< 0 until a server states it.
  int64_t received_ = 0;
  bool body_has_begun_ = false;
  std::optional<Progress> progress_;
};

void download_with_retries(const Download& request) {
  fmt::print(stderr, "Downloading {}\n", request.url);
  Transfer transfer(request);
  for (int attempt = 1;; ++attempt) {
    const std::string trouble = transfer.attempt();
    if (trouble.empty()) return transfer.check_and_move_into_place();
    if (attempt == kAttempts) fail("{}", trouble);
    warn("{}; trying again", trouble);
    std::this_thread::sleep_for(std::chrono::milliseconds(250 << attempt));
  }
}

}  // namespace

void download(const Download& request) {
  if (exists(request.file)) return;
  try {
    const FolderLock folder(request.file.parent_path());
    folder.lock();  // Jobs that start together share one download.
    if (!exists(request.file)) download_with_retries(request);
  } catch (const Error& error) {
    fail_download(request.url, request.file, error.what());
  }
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
