#include "data/dataset.h"

#include <fmt/ranges.h>
#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "data/images/depth.h"
#include "data/sets/copies.h"
#include "data/sets/named_datasets.h"
#include "data/support/checksum.h"
#include "data/support/text.h"
#include "kernels/runtime/parallel.h"
#include "tensor/error.h"
#include "tensor/random.h"

namespace fovea {

namespace {

Image whole_image(const Sample& sample, int64_t least_side = 0) {
  const bool is_at_hand = sample.image && (!sample.is_fitted || sample.file.empty());
  return is_at_hand ? *sample.image : load_in_srgb(sample.file, least_side);
}

/// Pictures that only look alike count as copies within a class. Equal values stand for one.
int32_t label_for(const std::vector<float>& values) {
  const uLong sum =
      crc32_z(0, reinterpret_cast<const Bytef*>(values.data()), values.size() * sizeof(float));
  return static_cast<int32_t>(sum % 1'000'000);
}

Signature labelled_signature(const Sample& sample) {
  Signature signature;
  try {
    signature =
        sample.signature ? *sample.signature : signature_of(whole_image(sample), sample.file);
  } catch (const Error&) {
    signature.hash = std::hash<std::string>()(sample.file);  // prepare_images reports it.
  }
  signature.label = sample.values.empty() ? sample.label : label_for(sample.values);
  return signature;
}

std::optional<Image> image_to_compare(const Sample* sample, int64_t least_side) {
  if (sample == nullptr) return std::nullopt;
  try {
    return as_seen(whole_image(*sample, least_side));
  } catch (const Error&) {
    return std::nullopt;  // A run of format 1 may have kept a damaged file.
  }
}

/// For each sample of these splits in turn, the position of its first copy, or a negative number
/// if that was `seen`. A detail that proves misleading is forgotten, so that no model keeps it.
std::vector<int64_t> first_copies_in(std::initializer_list<Samples*> splits,
                                     const std::vector<Signature>& seen) {
  std::vector<Signature> pictures = seen;
  std::vector<Sample*> samples(seen.size());
  for (Samples* split : splits) {
    std::ranges::copy(signatures_of(*split), std::back_inserter(pictures));
    for (Sample& sample : *split) samples.push_back(&sample);
  }
  const Copies copies = find_copies(
      pictures, [&](size_t i, int64_t side) { return image_to_compare(samples[i], side); });
  for (const size_t i : copies.misleading) {
    pictures[i].detail = {};
    if (samples[i] != nullptr) samples[i]->signature = std::make_shared<Signature>(pictures[i]);
  }
  std::vector<int64_t> firsts(copies.firsts.begin() + std::ssize(seen), copies.firsts.end());
  for (int64_t& first : firsts) first -= std::ssize(seen);
  return firsts;
}

std::vector<int64_t> each_alone(const Samples& samples) {
  std::vector<int64_t> firsts(samples.size());
  std::iota(firsts.begin(), firsts.end(), 0);
  return firsts;
}

/// IDX files have no names for their classes, but Fashion-MNIST's are known by its test images.
const std::vector<std::string>& class_names_of(const Dataset& data) {
  const bool is_fashion =
      !data.classes_are_named && describe_exactly(data.test) == "10000 with checksum 3cfab76a";
  return is_fashion ? find_named_dataset("fashion-mnist")->classes : data.classes;
}

/// The model's coding, once it is sure that it knows all that the data's masks hold.
MaskCoding joined_coding(MaskCoding found, MaskCoding model) {
  if (found.ignored) found.values.push_back(*found.ignored);
  for (const int32_t value : found.values) {
    if (value == model.ignored || std::ranges::count(model.values, value) > 0) continue;
    if (value != found.ignored || model.ignored)
      fail("the masks have the value {}, which is not among the model's {} classes",
           mask_value_name(value), model.values.size());
    model.ignored = value;
  }
  model.is_soft = found.is_soft;
  return model;
}

/// Labels and numbers are matched by name. A lone number needs none.
void reorder_values(Dataset& data, const std::vector<std::string>& names) {
  const bool are_numbers = data.targets.task == TaskKind::Regression;
  if (are_numbers && names.size() == 1 && data.classes.size() == 1) return;
  if (are_numbers && names.size() != data.classes.size())
    fail("the data has the numbers {}, and the model gives {}", fmt::join(data.classes, ", "),
         fmt::join(names, ", "));
  std::vector<size_t> places;
  for (const std::string& name : data.classes) {
    places.push_back(std::ranges::find(names, case_folded(name), case_folded) - names.begin());
    if (places.back() == names.size())
      fail("the data has '{}', which is not among the model's {} outputs ('{}' and so on)", name,
           names.size(), names.front());
  }
  for (Samples* split : {&data.train, &data.valid, &data.test}) {
    for (Sample& sample : *split) {
      const std::vector<float> old = std::exchange(sample.values, std::vector<float>(names.size()));
      for (size_t i = 0; i < old.size(); ++i) sample.values[places[i]] = old[i];
    }
  }
}

}  // namespace

Image Sample::load() const {
  if (!image) return load_image(file);
  return image->is_deep() || image->kind != Channels::Colour ? as_seen(*image) : *image;
}

void Sample::sign(const Image& whole) {
  if (!signature) signature = std::make_shared<Signature>(signature_of(whole, file));
}

std::vector<Signature> signatures_of(const Samples& samples) {
  std::vector<Signature> all(samples.size());
  parallel_for(std::ssize(samples), [&](int64_t i) { all[i] = labelled_signature(samples[i]); });
  return all;
}

void Dataset::adopt_classes(const std::vector<std::string>& model_classes) {
  std::map<std::string, int32_t> model_labels;
  for (int32_t label = 0; label < std::ssize(model_classes); ++label)
    model_labels.emplace(usual_spelling(model_classes[label]), label);
  if (!model_labels.contains("0")) classes = class_names_of(*this);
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

void Dataset::adopt_targets(const std::vector<std::string>& model_classes,
                            const Targets& model_targets) {
  if (targets.task != model_targets.task)
    fail("the data is for {}, and the model for {}", to_string(targets.task),
         to_string(model_targets.task));
  if (targets.are_classes()) return adopt_classes(model_classes);
  if (targets.task == TaskKind::Segmentation) {
    targets.masks = joined_coding(targets.masks, model_targets.masks);
  } else {
    reorder_values(*this, model_classes);
    targets = model_targets;
  }
  classes = model_classes;
}

std::vector<int> Dataset::assign_folds(int folds, uint64_t seed,
                                       const std::vector<Signature>& seen) {
  const std::vector<int64_t> firsts =
      is_benchmark ? each_alone(train) : first_copies_in({&train}, seen);
  std::vector<std::vector<int64_t>> by_class(classes.size());
  for (int64_t i = 0; i < std::ssize(train); ++i) {
    if (firsts[i] == i) by_class[train[i].label].push_back(i);
  }
  std::vector<int> fold_of(train.size(), -1);
  Random random({seed});
  for (int dealt = 0; std::vector<int64_t> & members : by_class) {
    random.shuffle(members);
    for (const int64_t i : members) fold_of[i] = dealt++ % folds;
  }
  for (size_t i = 0; i < train.size(); ++i) {
    if (firsts[i] >= 0) fold_of[i] = fold_of[firsts[i]];
  }
  return fold_of;
}

void Dataset::hold_out_validation(double fraction, uint64_t seed,
                                  const std::vector<Signature>& seen) {
  // A group of copies goes by the class of its first member.
  std::vector<std::vector<Samples>> groups(classes.size());
  std::vector<Samples> already_seen(classes.size());
  std::vector<std::pair<int32_t, size_t>> place_of(train.size());
  const std::vector<int64_t> firsts =
      is_benchmark ? each_alone(train) : first_copies_in({&train}, seen);
  Samples all = std::exchange(train, {});
  for (int64_t i = 0; i < std::ssize(all); ++i) {
    const int32_t label = all[i].label;
    if (firsts[i] == i) {
      place_of[i] = {label, groups[label].size()};
      groups[label].emplace_back();
    }
    Samples& group = firsts[i] < 0 ? already_seen[label]
                                   : groups[place_of[firsts[i]].first][place_of[firsts[i]].second];
    group.push_back(std::move(all[i]));
  }

  Random random({seed});
  for (size_t label = 0; label < classes.size(); ++label) {
    random.shuffle(groups[label]);
    const int64_t count = std::ssize(groups[label]) + std::ssize(already_seen[label]);
    const int64_t wanted =
        std::max<int64_t>(1, std::llround(fraction * static_cast<double>(count)));
    int64_t to_hold_out = std::min<int64_t>(wanted, count - 1);
    for (Samples& group : groups[label])
      std::ranges::move(group, std::back_inserter(to_hold_out-- > 0 ? valid : train));
    std::ranges::move(already_seen[label], std::back_inserter(train));
  }
}

int64_t Dataset::leave_out_copies(const std::vector<Signature>& seen) {
  if (is_benchmark || (valid.empty() && test.empty())) return 0;
  const std::vector<int64_t> firsts = first_copies_in({&train, &valid, &test}, seen);
  int64_t position = std::ssize(train);
  for (Samples* split : {&valid, &test}) {
    for (Sample& sample : std::exchange(*split, {})) {
      if (firsts[position] < std::ssize(train))
        copies_of_train.push_back(
            {.hash = labelled_signature(sample).hash, .label = labelled_signature(sample).label});
      if (firsts[position] == position) split->push_back(std::move(sample));
      position += 1;
    }
  }
  return position - std::ssize(train) - std::ssize(valid) - std::ssize(test);
}

void Dataset::limit(int64_t count, uint64_t seed) {
  for (Samples* split : {&train, &valid, &test}) {
    if (std::ssize(*split) <= count) continue;
    Random({seed}).shuffle(*split);
    split->resize(count);
  }
}

}  // namespace fovea
