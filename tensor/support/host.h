// What the machine, and any container or batch job around this process, lets it use.
#pragma once

#include <cstdint>
#include <vector>

#include "tensor/support/files.h"

namespace fovea {

/// The folders of this process's control groups and of all above them.
/// `root` is where proc and sys are.
std::vector<Path> control_groups(const Path& root = "/");

/// The bytes that could still be filled. Linux promises more than it has, and kills a process that
/// then uses it, so only asking first leads to a message.
int64_t available_memory(const Path& root = "/");

/// Throws std::bad_alloc if so many bytes would not fit.
void require_memory(int64_t bytes);

/// This program's file, and the word by which it was started.
Path program_file();
const char* invocation_name();

}  // namespace fovea
