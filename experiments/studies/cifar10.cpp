// CIFAR-10 in two ways: a Keras tutorial's 18-layer network, and Jordan's eight-epoch method.
#include "data/prepare.h"
#include "experiments/report/run_report.h"
#include "experiments/studies/studies.h"
#include "models/model_file.h"
#include "nn/init.h"

namespace fovea {
namespace {

constexpr Augmentation kSharpAugmentation{.flip = true, .translate = 2, .alternates = true};

Recipe tutorial_recipe(int64_t epochs, uint64_t seed) {
  return {.epochs = epochs,
          .batch_size = 32,
          .optimizer = "adam",
          .learning_rate = 1e-3,
          .schedule = "halves",
          .augmentation = {.flip = true, .shift = 0.1, .rotate = 15},
          .seed = seed};
}

Recipe muon_recipe(int64_t epochs, uint64_t seed) {
  return {.epochs = epochs,
          .batch_size = 256,
          .optimizer = "muon",
          .learning_rate = 0.01,
          .weight_decay = 0.2F,
          .schedule = "linear",
          .augmentation = kSharpAugmentation,
          .label_smoothing = 0.1F,
          .seed = seed};
}

Classifier untrained(std::string_view architecture, const Study& study, const Dataset& data) {
  Preprocessing preprocessing{.size = 32};
  study.adapt(preprocessing);
  measure_statistics(data.train, preprocessing);
  seed_modules(study.options().seed);
  return {*find_architecture(architecture), data.classes, preprocessing};
}

std::vector<Table> tutorial_study(const StudyOptions& options, bool is_long) {
  const int64_t published_epochs = is_long ? 200 : 30;
  const int64_t epochs = options.epochs.value_or(options.quick ? 10 : published_epochs);
  const int64_t muon_epochs = options.epochs.value_or(options.quick ? 10 : 20);

  const Dataset data = open_study_data(options, /*valid_fraction=*/0.04);
  Study study("CIFAR-10", options, data, {{"--preset", is_long ? "long" : "not set"}});
  study.expect("cnn18", "cnn18", 32, Work::Train, epochs * std::ssize(data.train));
  study.expect("cnn18-muon", "cnn18", 32, Work::Train, muon_epochs * std::ssize(data.train));
  study.announce_forecast();

  Classifier model = untrained("cnn18", study, data);
  const Trained tutorial = study.train("cnn18", model, data, tutorial_recipe(epochs, options.seed));
  Classifier second = untrained("cnn18", study, data);
  const Trained muon =
      study.train("cnn18-muon", second, data, muon_recipe(muon_epochs, options.seed));

  const Table results{
      "results",
      "Test accuracy",
      {{"model", "Model"},
       {"recipe", "Recipe"},
       number_column("epochs", "Epochs"),
       number_column("images", "Test images"),
       percent_column("top1", "Fovea", 2),
       percent_column("published", "Published", 0),
       number_column("published_epochs", "after epochs")},
      {{"cnn18", "tutorial", epochs, tutorial.test.images(), tutorial.test.top(1),
        is_long ? 0.90 : 0.84, published_epochs},
       {"cnn18", "Muon", muon_epochs, muon.test.images(), muon.test.top(1), {}, {}}},
      "The published figure is for the whole of CIFAR-10."};
  std::vector<LineChart> charts = classifier_curves(tutorial.metrics);
  for (LineChart& chart : classifier_curves(muon.metrics)) {
    chart.title += " with Muon";
    charts.push_back(std::move(chart));
  }
  study.finish({results}, charts, [&](Page& page) {
    add_mistakes(page, model, data.test, tutorial.test);
    page.link("The run with the tutorial's recipe", Path("cnn18") / kReportFileName);
    page.link("The run with Muon", Path("cnn18-muon") / kReportFileName);
  });
  return {results};
}

/// Nothing is chosen along the way, so no images are held out.
std::vector<Table> fast_study(const StudyOptions& options) {
  const Dataset data = open_study_data(options, /*valid_fraction=*/0);
  const Recipe recipe = with_airbench_defaults(
      {.epochs = options.epochs, .augmentation = kSharpAugmentation, .seed = options.seed},
      std::ssize(data.train));
  const int64_t epochs = recipe.epochs.value_or(0);
  Study study("CIFAR-10", options, data, {{"--preset", "fast"}});
  study.expect("airbench", "airbench", 32, Work::Train, epochs * std::ssize(data.train));
  study.announce_forecast();

  Classifier model = untrained("airbench", study, data);
  const Trained trained = study.train("airbench", model, data, recipe);
  const Score six_views = Score::from_state(study.stage("airbench-views", [&] {
    Dataset judged{.test = data.test};
    prepare_images(judged, model.preprocessing);
    load_weights(options.out / "airbench", model.network);
    model.network.to(options.device);
    return evaluate(model.network, judged.test, model.preprocessing, 256, /*views=*/6)
        .whole_state();
  }));

  const Table results{"results",
                      "Test accuracy",
                      {{"model", "Model"},
                       number_column("epochs", "Epochs"),
                       number_column("images", "Test images"),
                       percent_column("top1", "Six views", 2),
                       percent_column("top1_one_view", "One view", 2),
                       percent_column("published", "Published, six views", 1),
                       number_column("seconds", "Seconds of training")},
                      {{"airbench", epochs, six_views.images(), six_views.top(1),
                        trained.test.top(1), 0.94, trained.seconds}},
                      "The published figure is for 8 epochs on the whole of CIFAR-10. The report's "
                      "mistakes are those of six views."};
  study.finish({results}, classifier_curves(trained.metrics), [&](Page& page) {
    add_mistakes(page, model, data.test, six_views);
    page.link("The training run, with its recipe", Path("airbench") / kReportFileName);
  });
  return {results};
}

}  // namespace

std::vector<Table> cifar10_study(StudyOptions options, const Cifar10Options& own) {
  if (options.data.empty()) options.data = "cifar10";
  if (options.quick && !options.limit) options.limit = 5000;
  return own.is_fast ? fast_study(options) : tutorial_study(options, own.is_long);
}

}  // namespace fovea
