#include "kernels/runtime/doctor.h"

#include <algorithm>
#include <utility>

#include "tensor/error.h"
#include "tensor/memory/recording.h"
#include "tensor/support/host.h"

namespace fovea::kernels {
namespace {

/// A name that changes when the program is rebuilt, or meets another card or driver.
std::string meeting_name(Device device) {
  const Path program = program_file();
  const std::string meeting =
      fmt::format("{} {} {}", device_status(device).description, file_size(program),
                  last_write_time(program).time_since_epoch().count());
  return fmt::format("passed-{:016x}", std::hash<std::string>{}(meeting));
}

// The check reads results back, so it cannot be left to a first launch that is being recorded.
[[maybe_unused]] const bool vets_before_recording = [] {
  Recording::set_preparation([](Device device) {
    if (device == Device::Cuda) vet_gpu_once();
  });
  return true;
}();

}  // namespace

void check_device_survived(const VariantId& id, const std::string& failure) {
  try {
    synchronize(id.device);
  } catch (const Error&) {
    fail("a kernel left the GPU unusable ({2}); run again with --without {0}={1}", id.op,
         id.variant, failure);
  }
}

Diagnosis diagnose(const VariantEntry& variant, int examples) {
  Diagnosis diagnosis;
  for (int number = 0; number < examples && diagnosis.failure.empty(); ++number) {
    const std::optional<Verdict> verdict = variant.check(number);
    if (!verdict) continue;
    diagnosis.examples += 1;
    diagnosis.storage_types.insert(verdict->storage);
    diagnosis.worst_error = std::max(diagnosis.worst_error, verdict->error);
    if (!verdict->failure.empty()) {
      diagnosis.failure = fmt::format("example {}: {}", number, verdict->failure);
      check_device_survived(variant.id, diagnosis.failure);
    }
  }
  return diagnosis;
}

void vet_device(Device device, const Path& folder) {
  const Path note = folder / meeting_name(device);
  std::error_code unwritable;  // Without the note, the check merely runs again next time.
  if (exists(note, unwritable)) return;

  fmt::print(stderr, "Checking the kernels on {}\n", device_status(device).description);
  bool all_passed = true;
  for (const VariantEntry& variant : list_variants(device)) {
    // Loading a vendor's library would hold up every first run, whether it is needed or not.
    if (variant.is_vendor || !variant.is_available()) continue;
    if (is_banned(variant.id)) {
      all_passed = false;
      continue;
    }
    const Diagnosis diagnosis = diagnose(variant, kQuickExamples);
    if (diagnosis.failure.empty()) continue;
    warn("{} variant {} failed its check and will not be used ({})", variant.id.op,
         variant.id.variant, diagnosis.failure);
    ban_variant(variant.id);
    all_passed = false;
  }
  if (!all_passed) return;
  create_directories(folder, unwritable);
  std::ofstream(note) << device_status(device).description << '\n';
}

void vet_gpu_once() {
  static bool has_begun = false;  // The check itself comes through dispatch.
  if (!std::exchange(has_begun, true)) vet_device(Device::Cuda, cache_folder() / "doctor");
}

}  // namespace fovea::kernels
