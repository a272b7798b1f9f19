// C. Rauh, "Developing a Dog Breed Classifier": two detectors and two classifiers, and more
// classifiers that go past the article.
#include "models/dog_app.h"
#include "data/network/download.h"
#include "data/prepare.h"
#include "data/sets/formats.h"
#include "data/support/checksum.h"
#include "experiments/report/run_report.h"
#include "experiments/studies/studies.h"
#include "models/classifiers/imagenet.h"
#include "models/dog_app/viola_jones.h"
#include "models/pretrained.h"
#include "nn/init.h"

namespace fovea {
namespace {

constexpr int64_t kDetectorPhotos = 100;
constexpr size_t kChartedRows = 4;  // The further backbones' curves would lie on top of each other.

struct Contender {
  std::string stage;
  std::string description;
  Classifier model;
  Recipe recipe;
  Cell published;
};

Classifier open_vgg(const DogAppOptions& own, std::string& note) {
  if (!own.vgg.empty()) return load_backbone(own.vgg);
  try {
    return load_trained("vgg19");
  } catch (const DownloadError& error) {
    if (!error.is_refusal) throw;  // A bad moment must not decide which network the study has.
    note += " VGG-19's weights could not be had, so VGG-16 stands in for the article's network.";
    warn("using VGG-16, as VGG-19's weights cannot be had: {}", error.what());
  }
  return load_trained("vgg16");
}

std::vector<Classifier> open_backbones(const StudyOptions& options, const DogAppOptions& own,
                                       std::string& note) {
  std::vector<std::string> names{"mobilenetv3"};
  if (!options.quick)
    names.insert(names.end(), {"mobilenetv3-small", "efficientnet-b0", "efficientnet-b1",
                               "efficientnet-b2", "efficientnet-b3", "efficientnet-b4",
                               "inception-v3", "xception", "resnext50", "wide-resnet50"});
  if (own.backbones) names = *own.backbones;
  std::erase(names, "none");
  std::vector<Classifier> backbones;
  for (const std::string& name : names) {
    try {
      backbones.push_back(load_backbone(name));
    } catch (const DownloadError& error) {
      if (own.backbones || !error.is_refusal) throw;
      note += fmt::format(" The weights of {} could not be had, so it has no row.", name);
      warn("leaving out {}, as its weights cannot be had: {}", name, error.what());
    }
  }
  return backbones;
}

/// "vgg16" as "VGG-16".
std::string title_of(const Classifier& model) {
  const std::string name(model.architecture->name);
  if (name.starts_with("vgg")) return "VGG-" + name.substr(3);
  return name.starts_with("resnet") ? "ResNet-" + name.substr(6) : name;
}

Samples photos_in(const Path& folder) {
  if (!is_directory(folder)) fail("there is no folder {}", folder.string());
  Samples photos;
  for (const Path& file : list_images(folder)) photos.push_back({.label = 0, .file = file});
  drop_unreadable(photos, [](const Sample& photo) { photo.load(); });
  if (photos.empty()) fail("{} has no readable images", folder.string());
  return photos;
}

std::vector<Contender> contenders(const StudyOptions& options, const Dataset& data,
                                  const Classifier& vgg, const Classifier& resnet,
                                  const std::vector<Classifier>& backbones) {
  const auto epochs = [&](int64_t usual) {
    return options.epochs.value_or(options.quick ? usual / 2 : usual);
  };
  const auto article = [&](Regime regime, int64_t usual_epochs) {
    return Recipe{.regime = regime,
                  .epochs = epochs(usual_epochs),
                  .batch_size = 20,
                  .optimizer = "rmsprop",
                  .learning_rate = 1e-3,
                  .schedule = "constant",
                  .seed = options.seed,
                  .keeps_lowest_loss = true,
                  .class_weights = {"none"}};
  };
  const Recipe better{.epochs = epochs(30),
                      .batch_size = 32,
                      .optimizer = "muon",
                      .weight_decay = 0.05F,
                      .augmentation = {.flip = true, .crop = 0.3, .rotate = 10},
                      .label_smoothing = 0.1F,
                      .seed = options.seed};
  const Recipe linear{.regime = Regime::HeadOnly, .epochs = epochs(30), .seed = options.seed};
  // Named by their weights too, so that another backbone never gets this one's features.
  const auto stage_of = [](std::string_view role, const Classifier& model) {
    const std::string sum = describe_exactly(model.network.state_dict());
    return fmt::format("{}-{}", role, sum.substr(sum.rfind(' ') + 1));
  };

  std::vector<Contender> all;
  seed_modules(options.seed);
  all.push_back({"scratch", "dog-cnn from scratch",
                 Classifier(*find_architecture("dog-cnn"), data.classes, {.size = 224}),
                 article(Regime::Whole, 10), 0.043});
  seed_modules(options.seed);
  all.push_back({stage_of("vgg", vgg), "Frozen " + title_of(vgg) + " + transfer head",
                 vgg.with_new_head(data.classes, Head::Transfer), article(Regime::HeadOnly, 20),
                 0.72});
  all.push_back({stage_of("resnet", resnet),
                 "Frozen " + title_of(resnet) + " + linear head",
                 resnet.with_new_head(data.classes),
                 linear,
                 {}});
  seed_modules(options.seed);
  all.push_back({"better-scratch",
                 "cnn9 from scratch, 64x64, augmented",
                 Classifier(*find_architecture("cnn9"), data.classes, {.size = 64}),
                 better,
                 {}});
  for (const Classifier& backbone : backbones) {
    all.push_back({stage_of(backbone.architecture->name, backbone),
                   "Frozen " + title_of(backbone) + " + linear head",
                   backbone.with_new_head(data.classes),
                   linear,
                   {}});
  }
  return all;
}

void expect(Study& study, const Contender& contender, const Dataset& data) {
  const std::string_view name = contender.model.architecture->name;
  const int64_t side = contender.model.preprocessing.size.height;
  if (contender.recipe.reuses_features()) {
    // Most of VGG's weights are in the layers that its transfer head replaces.
    study.expect(contender.stage, name, side,
                 name.starts_with("vgg") ? Work::InferFeatures : Work::Infer,
                 std::ssize(data.train) + std::ssize(data.valid) + std::ssize(data.test));
  } else {
    study.expect(contender.stage, name, side, Work::Train,
                 contender.recipe.epochs.value_or(1) * std::ssize(data.train));
  }
}

Table run_detectors(const Cascade& cascade, Classifier& imagenet, const Samples& faces,
                    const Samples& dogs) {
  Table table{"detectors",
              "Detectors",
              {{"detector", "Detector"},
               {"photos", "Photos"},
               number_column("found", "Found in"),
               number_column("images", "Out of"),
               percent_column("share", "Fovea", 0),
               percent_column("published", "Published", 0)}};
  const auto add_row = [&](const char* detector, const char* kind, const Samples& photos,
                           double published, const std::function<bool(const Image&)>& fires) {
    const int64_t found =
        std::ranges::count_if(photos, [&](const Sample& photo) { return fires(photo.load()); });
    const double share = static_cast<double>(found) / static_cast<double>(photos.size());
    const auto or_not_run = [&](const Cell& cell) {
      return photos.empty() ? Cell("not run") : cell;
    };
    table.rows.push_back({detector, kind, or_not_run(found), or_not_run(std::ssize(photos)),
                          or_not_run(share), published});
  };
  const auto finds_face = [&](const Image& photo) { return !detect(cascade, photo).empty(); };
  const auto finds_dog = [&](const Image& photo) { return shows_dog(imagenet.logits(photo)); };
  add_row("Face detector", "faces", faces, 1.0, finds_face);
  add_row("Face detector", "dogs", dogs, 0.11, finds_face);
  add_row("Dog detector", "dogs", dogs, 1.0, finds_dog);
  add_row("Dog detector", "faces", faces, 0.0, finds_dog);
  return table;
}

}  // namespace

std::vector<Table> dog_app_study(StudyOptions options, const DogAppOptions& own) {
  if (options.data.empty()) options.data = "stanford-dogs";
  if (options.quick && !options.classes) options.classes = 10;
  const Cascade cascade = load_cascade(own.cascade.empty() ? find_face_cascade() : own.cascade);
  const Samples faces = own.faces.empty() ? Samples() : photos_in(own.faces);
  const Dataset data = open_study_data(options);
  Dataset dogs{.test = own.dogs.empty() ? data.test : photos_in(own.dogs)};
  if (own.dogs.empty()) dogs.limit(kDetectorPhotos, options.seed);
  Classifier resnet = load_trained(own.resnet);
  if (resnet.classes != imagenet_classes())
    fail("{} is also the dog detector, and must have ImageNet's classes", own.resnet);
  std::string note = kSeenPhotosWarning;
  const Classifier vgg = open_vgg(own, note);
  std::vector<Contender> all =
      contenders(options, data, vgg, resnet, open_backbones(options, own, note));

  Study study("The dog app", options, data, {});
  for (Contender& contender : all) {
    study.adapt(contender.model.preprocessing);
    expect(study, contender, data);
  }
  study.announce_forecast();

  resnet.network.to(options.device);
  const Table detectors = run_detectors(cascade, resnet, faces, dogs.test);
  Table results{"results",
                "Breed accuracy on the test photos",
                {{"model", "Classifier"},
                 percent_column("top1", "Top-1"),
                 percent_column("top5", "Top-5"),
                 percent_column("published", "Published top-1"),
                 {"run", "Run folder"},
                 percent_column("valid_top1", "Validation top-1")},
                {},
                note};
  LineChart accuracy{"Validation accuracy", "epoch", "top-1 accuracy, %", {}};
  LineChart loss{"Validation loss", "epoch", "cross-entropy", {}};
  std::vector<Trained> trained;
  for (auto& [stage, description, model, recipe, published] : all) {
    const Trained& result = trained.emplace_back(study.train(stage, model, data, recipe));
    results.rows.push_back({description, result.test.top(1), result.test.top(5), published, stage,
                            result.valid.top(1)});
    if (trained.size() > kChartedRows) continue;
    accuracy.lines.push_back(line_of(result.metrics, title_of(model), "epoch", "valid_top1", 100));
    loss.lines.push_back(line_of(result.metrics, title_of(model), "epoch", "valid_loss"));
  }
  study.finish({results, detectors}, {accuracy, loss}, [&](Page& page) {
    page.heading("Each run, with its recipe and mistakes");
    for (const Contender& one : all) page.link(one.description, Path(one.stage) / kReportFileName);
    page.heading("The article's transfer network: " + all[1].description);
    add_mistakes(page, all[1].model, data.test, trained[1].test);
  });
  return {results, detectors};
}

}  // namespace fovea
