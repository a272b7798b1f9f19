#include "experiments/stop_signals.h"

#include <atomic>

namespace fovea {
namespace {

std::atomic<int> last_signal = 0;

void note_signal(int signal) { last_signal = signal; }

}  // namespace

StopSignals::StopSignals()
    : interrupt_handler_(std::signal(SIGINT, note_signal)),
      terminate_handler_(std::signal(SIGTERM, note_signal)) {}

StopSignals::~StopSignals() {
  std::signal(SIGINT, interrupt_handler_);
  std::signal(SIGTERM, terminate_handler_);
  last_signal = 0;
}

int StopSignals::received() { return last_signal; }

}  // namespace fovea
