// As much of the zip format as torch.save uses: it compresses nothing.
#pragma once

#include <map>
#include <string_view>

namespace fovea::pytorch {

/// Each member's bytes by its path. Throws if one is compressed or damaged.
std::map<std::string_view, std::string_view> zip_members(std::string_view archive);

}  // namespace fovea::pytorch
