#include "kernels/runtime/card.h"

namespace fovea::kernels {

ProfilerRange::ProfilerRange(std::string_view /*name*/) {}
ProfilerRange::~ProfilerRange() = default;

}  // namespace fovea::kernels
