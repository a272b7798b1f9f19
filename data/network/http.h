// One HTTP request through libcurl, which reads the usual proxy variables itself.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace fovea::http {

struct Response {
  std::string header(const std::string& lowercase_name) const;

  long status = 0;
  std::map<std::string, std::string> headers;
  std::string redirect;  ///< Absolute. It is not followed.
  std::string error;     ///< Empty unless the connection failed or broke off.
  bool error_may_pass = false;
};

struct Request {
  std::string url;
  std::string token;
  bool headers_only = false;
  bool is_brief = false;  ///< Gives up sooner, for a caller that can do without the answer.
  int64_t first_byte = 0;
  /// Gets the body of a 200 or 206 response, piece by piece. It may throw.
  std::function<void(const Response&, std::string_view)> receive;
};

Response get(const Request& request);

/// "scheme://host:port". Throws unless the URL is http or https.
std::string origin_of(const std::string& url);

}  // namespace fovea::http
