// The JSON in and beside files of weights, which may come from anywhere.
#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

namespace fovea {

constexpr int64_t kMostJsonMegabytes = 32;

/// Parsed, a text takes many times its size, so one that is past the limits is refused first. What
/// is not JSON gives a value that is neither an object nor an array.
nlohmann::json parse_json(std::string_view text);

/// Throws for a fraction, which the library's own conversion would cut off.
int64_t whole_number(const nlohmann::json& value);
std::vector<int64_t> whole_numbers(const nlohmann::json& list);

}  // namespace fovea
