#include "kernels/ranks/transport.h"
#include "tensor/error.h"

namespace fovea::ranks::mpi {
namespace {

[[noreturn]] void refuse() {
  fail(
      "this Fovea was built without MPI, so each process would work alone: install MPI, and build "
      "with -DFOVEA_MPI=ON");
}

}  // namespace

Place connect() { refuse(); }
void disconnect() { refuse(); }
std::vector<std::string> gather(const std::string& /*mine*/) { refuse(); }
void broadcast(std::span<std::byte> /*bytes*/) { refuse(); }
PendingSum start_sum(std::span<float> /*values*/) { refuse(); }

}  // namespace fovea::ranks::mpi
