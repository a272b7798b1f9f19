// What `fovea inspect` learns about some work in the emulator.
#pragma once

#include <functional>

#include "kernels/emulator/source_lines.h"

namespace fovea::kernels {

struct Inspection {
  int64_t global_bytes() const {
    return totals.sectors_touched * static_cast<int64_t>(emulator::kSectorBytes);
  }

  int64_t launches = 0;
  emulator::Counts totals;
  std::map<emulator::SourceLine, emulator::SiteTraffic> lines;
};

/// Counts every launch that `work` makes. The emulator's faults are thrown.
Inspection inspect(const std::function<void()>& work);

}  // namespace fovea::kernels
