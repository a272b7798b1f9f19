#include <unistd.h>

#include <cmath>
#include <csignal>

#include "examples/labs/checks/verdict.h"

namespace fovea::labs {
namespace {

int failures = 0;

void report_crash(int /*signal*/) {
  constexpr std::string_view kText =
      "WRONG  it crashed: look for an index out of range, or a closure that holds a "
      "reference\nFAIL\n";
  [[maybe_unused]] const ssize_t written = write(STDOUT_FILENO, kText.data(), kText.size());
  _exit(1);
}

}  // namespace

void check(const std::string& claim, const std::function<std::string()>& test) {
  std::string fault;
  try {
    fault = test();
  } catch (const std::exception& error) {
    fault = error.what();
  }
  failures += fault.empty() ? 0 : 1;
  fmt::print("{}  {}{}\n", fault.empty() ? "ok   " : "WRONG", claim,
             fault.empty() ? "" : ": " + fault);
  std::fflush(stdout);  // The next check may crash.
}

std::string difference(const Tensor& actual, const Tensor& expected) {
  if (actual.shape() != expected.shape())
    return fmt::format("the shape is {}, not {}", to_string(actual.shape()),
                       to_string(expected.shape()));
  const std::vector<double> ours = actual.to_vector<double>();
  const std::vector<double> right = expected.to_vector<double>();
  for (size_t i = 0; i < ours.size(); ++i) {
    const bool is_near = std::abs(ours[i] - right[i]) <= 1e-5 * (1 + std::abs(right[i]));
    if (!is_near) return fmt::format("value {} in memory is {:g}, not {:g}", i, ours[i], right[i]);
  }
  return "";
}

}  // namespace fovea::labs

int main() {
  std::signal(SIGSEGV, fovea::labs::report_crash);
  fovea::labs::run_checks();
  std::puts(fovea::labs::failures == 0 ? "PASS" : "FAIL");
  return fovea::labs::failures == 0 ? 0 : 1;
}
