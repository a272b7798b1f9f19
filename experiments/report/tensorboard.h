#pragma once

#include <map>

#include "tensor/support/files.h"

namespace fovea {

/// A TensorBoard event file. It is only ever added to, as TensorBoard keeps it open and reads on.
class EventFile {
 public:
  /// Starts a new file in the folder, which replaces whatever older ones say from `first_step` on.
  EventFile(const Path& folder, int64_t first_step);

  void add_scalars(int64_t step, const std::map<std::string, double>& scalars);

 private:
  void add_record(const std::string& event);

  Path path_;
  std::ofstream stream_;
};

}  // namespace fovea
