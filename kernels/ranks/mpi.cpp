// By default an error in MPI ends the whole job, so no status is checked.
#include <mpi.h>

#include <climits>
#include <numeric>

#include "kernels/ranks/transport.h"
#include "tensor/error.h"

namespace fovea::ranks::mpi {
namespace {

int as_count(size_t size) {
  if (size > INT_MAX) fail("{} values are more than MPI sends at once", size);
  return static_cast<int>(size);
}

}  // namespace

Place connect() {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  Place place;
  MPI_Comm_rank(MPI_COMM_WORLD, &place.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &place.count);
  return place;
}

void disconnect() { MPI_Finalize(); }

std::vector<std::string> gather(const std::string& mine) {
  const int size = as_count(mine.size());
  std::vector<int> sizes(count());
  MPI_Allgather(&size, 1, MPI_INT, sizes.data(), 1, MPI_INT, MPI_COMM_WORLD);
  std::string bytes(as_count(std::reduce(sizes.begin(), sizes.end(), size_t{0})), '\0');
  std::vector<int> starts(count());
  std::exclusive_scan(sizes.begin(), sizes.end(), starts.begin(), 0);
  MPI_Allgatherv(mine.data(), size, MPI_CHAR, bytes.data(), sizes.data(), starts.data(), MPI_CHAR,
                 MPI_COMM_WORLD);
  std::vector<std::string> all(count());
  for (int i = 0; i < count(); ++i) all[i] = bytes.substr(starts[i], sizes[i]);
  return all;
}

void broadcast(std::span<std::byte> bytes) {
  MPI_Bcast(bytes.data(), as_count(bytes.size()), MPI_BYTE, 0, MPI_COMM_WORLD);
}

// MPI works on it only while it is being called, hence advance().
PendingSum start_sum(std::span<float> values) {
  const auto request = std::make_shared<MPI_Request>();
  MPI_Iallreduce(MPI_IN_PLACE, values.data(), as_count(values.size()), MPI_FLOAT, MPI_SUM,
                 MPI_COMM_WORLD, request.get());
  return {[request] {
            int is_done = 0;
            MPI_Test(request.get(), &is_done, MPI_STATUS_IGNORE);
          },
          [request] { MPI_Wait(request.get(), MPI_STATUS_IGNORE); }};
}

}  // namespace fovea::ranks::mpi
