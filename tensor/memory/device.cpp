#include "tensor/device.h"

#include <cstdlib>
#include <filesystem>

#include "tensor/error.h"
#include "tensor/memory/backend.h"
#include "tensor/memory/deferred.h"
#include "tensor/memory/recording.h"

namespace fovea {
namespace {

Device best_device() {
  const DeviceStatus gpu = cuda_status();
  if (gpu.available) return Device::Cuda;
  // A user who has a GPU should hear why it stands idle.
  const bool has_driver = std::filesystem::exists("/dev/nvidiactl");
  if (has_driver && std::getenv("CUDA_VISIBLE_DEVICES") == nullptr) {
    warn("using the CPU: {}", gpu.description);
  }
  return Device::Cpu;
}

}  // namespace

std::string_view to_string(Device device) {
  switch (device) {
    case Device::Cpu: return "cpu";
    case Device::Cuda: return "cuda";
    case Device::Emu: return "emu";
  }
  return "";
}

DeviceStatus device_status(Device device) {
  if (device == Device::Cuda) return cuda_status();
  return {true, device == Device::Cpu ? cpu_name() : "CUDA kernels emulated on the CPU"};
}

Backend& backend(Device device) {
  if (device == Device::Cpu) return cpu_backend();
  return device == Device::Cuda ? cuda_backend() : emu_backend();
}

Device find_device(std::string_view name) {
  if (name == "auto") return best_device();
  for (const Device device : {Device::Cpu, Device::Cuda, Device::Emu}) {
    if (name != to_string(device)) continue;
    const DeviceStatus status = device_status(device);
    if (!status.available) fail("cannot use device {}: {}", name, status.description);
    return device;
  }
  fail("unknown device '{}': choose auto, cpu, cuda or emu", name);
}

void synchronize(Device device) {
  run_deferred_work();
  Recording::forbid("wait for the device");
  backend(device).synchronize();
}

}  // namespace fovea
