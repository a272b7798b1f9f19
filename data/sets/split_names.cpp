#include "data/sets/split_names.h"

#include <map>
#include <regex>
#include <set>

#include "data/support/text.h"

namespace fovea {
namespace {

bool is_generic_word(const std::string& word) {
  static const std::set<std::string> words{
      "annotations", "batch",  "classes", "data", "dataset", "files", "ground",
      "groundtruth", "image",  "images",  "img",  "imgs",    "jpeg",  "jpg",
      "label",       "labels", "part",    "png",  "set",     "truth", "v"};
  return words.contains(word);
}

/// A capital after a small letter begins a word too, as in "trainA".
std::vector<std::string> words_in_name(const std::string& name) {
  static const std::regex joint("([a-z])([A-Z])");
  return words_of(std::regex_replace(name, joint, "$1 $2"));
}

Split split_of_word(const std::string& word) {
  static const std::map<std::string, Split> splits{
      {"train", &Dataset::train}, {"training", &Dataset::train},   {"valid", &Dataset::valid},
      {"val", &Dataset::valid},   {"validation", &Dataset::valid}, {"dev", &Dataset::valid},
      {"test", &Dataset::test},   {"testing", &Dataset::test}};
  for (const auto& [start, split] : splits) {
    if (word == start || (word.starts_with(start) && is_generic_word(word.substr(start.size()))))
      return split;
  }
  return nullptr;
}

}  // namespace

Split split_named(const std::string& name) {
  for (const std::string& word : words_in_name(name)) {
    if (const Split split = split_of_word(word)) return split;
  }
  return nullptr;
}

std::string_view name_of(Split split) {
  if (split == &Dataset::train) return "train";
  if (split == &Dataset::valid) return "valid";
  return split == &Dataset::test ? "test" : "";
}

Split split_on_path(const Path& folders) {
  for (const Path& folder : folders) {
    if (const Split split = split_named(folder)) return split;
  }
  return nullptr;
}

std::string subject_of(const std::string& name) {
  std::string subject;
  for (const std::string& word : words_in_name(name)) {
    if (split_of_word(word) == nullptr && !is_generic_word(word)) subject += word;
  }
  return subject;
}

bool is_generic_name(const std::string& name) {
  return !words_of(name).empty() && subject_of(name).empty();
}

}  // namespace fovea
