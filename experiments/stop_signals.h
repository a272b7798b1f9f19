#pragma once

#include <csignal>
#include "tensor/error.h"

namespace fovea {

/// Training was asked to stop, and has saved its checkpoint.
class Stopped : public Error {
 public:
  Stopped(const std::string& message, int signal) : Error(message), signal(signal) {}

  int signal;
};

/// While one lives, SIGINT and SIGTERM do not end the program, but are noted.
class StopSignals {
 public:
  StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals();

  /// 0 if there was none.
  static int received();

 private:
  void (*interrupt_handler_)(int);
  void (*terminate_handler_)(int);
};

}  // namespace fovea
