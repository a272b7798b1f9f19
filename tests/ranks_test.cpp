// Training on several ranks, through Open MPI's mpirun on this machine.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "experiments/report/metrics.h"
#include "experiments/supervised.h"
#include "nn/layers.h"
#include "nn/losses.h"
#include "nn/optimizer.h"
#include "nn/training/gradient_averager.h"
#include "tensor/memory/recording.h"
#include "tensor/support/host.h"
#include "tests/command.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("ranks");

using doctest::Approx;

constexpr std::string_view kLauncher = FOVEA_MPIRUN;
const doctest::skip needs_mpi(kLauncher.empty());

/// Through shared memory alone, so that no test needs a network.
std::string on_ranks(int count) {
  return fmt::format(
      "OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_mpi_yield_when_idle=1 timeout 300 {} "
      "--allow-run-as-root --oversubscribe --bind-to none -n {}",
      kLauncher, count);
}

TEST_CASE("a build without MPI refuses to be one of several" * doctest::skip(FOVEA_HAS_MPI)) {
  const TempFolder folder;
  write_striped_classes(folder / "data", 2, 8, 1);
  for (const char* launcher : {"OMPI_COMM_WORLD_SIZE=2", "PMI_SIZE=2", "SLURM_STEP_NUM_TASKS=2"})
    CHECK_CONTAINS(run_fovea(folder, "train --data data --out run", launcher).err,
                   "built without MPI");
  CHECK_FALSE(exists(folder / "run"));
  CHECK(run_fovea(folder, "train --data data --steps 1", "OMPI_COMM_WORLD_SIZE=1").status == 0);
}

// What each task of `srun -n 4 --pty` gets, with Slurm's PMI-2 plugin.
constexpr std::string_view kSlurmStep =
    "SLURM_STEP_NUM_TASKS=4 PMI_SIZE=4 SLURM_PTY_PORT=40000 SLURM_PROCID=0 ";

/// Stands for the task that a command descends from. One with a terminal leads a session, and one
/// without leads only a process group.
class SlurmTask {
 public:
  explicit SlurmTask(bool has_terminal) : process_(fork()) {
    REQUIRE(process_ >= 0);
    if (process_ == 0) {
      has_terminal ? setsid() : setpgid(0, 0);
      raise(SIGSTOP);
      _exit(0);
    }
    waitpid(process_, nullptr, WUNTRACED);
  }
  ~SlurmTask() {
    kill(process_, SIGKILL);
    waitpid(process_, nullptr, 0);
  }

  std::string variable() const { return fmt::format("SLURM_TASK_PID={}", process_); }

 private:
  pid_t process_;
};

TEST_CASE("a command in the shell of srun --pty runs alone, and srun's own tasks do not") {
  const TempFolder folder;
  write_striped_classes(folder / "data", 2, 8, 1);
  const std::string command = "train --data data --steps 1 --json --out run";
  write_file(folder / "task.sh", {R"(SLURM_TASK_PID=$$ exec "$@")"});
  const std::string step = std::string(kSlurmStep) + "OMPI_MCA_pml=ob1 OMPI_MCA_btl=self ";
  const SlurmTask shell(/*has_terminal=*/true);
  const SlurmTask script(/*has_terminal=*/false);
  // The other three are not there, so each of these is refused.
  for (const std::string& launcher : {step + "sh task.sh", step + "SLURM_PROCID=1",
                                      step + "MPI_LOCALNRANKS=4", step + script.variable()}) {
    CHECK_CONTAINS(run_fovea(folder, command, launcher).err,
                   FOVEA_HAS_MPI ? "4 processes were started" : "built without MPI");
  }
  CHECK(run_fovea(folder, command, step + shell.variable()).result()["steps"] == 1);
  // An srun of one task in that shell leaves PMI_SIZE as it was.
  CHECK(run_fovea(folder, command + "2", step + "SLURM_STEP_NUM_TASKS=1 sh task.sh").status == 0);
}

TEST_CASE("a batch script runs alone, though it inherits a step's variables") {
  const TempFolder folder;
  write_striped_classes(folder / "data", 2, 8, 1);
  const SlurmTask script(/*has_terminal=*/false);
  const std::string inherited =
      fmt::format("{} SLURM_STEP_TASKS_PER_NODE=4 SLURM_GTIDS=0 {}", kSlurmStep, script.variable());
  CHECK(run_fovea(folder, "train --data data --steps 1 --json", inherited).result()["steps"] == 1);
}

TEST_CASE("mpirun makes ranks in the shell of srun --pty" * needs_mpi) {
  const TempFolder folder;
  write_striped_classes(folder / "data/train", 4, 8, 1);
  const std::string command = "train --data data --valid-fraction 0 --batch 2 --epochs 1 --json";
  CHECK(run_fovea(folder, command, std::string(kSlurmStep) + on_ranks(2)).result()["steps"] == 3);
}

