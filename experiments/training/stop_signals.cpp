#include "experiments/training/stop_signals.h"

#include <atomic>

namespace fovea {
namespace {

std::atomic<int> last_signal = 0;

void note_signal(int signal) { last_signal = signal; }

}  // namespace

StopSignals::StopSignals() {
  struct sigaction noting{};
  noting.sa_handler = note_signal;
  noting.sa_flags = SA_RESTART;
  // The others come from a closed terminal, a closed pipe, and batch systems that warn of the end.
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGUSR1, SIGUSR2, SIGXCPU}) {
    struct sigaction before{};
    sigaction(signal, nullptr, &before);
    if (signal != SIGINT && signal != SIGTERM && before.sa_handler != SIG_DFL) continue;
    sigaction(signal, &noting, nullptr);
    replaced_[signal] = before;
  }
}

StopSignals::~StopSignals() {
  for (const auto& [signal, before] : replaced_) sigaction(signal, &before, nullptr);
  last_signal = 0;
}

int StopSignals::received() { return last_signal; }

}  // namespace fovea
