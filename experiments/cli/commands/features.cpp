// Pictures of what a network has learnt, and of what it sees in one image.
#include <list>

#include "data/images/depth.h"
#include "data/images/drawing.h"
#include "data/loading/crops.h"
#include "experiments/cli/any_model.h"
#include "experiments/cli/commands.h"
#include "experiments/cli/output.h"
#include "experiments/cli/output_guard.h"
#include "experiments/report/tensor_pictures.h"
#include "models/classifiers/imagenet.h"
#include "models/grad_cam.h"
#include "nn/hooks.h"

namespace fovea::cli {
namespace {

struct FeaturesOptions {
  std::string model;
  ModelHints hints;
  Path image;
  Path out = "features";
  std::vector<std::string> layers;
  std::string label;
  std::string cam_layer;
};

void add_features_options(CLI::App& app, FeaturesOptions& options) {
  app.add_option("model", options.model, kTrainedModel)->required();
  app.add_option("image", options.image, "A picture")->required()->default_str("");
  add_model_hints(app, options.hints);
  app.add_option("--out", options.out, "A folder for the pictures");
  app.add_option("--layer", options.layers,
                 "Whose maps to draw, as `summary` names it [each top-level part]")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->default_str("");
  app.add_option("--class", options.label, "A name or number, for Grad-CAM [the likeliest]");
  app.add_option("--cam-layer", options.cam_layer,
                 "Grad-CAM's layer [the last part with a convolution]");
}

constexpr int64_t kUpscalerSide = 128;
constexpr int64_t kLeastOverlaySide = 224;

class Album {
 public:
  Album(const Session& session, const FeaturesOptions& options)
      : options_(options), guard_(session, {options.model, options.image}) {}

  void add(const std::string& name, Image image) {
    const Path file = options_.out / (name + ".png");
    guard_.check(file, NamedBy::Command);
    pictures_[file] = std::move(image);
  }

  Json save() const {
    create_directories(options_.out);
    Json files = Json::array();
    for (const auto& [file, image] : pictures_) {
      save_image(file, image);
      files.push_back(file);
    }
    return files;
  }

 private:
  const FeaturesOptions& options_;
  OutputGuard guard_;
  std::map<Path, Image> pictures_;
};

Tensor first_filters(const Module& network) {
  for (const Variable& parameter : network.parameters()) {
    if (parameter.shape().size() == 4) return parameter.value();
  }
  fail("the network has no convolution");
}

void add_maps(Sequential& network, const Tensor& input, const std::vector<std::string>& named,
              Album& album) {
  const std::vector<std::string> layers =
      named.empty() ? layers_with_maps(network, input.shape()) : named;
  std::map<std::string, Tensor> outputs;
  std::list<Hook> hooks;
  for (const std::string& layer : layers)
    hooks.emplace_back(network.find(layer),
                       [&outputs, layer](const Tensor& y) { outputs[layer] = y; });
  const Inference inference(network);
  network(input);
  for (const auto& [layer, output] : outputs) {
    if (output.rank() == 4) {
      album.add("maps-" + layer, draw_maps(output));
    } else if (!named.empty()) {
      fail("{} gives {}, which is no set of maps", layer, to_string(output.shape()));
    }
  }
}

int64_t class_named(const Classifier& model, const std::string& name) {
  for (int64_t i = 0; i < std::ssize(model.classes); ++i) {
    if (readable_name(model.classes[i]) == readable_name(name)) return i;
  }
  for (int64_t i = 0; i < std::ssize(model.classes); ++i) {
    if (std::to_string(i) == name) return i;
  }
  fail("the model has no class '{}': give a name such as '{}', or a number from 0 to {}", name,
       readable_name(model.classes.front()), model.classes.size() - 1);
}

Json add_grad_cam(Classifier& model, const Tensor& input, const FeaturesOptions& options,
                  Album& album) {
  const std::vector<Prediction> all = model.predict(options.image, std::ssize(model.classes));
  const Prediction chosen =
      options.label.empty()
          ? all.front()
          : *std::ranges::find(all, class_named(model, options.label), &Prediction::index);
  const Module& layer = options.cam_layer.empty()
                            ? last_convolutional_part(model.network, input.shape())
                            : model.network.find(options.cam_layer);
  const Tensor heat = grad_cam(model.network, layer, input, chosen.index);

  Image seen = as_seen(model.preprocessing.load(options.image));
  const int64_t zoom = kernels::ceil_div(kLeastOverlaySide, seen.width);
  seen = resize(seen, {seen.height * zoom, seen.width * zoom}, Filter::Bicubic);
  const std::string label = readable_name(model.classes[chosen.index]);
  album.add("grad-cam", side_by_side({{"input", seen}, {label, draw_heat(seen, heat)}}));
  return {{"label", label},
          {"index", chosen.index},
          {"probability", chosen.probability},
          {"shape", heat.shape()},
          {"values", heat.to_vector()}};
}

int run_features(const Session& session, const FeaturesOptions& options) {
  AnyModel model = load_any_model(options.model, options.hints);
  auto* classifier = std::get_if<Classifier>(&model);
  const bool has_classes =
      classifier != nullptr &&
      (classifier->targets.are_classes() || classifier->targets.task == TaskKind::MultiLabel);
  if (!has_classes && !(options.label + options.cam_layer).empty())
    fail("Grad-CAM needs a classifier, and {} gives {}", options.model,
         classifier != nullptr ? "no class for a picture" : "pictures");
  Sequential& network = network_of(model);
  network.to(session.device);
  const Tensor input =
      (classifier != nullptr
           ? classifier->preprocessing.to_tensor(options.image)
           : to_batch(std::array{middle_of(load_image(options.image), kUpscalerSide, 1)}, 0))
          .to(session.device);
  Album album(session, options);
  album.add("filters", draw_filters(first_filters(network)));
  add_maps(network, input, options.layers, album);
  Json object;
  std::string text;
  if (has_classes) {
    const Json& cam = object["grad_cam"] = add_grad_cam(*classifier, input, options, album);
    text = fmt::format("Grad-CAM is for '{}', at {:.1f}%. ",
                       printable(cam["label"].get<std::string>()),
                       100 * cam["probability"].get<double>());
  }
  object["files"] = album.save();
  text += "Wrote:";
  for (const Json& file : object["files"]) text += "\n  " + printable(file.get<std::string>());
  report(session, object, text);
  return 0;
}

}  // namespace

Command features_command() {
  return {"features", "Draw filters, feature maps and Grad-CAM",
          "resnet18 photo.jpg --layer layer2.0.conv1", add_features_options, run_features};
}

}  // namespace fovea::cli
