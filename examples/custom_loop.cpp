// A network of your own, trained by a loop of your own. It learns to blur an image.
#include <fmt/format.h>

#include "nn/layers.h"
#include "nn/losses.h"
#include "nn/optimizer.h"
#include "nn/schedule.h"

using namespace fovea;

int main() {
  const Device device = find_device("auto");
  Sequential model(Conv2d(1, 8, 3, {.padding = 1}), PRelu(), Conv2d(8, 1, 1));
  model.to(device);
  Optimizer optimizer = adam(model.parameters());
  const Schedule schedule = one_cycle_schedule(0.03, 300);

  Random random({1});
  double last_loss = 0;
  for (int step = 0; step < 300; ++step) {
    const Variable images = random.normal_tensor({8, 16, 16, 1}).to(device);
    const Variable blurred = avg_pool(images, {.window = 3, .stride = 1, .padding = 1});
    const Variable loss = mse_loss(model(images), blurred);
    loss.backward();
    optimizer.set_learning_rate(schedule(step));
    optimizer.step();
    last_loss = loss.item();
  }
  fmt::print("loss {:.6f}\n", last_loss);
  return last_loss < 1e-3 ? 0 : 1;
}
