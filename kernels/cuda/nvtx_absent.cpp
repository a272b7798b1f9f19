#include "kernels/runtime/card.h"

namespace fovea::kernels {

ProfilerRange::ProfilerRange(const char* /*name*/) {}
ProfilerRange::~ProfilerRange() = default;

}  // namespace fovea::kernels
