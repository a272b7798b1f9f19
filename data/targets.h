// What a network is to make of a picture. See docs/tasks.md.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace fovea {

enum class TaskKind : uint8_t {
  Classification,  ///< One class for each picture.
  MultiLabel,      ///< Any number of labels for each picture.
  Regression,      ///< One number or several for each picture.
  Segmentation,    ///< A class for each pixel.
};

/// "classification", "multilabel", "regression" or "segmentation".
TaskKind task_named(const std::string& name);
std::string_view to_string(TaskKind task);

/// What the pixels of a mask's file mean. A pixel's value is its grey level or palette index, or
/// for a colour kColour + 0xRRGGBB.
struct MaskCoding {
  static constexpr int32_t kColour = 1 << 24;
  static constexpr size_t kMostClasses = 255;

  bool has_colours() const {
    return std::ranges::any_of(values, [](int32_t value) { return value >= kColour; });
  }

  std::vector<int32_t> values = {};     ///< Of each class.
  std::optional<int32_t> ignored = {};  ///< Such pixels count in no loss and no score.
  /// Black and white with blurred edges, as JPEG or resizing leaves them. Each pixel is the nearer.
  bool is_soft = false;
};

/// "7", or "#ff8000".
std::string mask_value_name(int32_t value);

/// A data set has one, and so has a model. Their `classes` name the classes, labels or numbers.
struct Targets {
  bool are_classes() const { return task == TaskKind::Classification; }

  TaskKind task = TaskKind::Classification;
  /// In regression, a network gives (number - mean) / deviation, so that any unit trains alike.
  std::vector<float> mean = {};
  std::vector<float> deviation = {};
  MaskCoding masks = {};
};

/// Undoes a regression's scaling of one picture's outputs.
std::vector<float> in_own_units(std::span<const float> outputs, const Targets& targets);

/// What the user says of a data set, where its files leave doubt.
struct DataOptions {
  std::optional<TaskKind> task = {};
  std::vector<std::string> columns = {};  ///< The titles of those that hold the labels.
  /// A trained model's outputs. A table's columns of these names are its labels, if it has them.
  std::vector<std::string> known_names = {};
  std::string ignored_label = {};   ///< Of masks: a value, a class's name, or "none".
  bool masks_have_colours = false;  ///< A palette's colours then count, and not its indices.
};

}  // namespace fovea
