#include "tensor/support/json.h"

#include <algorithm>

#include "tensor/error.h"

namespace fovea {

nlohmann::json parse_json(std::string_view text) {
  constexpr int64_t kMostBrackets = 1'000'000;  // A tensor takes three.
  if (std::ssize(text) > kMostJsonMegabytes * 1'000'000 ||
      std::ranges::count(text, '[') + std::ranges::count(text, '{') > kMostBrackets) {
    fail("its JSON is over the limit of {} MB, or of a million lists and objects",
         kMostJsonMegabytes);
  }
  return nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
}

int64_t whole_number(const nlohmann::json& value) {
  if (!value.is_number_integer()) fail("a size or an offset is not a whole number");
  return value;
}

std::vector<int64_t> whole_numbers(const nlohmann::json& list) {
  constexpr size_t kMostAxes = 16;
  if (!list.is_array() || list.size() > kMostAxes)
    fail("sizes or offsets are not a list of at most {} numbers", kMostAxes);
  std::vector<int64_t> numbers(list.size());
  std::ranges::transform(list, numbers.begin(), whole_number);
  return numbers;
}

}  // namespace fovea
