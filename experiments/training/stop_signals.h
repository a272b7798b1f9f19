#pragma once

#include <csignal>
#include <map>

#include "tensor/error.h"
#include "tensor/support/files.h"

namespace fovea {

/// Training was asked to stop, and has saved its checkpoint.
class Stopped : public Error {
 public:
  Stopped(const std::string& message, int signal, int64_t steps = 0, Path folder = {})
      : Error(message), signal(signal), steps(steps), folder(std::move(folder)) {}

  int signal;
  int64_t steps;
  Path folder;
};

/// While one lives, SIGINT and SIGTERM do not end the program, but are noted. So are SIGHUP and the
/// like, unless the program handles them itself or ignores them, as it does under nohup.
class StopSignals {
 public:
  StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals();

  /// 0 if there was none.
  static int received();

 private:
  std::map<int, struct sigaction> replaced_;
};

}  // namespace fovea