TEST_CASE("buckets set off while backward runs") {
  Sequential model(Dense(4, 4), Dense(4, 4), Dense(4, 4));
  const Tensor x = Random({1}).normal_tensor({2, 4});
  // The first layer is used twice, so its gradient is complete only at the very end.
  const auto loss = [&] { return sum(model(model.part(0)(x))); };
  loss().backward();
  const std::vector<double> expected = model.parameters().front().grad().to_vector<double>();
  for (Variable& parameter : model.parameters()) parameter.clear_grad();
  GradientAverager averager(model.parameters(), /*bucket_floats=*/32);
  CHECK(averager.backward(loss(), Tensor::full({}, 1)) == 2);
  CHECK(near(model.parameters().front().grad(), expected));
}

// The next test runs this one on two ranks.
TEST_CASE("as a rank" * doctest::skip()) {
  const ranks::Job job;
  REQUIRE(ranks::count() == 2);
  Dense layer(1, 1);
  layer.load_state_dict(
      {{"weight", Tensor::full({1, 1}, ranks::rank())}, {"bias", Tensor::zeros({1})}});
  CHECK_FAILS(check_equal_on_all_ranks(layer), "different values of weight");
  copy_from_leader(layer);
  Optimizer optimizer = sgd(layer.parameters(), {.learning_rate = 1});
  const Tensor x = Tensor::full({1, 1}, ranks::is_leader() ? 2 : 6);
  optimizer.backward(sum(layer(x)));
  optimizer.step();
  sum(layer(x)).backward();  // Without the optimiser's help.
  optimizer.step();
  CHECK(layer.weight.item() == -8);
  CHECK(near(ranks::concatenate(Tensor::full({1 + ranks::rank()}, ranks::rank())), {0, 1, 1}));

  const Tensor total = Tensor::full({1}, 1 + ranks::rank(), Device::Emu);
  int host_calls = 0;
  Replayed sum_over_ranks(Device::Emu, [&] {
    host_calls += 1;
    ranks::start_sum(total).finish();
  });
  for (int i = 0; i < 4; ++i) sum_over_ranks();
  CHECK(host_calls == 2);
  CHECK(total.item() == 3 * 8);
}

TEST_CASE("the library averages gradients however backward is called" * needs_mpi) {
  const std::string command = fmt::format("{} '{}' --no-skip -tc='as a rank' --minimal",
                                          on_ranks(2), program_file().string());
  CHECK(std::system(command.c_str()) == 0);  // NOLINT(bugprone-command-processor)
}

void check_same_weights(const Path& first, const Path& second) {
  const NamedTensors others = load_safetensors(second / "model.safetensors").tensors;
  for (const auto& [name, tensor] : load_safetensors(first / "model.safetensors").tensors)
    CHECK_MESSAGE(near(tensor, others.at(name).to_vector<double>(), 2e-6), name);
}

TEST_CASE("two ranks at batch 16 are one process at batch 32" * needs_mpi) {
  // The last batch divides unevenly with 69 images, and is too small to divide with 66.
  for (const int each : {23, 22}) {
    const TempFolder folder;
    write_striped_classes(folder / "data/train", each, 16, 1);
    write_striped_classes(folder / "data/test", 13, 16, 2);
    const std::string command =
        "train --model dog-cnn --data data --epochs 3 --optimizer sgd --augment flip,shift "
        "--device cpu --json ";
    const Outcome one = run_fovea(folder, command + "--batch 32 --out one");
    const Outcome two = run_fovea(folder, command + "--batch 16 --out two", on_ranks(2));
    CHECK(two.result()["images"] == 39);
    CHECK(two.objects().size() == one.objects().size());
    for (const char* key : {"steps", "loss", "top1", "test_loss"})
      CHECK(two.result()[key].get<double>() ==
            Approx(one.result()[key].get<double>()).epsilon(1e-6));
    check_same_weights(folder / "one", folder / "two");

    const auto judged =
        run_fovea(folder, "eval one --data data --batch 4 --json", on_ranks(3)).result();
    CHECK(judged["classes"] ==
          run_fovea(folder, "eval one --data data --json").result()["classes"]);
  }
}

TEST_CASE("ranks replay their steps, sums and all, to the same bits" * needs_mpi) {
  const TempFolder folder;
  // Each epoch ends with a batch of five, which changes the second rank's shape alone.
  write_striped_classes(folder / "data/train", 13, 16, 1);
  std::filesystem::remove_all(folder / "data/train/plain");
  for (const char* name : {"0.png", "1.png", "2.png"}) remove(folder / "data/train/down" / name);
  const std::string command =
      "train --model dog-cnn --data data --valid-fraction 0 --epochs 2 --batch 3 --device emu "
      "--emu-fast --emu-card sm_80 --precision bf16 --json --out ";
  CHECK(run_fovea(folder, command + "replayed", on_ranks(2)).result()["steps"] == 8);
  run_fovea(folder, command + "eager --no-replay", on_ranks(2)).result();
  const bool are_equal = read_file(folder / "replayed/model.safetensors") ==
                         read_file(folder / "eager/model.safetensors");
  CHECK(are_equal);
}

