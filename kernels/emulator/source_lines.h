// From an instruction's address to its line of CUDA, through the program's own debugging tables.
#pragma once

#include "kernels/emulator/traffic_counts.h"

namespace fovea::kernels::emulator {

/// False in a build without libdw, where every line is unknown.
bool knows_source_lines();

/// Of the call that returns to this address. Where helpers were inlined, it is the innermost line
/// in a .cu file, as that is what the kernel's author wrote.
SourceLine source_line(const void* return_address);

/// As the linker knows it. Empty if it is unknown.
std::string symbol_name(const void* function);

/// "kernels/conv/cuda/naive.cu:27", with the path from the current folder if the file is below it.
std::string to_string(const SourceLine& line);

/// The launches' counts, added up for each line.
std::map<SourceLine, SiteTraffic> by_line(const std::vector<Traffic>& launches);

}  // namespace fovea::kernels::emulator
