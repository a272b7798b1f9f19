#include "experiments/tasks/features.h"

#include "data/loader.h"
#include "data/support/progress.h"
#include "experiments/fit.h"
#include "experiments/objective.h"
#include "experiments/tasks/linear_probe.h"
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

bool has_linear_head(const Classifier& model) {
  const Variables head = model.head().parameters();
  return model.head().parts().empty() && head.size() == 2 && head[0].shape().size() == 2;
}

void train_head_first(Classifier& model, const Dataset& data, const Recipe& whole) {
  const Dataset features{.classes = data.classes,
                         .train = with_features(model, data.train),
                         .is_benchmark = data.is_benchmark,
                         .targets = data.targets};
  Recipe recipe{
      .regime = Regime::HeadOnly, .seed = whole.seed, .class_weights = whole.class_weights};
  if (whole.balanced_sampling) recipe.class_weights = {"balanced"};
  if (has_linear_head(model))
    return solve_probe(features, recipe, model.trained_on, Judge::Nothing).copy_to(model.head());
  Optimizer optimizer = recipe.make_optimizer(model.head().parameters());
  fit(model.head(), optimizer, features, model.preprocessing,
      {.steps = total_steps(recipe, features),
       .batch_size = recipe.batch(),
       .seed = recipe.seed,
       .class_weights = class_weights(recipe.class_weights, features)});
}

}  // namespace fovea
