#include "kernels/runtime/card.h"

#include "kernels/emulator/emulator.h"
#include "tensor/error.h"

namespace fovea::kernels {
namespace {

Card real_card() {
  const Card card = query_card();
  if (card.architecture < 80 && card.hardware_architecture >= 80) {
    warn("this build is for sm_75 alone, and leaves out sm_{}'s tf32 and bf16: build it again here",
         card.hardware_architecture);
  }
  return card;
}

}  // namespace

Card card_of(Device device) {
  if (device == Device::Emu) return emulator::settings().card;
  static const Card card = real_card();
  return card;
}

}  // namespace fovea::kernels
