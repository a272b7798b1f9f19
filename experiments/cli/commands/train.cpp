#include "experiments/cli/commands.h"
#include "experiments/cli/output_guard.h"
#include "experiments/cli/train_report.h"
#include "experiments/rate_finder.h"
#include "experiments/report/page.h"
#include "kernels/ranks/ranks.h"
#include "models/pretrained.h"

namespace fovea::cli {
namespace {

void add_recipe_options(CLI::App& app, Recipe& recipe) {
  CLI::Option* epochs = app.add_option("--epochs", recipe.epochs,
                                       "Passes over the data [to suit the data and the model]")
                            ->check(positive());
  app.add_option("--steps", recipe.steps, "Batches to train on, instead of epochs")
      ->check(positive())
      ->excludes(epochs);
  app.add_option("--batch", recipe.batch_size,
                 "Images in a batch [64; 32 to fine-tune; 8 for masks]")
      ->check(positive());
  app.add_option("--optimizer,--optimiser", recipe.optimizer,
                 "[adam; lbfgs for a frozen backbone's linear head; muon for srresnet; airbench "
                 "for a new network of that name, which is all "
                 "that it suits]")
      ->check(CLI::IsMember({"adam", "adamw", "muon", "sgd", "rmsprop", "airbench", "lbfgs"}));
  app.add_option("--lr", recipe.learning_rate,
                 "The highest learning rate [0.001, or 0.02 for sgd; tripled for one-cycle; a "
                 "hundredth of that to fine-tune]")
      ->check(within(0, 1e30));

  app.add_option("--schedule", recipe.schedule,
                 "step divides the rate by 10 after each third of the run [one-cycle, or constant "
                 "on cached features]")
      ->check(CLI::IsMember({"one-cycle", "cosine", "linear", "step", "halves", "constant"}));
  app.add_option("--momentum", recipe.momentum,
                 "sgd's momentum, adam's first beta, or rmsprop's decay")
      ->check(within(0, 0.9999));
  app.add_option("--weight-decay", recipe.weight_decay,
                 "[0; 0.01 for adamw; chosen on held-out images for lbfgs]")
      ->check(within(0, 100));
  app.add_option("--clip-norm", recipe.clip_norm,
                 "Scale the gradients down to this total L2 norm [never]")
      ->check(within(1e-12, 1e12));
  app.add_option("--label-smoothing", recipe.label_smoothing, "[0, or 0.2 for airbench]")
      ->check(within(0, 1));
  const auto parse_augmentation = [&recipe](const std::vector<std::string>& words) {
    try {
      recipe.augmentation = Augmentation::parse(words);
    } catch (const Error& error) {
      throw CLI::ValidationError("--augment", error.what());
    }
  };
  app.add_option_function<std::vector<std::string>>(
         "--augment", parse_augmentation,
         "Any of "
         "flip,vflip,crop=0.25,shift=0.1,translate=2,rotate=15,colour=0.2,erase=0.25,mixup=0.2,"
         "cutmix=1; the numbers are optional, and "
         "flip=alternate mirrors each image in every other epoch [none]")
      ->delimiter(',');
  app.add_option("--seed", recipe.seed, "The same seed gives the same model")
      ->check(within(0, 1e19));
}

struct TrainCommandOptions : TrainOptions {
  bool finds_rate = false;
};

void add_small_data_options(CLI::App& app, TrainCommandOptions& options) {
  Recipe& recipe = options.recipe;
  app.add_option("--class-weights", recipe.class_weights,
                 "balanced, none, or as in cat=2,dog=0.5 [balanced if the classes differ in size]")
      ->delimiter(',')
      ->default_str("");
  app.add_flag("--balanced-sampling", recipe.balanced_sampling,
               "Draw each class equally often, in place of weighing them");
  const auto parse_decay = [&recipe](const std::vector<std::string>& words) {
    recipe.average_decay = words.empty() ? 0 : std::strtod(words.front().c_str(), nullptr);
  };
  app.add_option_function<std::vector<std::string>>(
         "--ema", parse_decay,
         "Judge and save a moving average of the weights; without a decay, one is chosen")
      ->expected(0, 1)
      ->type_name("[DECAY]")
      ->check(CLI::IsMember({"true", ""}).description("") | within(0, 0.999999));
  app.add_option("--patience", recipe.patience,
                 "Stop after this many epochs with no better validation score [never]")
      ->check(positive());
  app.add_option("--folds", options.folds,
                 "Judge by cross-validation, which trains this many more models")
      ->check(within(2, 100));
  add_views(app, options.views);
  app.add_flag("--find-lr", options.finds_rate,
               "Train nothing, but try rising rates, plot their losses and suggest one");
}

void add_upscaler_options(CLI::App& app, UpscalerOptions& options) {
  app.add_option("--preset", options.preset,
                 "The recipe of Ledig et al., in place of defaults that suit an hour")
      ->check(CLI::IsMember({"paper"}));
  app.add_option("--from", options.from,
                 "The generator to start from [for srgan, the srresnet that comes with Fovea]");
  app.add_option("--scale", options.scale, "[4]")->check(CLI::IsMember({2, 4}));
  app.add_option("--crop", options.crop, "Side of the large crops; srgan takes no other [96]")
      ->check(within(16, 8192));
  app.add_option("--loss", options.loss, "[mse, or vgg for srgan]")
      ->check(CLI::IsMember({"mse", "l1", "vgg"}));
  add_loss_network(app, options.loss_network, options.loss_layer,
                   "vgg19, vgg16 or a weights file [vgg19]");
  app.add_option("--pixel-weight", options.pixel_weight,
                 "Of the MSE that is added to the VGG loss [10]")
      ->check(within(0, 1e9));
  app.add_option("--adversarial-weight", options.adversarial_weight, "[0.001]")
      ->check(within(0, 1e9));
  app.add_option("--discriminator-lr", options.discriminator_rate, "[0.0001]")
      ->check(within(0, 1e30));
  app.add_option("--jpeg-share", options.jpeg_share,
                 "Of the inputs, how many are compressed [0.15]")
      ->check(within(0, 1));
  app.add_option("--measuring-steps", options.measuring_steps,
                 "Steps before batchnorm keeps its statistics [two thirds from scratch, else 0]")
      ->check(within(0, 1e18));
  app.add_option("--report-every", options.report_every,
                 "Steps between saving the model, its PSNR and a sample [250]")
      ->check(positive());
  app.add_flag("--save-fp16", options.save_fp16, "Save the model at half the size");
}

void add_train_options(CLI::App& app, TrainCommandOptions& options) {
  app.add_option("--model", options.model,
                 architecture_names() +
                     ", or a trained model to go on from [cnn9, or resnet18 if pretrained]");
  add_model_hints(app, options.hints);
  app.add_flag("--pretrained", options.pretrained,
               "Start from trained weights, with a new head for the data's classes");
  app.add_flag("--freeze-backbone", options.freeze_backbone, "The same, but only the head learns");
  add_head_option(app, options.head)->each([&](const std::string&) {
    options.head_is_given = true;
  });
  app.add_option("--data", options.data, kData);
  app.add_option_function<std::string>(
         "--task", [&](const std::string& name) { options.labels.task = task_named(name); },
         "[as the data shows]")
      ->check(CLI::IsMember({"classification", "multilabel", "regression", "segmentation"}));
  add_label_options(app, options.labels);
  app.add_option("--out", options.out, "The run's folder [runs/MODEL-DATA]");
  add_recipe_options(app, options.recipe);
  add_small_data_options(app, options);
  add_image_size(app, options.image_size, "[the model's usual one, or the images' own if smaller]");
  app.add_option("--framing", options.framing,
                 "Resize whole pictures to the input, cut out their centres, or cut them unless "
                 "that loses over half [stretch, or that of a model that goes on]")
      ->check(CLI::IsMember({"stretch", "crop", "auto"}));
  app.add_option("--valid-fraction", options.valid_fraction,
                 "Training images to hold out if there is no validation split [0.1, or 0 with a "
                 "test split or cross-validation]")
      ->check(within(0, 0.9));
  app.add_option("--limit", options.limit, "Use at most this many images of each split")
      ->check(positive());
  app.add_flag("--resume", options.resume, "Go on from the folder's checkpoint, if it has one");
  app.add_option("--checkpoint-every", options.checkpoint_every,
                 "Steps between checkpoints [two minutes' worth]")
      ->check(positive());
  add_upscaler_options(*app.add_option_group("For srresnet and srgan"), options.upscaler);
}

Judging judging_of(const Session& session, const TrainOptions& options,
                   const ClassifierSetup& setup, const ClassifierResult& result) {
  Judging judging{options.views, result.cross_validation};
  if (setup.recipe.solves_head())
    judging.remark =
        fmt::format("The head converged in {} steps of L-BFGS, with a weight decay of {:.2g}.",
                    result.last.steps, result.penalty);
  if (result.last.steps < total_steps(setup.recipe, setup.data) && setup.recipe.patience)
    judging.remark = fmt::format("It stopped early, after epoch {}, as none had beaten epoch {}.",
                                 result.last.epoch, result.saved.epoch);
  if (!judging.remark.empty()) say(session, judging.remark);
  if (options.folds) {
    const auto report_fold = [&](int64_t fold, const Score& score) {
      Json object{{"fold", fold}};
      object.update(to_json(score));
      report(session, object,
             fmt::format("Fold {}: {} {}", fold, score.headline().name, score.headline().text()));
    };
    judging.cross_validation =
        train_folds([&] { return start_again(options, setup); }, setup.data, setup.recipe,
                    *options.folds, *setup.folder, options.views, report_fold);
  }
  return judging;
}

void train_a_classifier(const Session& session, const TrainOptions& options) {
  ClassifierSetup setup = set_up_classifier(options);
  auto& [model, data, recipe, folder, left_out] = setup;
  announce(session, options.data, setup);
  announce_copies(session, left_out.copies);
  const ClassifierResult result =
      train_classifier(model, data, recipe, *folder, std::bind_front(report_epoch, session));
  if (left_out.is_postponed) announce_copies(session, left_out.copies = data.leave_out_copies());
  Json object{{"steps", result.last.steps},
              {"epochs", result.last.epoch},
              {"loss", result.last.train.loss()},
              {"skipped", left_out.unreadable},
              {"left_out", left_out.copies}};
  if (recipe.solves_head()) object["weight_decay"] = result.penalty;
  report_result(session, setup, result.saved.epoch, judging_of(session, options, setup, result),
                object);
  suggest_prediction(session, *folder, data);
}

int find_rate(const Session& session, TrainOptions options) {
  if (is_upscaler(options.model, options.hints)) fail("--find-lr does not serve upscalers");
  options.recipe.optimizer =
      options.model == "airbench" ? options.recipe.optimizer : options.recipe.optimizer_name();
  options.resume = false;
  ClassifierSetup setup = set_up_without_folder(options);
  const Path file = (options.out.empty() ? Path("runs") : Path(options.out)) / "rate-finder.html";
  const bool has_page = ranks::is_leader() && OutputGuard(session, {}).allows_extra(file);
  const RateSweep sweep = find_learning_rate(setup.model, setup.data, setup.recipe);
  const std::string advice = sweep.suggestion
                                 ? fmt::format("Try --lr {:g}.", *sweep.suggestion)
                                 : "The loss hardly fell at any rate, so there is none to suggest.";
  if (has_page) {
    Page page(fmt::format("Learning rates for {}", setup.model.architecture->name));
    page.paragraph(advice +
                   " A good rate lies where the curve falls steeply, well before it turns up.");
    page.charts({sweep.chart()});
    create_directories(file.parent_path());
    page.save(file, /*is_finished=*/true);
  }
  report(session,
         {{"lr", sweep.suggestion ? Json(*sweep.suggestion) : Json()},
          {"report", has_page ? Json(file) : Json()},
          {"rates", sweep.rates},
          {"losses", sweep.losses}},
         has_page ? fmt::format("{} The plot is in {}", advice, printable(file.native())) : advice);
  return 0;
}

void train_an_upscaler(const Session& session, const TrainOptions& options) {
  UpscalerSetup setup = set_up_upscaler(options);
  auto& [model, losses, data, plan, folder, left_out] = setup;
  announce(session, setup);
  const UpscalerReport last =
      train_upscaler(model, losses, data, plan, *folder,
                     std::bind_front(report_progress, session, losses.discriminator.has_value()));
  if (left_out.is_postponed) left_out.copies = data.leave_out_copies();
  announce_copies(session, left_out.copies);
  report_saved_model(session, *folder, data,
                     {{"steps", last.steps},
                      {"loss", last.loss},
                      {"skipped", left_out.unreadable},
                      {"left_out", left_out.copies}});
}

int run_train(const Session& session, const TrainCommandOptions& given) try {
  TrainOptions options = static_cast<const TrainOptions&>(given);
  options.command = session.command;
  options.device = session.device;
  options.arithmetic = session.arithmetic;
  if (given.finds_rate) return find_rate(session, options);
  if (!given.out.empty()) RunFolder::check_is_free(given.out, given.resume);
  (is_upscaler(options.model, options.hints) ? train_an_upscaler : train_a_classifier)(session,
                                                                                       options);
  return 0;
} catch (const Stopped& stopped) {
  throw Stopped(
      fmt::format("Stopped after step {}. To go on, run it again with --resume and --out {}",
                  stopped.steps, stopped.folder.string()),
      stopped.signal);
}

}  // namespace

Command train_command() {
  return {"train", "Train a model for classes, labels, numbers or masks, or SRResNet or SRGAN",
          "--model resnet50 --pretrained --freeze-backbone --data photos", add_train_options,
          run_train};
}

}  // namespace fovea::cli
