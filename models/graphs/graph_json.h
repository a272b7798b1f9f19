// A network's description as the text in a model file. docs/models.md has the format and its
// limits.
#pragma once

#include "models/graphs/description.h"

namespace fovea {

/// The constants are left out, as they are stored among the file's tensors.
std::string to_json_text(const NetworkDescription& description);

/// The text may come from anywhere, so every name, index and number in it is checked.
NetworkDescription parse_description(std::string_view text);

/// Throws unless the name is short, printable and free of slashes, as it may become part of a
/// file's name.
std::string checked_name(const std::string& name);

}  // namespace fovea
