// From an instruction's address to its line of CUDA, through the program's own debugging tables.
#pragma once

#include "kernels/emulator/traffic_counts.h"

namespace fovea::kernels::emulator {

struct Dim3;
struct Launch;

/// False in a build without libdw, where every line is unknown.
bool knows_source_lines();

/// Of the call that returns to this address, and then of the calls that were inlined around it.
std::vector<SourceLine> inlined_lines(const void* return_address);

/// In a program that `fovea cuda` compiled, the folders whose files its author did not write.
std::vector<std::string>& library_folders();

/// Those of inlined_lines() that the kernel's author wrote; in Fovea, the lines of the .cu file.
/// There is always one, though it may be unknown.
std::vector<SourceLine> own_lines(const void* return_address);
SourceLine source_line(const void* return_address);

/// As the linker knows it. Empty if it is unknown.
std::string symbol_name(const void* function);

/// "kernels/conv/cuda/naive.cu:27", with the path from the current folder if the file is below it.
std::string to_string(const SourceLine& line);
std::string to_string(Dim3 size);

/// "thread (1, 0, 0) of block (2, 0, 0) at naive.cu:27".
std::string describe_thread(const Launch& launch, int64_t block, int thread, const void* code);

/// The launches' counts, added up for each line.
std::map<SourceLine, SiteTraffic> by_line(const std::vector<Traffic>& launches);

}  // namespace fovea::kernels::emulator
