#include "models/model_hints.h"

#include <algorithm>
#include <sstream>

#include "data/support/text.h"
#include "models/classifiers/imagenet.h"
#include "tensor/error.h"
#include "tensor/support/json.h"

namespace fovea {
namespace {

std::vector<float> for_each_channel(std::vector<float> values, int64_t channels,
                                    const char* option) {
  if (values.size() == 1) values.resize(channels, values.front());
  if (std::ssize(values) != channels)
    fail("{} has {} values, but the model takes {} channels", option, values.size(), channels);
  return values;
}

std::vector<std::string> names_in(const Path& file) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const std::string text = read_file(file, kMostJsonMegabytes);
  if (!is_utf8(text) || text.find('\0') != std::string::npos)
    fail("{} is not UTF-8 text", file.string());
  std::istringstream lines(
      text.substr(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0));
  std::vector<std::string> names;
  for (std::string line; std::getline(lines, line);) {
    if (!trimmed(line).empty()) names.push_back(trimmed(line));
  }
  return names;
}

}  // namespace

void ModelHints::apply_to(Preprocessing& preprocessing) const {
  if (std::ranges::any_of(mean, [](float value) { return value > 1; }))
    fail("--mean and --std are for pixels from 0 to 1: divide both by 255");
  if (!mean.empty() || !deviation.empty()) {
    preprocessing.deviation = for_each_channel(deviation, preprocessing.channels(), "--std");
    preprocessing.mean = for_each_channel(mean, preprocessing.channels(), "--mean");
  }
  preprocessing.size = size.value_or(preprocessing.size);
  preprocessing.crop_fraction = crop_fraction.value_or(preprocessing.crop_fraction);
  preprocessing.validate();
}

void ModelHints::apply_to(std::vector<std::string>& classes) const {
  if (class_names.empty()) return;
  std::vector<std::string> names =
      class_names == "imagenet" ? imagenet_classes() : names_in(class_names);
  if (names.size() != classes.size())
    fail("{} has {} class names, but the model has {} classes", class_names, names.size(),
         classes.size());
  classes = std::move(names);
}

}  // namespace fovea
