#include "models/dog_app/cascade.h"

#include <pugixml.hpp>
#include <sstream>

#include "tensor/error.h"

namespace fovea {
namespace {

using Feature = std::array<Cascade::WeightedBox, 3>;

constexpr const char* kFaceCascade = "haarcascade_frontalface_alt.xml";

/// Reads an element's text, which must be exactly these values.
template <class... Values>
void read_numbers(const pugi::xml_node& node, const char* what, Values&... values) {
  std::istringstream text(node.child_value());
  std::string extra;
  if (!(text >> ... >> values) || text >> extra) {
    fail("{} is not {} number{}", what, sizeof...(values), sizeof...(values) > 1 ? "s" : "");
  }
}

Feature read_feature(const pugi::xml_node& node, Size2 window) {
  if (node.child("tilted").text().as_bool()) fail("tilted features are not supported");
  Feature feature;
  size_t count = 0;
  for (const pugi::xml_node& rectangle : node.child("rects").children("_")) {
    if (count == feature.size()) fail("a feature has more than three rectangles");
    auto& [box, weight] = feature[count++];
    read_numbers(rectangle, "a rectangle", box.left, box.top, box.width, box.height, weight);
    if (std::min({box.left, box.top, box.width, box.height}) < 0 ||
        box.width > window.width - box.left || box.height > window.height - box.top) {
      fail("a rectangle lies outside the window");
    }
  }
  return feature;
}

Cascade::Stage read_stage(const pugi::xml_node& node, const std::vector<Feature>& features) {
  Cascade::Stage stage{};
  read_numbers(node.child("stageThreshold"), "a stage's threshold", stage.threshold);
  for (const pugi::xml_node& classifier : node.child("weakClassifiers").children("_")) {
    Cascade::Stump& stump = stage.stumps.emplace_back();
    int left_child = 0;
    int right_child = 0;
    size_t feature = 0;
    read_numbers(classifier.child("internalNodes"), "a classifier is not a stump: its node list",
                 left_child, right_child, feature, stump.threshold);
    read_numbers(classifier.child("leafValues"), "a pair of votes", stump.vote_below,
                 stump.vote_above);
    if (feature >= features.size()) fail("there is no feature {}", feature);
    stump.feature = features[feature];
  }
  return stage;
}

Cascade parse_cascade(const std::string& text) {
  pugi::xml_document document;
  if (const auto result = document.load_buffer(text.data(), text.size()); !result) {
    fail("it is not XML: {}", result.description());
  }
  const pugi::xml_node root = document.child("opencv_storage").child("cascade");
  if (std::string_view(root.child_value("featureType")) != "HAAR") {
    fail("it is not one of OpenCV's Haar cascades");
  }
  Cascade cascade;
  read_numbers(root.child("height"), "the window's height", cascade.window.height);
  read_numbers(root.child("width"), "the window's width", cascade.window.width);
  // Up to this size, a window's sum of squared pixels fits 32 bits.
  for (const int64_t side : {cascade.window.height, cascade.window.width}) {
    if (side < 3 || side > 256)
      fail("its window has a side of {}, which is not from 3 to 256", side);
  }
  std::vector<Feature> features;
  for (const pugi::xml_node& node : root.child("features").children("_")) {
    features.push_back(read_feature(node, cascade.window));
  }
  for (const pugi::xml_node& node : root.child("stages").children("_")) {
    cascade.stages.push_back(read_stage(node, features));
  }
  if (cascade.stages.empty()) fail("it has no stages");
  return cascade;
}

}  // namespace

Cascade load_cascade(const Path& file) {
  const std::string text = read_file(file, /*most_megabytes=*/32);
  try {
    return parse_cascade(text);
  } catch (const Error& error) {
    fail("cannot load {}: {}", file.string(), error.what());
  }
}

Path find_face_cascade() {
  for (const Path& folder :
       {cache_folder(), Path(environment("CONDA_PREFIX", "/usr")) / "share/opencv4/haarcascades",
        Path("/usr/share/opencv4/haarcascades"), Path("/usr/local/share/opencv4/haarcascades")}) {
    if (exists(folder / kFaceCascade)) return folder / kFaceCascade;
  }
  fail(
      "the face detector needs OpenCV's {}: install opencv-data, or libopencv=4 with conda, or put "
      "the file in {}",
      kFaceCascade, cache_folder().string());
}

Path fetch_face_cascade() {
  Path copy = cache_folder() / kFaceCascade;
  if (exists(copy)) return copy;
  const std::string text = read_file(find_face_cascade());
  create_directories(cache_folder());
  write_file(copy, {text});
  return copy;
}

}  // namespace fovea
