#include "examples/labs/checks/verdict.h"

namespace fovea::labs {

void run_checks() {
  const std::array<Counted, 4> inputs{{{2}, {3}, {-5}, {7}}};
  const auto outputs_for = [&](const std::array<double, 3>& g) {
    const std::array<Counted, 2> y = two_outputs(inputs, prepare_filter(g));
    return Tensor::from<double>({y[0].value, y[1].value}, {2});
  };
  check("filters (2, 3, -5, 7) with (1, 10, 100)", [&] {
    return difference(outputs_for({1, 10, 100}), Tensor::from<double>({-468, 653}, {2}));
  });
  check("and with (-4, 0.5, 3)", [&] {
    return difference(outputs_for({-4, 0.5, 3}), Tensor::from<double>({-21.5, 6.5}, {2}));
  });
  check("multiplies four times", [&] {
    const std::array<Counted, 4> filter = prepare_filter({1, 2, 3});
    Counted::multiplications = 0;
    two_outputs(inputs, filter);
    return Counted::multiplications == 4 ? ""
                                         : fmt::format("it takes {}", Counted::multiplications);
  });
}

}  // namespace fovea::labs
