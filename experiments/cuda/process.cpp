#include "experiments/cuda/process.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <thread>

#include "tensor/error.h"

namespace fovea::cuda {
namespace {

constexpr rlim_t kMostFileBytes = rlim_t{256} << 20;

void redirect(int stream, const Path& file, int flags = O_WRONLY | O_CREAT | O_APPEND) {
  if (!file.empty() && dup2(open(file.c_str(), flags | O_CLOEXEC, 0600), stream) < 0) _exit(126);
}

void limit(decltype(RLIMIT_DATA) resource, rlim_t most) {
  const rlimit both{most, most};
  setrlimit(resource, &both);
}

/// Between fork and exec. Another thread may have held malloc's lock, so nothing is allocated.
[[noreturn]] void become(const Process& process, const Path& nothing, char* const* arguments) {
  redirect(STDOUT_FILENO, process.output);
  redirect(STDERR_FILENO, process.errors);
  if (process.memory_bytes > 0) {
    setpgid(0, 0);
    redirect(STDIN_FILENO, nothing, O_RDONLY);
    limit(RLIMIT_DATA, process.memory_bytes);
    limit(RLIMIT_FSIZE, kMostFileBytes);
    limit(RLIMIT_CORE, 0);
    limit(RLIMIT_CPU,
          2 * static_cast<rlim_t>(process.seconds) + 2);  // In case we are killed first.
  }
  std::signal(SIGXFSZ, SIG_DFL);
  if (process.folder.empty() || chdir(process.folder.c_str()) == 0) execvp(arguments[0], arguments);
  _exit(127);
}

/// It leaves the child to be reaped, so that its number is not reused meanwhile.
bool ends_within(pid_t child, double seconds) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  for (siginfo_t state{}; std::chrono::steady_clock::now() < deadline;) {
    waitid(P_PID, child, &state, WEXITED | WNOHANG | WNOWAIT);
    if (state.si_pid != 0) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return false;
}

}  // namespace

Ending run(const Process& process) {
  Words words{"env"};
  for (const auto& [name, value] : process.environment)
    words.push_back(fmt::format("{}={}", name, value));
  words.insert(words.end(), process.words.begin(), process.words.end());
  std::vector<char*> arguments(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
  const Path nothing = "/dev/null";

  std::fflush(nullptr);
  const pid_t child = fork();
  if (child < 0) fail("cannot start {}: {}", process.words[0], std::strerror(errno));
  if (child == 0) become(process, nothing, arguments.data());
  const bool is_out_of_time = process.seconds > 0 && !ends_within(child, process.seconds);
  if (process.seconds > 0) kill(process.memory_bytes > 0 ? -child : child, SIGKILL);
  int state = 0;
  while (waitpid(child, &state, 0) < 0 && errno == EINTR) {
  }
  if (WIFSIGNALED(state)) return {128 + WTERMSIG(state), WTERMSIG(state), is_out_of_time};
  return {WEXITSTATUS(state)};
}

}  // namespace fovea::cuda
