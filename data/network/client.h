// What every download needs above a single request: redirects, the token, and trying again.
#pragma once

#include <optional>

#include "data/network/download.h"
#include "data/network/http.h"

namespace fovea::http {

/// A failure that another try may get past.
struct Setback {
  std::string cause;
  std::optional<int64_t> seconds_to_wait = {};  ///< If the server says.
  bool made_progress = false;
};

/// Calls `attempt` until it meets no setback. Only setbacks in a row with no progress count against
/// the limit, so a poor connection gets there in the end.
void keep_trying(Retry retry, const std::function<std::optional<Setback>()>& attempt);

/// Requests for one address.
class Client {
 public:
  /// `on_redirect` sees each response that is followed.
  Client(std::string url, std::string token, std::function<void(const Response&)> on_redirect);

  /// The last response. It fills in the request's address and token.
  Response get(const Request& request);

  /// Nothing for a success. Throws if another try would do no better.
  std::optional<Setback> setback_in(const Response& response) const;

 private:
  Response follow_redirects(Request request) const;

  std::string url_;
  std::string token_;
  std::function<void(const Response&)> on_redirect_;
  bool token_was_refused_ = false;
};

}  // namespace fovea::http
