// The table that `fovea kernels --tune` writes: which variant, and so which tile, was fastest for
// each call on each machine. Only writing it takes a stopwatch,
// so runs that share it share their bits.
#pragma once

#include <string>
#include <vector>

#include "tensor/device.h"
#include "tensor/support/files.h"

namespace fovea::kernels {

struct TunedChoice {
  std::string op;
  std::string key;
  std::string variant;
};

/// tuning.tsv in the cache. Dispatch reads it, unless a program loads another table first.
Path usual_tuning_file();

/// Applies the rows that are for this device on this kind of machine, and returns their number.
int load_tuning(const Path& file, Device device);

/// Adds rows for this machine, keeping the file's other rows.
void save_tuning(const Path& file, Device device, const std::vector<TunedChoice>& choices);

}  // namespace fovea::kernels
