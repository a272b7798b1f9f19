// What ranks.cpp needs from MPI and NCCL. Each has a file, and a stub for builds without it.
#pragma once

#include "kernels/ranks/ranks.h"

namespace fovea::ranks {

struct Place {
  int rank = 0;
  int count = 1;
};

namespace mpi {

Place connect();
void disconnect();
std::vector<std::string> gather(const std::string& mine);
void broadcast(std::span<std::byte> bytes);
PendingSum start_sum(std::span<float> values);

}  // namespace mpi

namespace nccl {

/// Makes the nth of this machine's GPUs the current one, if there are any.
void choose_gpu(int nth);
PendingSum start_sum(const Tensor& tensor);

}  // namespace nccl
}  // namespace fovea::ranks
