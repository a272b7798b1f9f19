#pragma once

#include <string>
#include <string_view>

namespace fovea {

/// Changes ASCII letters only.
std::string lowercase(std::string text);

/// Without white space at either end.
std::string trimmed(std::string_view text);

}  // namespace fovea
