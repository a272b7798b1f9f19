#include "autograd/checks/nan_check.h"

#include <algorithm>
#include <cmath>

#include "kernels/runtime/layer_scope.h"
#include "tensor/error.h"
#include "tensor/memory/recording.h"

namespace fovea {
namespace {

bool is_checking = false;

bool has_nan(const Tensor& tensor) {
  return tensor &&
         std::ranges::any_of(tensor.to_vector<double>(), [](double x) { return std::isnan(x); });
}

std::string place(const std::string& layer) { return layer.empty() ? "" : " in " + layer; }

}  // namespace

void set_nan_check(bool enabled) {
  is_checking = enabled;
  if (enabled) set_replay(false);
}

bool is_checking_for_nan() { return is_checking; }

void check_result(std::string_view op, const std::vector<Variable>& inputs, const Tensor& value) {
  if (!is_checking) return;
  const std::string where = place(kernels::LayerScope::path());
  // Results were checked as they were made, so a NaN here is in the data or a parameter.
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (has_nan(inputs[i].value())) {
      throw kernels::LayerError(
          fmt::format("the first NaN was given to {}{}, in its input {} of shape {}", op, where, i,
                      to_string(inputs[i].shape())));
    }
  }
  if (has_nan(value))
    throw kernels::LayerError(fmt::format("the first NaN was made by {}{}", op, where));
}

void check_gradients(const Node& node) {
  if (!is_checking) return;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (node.inputs[i] && has_nan(node.inputs[i]->gradient)) {
      fail("the first NaN was made by the backward of {}{}, for its input {}", node.name,
           place(node.layer), i);
    }
  }
}

}  // namespace fovea
