// A small network of your own, with depthwise convolutions and squeeze-and-excitation. Its run
// folder then serves every command of `fovea`. docs/guides/your-first-model.md explains it step by
// step.
//
// Usage: first_model [DATA [FOLDER]]
#include <fovea/fovea.h>

using namespace fovea;

namespace {

/// Scales each channel by a gate from 0 to 1, which it works out from the whole image.
struct SqueezeExcite : Module {
  explicit SqueezeExcite(int64_t channels)
      : squeeze(add_module("squeeze", Dense(channels, channels / 4))),
        excite(add_module("excite", Dense(channels / 4, channels))) {}

  Variable forward(const Variable& x) override {
    const Variable gate = sigmoid(excite(relu(squeeze(global_avg_pool(x)))));
    return x * reshape(gate, {x.dim(0), 1, 1, x.dim(3)});
  }

  Dense& squeeze;
  Dense& excite;
};

/// A depthwise convolution filters each channel alone, and a 1x1 convolution then mixes them.
struct Block : Module {
  explicit Block(int64_t channels)
      : depthwise(add_module("depthwise",
                             Conv2d(channels, channels, 3, {.padding = 1, .groups = channels}))),
        norm1(add_module("norm1", BatchNorm(channels))),
        attention(add_module("attention", SqueezeExcite(channels))),
        mix(add_module("mix", Conv2d(channels, channels, 1))),
        norm2(add_module("norm2", BatchNorm(channels))) {}

  Variable forward(const Variable& x) override {
    const Variable y = attention(relu(norm1(depthwise(x))));
    return relu(norm2(mix(y)) + x);
  }

  Conv2d& depthwise;
  BatchNorm& norm1;
  SqueezeExcite& attention;
  Conv2d& mix;
  BatchNorm& norm2;
};

Sequential tiny_net(int64_t classes) {
  Sequential network;
  network.add("stem",
              Sequential{Conv2d(1, 16, 3, {.stride = 2, .padding = 1}), BatchNorm(16), Relu()});
  network.add("block1", Block(16));
  network.add("widen",
              Sequential{Conv2d(16, 48, 3, {.stride = 2, .padding = 1}), BatchNorm(48), Relu()});
  network.add("block2", Block(48));
  network.add("average", GlobalAvgPool());
  network.add("head", Dense(48, classes));
  return network;
}

}  // namespace

int main(int argc, char** argv) try {
  Dataset data = open_dataset(argc > 1 ? argv[1] : "fashion-mnist");
  data.limit(3000, /*seed=*/0);
  if (data.valid.empty()) data.hold_out_validation(0.1, /*seed=*/0);
  Preprocessing grey{.size = 28, .mean = {0}, .deviation = {1}, .framing = Framing::Stretch};
  prepare_images(data, grey);
  data.leave_out_copies();
  measure_statistics(data.train, grey);

  Classifier model("tiny-net", tiny_net(std::ssize(data.classes)), data.classes, grey);
  model.network.to(find_device("auto"));

  const Recipe recipe{.epochs = 4, .batch_size = 32, .learning_rate = 0.01};
  const Settings settings = settings_of(model, data, recipe, /*is_trained=*/false);
  RunFolder folder(argc > 2 ? argv[2] : "runs/tiny-net", {.settings = settings, .resume = true});
  const ClassifierResult result = train_classifier(model, data, recipe, folder);
  const Score score = judge_saved_model(folder, result.saved.epoch, model, data, recipe.batch());
  fmt::print("Accuracy {:.1f}% on {} images\n", 100 * score.top(1), score.images());
} catch (const std::exception& error) {
  print_problem("error", error.what());
  return 1;
}
