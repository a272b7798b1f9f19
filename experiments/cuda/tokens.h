// The tokens of a preprocessed file, to be edited in place. Those of system headers are left out.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fovea::cuda {

struct Token {
  std::string_view text;  ///< As it was. Of the punctuation, only :: and -> are two letters long.
  std::string_view file = {};
  int line = 0;
  int partner = -1;  ///< Of a bracket, its other half.
  std::string edited = {};
};

class Tokens {
 public:
  /// `source` must outlive this.
  explicit Tokens(std::string_view source);

  int size() const { return static_cast<int>(tokens_.size()); }
  /// Empty past either end.
  std::string_view operator[](int index) const { return at(index).text; }
  const Token& at(int index) const;
  bool is_name(int index) const;
  /// The other half of a bracket, or else the index itself.
  int partner(int index) const { return at(index).partner >= 0 ? at(index).partner : index; }
  /// The next token, after all that a bracket here holds.
  int after(int index) const { return std::max(index, partner(index)) + 1; }
  /// On one line. `end` is not included.
  std::string text(int first, int end) const;

  void replace(int index, std::string text);
  void erase(int first, int end);
  void insert_before(int index, const std::string& text);
  void insert_after(int index, const std::string& text);

  /// Every token stays on its line.
  std::string edited_source() const;

 private:
  std::string_view source_;
  std::vector<Token> tokens_;
};

}  // namespace fovea::cuda
