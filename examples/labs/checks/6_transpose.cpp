#include "examples/labs/checks/verdict.h"
#include "kernels/copy/copy.h"
#include "kernels/lab/inspection.h"

namespace fovea::labs {

namespace {

/// Names the lines on which `waste` is not zero.
std::string lines_that_waste(const char* what, int64_t (*waste)(const kernels::emulator::Counts&)) {
  const Tensor in = Tensor::zeros({64, 96}, Device::Emu);
  const Tensor out = Tensor::empty({96, 64}, Device::Emu);
  std::string text;
  for (const auto& [line, counts] : kernels::inspect([&] { transpose(in, out); }).lines) {
    if (waste(counts) > 0)
      text += fmt::format("{} has {} {}. ", to_string(line), waste(counts), what);
  }
  return text;
}

}  // namespace

void run_checks() {
  for (const Shape& shape : {Shape{32, 32}, {64, 96}, {37, 70}}) {
    check("transposes " + to_string(shape), [&] {
      const Tensor in = Random({1}).normal_tensor(shape);
      const Tensor out = Tensor::empty({shape[1], shape[0]}, Device::Emu);
      transpose(in.to(Device::Emu), out);
      return difference(out, kernels::permute(in, {1, 0}));
    });
  }
  check("touches only the sectors that it needs", [] {
    return lines_that_waste("too many", [](const kernels::emulator::Counts& counts) {
      return counts.sectors_touched - counts.sectors_needed;
    });
  });
  check("has no bank conflict", [] {
    return lines_that_waste(
        "conflicts", [](const kernels::emulator::Counts& counts) { return counts.bank_conflicts; });
  });
}

}  // namespace fovea::labs
