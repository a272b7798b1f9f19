// A Keras tutorial's 18-layer network on CIFAR-10.
#include "data/prepare.h"
#include "experiments/report/run_report.h"
#include "experiments/studies/studies.h"
#include "nn/init.h"

namespace fovea {
namespace {

Recipe tutorial_recipe(int64_t epochs, uint64_t seed) {
  return {.epochs = epochs,
          .batch_size = 32,
          .optimizer = "adam",
          .learning_rate = 1e-3,
          .schedule = "halves",
          .augmentation = {.flip = true, .shift = 0.1, .rotate = 15},
          .seed = seed};
}

}  // namespace

std::vector<Table> cifar10_study(StudyOptions options, const Cifar10Options& own) {
  if (options.data.empty()) options.data = "cifar10";
  if (options.quick && !options.limit) options.limit = 5000;
  const int64_t published_epochs = own.is_long ? 200 : 30;
  const int64_t epochs = options.epochs.value_or(options.quick ? 10 : published_epochs);

  Dataset data = open_study_data(options, /*valid_fraction=*/0.04);
  Study study("CIFAR-10", options, data, {{"--preset", own.is_long ? "long" : "not set"}});
  study.expect("cnn18", "cnn18", 32, Work::Train, epochs * std::ssize(data.train));
  study.announce_forecast();

  Preprocessing preprocessing{.size = 32};
  study.adapt(preprocessing);
  measure_statistics(data.train, preprocessing);
  seed_modules(options.seed);
  Classifier model(*find_architecture("cnn18"), data.classes, preprocessing);
  const Trained trained = study.train("cnn18", model, data, tutorial_recipe(epochs, options.seed));

  const Table results{"results",
                      "Test accuracy",
                      {{"model", "Model"},
                       number_column("epochs", "Epochs"),
                       number_column("images", "Test images"),
                       percent_column("top1", "Fovea", 2),
                       percent_column("published", "Published", 0),
                       number_column("published_epochs", "after epochs")},
                      {{"cnn18", epochs, trained.test.images(), trained.test.top(1),
                        own.is_long ? 0.90 : 0.84, published_epochs}},
                      "The published figure is for the whole of CIFAR-10."};
  study.finish({results}, classifier_curves(trained.metrics), [&](Page& page) {
    add_mistakes(page, model, data.test, trained.test);
    page.link("The training run, with its recipe", Path("cnn18") / kReportFileName);
  });
  return {results};
}

}  // namespace fovea
