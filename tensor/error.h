#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace fovea {

/// Everything Fovea throws. The message is one line that names the value and the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Error(fmt::format(message, std::forward<Args>(args)...));
}

/// With escapes such as \n and \x1b for whatever a terminal would obey or could not show.
std::string printable(std::string_view text);

/// One printable line on standard error, as in "warning: MESSAGE".
void print_problem(std::string_view kind, std::string_view message);

template <class... Args>
void warn(fmt::format_string<Args...> message, Args&&... args) {
  print_problem("warning", fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace fovea
