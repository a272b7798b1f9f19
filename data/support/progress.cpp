#include "data/support/progress.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>

#include "tensor/support/silence.h"

namespace fovea {
namespace {

constexpr const char* kEraseLine = "\r\033[K";

size_t terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

/// A closed pipe or terminal must not end a step halfway, so a failure is ignored.
void show(const std::string& text) { std::fputs(text.c_str(), stderr); }

}  // namespace

std::string format_duration(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole < 60) return fmt::format("{}s", whole);
  if (whole < 3600) return fmt::format("{}m {:02}s", whole / 60, whole % 60);
  return fmt::format("{}h {:02}m", whole / 3600, whole / 60 % 60);
}

Progress::Progress(int64_t total, Unit unit)
    : total_(total), unit_(unit), on_terminal_(isatty(STDERR_FILENO) != 0) {}

void Progress::advance(int64_t amount, const std::string& label) {
  steps_ += 1;
  amount_ += amount;
  if (is_silent() || since_shown_.seconds() < (on_terminal_ ? 0.2 : 30)) return;
  since_shown_ = {};

  const double elapsed = since_start_.seconds();
  const double done =
      static_cast<double>(unit_ == Unit::Images ? steps_ : amount_) / static_cast<double>(total_);
  const double rate = static_cast<double>(amount_) / elapsed;
  const std::string speed =
      unit_ == Unit::Images
          ? fmt::format("{:.0f} images/s", rate)
          : fmt::format("{:.1f} {}/s", rate / 1e6, unit_ == Unit::Bytes ? "MB" : "megapixels");
  const std::string status = fmt::format("{:3.0f}%  {}  {}  {} left", 100 * done, label, speed,
                                         format_duration(elapsed / done - elapsed));
  if (!on_terminal_) return show(status + "\n");

  constexpr int kBarWidth = 16;
  const std::string filled(std::lround(done * kBarWidth), '#');
  const std::string line = fmt::format("[{:.<{}}] {}", filled, kBarWidth, status);
  show(kEraseLine + line.substr(0, terminal_columns() - 1));  // A wrapped line cannot be erased.
  is_drawn_ = true;
}

void Progress::clear() {
  if (is_drawn_) show(kEraseLine);
  is_drawn_ = false;
}

}  // namespace fovea
