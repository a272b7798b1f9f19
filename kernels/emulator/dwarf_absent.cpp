#include "kernels/emulator/source_lines.h"

namespace fovea::kernels::emulator {

bool knows_source_lines() { return false; }
std::vector<SourceLine> inlined_lines(const void* /*return_address*/) { return {}; }
std::string symbol_name(const void* /*function*/) { return ""; }

}  // namespace fovea::kernels::emulator
