#pragma once

#include <string>
#include <string_view>

namespace fovea {

/// Changes ASCII letters only.
std::string lowercase(std::string text);

/// Without white space at either end.
std::string trimmed(std::string_view text);

bool is_utf8(const std::string& text);

/// With each accent joined to its letter, as Windows and Linux write it. A Mac's file names keep
/// them apart. What is not UTF-8 stays as it is.
std::string composed(const std::string& text);

/// For an element or an attribute of HTML or SVG, where it must stay text.
std::string markup_text(std::string_view text);

}  // namespace fovea
