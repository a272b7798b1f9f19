// An HTTP server on the loopback interface, for the tests of downloads.
#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace fovea::test {

class Server {
 public:
  /// Turns a request's text into the whole reply, so that it can be as broken as a test likes.
  using Handler = std::function<std::string(const std::string& request)>;

  explicit Server(Handler handler);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  std::string url(const std::string& host = "127.0.0.1") const;
  /// All that it has been sent so far, and forgets it.
  std::string take_requests();

 private:
  void serve();

  Handler handler_;
  int socket_;
  int port_ = 0;
  mutable std::mutex mutex_;
  mutable std::string requests_;  ///< Its thread adds to these, even in a const server.
  std::thread thread_;
};

/// `headers` is lines that each end in \r\n.
std::string reply(int status, const std::string& body = "", const std::string& headers = "");

/// Sets an environment variable while it lives.
class Setting {
 public:
  Setting(const char* name, const std::string& value);
  Setting(const Setting&) = delete;
  Setting& operator=(const Setting&) = delete;
  ~Setting();

 private:
  const char* name_;
  std::string before_;
};

}  // namespace fovea::test
