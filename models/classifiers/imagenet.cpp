#include "models/classifiers/imagenet.h"

#include <algorithm>
#include <sstream>

#include "data/support/text.h"

namespace fovea {
namespace {

constexpr size_t kIdLength = 9;  // WordNet's, such as n02085620.
constexpr const char* kDigits = "0123456789";

struct ClassList {
  ClassList() {
    std::istringstream lines(
#include <imagenet_classes.inc>
    );
    for (std::string line; std::getline(lines, line);) {
      ids.push_back(line.substr(0, kIdLength));
      names.push_back(line.substr(kIdLength + 1));
    }
  }

  std::vector<std::string> ids;
  std::vector<std::string> names;
};

const ClassList& class_list() {
  static const ClassList list;
  return list;
}

}  // namespace

const std::vector<std::string>& imagenet_classes() { return class_list().names; }

std::string imagenet_name(const std::string& folder_name) {
  const auto& [ids, names] = class_list();
  const std::string words = lowercase(readable_name(folder_name));
  auto index = std::ranges::find(ids, folder_name.substr(0, kIdLength)) - ids.begin();
  if (index == std::ssize(ids)) index = std::ranges::find(names, words, lowercase) - names.begin();
  return index < std::ssize(names) ? names[index] : folder_name;
}

std::string readable_name(const std::string& class_name) {
  const bool has_id = class_name.starts_with('n');
  const size_t end = class_name.find_first_not_of(kDigits, has_id ? 1 : 0);
  const bool is_numbered = end != std::string::npos && end + 1 < class_name.size() &&
                           (has_id ? end == kIdLength && class_name[end] == '-'
                                   : end > 0 && class_name[end] == '.' &&
                                         class_name.find_first_of(kDigits, end) != end + 1);
  std::string name = is_numbered ? class_name.substr(end + 1) : class_name;
  std::ranges::replace(name, '_', ' ');
  return name;
}

Preprocessing imagenet_preprocessing() {
  return {224, 0.875, Filter::Bilinear, {0.485F, 0.456F, 0.406F}, {0.229F, 0.224F, 0.225F}};
}

}  // namespace fovea
