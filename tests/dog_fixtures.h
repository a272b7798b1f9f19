// Stand-ins for the face cascade and for trained networks, whose answers are known.
#pragma once

#include "data/images/drawing.h"
#include "models/model_file.h"
#include "tensor/error.h"

namespace fovea::test {

/// It finds a dark square on light ground: all four sides must be brighter than the middle.
inline std::string square_cascade(const std::string& last_box = "0 9 12 3") {
  std::string stages;
  std::string features;
  int number = 0;
  for (const std::string& side :
       {std::string("0 0 3 12"), std::string("9 0 3 12"), std::string("0 0 12 3"), last_box}) {
    stages += fmt::format(
        "<_><stageThreshold>1</stageThreshold><weakClassifiers><_><internalNodes>0 -1 {} "
        "0.55</internalNodes>"
        "<leafValues>0 1</leafValues></_></weakClassifiers></_>",
        number++);
    features += "<_><rects><_>" + side + " 1.</_><_>3 3 6 6 -1.</_></rects></_>";
  }
  return "<opencv_storage><cascade><featureType>HAAR</featureType><height>12</height><width>12</"
         "width><stages>" +
         stages + "</stages><features>" + features + "</features></cascade></opencv_storage>";
}

inline Image with_squares(Size2 size, const std::vector<Box>& squares) {
  Image image(size.height, size.width, 3);
  fill_box(image, {0, 0, size.height, size.width}, {220, 220, 220});
  for (const Box& square : squares) fill_box(image, square, {30, 30, 30});
  return image;
}

/// Whatever it sees, it gives these logits, and 0 for the other classes.
inline void save_constant_model(const Path& file, const std::vector<std::string>& classes,
                                const std::map<int64_t, float>& logits) {
  Classifier model =
      Classifier(*find_architecture("dog-cnn"), {"one"}, {.size = 16}).with_new_head(classes);
  NamedTensors state = model.network.state_dict();
  for (const auto& [index, logit] : logits) state.at("fc.bias").mutable_values()[index] = logit;
  model.network.load_state_dict(state);
  save_classifier(file, model);
}

}  // namespace fovea::test