TEST_CASE("ranks with different data refuse to work together" * needs_mpi) {
  const TempFolder folder;
  write_striped_classes(folder / "data0", 3, 8, 1);
  write_striped_classes(folder / "data1", 3, 8, 2);
  run_fovea(folder, "train --data data0 --steps 1 --out net --json").result();
  write_file(folder / "own.sh", {R"(exec "$@" --data "data$OMPI_COMM_WORLD_RANK")"});
  for (const char* command : {"train --steps 1", "eval net"})
    CHECK_CONTAINS(run_fovea(folder, command, on_ranks(2) + " sh own.sh").err,
                   "must be the same on all ranks");
}

// Each checkpoint fails unless the ranks' parameters are equal.
TEST_CASE("ranks stay equal in every kind of run" * needs_mpi) {
  const TempFolder folder;
  write_striped_classes(folder / "data", 3, 96, 1);
  for (const std::string options :
       {"--model cnn9 --image-size 8 --out start", "--model resnet18 --image-size 32",
        "--model start --freeze-backbone --head transfer", "--model start --pretrained",
        "--model srresnet --crop 16", "--model srgan --loss l1",
        "--model dog-cnn --image-size 16 --device emu --emu-fast"}) {
    const Outcome outcome =
        run_fovea(folder, "train --data data --batch 2 --steps 2 --json " + options, on_ranks(2));
    CHECK_MESSAGE(outcome.status == 0, options, outcome.err);
  }
}

// The next test runs this one in processes of their own.
TEST_CASE("a task as a program" * doctest::skip()) {
  const ranks::Job job;
  Dense network(3, 2);
  const auto load = [](int64_t index, Random& random) {
    return Tensors{random.normal_tensor({1, 3}),
                   Tensor::full({1, 2}, static_cast<double>(index % 3))};
  };
  const auto loss = [](const Variables& outputs, const Tensors& targets) {
    return mse_loss(outputs[0], targets[0]);
  };
  train_supervised(
      {.name = "dense", .network = network, .train = {17, load}, .valid = {11, load}, .loss = loss},
      {.epochs = 3, .batch_size = 6 / ranks::count(), .learning_rate = 0.1},
      environment("RUN_FOLDER"));
}

TEST_CASE("two ranks learn a task of one's own as one process does" * needs_mpi) {
  const TempFolder folder;
  const auto metrics_on = [&](int count) {
    const Path run = folder / std::to_string(count);
    const std::string command =
        fmt::format("RUN_FOLDER='{}' {} '{}' --no-skip -tc='a task as a program' --minimal",
                    run.string(), on_ranks(count), program_file().string());
    REQUIRE(std::system(command.c_str()) == 0);  // NOLINT(bugprone-command-processor)
    return parse_metrics(read_file(run / "metrics.csv"));
  };
  const Metrics alone = metrics_on(1);
  const Metrics together = metrics_on(2);
  for (const char* column : {"loss", "valid_loss"})
    CHECK(together.at(column).at(2) == Approx(alone.at(column).at(2)).epsilon(1e-5));
}

TEST_CASE("a rank that dies ends the job, which then resumes to the same bits" * needs_mpi) {
  const TempFolder folder;
  write_striped_classes(folder / "data", 8, 8, 1);
  const std::string command =
      "train --data data --batch 2 --steps 40 --checkpoint-every 3 --resume --json --out ";
  run_fovea(folder, command + "whole", on_ranks(2)).result();
  write_file(folder / "dying.sh", {R"(if [ "$OMPI_COMM_WORLD_RANK" = 1 ]; then
    (until [ -e run/metrics.csv ]; do sleep 0.01; done; kill -KILL $$) >/dev/null 2>&1 &
  fi
  exec "$@")"});
  const Outcome killed = run_fovea(folder, command + "run", on_ranks(2) + " sh dying.sh");
  CHECK(killed.status == 128 + SIGKILL);
  CHECK(parse_metrics(read_file(folder / "run/metrics.csv")).at("steps").back() < 40);

  CHECK_CONTAINS(run_fovea(folder, command + "run").err, "the ranks: 2 before");
  run_fovea(folder, command + "run", on_ranks(2)).result();
  for (const char* file : {"model.safetensors", "checkpoint.safetensors", "metrics.csv"})
    CHECK_MESSAGE((read_file(folder / "run" / file) == read_file(folder / "whole" / file)), file);
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
