#include "experiments/tasks/features.h"

#include "data/loader.h"
#include "data/support/progress.h"
#include "experiments/fit.h"
#include "experiments/training/recipe.h"
#include "nn/layers.h"

namespace fovea {

Samples with_features(Classifier& model, const Samples& samples) {
  if (samples.empty() || samples.front().features) return samples;
  const Inference inference(model.network);
  const Device device = model.network.device();
  const int64_t batch_size = inference_batch(model.preprocessing);
  Loader loader(samples, model.preprocessing, {batch_size});
  Progress progress(Loader::batch_count(std::ssize(samples), batch_size));
  Samples result = samples;
  auto next = result.begin();
  while (const std::optional<Batch> batch = loader.next()) {
    const Tensor features =
        batch->share.whole_rows(model.features(batch->images.to(device)).value());
    for (int64_t row = 0; row < features.dim(0); ++row) next++->features = features.rows(row, 1);
    progress.advance(features.dim(0), "computing features");
  }
  return result;
}

void train_head_first(Classifier& model, const Samples& samples, uint64_t seed) {
  const Recipe recipe{.regime = Regime::HeadOnly};
  Optimizer optimizer = recipe.make_optimizer(model.head().parameters());
  const int64_t steps =
      recipe.total_steps(Loader::batch_count(std::ssize(samples), recipe.batch()));
  fit(model.head(), optimizer, {.train = with_features(model, samples)}, model.preprocessing,
      {.steps = steps, .batch_size = recipe.batch(), .seed = seed});
}

}  // namespace fovea
