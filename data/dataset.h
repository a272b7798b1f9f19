#pragma once

#include <memory>
#include <string>
#include <vector>

#include "data/sets/signature.h"
#include "data/targets.h"
#include "tensor/tensor.h"

namespace fovea {

struct SampleMask {
  Path file;
  Image fitted = {};  ///< At the network's input size, if it is kept in memory.
};

struct Sample {
  int32_t label;                       ///< 0 unless the task is classification.
  Path file;                           ///< Empty if the image came from an array file.
  std::shared_ptr<const Image> image;  ///< Null if it is still in `file`.

  bool is_fitted = false;  ///< Whether `image` already has the network's input size.
  Tensor features = {};    ///< [1, features]. If set, the loader serves this instead of the image.

  std::shared_ptr<const Signature> signature = {};  ///< Set when the image is prepared.

  std::vector<float> values = {};  ///< Its numbers, or for each label 1 or 0.
  std::shared_ptr<const SampleMask> mask = {};

  /// In 8 bits, as a viewer shows it.
  Image load() const;
  /// Sets the signature from the whole picture, unless it has one.
  void sign(const Image& whole);
};

using Samples = std::vector<Sample>;

/// With their labels. A sample that has not been prepared is read now.
std::vector<Signature> signatures_of(const Samples& samples);

struct Dataset {
  /// By label. IDX files have no names, so their classes are called "0", "1" and so on.
  std::vector<std::string> classes;
  bool classes_are_named = true;

  Samples train;  ///< Every image, in a folder with no splits.
  Samples valid;
  Samples test;
  /// Published results use every image of a benchmark, so its copies are not looked for.
  bool is_benchmark = false;
  /// The copies of training pictures that leave_out_copies() removed, which a model must remember.
  std::vector<Signature> copies_of_train = {};
  Targets targets = {};

  /// Renumbers the labels for a model's classes, matching them by name.
  void adopt_classes(const std::vector<std::string>& model_classes);

  /// The same for any task, which must be the data's.
  void adopt_targets(const std::vector<std::string>& model_classes, const Targets& model_targets);

  /// Moves a seeded random share of each class from `train` to `valid`. Copies stay together, and
  /// those of the pictures that a model has `seen` stay in `train`. Every class with two different
  /// images or more ends up on both sides.
  void hold_out_validation(double fraction, uint64_t seed, const std::vector<Signature>& seen = {});
  /// For each training image, which of `folds` parts it is judged in. Each class is spread evenly,
  /// and copies stay together. An image that a model has `seen` gets -1.
  std::vector<int> assign_folds(int folds, uint64_t seed, const std::vector<Signature>& seen = {});
  /// Removes from `valid` and `test` every copy of a picture that was `seen`, or that comes earlier
  /// in the order `train`, `valid`, `test`. Returns how many that were.
  int64_t leave_out_copies(const std::vector<Signature>& seen = {});
  /// Keeps a seeded random choice of at most `count` images in each split.
  void limit(int64_t count, uint64_t seed);
};

/// `source` is a folder, a .csv file or a name that named_datasets() knows. See docs/data.md.
Dataset open_dataset(const std::string& source, const DataOptions& options = {});

}  // namespace fovea
