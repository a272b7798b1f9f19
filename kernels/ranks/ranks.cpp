#include "kernels/ranks/ranks.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <thread>

#include "kernels/cpu/cores.h"
#include "kernels/ranks/transport.h"
#include "kernels/runtime/parallel.h"
#include "tensor/error.h"
#include "tensor/memory/emu_memory.h"
#include "tensor/support/silence.h"

namespace fovea::ranks {
namespace {

Place place;

/// 0 if it is not set.
int number_in(const char* variable) {
  return static_cast<int>(std::strtol(environment(variable).c_str(), nullptr, 10));
}

/// Whether this is a command in the shell of `srun --pty`, which is the first task of a step and
/// hands the step's variables down.
bool is_in_slurm_shell() {
  if (environment("SLURM_PTY_PORT").empty() || number_in("SLURM_PROCID") != 0) return false;
  // The tasks of an srun in that shell inherit the port too, and may be scripts that start Fovea.
  // The first of them leads a process group, but only a task with a terminal leads a session.
  const pid_t task = number_in("SLURM_TASK_PID");
  const bool has_no_terminal = task > 0 && getpgid(task) == task && getsid(task) != task;
  return task != getpid() && !has_no_terminal;
}

/// Whether this is in a script that such a shell gave to sbatch. It is its node's only task, though
/// the variables that it inherited tell of more.
bool is_in_slurm_script() {
  return environment("SLURM_GTIDS") == "0" && number_in("SLURM_NODEID") == 0 &&
         number_in("SLURM_STEP_TASKS_PER_NODE") > 1;
}

/// As Open MPI, MPICH or Slurm's srun tell it.
int processes_started() {
  if (const int count = number_in("OMPI_COMM_WORLD_SIZE")) return count;
  // PMI_SIZE may be left from an outer srun, unless MPICH's mpiexec has set this beside it.
  if (number_in("MPI_LOCALNRANKS") > 0) return number_in("PMI_SIZE");
  if (is_in_slurm_shell() || is_in_slurm_script()) return 1;
  if (const int count = number_in("SLURM_STEP_NUM_TASKS")) return count;
  return number_in("PMI_SIZE");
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
        "built with, or srun --mpi=pmix; to run alone, unset SLURM_STEP_NUM_TASKS and PMI_SIZE",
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
