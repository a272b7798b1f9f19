#pragma once

#include <string>
#include <utility>

#include "kernels/emulator/traffic_counts.h"
#include "tensor/error.h"

namespace fovea::kernels::emulator {

/// Something that the emulator refuses. The message starts with the kind, such as "race".
class Fault : public Error {
 public:
  Fault(std::string kind, SourceLine line, const std::string& details)
      : Error(kind + ": " + details), kind(std::move(kind)), line(std::move(line)) {}

  std::string kind;
  SourceLine line;
};

}  // namespace fovea::kernels::emulator
