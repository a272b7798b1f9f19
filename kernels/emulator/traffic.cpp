#include "kernels/emulator/traffic.h"

namespace fovea::kernels::emulator {

void TrafficCounter::add(const Access& access, int thread, bool is_shared) {
  if (access.instruction == nullptr) return;
  const int visit = visits_[{thread, access.instruction}]++;
  // The rest are reads of the kernel's arguments.
  if (access.size == 0 || (!is_shared && !emu_memory::address_space().holds(access.address)))
    return;
  Together& warp = accesses_[{is_shared, thread / kWarpSize, access.instruction, visit}];
  warp.code = access.code;
  warp.lanes.push_back({thread % kWarpSize, access.address, access.size});
}

void TrafficCounter::add_barrier(CallSite site) {
  totals_.barriers += 1;
  totals_.barrier_lines[{site.file, site.line}] += 1;
}

void TrafficCounter::settle() {
  for (const auto& [key, warp] : accesses_) {
    const SiteTraffic one = std::get<0>(key) ? SiteTraffic{count_shared(warp.lanes), {}, warp.lanes}
                                             : SiteTraffic{count_global(warp.lanes), warp.lanes};
    totals_ += one;
    totals_.instructions[warp.code].add(one);
  }
  accesses_.clear();
  visits_.clear();
}

}  // namespace fovea::kernels::emulator
