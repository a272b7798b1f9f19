#include "kernels/lab/inspection.h"

#include "kernels/emulator/emulator.h"
#include "tensor/error.h"

namespace fovea::kernels {
namespace {

struct Counting {
  explicit Counting(std::vector<emulator::Traffic>& launches) {
    emulator::settings().traffic = &launches;
  }
  ~Counting() { emulator::settings().traffic = nullptr; }
};

}  // namespace

Inspection inspect(const std::function<void()>& work) {
  if (!emulator::is_watching())
    fail("inspecting needs the emulator to watch memory, which --emu-fast and the sanitizers stop");
  std::vector<emulator::Traffic> launches;
  const Counting counting(launches);
  work();
  Inspection result{std::ssize(launches), {}, emulator::by_line(launches)};
  for (const emulator::Traffic& launch : launches) result.totals += launch;
  return result;
}

}  // namespace fovea::kernels
