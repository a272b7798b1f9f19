#include "tests/server.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <utility>

#include "tensor/error.h"
#include "tensor/support/files.h"

namespace fovea::test {
namespace {

/// For this thread, so that a client that hangs up does not end the tests.
void block_broken_pipes() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

}  // namespace

Server::Server(Handler handler)
    : handler_(std::move(handler)), socket_(socket(AF_INET, SOCK_STREAM, 0)) {
  fcntl(socket_, F_SETFD, FD_CLOEXEC);
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof(address);
  if (bind(socket_, generic, size) != 0 || listen(socket_, 8) != 0 ||
      getsockname(socket_, generic, &size) != 0) {
    fail("cannot listen on the loopback interface");
  }
  port_ = ntohs(address.sin_port);
  thread_ = std::thread(&Server::serve, this);
}

Server::~Server() {
  shutdown(socket_, SHUT_RDWR);
  thread_.join();
  close(socket_);
}

std::string Server::url(const std::string& host) const {
  return fmt::format("http://{}:{}", host, port_);
}

std::string Server::take_requests() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(requests_, {});
}

void Server::serve() {
  block_broken_pipes();
  for (int client = accept(socket_, nullptr, nullptr); client >= 0;
       client = accept(socket_, nullptr, nullptr)) {
    std::string request;
    std::array<char, 4096> piece{};
    while (!request.ends_with("\r\n\r\n")) {
      const ssize_t count = read(client, piece.data(), piece.size());
      if (count <= 0) break;
      request.append(piece.data(), count);
    }
    {
      const std::scoped_lock lock(mutex_);
      requests_ += request;
    }
    std::string answer = handler_(request);
    if (request.starts_with("HEAD")) answer.resize(answer.find("\r\n\r\n") + 4);
    send(client, answer.data(), answer.size(), 0);
    close(client);
  }
}

std::string reply(int status, const std::string& body, const std::string& headers) {
  return fmt::format("HTTP/1.1 {} Reply\r\nContent-Length: {}\r\nConnection: close\r\n{}\r\n{}",
                     status, body.size(), headers, body);
}

Setting::Setting(const char* name, const std::string& value)
    : name_(name), before_(environment(name)) {
  setenv(name, value.c_str(), 1);
}

Setting::~Setting() {
  if (before_.empty()) {
    unsetenv(name_);
  } else {
    setenv(name_, before_.c_str(), 1);
  }
}

}  // namespace fovea::test
