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
  struct Picture {
    Tensor input = {};
    std::exception_ptr problem = nullptr;
    Tensor outputs = {};
  };

  static Picture decode(const Preprocessing& preprocessing, const Path& file);
  void run_next_batch();

  std::function<Tensor(const Tensor&)> forward_;
  int64_t batch_size_;
  Prefetcher<Picture> decoded_;
  std::vector<Picture> batch_;
  size_t first_ = 0;
};

}  // namespace fovea::cli
