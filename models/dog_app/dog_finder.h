#pragma once

#include "models/classifier.h"

namespace fovea {

struct FoundDog {
  Box box;
  Box view;       ///< The box with a margin, which is what a classifier should be shown.
  Tensor logits;  ///< ImageNet's, of that view.
};

/// Each region of a DogMap gets a second look, at its own crop. The largest dog comes first.
std::vector<FoundDog> find_dogs(Classifier& imagenet, const Image& photo);

}  // namespace fovea
