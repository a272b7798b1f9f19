// A task of your own: an autoencoder that learns to take the noise out of Fashion-MNIST's pictures.
// Stop it with Ctrl-C and start it again, and it goes on to the same bits.
#include <fovea/fovea.h>

using namespace fovea;

namespace {

/// The input is a picture with noise added, and the target is the picture itself.
SampleSet with_noise(const Samples& pictures) {
  const Preprocessing grey{.size = 28, .mean = {0}, .deviation = {1}};
  return {std::ssize(pictures), [=](int64_t index, Random& random) {
            const Variable clean = grey.to_tensor(pictures[index].load());
            const Variable noisy = clean + random.normal_tensor(clean.shape(), 0, 0.3);
            return Tensors{noisy.value(), clean.value()};
          }};
}

/// Mostly the absolute error, which blurs less than the squared error does.
Variable blended_loss(const Variables& outputs, const Tensors& targets) {
  return l1_loss(outputs[0], targets[0]) + 0.5F * mse_loss(outputs[0], targets[0]);
}

Variable squared_error(const Variables& outputs, const Tensors& targets) {
  return mse_loss(outputs[0], targets[0]);
}

}  // namespace

int main(int argc, char** argv) try {
  const ranks::Job job;  // So that it also runs under mpirun.
  Dataset data = open_dataset("fashion-mnist");
  data.limit(2000, /*seed=*/0);
  data.hold_out_validation(0.1, /*seed=*/0);

  Sequential network{Conv2d(1, 16, 3, {.stride = 2, .padding = 1}),
                     Relu(),
                     Conv2d(16, 32, 3, {.stride = 2, .padding = 1}),
                     Relu(),
                     Conv2d(32, 64, 3, {.padding = 1}),
                     PixelShuffle(2),
                     Relu(),
                     Conv2d(16, 4, 3, {.padding = 1}),
                     PixelShuffle(2)};
  network.to(find_device("auto"));

  const SupervisedTask task{.name = "denoiser",
                            .network = network,
                            .train = with_noise(data.train),
                            .valid = with_noise(data.valid),
                            .loss = blended_loss,
                            .metrics = {{"mse", squared_error}}};
  const SupervisedEpoch last =
      train_supervised(task, {.epochs = 5, .batch_size = 32}, argc > 1 ? argv[1] : "runs/denoiser",
                       {.resume = true});
  if (ranks::is_leader()) fmt::print("Squared error {:.4f}, from 0.09\n", last.valid.at("mse"));
} catch (const std::exception& error) {
  print_problem("error", error.what());
  return 1;
}
