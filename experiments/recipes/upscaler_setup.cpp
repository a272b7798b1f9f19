// The recipes of srresnet and srgan. docs/super-resolution.md explains their defaults.
#include <fmt/format.h>
#include "data/sets/format_1.h"
#include "data/support/checksum.h"
#include "experiments/recipes/run_names.h"
#include "experiments/upscaler_run.h"
#include "kernels/ranks/ranks.h"
#include "models/model_file.h"
#include "models/pretrained.h"
#include "models/upscalers/srgan.h"

namespace fovea {
namespace {

constexpr int64_t kDiscriminatorSide = 96;

bool follows_paper(const TrainOptions& options) { return options.upscaler.preset == "paper"; }
bool is_adversarial(const TrainOptions& options, const Upscaler& model) {
  return options.model == "srgan" || model.architecture->name == "srgan";
}
bool starts_fresh(const TrainOptions& options) {
  return options.model == "srresnet" && !options.pretrained && options.upscaler.from.empty();
}

void check_options(const TrainOptions& options) {
  if (options.freeze_backbone || options.head != "linear" || options.image_size ||
      options.framing || options.recipe.label_smoothing > 0 ||
      !options.recipe.augmentation.is_none()) {
    fail(
        "--freeze-backbone, --head, --image-size, --framing, --label-smoothing and --augment are "
        "for classifiers, and {} gives pictures",
        options.model);
  }
  if (options.recipe.has_classifier_tools() || options.folds || options.views != 1 ||
      options.labels.task || !options.labels.columns.empty() ||
      !options.labels.ignored_label.empty())
    fail(
        "--task, --target, --ignore-label, --class-weights, --balanced-sampling, --ema, "
        "--patience, "
        "--folds and --views do not apply to {}, which gives pictures",
        options.model);
  if (options.data == TrainOptions().data && !exists(Path(options.data)))
    fail("{} trains on a folder of photos: name one with --data", options.model);
  if (!options.upscaler.from.empty() && find_architecture(options.model) == nullptr)
    fail("--from goes with --model srresnet or --model srgan");
}

Upscaler starting_model(const TrainOptions& options) {
  const UpscalerOptions& wanted = options.upscaler;
  const Architecture* named = find_architecture(options.model);
  if (starts_fresh(options)) {
    Upscaler fresh{named, wanted.scale.value_or(4),
                   srresnet(/*blocks=*/16, /*width=*/64, wanted.scale.value_or(4))};
    if (!follows_paper(options)) start_as_interpolation(fresh.network);
    return fresh;
  }
  std::string source = named != nullptr && !options.pretrained ? "srresnet" : options.model;
  if (!wanted.from.empty()) source = wanted.from;
  Upscaler model = load_trained_upscaler(source, options.hints);
  if (wanted.scale.value_or(model.scale) != model.scale)
    fail("{} enlarges by {}: for another --scale, train a srresnet and name it with --from", source,
         model.scale);
  // Any other generator keeps its own architecture, which is saved as a graph.
  if (named != nullptr && model.architecture->is_built_in()) model.architecture = named;
  return model;
}

/// Batchnorm speeds up the start, but a batch's own statistics add noise to its colours, which the
/// end of training should be free of.
int64_t measuring_steps(const TrainOptions& options, int64_t steps) {
  if (options.upscaler.measuring_steps) return *options.upscaler.measuring_steps;
  if (follows_paper(options)) return steps;
  return starts_fresh(options) ? steps * 2 / 3 : 0;
}

UpscalerPlan plan_for(const TrainOptions& options, const Upscaler& model, bool is_of_format_1) {
  const UpscalerOptions& wanted = options.upscaler;
  const bool is_paper = follows_paper(options);
  const bool is_gan = is_adversarial(options, model);
  struct Defaults {
    int64_t steps;
    const char* optimizer;
    double rate;
    const char* schedule;
  };
  constexpr Defaults kAnHour[] = {{8'000, "muon", 2e-3, "linear"}, {2'500, "adam", 1e-4, "linear"}};
  constexpr Defaults kPaper[] = {{1'000'000, "adam", 1e-4, "constant"},
                                 {200'000, "adam", 1e-4, "halves"}};
  const Defaults& usual = (is_paper ? kPaper : kAnHour)[is_gan ? 1 : 0];

  Recipe recipe = options.recipe;
  recipe.batch_size = recipe.batch_size.value_or(16);
  recipe.optimizer = recipe.optimizer.value_or(usual.optimizer);
  // The rate that suits fresh weights would undo trained ones.
  const bool goes_on = !starts_fresh(options) && !is_gan && !is_paper && !is_of_format_1;
  recipe.learning_rate = recipe.learning_rate.value_or(goes_on ? usual.rate / 20 : usual.rate);
  recipe.schedule = recipe.schedule.value_or(usual.schedule);
  const CropOptions crops{
      model.scale, wanted.crop.value_or(kDiscriminatorSide),        recipe.batch(),
      !is_paper,   wanted.jpeg_share.value_or(is_paper ? 0 : 0.15), recipe.seed};
  if (crops.side % model.scale != 0)
    fail("--crop must be a multiple of the scale, {}", model.scale);
  if (is_gan && crops.side != kDiscriminatorSide)
    fail("SRGAN's discriminator takes only --crop {}", kDiscriminatorSide);
  return {recipe.steps.value_or(usual.steps),
          recipe,
          crops,
          wanted.discriminator_rate.value_or(1e-4),
          /*measuring_steps=*/0,
          wanted.report_every.value_or(250),
          wanted.save_fp16 ? Stored::InFp16 : Stored::Exactly,
          /*keeps_best=*/goes_on && wanted.loss != "vgg"};
}

UpscalerLosses losses_for(const TrainOptions& options, const Upscaler& model, Device device) {
  const UpscalerOptions& wanted = options.upscaler;
  const std::string usual = is_adversarial(options, model) ? "vgg" : "mse";
  const std::string kind = wanted.loss.empty() ? usual : wanted.loss;
  UpscalerLosses losses{.mse_weight = kind == "mse" ? 1.0F : 0,
                        .l1_weight = kind == "l1" ? 1.0F : 0};
  if (kind == "vgg") {
    losses.mse_weight = wanted.pixel_weight.value_or(follows_paper(options) ? 0 : 10);
    losses.grid_weight = 30 * losses.mse_weight;
    losses.vgg
        .emplace(load_vgg_loss(wanted.loss_network.empty() ? "vgg19" : wanted.loss_network,
                               wanted.loss_layer))
        .to(device);
  } else if (!wanted.loss_network.empty() || !wanted.loss_layer.empty() || wanted.pixel_weight) {
    fail("--loss-network, --loss-layer and --pixel-weight go with --loss vgg");
  }
  if (is_adversarial(options, model)) {
    losses.adversarial_weight = wanted.adversarial_weight.value_or(1e-3F);
    losses.discriminator.emplace(discriminator()).to(device);
  } else if (wanted.adversarial_weight || wanted.discriminator_rate) {
    fail("--adversarial-weight and --discriminator-lr go with --model srgan");
  }
  return losses;
}

/// Returns how many files were unreadable or too small.
int64_t prepare(Dataset& data, const TrainOptions& options, int64_t crop, bool is_of_format_1) {
  if (options.limit) data.limit(*options.limit, options.recipe.seed);
  int64_t skipped = is_of_format_1 ? format_1::keep_its_images(data) : 0;
  skipped += prepare_photos(data, crop);
  if (data.train.empty())
    fail("{} has no readable photos of at least {} pixels a side to train on", options.data, crop);
  return skipped;
}

/// Returns how many copies were left out.
int64_t hold_out(Dataset& data, const TrainOptions& options, bool is_of_format_1) {
  // A few are enough to watch, and each report has to enlarge them all.
  const double fraction = options.valid_fraction.value_or(
      std::min(0.05, 20.0 / static_cast<double>(data.train.size())));
  if (is_of_format_1) {
    if (data.valid.empty() && fraction > 0)
      format_1::hold_out_validation(data, fraction, options.recipe.seed);
    return 0;
  }
  const int64_t copies = data.leave_out_copies();
  if (!data.valid.empty() || fraction == 0) return copies;
  data.hold_out_validation(fraction, options.recipe.seed);
  return copies + data.leave_out_copies();
}

Settings settings_of(const TrainOptions& options, const Upscaler& model, UpscalerLosses& losses,
                     const UpscalerPlan& plan, const Dataset& data) {
  const auto text = [](auto value) { return fmt::format("{}", value); };
  Settings settings = plan.recipe.settings(plan.steps);
  settings.insert({{"--model", text(model.architecture->name)},
                   {"--preset", follows_paper(options) ? "paper" : "not set"},
                   {"--scale", text(model.scale)},
                   {"--crop", text(plan.crops.side)},
                   {"--jpeg-share", text(plan.crops.jpeg_share)},
                   {"--measuring-steps", text(plan.measuring_steps)},
                   {"--report-every", text(plan.report_every)},
                   {"--save-fp16", text(options.upscaler.save_fp16)},
                   {"the loss", losses.describe()},
                   {"the training images", describe_exactly(data.train)},
                   {"the validation images", describe_exactly(data.valid)}});
  if (!starts_fresh(options))
    settings["the starting tensors"] = describe_exactly(model.network.state_dict());
  if (losses.vgg)
    settings["the loss network's tensors"] = describe_exactly(losses.vgg->network().state_dict());
  if (losses.discriminator) settings["--discriminator-lr"] = text(plan.discriminator_rate);
  return settings;
}

}  // namespace

UpscalerSetup set_up_upscaler(const TrainOptions& options) {
  check_options(options);
  seed_modules(options.recipe.seed);
  Upscaler model = starting_model(options);
  model.network.to(options.device);
  const bool is_of_format_1 = resumes_format_1(options, *model.architecture);
  UpscalerPlan plan = plan_for(options, model, is_of_format_1);
  Dataset data = open_photos(options.data);
  UpscalerLosses losses = losses_for(options, model, options.device);
  const int64_t skipped = prepare(data, options, plan.crops.side, is_of_format_1);
  const int64_t copies = hold_out(data, options, is_of_format_1);
  if (options.recipe.epochs)
    plan.steps = *options.recipe.epochs *
                 kernels::ceil_div(std::ssize(data.train), plan.recipe.batch() * ranks::count());
  plan.measuring_steps = measuring_steps(options, plan.steps);

  std::unique_ptr<RunFolder> folder = open_run_folder(
      options, *model.architecture, settings_of(options, model, losses, plan, data));
  return {std::move(model),  std::move(losses),
          std::move(data),   plan,
          std::move(folder), {skipped, copies, is_of_format_1}};
}

}  // namespace fovea
