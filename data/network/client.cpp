#include "data/network/client.h"

#include <curl/curl.h>

#include <algorithm>
#include <chrono>
#include <ctime>
#include <regex>
#include <thread>
#include <utility>

namespace fovea::http {
namespace {

constexpr int kMostRetries = 5;
constexpr int kMostRedirects = 10;
constexpr int64_t kMostSecondsToWait = 600;

bool is_unauthorised(long status) { return status == 401 || status == 403; }

std::string describe_status(long status) {
  const char* meaning =
      is_unauthorised(status) ? ", so the file is private, gated or not offered here" : "";
  return fmt::format("the server answered {}{}", status,
                     status == 404 ? ", so there is no such file" : meaning);
}

/// From the hub's RateLimit, once no requests remain, or from Retry-After, in seconds or as a date.
std::optional<int64_t> seconds_to_wait(const Response& response) {
  const std::string limit = response.header("ratelimit").substr(0, 200);
  if (std::smatch match;
      std::regex_search(limit, match, std::regex(R"(; *r *= *0 *; *t *= *(\d{1,9}))")))
    return std::stoll(match[1]);
  const std::string after = response.header("retry-after");
  if (after.empty()) return {};
  if (after.find_first_not_of("0123456789.") == std::string::npos)
    return std::strtoll(after.c_str(), nullptr, 10);
  const std::time_t date = curl_getdate(after.c_str(), nullptr);
  if (date < 0) return {};
  return std::max<int64_t>(0, date - std::time(nullptr));
}

/// Exponential backoff, on top of whatever the server asks for.
void pause_after(const Setback& setback, int retries) {
  const int64_t seconds = setback.seconds_to_wait.value_or(0);
  if (seconds > kMostSecondsToWait)
    fail("{}, and asks for a wait of {} seconds", setback.cause, seconds);
  warn("{}; trying again{}", setback.cause, seconds > 0 ? fmt::format(" in {} s", seconds) : "");
  const int doublings = setback.seconds_to_wait ? 0 : retries;
  std::this_thread::sleep_for(std::chrono::seconds(seconds) +
                              std::chrono::milliseconds(250 << doublings));
}

}  // namespace

void keep_trying(Retry retry, const std::function<std::optional<Setback>()>& attempt) {
  int retries = 0;
  while (const std::optional<Setback> setback = attempt()) {
    if (setback->made_progress) retries = 0;
    if (retry == Retry::Never || retries == kMostRetries) fail("{}", setback->cause);
    pause_after(*setback, retries++);
  }
}

Client::Client(std::string url, std::string token, std::function<void(const Response&)> on_redirect)
    : url_(std::move(url)), token_(std::move(token)), on_redirect_(std::move(on_redirect)) {}

Response Client::get(const Request& request) {
  Response response = follow_redirects(request);
  if (token_.empty() || !is_unauthorised(response.status)) return response;
  // An expired token is refused even for a public file, which needs none.
  const std::string token = std::exchange(token_, {});
  Response anonymous = follow_redirects(request);
  token_was_refused_ = is_unauthorised(anonymous.status) || anonymous.status == 404;
  if (token_was_refused_) token_ = token;
  return anonymous;
}

std::optional<Setback> Client::setback_in(const Response& response) const {
  const long status = response.status;
  if (!response.error.empty()) {
    if (!response.error_may_pass) fail("{}", response.error);
    return Setback{response.error};
  }
  if (status == 200 || status == 206) return {};
  std::string cause = describe_status(status);
  if (status == 408 || status == 425 || status == 429 || status >= 500)
    return Setback{cause, seconds_to_wait(response)};
  if (token_was_refused_) cause += "; it refused the token too, which may have expired";
  const bool is_refusal =
      is_unauthorised(status) || status == 404 || status == 410 || status == 451;
  throw DownloadError(cause, {cause, is_refusal, status, response.header("x-error-code")});
}

// Here and not in libcurl, because each hop's headers matter, and so that the rule for the token is
// in plain sight.
Response Client::follow_redirects(Request request) const {
  const std::string home = origin_of(url_);
  request.url = url_;
  for (int hop = 0; hop <= kMostRedirects; ++hop) {
    const std::string origin = origin_of(request.url);
    if (home.starts_with("https:") && !origin.starts_with("https:"))
      fail("it redirects from https to plain http");
    request.token = origin == home ? token_ : "";
    Response response = http::get(request);
    if (response.redirect.empty()) return response;
    on_redirect_(response);
    // The hub has then said all there is to say, and its storage need not be asked.
    if (request.headers_only && !response.header("x-linked-etag").empty()) {
      response.status = 200;
      response.headers.erase("content-length");
      return response;
    }
    request.url = response.redirect;
  }
  fail("it redirects more than {} times", kMostRedirects);
}

}  // namespace fovea::http
