// What `fovea train` does before it trains: the data, the model, the defaults and the run folder. A
// program that calls these gets just what the command gets. docs/commands.md has the options.
#pragma once

#include "experiments/classifier_run.h"
#include "experiments/upscaler_run.h"
#include "models/model_hints.h"

namespace fovea {

/// The options of `train` that only srresnet and srgan have.
struct UpscalerOptions {
  bool operator==(const UpscalerOptions&) const = default;

  std::string preset;
  std::string from;
  std::optional<int64_t> scale;
  std::optional<int64_t> crop;
  std::string loss;
  std::string loss_network;
  std::string loss_layer;
  std::optional<float> pixel_weight;
  std::optional<float> adversarial_weight;
  std::optional<double> discriminator_rate;
  std::optional<double> jpeg_share;
  std::optional<int64_t> measuring_steps;
  std::optional<int64_t> report_every;
  bool save_fp16 = false;
};

struct TrainOptions {
  std::string model;  ///< Empty for cnn9, or for resnet18 if pretrained.
  ModelHints hints;
  bool pretrained = false;
  bool freeze_backbone = false;
  std::string head = "linear";
  bool head_is_given = false;
  std::string data = "fashion-mnist";
  std::string out;
  Recipe recipe;
  std::optional<Size2> image_size;
  std::optional<std::string> framing;
  std::optional<double> valid_fraction;
  std::optional<int64_t> limit;
  bool resume = false;
  std::optional<int64_t> checkpoint_every;
  UpscalerOptions upscaler;
  Device device = Device::Cpu;
  std::string arithmetic;  ///< As in a Checkpoint. Empty means describe_arithmetic(device).
  DataOptions labels = {};
  std::optional<int> folds = {};  ///< To judge by cross-validation, in place of a hold-out.
  int views = 1;                  ///< Of each image that the saved model is judged on.
  std::string command = {};       ///< As in RunOptions.
};

/// What the data lost on the way.
struct LeftOut {
  int64_t unreadable = 0;
  int64_t copies = 0;  ///< Of other pictures, in validation or the test.
  /// A run that goes on from format 1 keeps its split, so it leaves out copies only after training.
  bool is_postponed = false;
};

/// The arguments of train_classifier().
struct ClassifierSetup {
  Classifier model;
  Dataset data;
  Recipe recipe;
  std::unique_ptr<RunFolder> folder;
  LeftOut left_out;
};

/// The arguments of train_upscaler().
struct UpscalerSetup {
  Upscaler model;
  UpscalerLosses losses;
  Dataset data;
  UpscalerPlan plan;
  std::unique_ptr<RunFolder> folder;
  LeftOut left_out;
};

ClassifierSetup set_up_classifier(TrainOptions options);
/// The same, but it opens no run folder.
ClassifierSetup set_up_without_folder(TrainOptions options);
/// Another model just as the setup's was before training, for train_folds().
Classifier start_again(TrainOptions options, const ClassifierSetup& setup);
UpscalerSetup set_up_upscaler(const TrainOptions& options);

}  // namespace fovea
