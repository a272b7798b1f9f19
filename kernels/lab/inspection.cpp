#include "kernels/lab/inspection.h"

#include "kernels/emulator/emulator.h"
#include "tensor/error.h"

namespace fovea::kernels {

Inspection inspect(const std::function<void()>& work) {
  if (!emulator::is_watching())
    fail("inspecting needs the emulator to watch memory, which --emu-fast and the sanitizers stop");
  struct Counting {
    Counting() { emulator::settings().traffic = &launches; }
    ~Counting() { emulator::settings().traffic = nullptr; }

    std::vector<emulator::Traffic> launches;
  } counting;
  work();
  Inspection result{std::ssize(counting.launches), {}, emulator::by_line(counting.launches)};
  for (const emulator::Traffic& launch : counting.launches) result.totals += launch;
  return result;
}

}  // namespace fovea::kernels
