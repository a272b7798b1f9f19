// Several processes, called ranks, that train one model together. See docs/several-machines.md.
//
// Every rank must make the same calls from here in the same order. With one rank they cost nothing.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tensor/tensor.h"

namespace fovea::ranks {

/// While one lives, this process is a rank of the job that mpirun or srun started, if either did.
/// Make it before any tensor: it picks the rank's GPU and threads.
class Job {
 public:
  /// Throws if there are several processes and they cannot reach one another.
  Job();
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  /// Leaving by an exception, it does not wait for the others. The launcher then ends them.
  ~Job();
};

int rank();
int count();
/// The first rank, which alone writes files and progress.
inline bool is_leader() { return rank() == 0; }

/// Every rank's bytes, in order.
std::vector<std::string> gather(const std::string& mine);
inline std::string from_leader(const std::string& mine) { return gather(mine).front(); }
double mean(double mine);
int largest(int mine);

/// Every rank's rows, in order, on the CPU. Their numbers may differ.
Tensor concatenate(const Tensor& rows);
void copy_from_leader(Tensor tensor);

/// A sum over the ranks that is under way, in place. The tensor must be left alone until finish().
struct PendingSum {
  std::function<void()> advance;  ///< Lets it make progress, without waiting.
  std::function<void()> finish;   ///< Later work on the tensor's device sees the sum.
};

/// Of an F32 tensor: through NCCL on a GPU, and otherwise through MPI. It may be recorded for
/// replay, if all ranks record and replay it together.
PendingSum start_sum(const Tensor& tensor);

}  // namespace fovea::ranks
