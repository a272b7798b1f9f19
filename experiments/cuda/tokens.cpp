#include "experiments/cuda/tokens.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>

namespace fovea::cuda {
namespace {

bool is_word_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '$' ||
         (letter & 0x80) != 0;
}

size_t quoted_length(std::string_view text) {
  size_t end = 1;
  while (end < text.size() && text[end] != text[0] && text[end] != '\n')
    end += text[end] == '\\' ? 2 : 1;
  return end + 1;
}

size_t token_length(std::string_view text) {
  if (text[0] == '"' || text[0] == '\'') return quoted_length(text);
  if (!is_word_letter(text[0])) return text.starts_with("::") || text.starts_with("->") ? 2 : 1;
  const bool is_number = text[0] >= '0' && text[0] <= '9';
  const size_t end =
      std::ranges::find_if_not(
          text,
          [&](char letter) { return is_word_letter(letter) || (is_number && letter == '\''); }) -
      text.begin();
  if (!text.substr(end - 1).starts_with("R\"")) return end;
  const std::string_view delimiter = text.substr(end + 1, text.find('(') - end - 1);
  const std::string closing = ")" + std::string(delimiter) + "\"";
  return std::min(text.find(closing), text.size()) + closing.size();
}

/// The preprocessor marks where lines come from, as in `# 12 "a.cu" 1 3`. A 3 means a system
/// header.
struct Place {
  void read_marker(std::string_view marker) {
    if (!marker.starts_with("# ")) return;
    line = static_cast<int>(std::strtol(marker.data() + 2, nullptr, 10)) - 1;
    const size_t first = marker.find('"') + 1;
    file = marker.substr(first, marker.rfind('"') - first);
    is_system = marker.find('3', marker.rfind('"')) != std::string_view::npos;
  }

  std::string_view file;
  int line = 0;
  bool is_system = false;
};

void pair_brackets(std::vector<Token>& tokens) {
  std::vector<int> open;
  for (int i = 0; i < std::ssize(tokens); ++i) {
    const std::string_view text = tokens[i].text;
    if (text == "(" || text == "[" || text == "{") open.push_back(i);
    if (open.empty() || (text != ")" && text != "]" && text != "}")) continue;
    tokens[i].partner = open.back();
    tokens[open.back()].partner = i;
    open.pop_back();
  }
}

}  // namespace

Tokens::Tokens(std::string_view source) : source_(source) {
  Place place;
  for (std::string_view rest = source; !rest.empty();) {
    std::string_view taken = rest.substr(0, 1);
    if (rest[0] != '\n' && (rest[0] == '#' || place.is_system)) {
      taken = rest.substr(0, rest.find('\n'));
      place.read_marker(taken);
    } else if (std::isspace(static_cast<unsigned char>(rest[0])) == 0) {
      taken = rest.substr(0, token_length(rest));
      tokens_.push_back({taken, place.file, place.line, -1, std::string(taken)});
    }
    place.line += static_cast<int>(std::ranges::count(taken, '\n'));
    rest.remove_prefix(taken.size());
  }
  pair_brackets(tokens_);
}

const Token& Tokens::at(int index) const {
  static const Token none;
  return index >= 0 && index < size() ? tokens_[index] : none;
}

bool Tokens::is_name(int index) const {
  const std::string_view text = at(index).text;
  return !text.empty() && is_word_letter(text[0]) && (text[0] < '0' || text[0] > '9');
}

std::string Tokens::text(int first, int end) const {
  std::string joined;
  for (int i = first; i < std::min(end, size()); ++i) {
    const bool touches = i == first || at(i - 1).text.end() == at(i).text.begin();
    joined.append(touches ? "" : " ").append(at(i).text);
  }
  return joined;
}

void Tokens::replace(int index, std::string text) {
  if (index < size()) tokens_[index].edited = std::move(text);
}

void Tokens::erase(int first, int end) {
  for (int i = first; i < end; ++i) replace(i, " ");
}

void Tokens::insert_before(int index, const std::string& text) {
  replace(index, " " + text + " " + at(index).edited);
}

void Tokens::insert_after(int index, const std::string& text) {
  replace(index, at(index).edited + " " + text + " ");
}

std::string Tokens::edited_source() const {
  std::string result;
  const char* done = source_.data();
  for (const Token& token : tokens_) {
    result.append(done, std::to_address(token.text.begin())).append(token.edited);
    done = token.text.data() + token.text.size();
  }
  return result.append(done, source_.data() + source_.size());
}

}  // namespace fovea::cuda
