// Runs another program, with no shell between.
#pragma once

#include <map>

#include "tensor/support/files.h"

namespace fovea::cuda {

using Words = std::vector<std::string>;

struct Process {
  Words words;
  Path folder = {};  ///< These three are this program's own if they are empty.
  Path output = {};
  Path errors = {};
  std::map<std::string, std::string> environment = {};  ///< Besides this program's.
  double seconds = 0;                                   ///< Before it is killed, unless it is 0.
  /// If it is not 0, the process also gets no input, a limit on its files, and no children that
  /// outlive it.
  size_t memory_bytes = 0;
};

struct Ending {
  int status = 0;  ///< As a shell gives it: 128 and the number, after a signal.
  int signal = 0;
  bool is_out_of_time = false;
};

Ending run(const Process& process);

}  // namespace fovea::cuda
