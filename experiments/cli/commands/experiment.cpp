#include "experiments/cli/commands.h"
#include "experiments/cli/output.h"
#include "experiments/studies/studies.h"
#include "experiments/training/stop_signals.h"

namespace fovea::cli {
namespace {

struct ExperimentOptions {
  std::string name;
  StudyOptions study;
  Cifar10Options cifar10;
  DogAppOptions dog_app;
  SrClassifyOptions sr_classify;
};

void add_study_options(CLI::App& app, Cifar10Options& options) {
  app.add_option(
         "--preset",
         "fast trains airbench for 8 epochs; long takes the tutorial's 200 instead of its 30")
      ->check(CLI::IsMember({"fast", "long"}))
      ->each([&](const std::string& preset) { options = {preset == "long", preset == "fast"}; });
}

void add_study_options(CLI::App& app, DogAppOptions& options) {
  app.add_option("--faces", options.faces, "A folder of faces, for the detectors [not run]")
      ->default_str("");
  app.add_option("--dogs", options.dogs, "A folder of dogs, for the detectors [100 test photos]")
      ->default_str("");
  app.add_option("--vgg", options.vgg, "The transfer head's backbone [vgg19, else vgg16]");
  app.add_option("--resnet", options.resnet, "The dog detector, and the linear head's backbone");
  app.add_option("--backbones", options.backbones,
                 "More frozen backbones, with commas between, or none [eleven modern ones]")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->default_str("");
  app.add_option("--cascade", options.cascade,
                 "OpenCV's face cascade [haarcascade_frontalface_alt.xml]")
      ->default_str("");
}

void add_study_options(CLI::App& app, SrClassifyOptions& options) {
  app.add_option("--backbone", options.backbone, kTrainedModel);
  app.add_option("--upscalers", options.upscalers,
                 "srresnet, srgan, run folders or files, with commas between")
      ->delimiter(',')
      ->allow_extra_args(false);
  app.add_flag("--fine-tune", options.fine_tune,
               "Train every layer, with flips, crops and rotations");
  app.add_option("--seeds", options.seeds, "How many")->check(within(2, 1000));
  app.add_option(
         "--rates", options.rates,
         "Learning rates to choose from [0.0003 to 0.03, or 0.00003 and 0.0001 to fine-tune]")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(within(1e-12, 1e3))
      ->default_str("");
  app.add_option("--breeds", options.breeds,
                 "Classes whose PSNR and SSIM to list, with commas between [four]")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->default_str("");
}

void add_experiment_options(CLI::App& app, ExperimentOptions& options) {
  StudyOptions& study = options.study;
  app.add_option("name", options.name)
      ->required()
      ->check(CLI::IsMember({"cifar10", "dog-app", "sr-classify"}));
  app.add_option("--data", study.data, "As for train [cifar10, or stanford-dogs]");
  app.add_option("--out", study.out, "The experiment's folder")->required()->default_str("");
  app.add_flag("--quick", study.quick, "A few minutes' worth, to see that all works");
  app.add_option("--seed", study.seed, "The first, where there are several")
      ->check(within(0, 1e18));
  app.add_option("--epochs", study.epochs, "For every network [each one's own]")->check(positive());
  app.add_option("--classes", study.classes, "Use only this many, spread over the list")
      ->check(within(2, 1e6));
  app.add_option("--limit", study.limit, "Use at most this many images of each split")
      ->check(positive());
  app.add_flag("--resume")
      ->description("Changes nothing: an experiment always goes on from where it stopped");
  const auto add_group = [&](const std::string& name, auto& own) {
    CLI::App& group = *app.add_option_group("For " + name);
    add_study_options(group, own);
    group.callback([&, name] {
      if (group.count_all() > 0 && options.name != name)
        throw CLI::ValidationError(options.name + " was given an option of " + name);
    });
  };
  add_group("cifar10", options.cifar10);
  add_group("dog-app", options.dog_app);
  add_group("sr-classify", options.sr_classify);
}

Json cell_to_json(const Cell& cell) {
  return std::visit(
      []<class Value>(const Value& value) {
        if constexpr (std::is_same_v<Value, std::monostate>) {
          return Json();
        } else {
          return Json(value);
        }
      },
      cell);
}

Json table_to_json(const Table& table) {
  Json rows = Json::array();
  for (const std::vector<Cell>& cells : table.rows) {
    Json& row = rows.emplace_back();
    for (size_t i = 0; i < cells.size(); ++i) row[table.columns[i].key] = cell_to_json(cells[i]);
  }
  return rows;
}

std::vector<Table> run_study(const StudyOptions& study, const ExperimentOptions& options) {
  try {
    if (options.name == "cifar10") return cifar10_study(study, options.cifar10);
    if (options.name == "dog-app") return dog_app_study(study, options.dog_app);
    return sr_classify_study(study, options.sr_classify);
  } catch (const Stopped& stopped) {
    throw Stopped("Stopped. To go on, run the same command again", stopped.signal);
  }
}

int run_experiment(const Session& session, const ExperimentOptions& options) {
  StudyOptions study = options.study;
  study.device = session.device;
  study.arithmetic = session.arithmetic;
  study.say = [&](const std::string& text) { say(session, text); };
  const Path page = study.out / kReportFileName;
  Json object{{"experiment", options.name}, {"report", page}};
  std::string text;
  for (const Table& table : run_study(study, options)) {
    object[table.key] = table_to_json(table);
    text += "\n" + to_text(table);
  }
  if (options.cifar10.is_fast) {
    const Json row = object["results"].front();
    for (const char* key : {"top1", "top1_one_view", "seconds"}) object[key] = row[key];
  }
  report(session, object, text + "\nThe report is " + printable(page.native()));
  return 0;
}

}  // namespace

Command experiment_command() {
  return {"experiment", "Reproduce a published experiment, with a report",
          "cifar10 --out runs/cifar10 --quick", add_experiment_options, run_experiment};
}

}  // namespace fovea::cli
