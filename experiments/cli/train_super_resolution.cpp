// `fovea train` for srresnet and srgan. docs/super-resolution.md has the defaults.
#include <fmt/format.h>
#include "data/checksum.h"
#include "data/format_1.h"
#include "experiments/cli/train_report.h"
#include "experiments/report/run_report.h"
#include "experiments/upscaler_run.h"
#include "kernels/parallel.h"
#include "kernels/ranks/ranks.h"
#include "models/model_file.h"
#include "models/pretrained.h"
#include "models/srgan.h"

namespace fovea::cli {
namespace {

constexpr int64_t kDiscriminatorSide = 96;

bool follows_paper(const TrainOptions& options) { return options.upscaler.preset == "paper"; }
bool is_adversarial(const Upscaler& model) { return model.architecture->name == "srgan"; }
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
  Upscaler model = load_trained_upscaler(source, options.architecture);
  if (wanted.scale.value_or(model.scale) != model.scale)
    fail("{} enlarges by {}: for another --scale, train a srresnet and name it with --from", source,
         model.scale);
  if (named != nullptr) model.architecture = named;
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
  const bool is_gan = is_adversarial(model);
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
  const std::string usual = is_adversarial(model) ? "vgg" : "mse";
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
  if (is_adversarial(model)) {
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

std::string describe(UpscalerLosses& losses) {
  std::string text = losses.l1_weight > 0 ? "L1" : fmt::format("{} MSE", losses.mse_weight);
  if (losses.grid_weight > 0) text += fmt::format(" + {} grid", losses.grid_weight);
  if (losses.vgg) text += " + " + losses.vgg->name();
  if (losses.discriminator) text += fmt::format(" + {} adversarial", losses.adversarial_weight);
  return text;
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
                   {"the loss", describe(losses)},
                   {"the training images", describe_exactly(data.train)},
                   {"the validation images", describe_exactly(data.valid)}});
  if (!starts_fresh(options))
    settings["the starting tensors"] = describe_exactly(model.network.state_dict());
  if (losses.vgg)
    settings["the loss network's tensors"] = describe_exactly(losses.vgg->network().state_dict());
  if (losses.discriminator) settings["--discriminator-lr"] = text(plan.discriminator_rate);
  return settings;
}

void report_progress(const Session& session, bool is_gan, const UpscalerReport& now) {
  Json object{{"steps", now.steps}, {"loss", now.loss}};
  std::string text = fmt::format("Step {}: loss {:.4g}", now.steps, now.loss);
  if (is_gan) {
    object["discriminator_loss"] = now.discriminator_loss;
    text += fmt::format(", discriminator's {:.3g}", now.discriminator_loss);
  }
  if (now.psnr) {
    object["valid_psnr"] = *now.psnr;
    text += fmt::format("; held-out PSNR {:.2f} dB", *now.psnr);
  }
  report(session, object, text);
}

/// Judges the model as it was saved.
void report_saved_model(const Session& session, const RunFolder& run, const Dataset& data,
                        Json object) {
  if (!ranks::is_leader()) return;
  const Path& folder = run.path();
  object.update({{"model", folder / kModelFileName}, {"report", folder / kReportFileName}});
  Upscaler saved = load_upscaler(folder);
  saved.network.to(session.device);
  const Samples& judged = data.test.empty() ? data.valid : data.test;
  std::string verdict;
  if (!judged.empty()) {
    const double decibels = mean_psnr(saved, judged, /*side=*/2048);
    object.update({{"split", data.test.empty() ? "valid" : "test"},
                   {"images", judged.size()},
                   {"psnr", decibels}});
    verdict = fmt::format("{} PSNR {:.2f} dB on {} images", data.test.empty() ? "Held-out" : "Test",
                          decibels, judged.size());
  }
  write_report(run, {"Finished. " + verdict, /*is_finished=*/true}, saved,
               judged.empty() ? data.train : judged);
  const std::string files =
      printable(fmt::format("Saved {}, and the report as {}", (folder / kModelFileName).string(),
                            (folder / kReportFileName).string()));
  report(session, object, verdict.empty() ? files : files + "\n" + verdict);
  say(session, fmt::format("Try it:\n  {} upscale {} --model {} --out big.png", program_name(),
                           shell_word(data.train.front().file), shell_word(folder)));
}

}  // namespace

int train_super_resolution(const Session& session, const TrainOptions& options) {
  check_options(options);
  seed_modules(options.recipe.seed);
  Upscaler model = starting_model(options);
  model.network.to(session.device);
  const bool is_of_format_1 = resumes_format_1(options, *model.architecture);
  UpscalerPlan plan = plan_for(options, model, is_of_format_1);
  Dataset data = open_photos(options.data);
  UpscalerLosses losses = losses_for(options, model, session.device);
  const int64_t skipped = prepare(data, options, plan.crops.side, is_of_format_1);
  int64_t copies = hold_out(data, options, is_of_format_1);
  if (options.recipe.epochs)
    plan.steps = *options.recipe.epochs *
                 kernels::ceil_div(std::ssize(data.train), plan.recipe.batch() * ranks::count());
  plan.measuring_steps = measuring_steps(options, plan.steps);

  RunFolder folder(
      folder_for(options, *model.architecture),
      {settings_of(options, model, losses, plan, data), session.arithmetic, options.resume,
       options.checkpoint_every, title_for(options, *model.architecture)});
  say(session,
      fmt::format("Photos: {} training, {} held out and {} test; crops of {}, enlarged by {}",
                  data.train.size(), data.valid.size(), data.test.size(), plan.crops.side,
                  model.scale));
  say(session,
      fmt::format("Training {} on {} with the loss {}: steps {}, batch {}, {} at {:g}, {} "
                  "schedule, seed {}, threads {}",
                  model.architecture->name, to_string(session.device), describe(losses), plan.steps,
                  plan.recipe.batch(), plan.recipe.optimizer_name(), plan.recipe.peak_rate(),
                  plan.recipe.schedule_name(), plan.recipe.seed, thread_count()));
  announce_ranks(session, plan.recipe.batch());
  const UpscalerReport last =
      train_upscaler(model, losses, data, plan, folder,
                     std::bind_front(report_progress, session, is_adversarial(model)));
  if (is_of_format_1) copies = data.leave_out_copies();
  announce_copies(session, copies);
  report_saved_model(
      session, folder, data,
      {{"steps", last.steps}, {"loss", last.loss}, {"skipped", skipped}, {"left_out", copies}});
  return 0;
}

}  // namespace fovea::cli
