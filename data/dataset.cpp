#include "data/dataset.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "data/text.h"
#include "tensor/error.h"
#include "tensor/random.h"

namespace fovea {

void Dataset::adopt_classes(const std::vector<std::string>& model_classes) {
  std::map<std::string, int32_t> model_labels;
  for (int32_t label = 0; label < std::ssize(model_classes); ++label) {
    model_labels.emplace(
        classes_are_named ? usual_spelling(model_classes[label]) : std::to_string(label), label);
  }
  std::vector<std::string> names(classes.size());
  std::ranges::transform(classes, names.begin(), usual_spelling);
  for (Samples* split : {&train, &valid, &test}) {
    for (Sample& sample : *split) {
      const auto found = model_labels.find(names[sample.label]);
      if (found == model_labels.end()) {
        fail(
            "the data has a class '{}', which is not among the model's {} classes ('{}' and so on)",
            classes[sample.label], model_classes.size(), model_classes.front());
      }
      sample.label = found->second;
    }
  }
  classes = model_classes;
  classes_are_named = true;
}

void Dataset::hold_out_validation(double fraction, uint64_t seed) {
  std::vector<Samples> by_class(classes.size());
  for (Sample& sample : std::exchange(train, {})) {
    by_class[sample.label].push_back(std::move(sample));
  }
  Random random({seed});
  for (Samples& members : by_class) {
    random.shuffle(members);
    const int64_t wanted =
        std::max(1LL, std::llround(fraction * static_cast<double>(members.size())));
    const int64_t held_out = std::min(wanted, std::ssize(members) - 1);
    for (int64_t i = 0; i < std::ssize(members); ++i) {
      (i < held_out ? valid : train).push_back(std::move(members[i]));
    }
  }
}

void Dataset::limit(int64_t count, uint64_t seed) {
  for (Samples* split : {&train, &valid, &test}) {
    if (std::ssize(*split) <= count) continue;
    Random({seed}).shuffle(*split);
    split->resize(count);
  }
}

}  // namespace fovea
