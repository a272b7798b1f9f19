// From exceptions to messages and exit statuses.
#include <csignal>
#include <system_error>
#include <thread>

#include "experiments/cli/command_line.h"
#include "kernels/ranks/ranks.h"
#include "tensor/error.h"

namespace {

void print_error(const char* message) {
  using namespace fovea;
  // If the leader has the same error, the launcher ends the job before it is said again.
  if (!ranks::is_leader()) std::this_thread::sleep_for(std::chrono::seconds(3));
  print_problem("error",
                ranks::is_leader() ? message : fmt::format("rank {}: {}", ranks::rank(), message));
}

}  // namespace

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file sizes is then an error like a full disk.
  try {
    return fovea::cli::run_command_line(argc, argv);
  } catch (const std::bad_alloc&) {
    std::fputs("error: out of memory: lower the batch or image size, or --threads\n", stderr);
  } catch (const std::system_error& error) {
    const bool is_thread = error.code() == std::errc::resource_unavailable_try_again;
    print_error(is_thread ? "out of memory or of threads: lower --threads" : error.what());
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  return fovea::cli::kFailure;
}
