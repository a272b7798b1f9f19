#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fovea {

/// Changes ASCII letters only.
std::string lowercase(std::string text);

/// The same for names that differ only in case, in any script. What is not UTF-8 stays as it is.
std::string case_folded(const std::string& text);

/// The runs of ASCII letters, in lower case: "Train_images2" has "train" and "images".
std::vector<std::string> words_of(const std::string& text);

/// Without white space at either end.
std::string trimmed(std::string_view text);

bool is_utf8(const std::string& text);

/// One spelling for names that look the same: with plain spaces, none at the ends, and each accent
/// joined to its letter, which a Mac's file names keep apart. What is not UTF-8 stays as it is.
std::string usual_spelling(const std::string& text);

/// For an element or an attribute of HTML or SVG, where it must stay text.
std::string markup_text(std::string_view text);

}  // namespace fovea
