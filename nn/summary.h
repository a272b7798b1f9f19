#pragma once

#include <string>
#include <vector>

#include "nn/module.h"

namespace fovea {

struct LayerSummary {
  std::string name;
  std::string type;
  Shape output;
  int64_t parameters = 0;  ///< Those that no earlier layer used.
  int64_t flops = 0;       ///< Of convolutions and matrix products; a multiply-add is two.
};

struct Summary {
  Shape input;
  std::vector<LayerSummary> layers;
  int64_t trainable_parameters = 0;
  int64_t frozen_parameters = 0;
  int64_t flops = 0;
};

/// Reads the graph of one forward pass in evaluation mode, so it serves any module.
Summary summarize(Module& model, const Shape& input, const std::vector<Shape>& more_inputs = {});

/// A table in the manner of Keras.
std::string to_string(const Summary& summary);

/// 1234567 as "1,234,567".
std::string with_commas(int64_t number);

}  // namespace fovea
