#include "autograd/ops.h"
#include "data/loading/batches.h"
#include "experiments/cli/commands.h"
#include "experiments/cli/pictures.h"
#include "experiments/evaluation.h"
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

/// Other threads decode the files, and the network takes them a batch at a time.
class BatchedLogits {
 public:
  BatchedLogits(Classifier& model, const std::vector<Path>& files)
      : model_(model),
        decoded_([&](int64_t i) { return decode(model.preprocessing, files[i]); }, 0,
                 std::ssize(files)) {}

  /// Files are asked for in order. It throws for one that could not be read.
  Tensor of(size_t file) {
    while (file >= first_ + batch_.size()) run_next_batch();
    const Picture& picture = batch_[file - first_];
    if (picture.problem) std::rethrow_exception(picture.problem);
    return picture.logits;
  }

 private:
  struct Picture {
    Tensor input = {};
    std::exception_ptr problem = nullptr;
    Tensor logits = {};
  };

  static Picture decode(const Preprocessing& preprocessing, const Path& file) {
    try {
      return {preprocessing.to_tensor(file)};
    } catch (const Error&) {
      return {.problem = std::current_exception()};
    }
  }

  void run_next_batch() {
    first_ += std::exchange(batch_, {}).size();
    Variables inputs;
    while (std::ssize(batch_) < inference_batch(model_.preprocessing)) {
      std::optional<Picture> picture = decoded_.next();
      if (!picture) break;
      if (picture->input) inputs.emplace_back(picture->input);
      batch_.push_back(std::move(*picture));
    }
    if (inputs.empty()) return;
    try {
      const Inference inference(model_.network);
      const Tensor images = concatenate(inputs, 0).value().to(model_.network.device());
      const Tensor logits = model_.network(images).value().to(Device::Cpu);
      int64_t row = 0;
      for (Picture& picture : batch_) {
        if (picture.input) picture.logits = logits.rows(row++, 1).reshape({-1});
      }
    } catch (const Error&) {
      for (Picture& picture : batch_)
        picture.problem = picture.problem ? picture.problem : std::current_exception();
    }
  }

  Classifier& model_;
  Prefetcher<Picture> decoded_;
  std::vector<Picture> batch_;
  size_t first_ = 0;
};

int run_predict(const Session& session, const PredictOptions& options) {
  Classifier model = load_trained(options.model, options.hints);
  model.network.to(session.device);
  const LabelOf label_of = [&](const Prediction& prediction) {
    return model.classes[prediction.index];
  };
  const std::vector<Path> files = expand_folders(options.images);
  BatchedLogits logits(model, files);
  return for_each_picture(files, [&](size_t i) {
    const std::vector<Prediction> predictions = likeliest(logits.of(i), options.top);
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
