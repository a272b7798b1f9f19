#include "kernels/card.h"

#include "kernels/emulator/emulator.h"

namespace fovea::kernels {

Card card_of(Device device) {
  if (device == Device::Emu) return emulator::settings().card;
  static const Card card = query_card();
  return card;
}

}  // namespace fovea::kernels
