#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace fovea {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// "42s", "3m 07s" or "1h 05m".
std::string format_duration(double seconds);

/// Shows progress, speed and time left on standard error: a bar that redraws itself on a terminal,
/// and otherwise a line every half minute.
class Progress {
 public:
  /// With images, the total counts steps; otherwise it counts the unit.
  enum class Unit : uint8_t { Images, Bytes, Pixels };

  explicit Progress(int64_t total, Unit unit = Unit::Images);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { clear(); }

  /// Counts one step, which handled `amount` of the unit.
  void advance(int64_t amount, const std::string& label);

  /// Removes the bar, so that other text can be printed.
  void clear();

 private:
  int64_t total_;
  Unit unit_;
  int64_t steps_ = 0;
  int64_t amount_ = 0;
  bool on_terminal_;
  bool is_drawn_ = false;
  Stopwatch since_start_;
  Stopwatch since_shown_;
};

}  // namespace fovea
