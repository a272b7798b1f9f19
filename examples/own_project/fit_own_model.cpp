// Fits a model of your own to a folder of images, or to Fashion-MNIST, and exports it.
#include <fovea/fovea.h>

using namespace fovea;

int main(int argc, char** argv) try {
  const ranks::Job job;  // So that it also runs under mpirun.
  Dataset data = open_dataset(argc > 1 ? argv[1] : "fashion-mnist");
  data.limit(3000, /*seed=*/0);
  if (data.valid.empty()) data.hold_out_validation(0.1, /*seed=*/0);
  const Preprocessing grey{.size = 28, .mean = {0.3F}, .deviation = {0.35F}};
  prepare_images(data, grey);

  Sequential model(Conv2d(1, 16, 3), BatchNorm(16), Relu(), MaxPool(), Conv2d(16, 32, 3), Relu(),
                   MaxPool(), Flatten(), Dense(800, std::ssize(data.classes)));
  model.to(find_device("auto"));
  Optimizer optimizer = adam(model.parameters());
  const EpochResult last = fit(model, optimizer, data, grey, {.steps = 150, .batch_size = 32});
  if (!ranks::is_leader() || !last.valid) return 0;

  fmt::print("{}Validation accuracy {:.1f}%\n", to_string(summarize(model, grey.batch_shape(1))),
             100 * last.valid->top(1));
  export_onnx("own_model.onnx", model, grey.batch_shape(1));
} catch (const std::exception& error) {
  print_problem("error", error.what());
  return 1;
}
