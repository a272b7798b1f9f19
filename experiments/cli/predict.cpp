#include "experiments/cli/pictures.h"
#include "models/pretrained.h"

namespace fovea::cli {

int predict(const Session& session, const PredictOptions& options) {
  Classifier model = load_trained(options.model, options.architecture);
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

}  // namespace fovea::cli
