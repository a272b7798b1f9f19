#include "data/support/text.h"

#include <utf8proc.h>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/split.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <memory>

#include "tensor/error.h"

namespace fovea {
namespace {

/// Null if the text is not UTF-8.
auto normal_form(const std::string& text) {
  return std::unique_ptr<uint8_t, decltype(&std::free)>(
      utf8proc_NFC(reinterpret_cast<const uint8_t*>(text.c_str())), std::free);
}

}  // namespace

std::string lowercase(std::string text) {
  boost::to_lower(text);
  return text;
}

std::string case_folded(const std::string& text) {
  uint8_t* folded = nullptr;
  utf8proc_map(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &folded,
               UTF8PROC_CASEFOLD);
  const std::unique_ptr<uint8_t, decltype(&std::free)> owner(folded, std::free);
  return folded != nullptr ? reinterpret_cast<const char*>(folded) : text;
}

std::vector<std::string> words_of(const std::string& text) {
  std::vector<std::string> words;
  boost::split(words, lowercase(text), [](char letter) { return letter < 'a' || letter > 'z'; });
  std::erase(words, "");
  return words;
}

std::string trimmed(std::string_view text) { return boost::trim_copy(std::string(text)); }

bool is_utf8(const std::string& text) { return normal_form(text) != nullptr; }

std::string usual_spelling(const std::string& text) {
  const auto normal = normal_form(text);
  if (!normal) return text;
  const std::string joined = reinterpret_cast<const char*>(normal.get());
  return trimmed(boost::replace_all_copy(joined, "\u00A0", " "));
}

std::string markup_text(std::string_view text) {
  std::string safe;
  for (const char letter : printable(text)) {
    const bool is_markup = std::string_view("<>&'\"").find(letter) != std::string_view::npos;
    safe += is_markup ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
  }
  return safe;
}

}  // namespace fovea
