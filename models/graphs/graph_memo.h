#pragma once

#include <memory>
#include <string>

namespace fovea {

struct NetworkDescription;

/// What earlier saves of a network have found out, so that later ones disturb it as little as they
/// can.
struct GraphMemo {
  std::string obstacle = {};  ///< Why it cannot be written down. It is then never traced again.
  std::shared_ptr<const NetworkDescription> description = nullptr;
};

}  // namespace fovea
