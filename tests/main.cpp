#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <cstdlib>

#include "kernels/runtime/precision.h"
#include "kernels/runtime/selection.h"

int main(int argc, char** argv) {
  // Tests start from fp32 and from no tuning, whatever card and cache the machine has.
  // One that is run alone, as a program would be, finds the table in its own cache.
  using fovea::Device;
  fovea::set_precision(fovea::Precision::Fp32);
  if (std::getenv("EXPECTED_VARIANT") == nullptr) {
    for (const Device device : {Device::Cpu, Device::Cuda, Device::Emu})
      fovea::kernels::skip_usual_tuning(device);
  }
  return doctest::Context(argc, argv).run();
}
