#pragma once

#include "kernels/emulator/emulator.h"
#include "kernels/runtime/precision.h"
#include "kernels/runtime/selection.h"

namespace fovea::test {

/// While it lives, the emulator imitates this card, and convolutions have this precision.
class Imitating {
 public:
  explicit Imitating(std::string_view card, Precision precision = Precision::Fp32,
                     bool watch = true)
      : before_(kernels::emulator::settings()) {
    kernels::emulator::settings() = {kernels::emulator::card_named(card), watch};
    set_precision(precision);
  }
  Imitating(const Imitating&) = delete;
  Imitating& operator=(const Imitating&) = delete;
  ~Imitating() {
    kernels::emulator::settings() = before_;
    set_precision(Precision::Fp32);
  }

 private:
  kernels::emulator::Settings before_;
};

}  // namespace fovea::test
