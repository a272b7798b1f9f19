// NVTX is headers alone, and does nothing unless a profiler has started the program.
#include <nvtx3/nvToolsExt.h>

#include "kernels/runtime/card.h"

namespace fovea::kernels {

ProfilerRange::ProfilerRange(std::string_view name) { nvtxRangePushA(std::string(name).c_str()); }
ProfilerRange::~ProfilerRange() { nvtxRangePop(); }

}  // namespace fovea::kernels
