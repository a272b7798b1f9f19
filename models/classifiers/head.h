// The last part of a classifier, which turns a vector of features into logits.
#pragma once

#include "nn/init.h"
#include "nn/module.h"

namespace fovea {

enum class Head : uint8_t {
  Linear,    ///< One dense layer, as every architecture was published.
  Transfer,  ///< Dense 128, ReLU, dropout 0.21, dense.
};

inline Head head_named(const std::string& name) {
  return name == "transfer" ? Head::Transfer : Head::Linear;
}

/// What can vary in a named architecture.
struct NetworkOptions {
  int64_t classes = 1000;
  int64_t channels = 3;
  Head head = Head::Linear;
};

/// `init` is for a linear head.
void add_head(Sequential& model, const std::string& name, int64_t features,
              const NetworkOptions& options, Init init = Init::Torch);

}  // namespace fovea
