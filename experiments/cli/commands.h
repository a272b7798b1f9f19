// The commands of `fovea`, each in a file of its name. command_line.cpp fills in their options.
// A command returns the program's exit status.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "experiments/recipe.h"
#include "experiments/studies/studies.h"
#include "models/classifier.h"
#include "tensor/device.h"

namespace fovea::cli {

inline Head head_named(const std::string& name) {
  return name == "transfer" ? Head::Transfer : Head::Linear;
}

/// What every command is given.
struct Session {
  Device device = Device::Cpu;
  bool json = false;
  Path tuning_file;
  std::string arithmetic;  ///< The machine and options on which a result's bits depend.
  bool overwrite = false;
};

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
  std::string architecture;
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
};

struct ResizeOptions {
  std::vector<std::string> images;
  std::string out;
  std::string format;
  std::optional<int64_t> scale;
};

struct UpscaleOptions : ResizeOptions {
  std::string model = "srresnet";
  std::string architecture;
  int64_t tile = 384;
  std::string side_by_side;
};

struct CompareOptions {
  std::string first;
  std::string second;
  bool rgb = false;
  int64_t border = 4;
  std::string loss_network;
  std::string loss_layer;
};

struct EvalOptions {
  std::string model;
  std::string architecture;
  std::string data;
  int64_t top = 5;
  std::optional<int64_t> batch_size;
  std::optional<int64_t> limit;
  bool all_images = false;
};

struct PredictOptions {
  std::string model;
  std::string architecture;
  std::vector<std::string> images;
  int64_t top = 5;
};

struct DogsOptions {
  std::vector<std::string> images;
  std::string model;
  std::string architecture;
  std::string detector = "resnet50";
  std::string cascade;
  std::string out;
  int64_t top = 3;
};

struct FetchOptions {
  std::vector<std::string> names;
};

struct SummaryOptions {
  std::string model;
  std::string architecture;
  std::string head = "linear";
  std::optional<int64_t> classes;
  std::optional<Size2> image_size;
};

struct GraphOptions : SummaryOptions {
  Path out;
  int64_t batch = 2;
  std::optional<int> depth;
};

struct FeaturesOptions {
  std::string model;
  std::string architecture;
  Path image;
  Path out = "features";
  std::vector<std::string> layers;
  std::string label;
  std::string cam_layer;
};

struct InspectOptions {
  std::string shape;
  std::string op = "conv_forward";
  std::vector<std::string> variants;
  std::optional<int> example;
  Path picture;
};

struct ExportOptions {
  std::string model;
  std::string architecture;
  Path out;
};

struct BenchOptions {
  std::vector<std::string> workloads;
  std::optional<int64_t> batch;
  int steps = 10;
};

struct ProfileOptions {
  std::string subject;
  std::string architecture;
  std::optional<int64_t> batch;
  std::optional<Size2> image_size;
  bool infer = false;
  bool dry_run = false;
  int steps = 3;
  std::string trace;
};

struct KernelsOptions {
  std::vector<std::string> subjects;
  std::vector<std::string> shapes;
  std::string shape_file;
  int64_t batch = 16;
  std::optional<Size2> image_size;
  std::string op = "conv";
  std::vector<std::string> variants;
  double seconds = 0.1;
  std::string chart;
  bool tune = false;
};

struct ExperimentOptions {
  std::string name;
  StudyOptions study;
  Cifar10Options cifar10;
  DogAppOptions dog_app;
  SrClassifyOptions sr_classify;
};

struct DoctorOptions {
  bool no_vendor = false;
  bool quick = false;
};

int train(const Session& session, const TrainOptions& options);
int train_super_resolution(const Session& session, const TrainOptions& options);
int upscale(const Session& session, const UpscaleOptions& options);
int downscale(const Session& session, const ResizeOptions& options);
int compare(const Session& session, const CompareOptions& options);
int eval(const Session& session, const EvalOptions& options);
int predict(const Session& session, const PredictOptions& options);
int dogs(const Session& session, const DogsOptions& options);
int experiment(const Session& session, const ExperimentOptions& options);
int fetch(const Session& session, const FetchOptions& options);
int summary(const Session& session, const SummaryOptions& options);
int graph(const Session& session, const GraphOptions& options);
int features(const Session& session, const FeaturesOptions& options);
int inspect(const Session& session, const InspectOptions& options);
int export_model(const Session& session, const ExportOptions& options);
int bench(const Session& session, const BenchOptions& options);
int profile(const Session& session, const ProfileOptions& options);
int kernel_lab(const Session& session, const KernelsOptions& options);
int doctor(const Session& session, const DoctorOptions& options);

}  // namespace fovea::cli
