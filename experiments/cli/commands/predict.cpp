#include "experiments/cli/commands.h"
#include "experiments/cli/pictures.h"
#include "models/pretrained.h"

namespace fovea::cli {
namespace {

struct PredictOptions {
  std::string model;
  ModelHints hints;
  std::vector<std::string> images;
  int64_t top = 5;
};

void add_predict_options(CLI::App& app, PredictOptions& options) {
  app.add_option("model", options.model, kTrainedModel)->required();
  add_images(app, options.images);
  add_model_hints(app, options.hints);
  app.add_option("--top", options.top, "How many classes to list")->check(positive());
}

int run_predict(const Session& session, const PredictOptions& options) {
  Classifier model = load_trained(options.model, options.hints);
  model.network.to(session.device);
  const LabelOf label_of = [&](const Prediction& prediction) {
    return model.classes[prediction.index];
  };
  const std::vector<Path> files = expand_folders(options.images);
  return for_each_picture(files, [&](size_t i) {
    const std::vector<Prediction> predictions = model.predict(files[i], options.top);
    report(session, {{"image", files[i]}, {"predictions", to_json(predictions, label_of)}},
           printable(files[i].native()) + to_lines(predictions, label_of));
  });
}

}  // namespace

Command predict_command() {
  return {"predict", "Classify pictures", "resnet50 photo.jpg --top 3", add_predict_options,
          run_predict};
}

}  // namespace fovea::cli
