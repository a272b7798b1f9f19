#include "models/classifiers/head.h"

#include "nn/layers.h"

namespace fovea {

void add_head(Sequential& model, const std::string& name, int64_t features,
              const NetworkOptions& options, Init init) {
  if (options.head == Head::Linear) {
    model.add(name, Dense(features, options.classes, init));
    return;
  }
  Sequential& head = model.add(name, Sequential());
  head.add(Dense(features, 128, Init::Glorot));
  head.add(Relu());
  head.add(Dropout(0.21F));
  head.add(Dense(128, options.classes, Init::Glorot));
}

}  // namespace fovea
