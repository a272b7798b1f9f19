#include "data/network/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <exception>
#include <memory>

#include "data/support/text.h"
#include "tensor/error.h"
#include "tensor/support/files.h"

namespace fovea::http {
namespace {

struct Exchange {
  CURL* curl;
  const Request& request;
  Response response = {};
  std::exception_ptr thrown = nullptr;  ///< An exception may not pass through libcurl's C.
};

size_t on_header(char* text, size_t /*one*/, size_t length, void* erased) {
  Exchange& exchange = *static_cast<Exchange*>(erased);
  const std::string_view line(text, length);
  if (line.starts_with("HTTP/")) exchange.response.headers.clear();  // Those of a proxy go.
  if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
    exchange.response.headers[lowercase(trimmed(line.substr(0, colon)))] =
        trimmed(line.substr(colon + 1));
  }
  return length;
}

size_t on_body(char* bytes, size_t /*one*/, size_t length, void* erased) {
  Exchange& exchange = *static_cast<Exchange*>(erased);
  Response& response = exchange.response;
  curl_easy_getinfo(exchange.curl, CURLINFO_RESPONSE_CODE, &response.status);
  try {
    if (response.status == 200 || response.status == 206)
      exchange.request.receive(response, {bytes, length});
    return length;
  } catch (...) {
    exchange.thrown = std::current_exception();
    return 0;
  }
}

long seconds_in(const char* variable, const char* otherwise) {
  return std::clamp(std::strtol(environment(variable, otherwise).c_str(), nullptr, 10), 1L, 3600L);
}

/// The variables that Python's clients and the curl command read, but libcurl does not.
void apply_environment(CURL* curl, bool is_brief) {
  const std::string bundle = environment(
      "REQUESTS_CA_BUNDLE", environment("CURL_CA_BUNDLE", environment("SSL_CERT_FILE")));
  if (!bundle.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, bundle.c_str());
  const std::string folder = environment("SSL_CERT_DIR");
  if (!folder.empty()) curl_easy_setopt(curl, CURLOPT_CAPATH, folder.c_str());

  const long patience = is_brief ? seconds_in("HF_HUB_ETAG_TIMEOUT", "10")
                                 : seconds_in("HF_HUB_DOWNLOAD_TIMEOUT", "30");
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, patience);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, patience);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
}

bool may_pass(CURLcode code) {
  return code != CURLE_PEER_FAILED_VERIFICATION && code != CURLE_SSL_CACERT_BADFILE &&
         code != CURLE_URL_MALFORMAT;
}

}  // namespace

std::string Response::header(const std::string& lowercase_name) const {
  const auto found = headers.find(lowercase_name);
  return found == headers.end() ? "" : found->second;
}

Response get(const Request& request) {
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle(curl_easy_init(),
                                                                   curl_easy_cleanup);
  CURL* curl = handle.get();
  Exchange exchange{curl, request};
  std::array<char, CURL_ERROR_SIZE> message{};
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "fovea");
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, message.data());
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &exchange);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &exchange);
  if (!request.token.empty()) {
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, request.token.c_str());
  }
  if (request.headers_only) curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
  if (request.first_byte > 0)
    curl_easy_setopt(curl, CURLOPT_RANGE, fmt::format("{}-", request.first_byte).c_str());
  apply_environment(curl, request.is_brief);

  const CURLcode code = curl_easy_perform(curl);
  if (exchange.thrown) std::rethrow_exception(exchange.thrown);
  Response& response = exchange.response;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response.status);
  const char* redirect = nullptr;
  curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &redirect);
  if (redirect != nullptr) response.redirect = redirect;
  if (code != CURLE_OK) {
    response.error = message[0] != '\0' ? message.data() : curl_easy_strerror(code);
    response.error_may_pass = may_pass(code);
  }
  return response;
}

std::string origin_of(const std::string& url) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0);
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    curl_url_get(parsed.get(), which, &text, CURLU_DEFAULT_PORT);
    const std::unique_ptr<char, decltype(&curl_free)> owned(text, curl_free);
    return lowercase(text != nullptr ? text : "");
  };
  const std::string scheme = part(CURLUPART_SCHEME);
  if (scheme != "http" && scheme != "https") fail("the address is not http:// or https://");
  return fmt::format("{}://{}:{}", scheme, part(CURLUPART_HOST), part(CURLUPART_PORT));
}

}  // namespace fovea::http
