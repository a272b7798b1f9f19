#pragma once

#include "data/loading/batches.h"
#include "data/loading/preprocessing.h"

namespace fovea::cli {

/// Other threads decode the files, and a network takes them a batch at a time.
class BatchedOutputs {
 public:
  /// `forward` takes a batch on the CPU, and gives a row for each of its pictures.
  BatchedOutputs(const std::vector<Path>& files, const Preprocessing& preprocessing,
                 std::function<Tensor(const Tensor&)> forward);

  /// Files are asked for in order. It throws for one that could not be read.
  Tensor of(size_t file);

 private:
  struct Decoded {
    Tensor images = {};  ///< A row for each file. That of a file with a problem is blank.
    std::vector<std::exception_ptr> problems = {};
  };

  static Decoded decode(const Preprocessing& preprocessing, std::span<const Path> files);
  void run_next_batch();

  std::function<Tensor(const Tensor&)> forward_;
  Prefetcher<Decoded> decoded_;
  std::vector<std::exception_ptr> problems_;  ///< Of the batch in hand, as are the outputs.
  Tensor outputs_;
  size_t first_ = 0;
};

}  // namespace fovea::cli
