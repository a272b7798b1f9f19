#include "kernels/ranks/ranks.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <thread>

#include "kernels/cpu/cores.h"
#include "kernels/parallel.h"
#include "kernels/ranks/transport.h"
#include "tensor/emu_memory.h"
#include "tensor/error.h"
#include "tensor/silence.h"

namespace fovea::ranks {
namespace {

Place place;

/// As Open MPI, MPICH or Slurm's srun tell it.
int processes_started() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const std::string text = environment(name); !text.empty())
      return static_cast<int>(std::strtol(text.c_str(), nullptr, 10));
  }
  return 1;
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

/// Ranks that may run on the same cores divide them.
void share_cores(const std::string& host, int ranks_on_host) {
  const std::string cores = host + " " + kernels::affinity_mask();
  const auto sharing = static_cast<int>(std::ranges::count(gather(cores), cores));
  set_thread_count(std::max(1, thread_count() / sharing));
  const auto all_cores = static_cast<int>(std::thread::hardware_concurrency());
  if (kernels::usable_cores() == 1 && all_cores >= 4 * ranks_on_host)
    warn("each rank is bound to one core: give mpirun --bind-to none, or srun --cpus-per-task");
}

template <class Number>
std::vector<Number> gather_numbers(Number mine) {
  std::vector<Number> all;
  for (const std::string& bytes : gather({reinterpret_cast<const char*>(&mine), sizeof(mine)}))
    std::memcpy(&all.emplace_back(), bytes.data(), sizeof(Number));
  return all;
}

}  // namespace

Job::Job() {
  const int started = processes_started();
  if (started <= 1) return;
  place = mpi::connect();
  if (place.count != started) {
    fail(
        "{} processes were started, but MPI joins {}: use the mpirun of the MPI that Fovea was "
        "built with, or srun --mpi=pmix",
        started, place.count);
  }
  set_silent(!is_leader());
  const std::string host = host_name();
  const std::vector<std::string> hosts = gather(host);
  nccl::choose_gpu(static_cast<int>(std::count(hosts.begin(), hosts.begin() + rank(), host)));
  share_cores(host, static_cast<int>(std::ranges::count(hosts, host)));
}

Job::~Job() {
  if (count() > 1 && std::uncaught_exceptions() == 0) mpi::disconnect();
}

int rank() { return place.rank; }
int count() { return place.count; }

std::vector<std::string> gather(const std::string& mine) {
  return count() == 1 ? std::vector{mine} : mpi::gather(mine);
}

double mean(double mine) {
  double sum = 0;
  for (const double value : gather_numbers(mine)) sum += value;
  return sum / count();
}

int largest(int mine) { return std::ranges::max(gather_numbers(mine)); }

Tensor concatenate(const Tensor& rows) {
  Tensor host = rows.to(Device::Cpu);
  if (count() == 1) return host;
  std::string bytes;
  for (const std::string& part :
       gather({reinterpret_cast<const char*>(host.raw_data()), host.bytes()}))
    bytes += part;
  Shape shape = host.shape();
  shape.front() = static_cast<int64_t>(bytes.size() * host.dim(0) / host.bytes());
  Tensor all = host.new_empty(shape);
  std::memcpy(all.raw_data(), bytes.data(), bytes.size());
  return all;
}

void copy_from_leader(Tensor tensor) {
  if (count() == 1) return;
  const Tensor host = tensor.to(Device::Cpu).clone();
  mpi::broadcast({host.raw_data(), host.bytes()});
  tensor.copy_from(host);
}

PendingSum start_sum(const Tensor& tensor) {
  if (count() == 1) return {[] {}, [] {}};
  if (tensor.device() == Device::Cuda) return nccl::start_sum(tensor);
  Tensor total = tensor;
  if (tensor.device() == Device::Cpu) return mpi::start_sum(total.mutable_values());
  // As NCCL's is on a GPU, the emulator's sum is work on the stream, and so can be recorded.
  emu_memory::enqueue([total]() mutable {
    Tensor host = total.to(Device::Cpu);
    mpi::start_sum(host.mutable_values()).finish();
    total.copy_from(host);
  });
  return {[] {}, [] {}};
}

}  // namespace fovea::ranks
