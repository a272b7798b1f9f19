// Turns hangs and crashes into faults with a line. The compiler calls a hook at the start of every
// basic block, so the program's place is always known.
#include <csignal>
#include <cstring>

#include "kernels/emulator/source_lines.h"
#include "kernels/toolkit/runtime/runtime.h"

namespace fovea::toolkit {
namespace {

using Clock = std::chrono::steady_clock;

constexpr double kUsualBlockSeconds = 10;
constexpr unsigned kStepsBetweenLooks = 1 << 16;

double program_seconds = 0;  ///< 0 if only blocks have a limit.
Clock::time_point limit_start;
constinit thread_local unsigned steps = 0;

[[noreturn]] void end_here(const char* kind, const std::string& what_it_does) {
  Block* block = std::exchange(Block::running, nullptr);
  if (block == nullptr) end_on_host(kind, last_step, what_it_does);
  end_with({kind, source_line(last_step), block->describe_running(last_step) + " " + what_it_does});
}

void look_at_clock() {
  if (program_seconds == 0 && Block::running == nullptr) return;
  const double limit = program_seconds > 0 ? program_seconds : kUsualBlockSeconds;
  if (std::chrono::duration<double>(Clock::now() - limit_start).count() < limit) return;
  Block* block = std::exchange(Block::running, nullptr);
  const std::string others = block != nullptr ? block->describe_threads() : "";
  Block::running = block;
  end_here(
      "time limit",
      fmt::format("is still running after {:g} seconds{}; if it is only slow, raise --time-limit",
                  limit, others));
}

void on_crash(int signal, siginfo_t* info, void* /*context*/) {
  const bool is_device_memory =
      signal == SIGSEGV && Block::running == nullptr &&
      emu_memory::address_space().holds(reinterpret_cast<uintptr_t>(info->si_addr));
  if (Block::running == nullptr && !runtime().kernel.empty()) {
    end_with({"crash", source_line(last_step),
              "a thread's stack is damaged; did it write past the end of a local array?"});
  }
  if (is_device_memory)
    end_here("device pointer", "passes device memory to a function of the host");
  end_here("crash", fmt::format("ends with the signal '{}'", strsignal(signal)));
}

}  // namespace

void watch_for_crashes() {
  constexpr size_t kBytes = 1 << 20;  // A stack of its own, as the program's may be what ran out.
  const stack_t stack{.ss_sp = std::malloc(kBytes), .ss_size = kBytes};
  sigaltstack(&stack, nullptr);
  struct sigaction action{};
  action.sa_sigaction = on_crash;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND;
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT})
    sigaction(signal, &action, nullptr);
}

void set_time_limit(double seconds) {
  program_seconds = seconds;
  limit_start = Clock::now();
}

void note_progress() {
  if (program_seconds == 0) limit_start = Clock::now();
}

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the compiler's names.
extern "C" void __sanitizer_cov_trace_pc() {
  last_step = FOVEA_CALLER;
  if (++steps % kStepsBetweenLooks == 0) look_at_clock();
  if (Block::running != nullptr) Block::running->step(FOVEA_CALLER);
}

extern "C" void __ubsan_handle_divrem_overflow(void* /*place*/, void* /*left*/, void* /*right*/) {
  last_step = FOVEA_CALLER;
  end_here("division by zero", "divides an integer by zero");
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

}  // namespace fovea::toolkit
