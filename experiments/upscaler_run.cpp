#include "experiments/upscaler_run.h"

#include "data/bicubic.h"
#include "data/drawing.h"
#include "data/loader.h"
#include "data/quality.h"
#include "experiments/report/run_report.h"
#include "experiments/step_queue.h"
#include "models/model_file.h"
#include "nn/gradient_averager.h"
#include "nn/layers.h"

namespace fovea {
namespace {

constexpr int64_t kJudgedSide = 320;

void save_sample(Upscaler& model, const Sample& photo, const Path& file) {
  const Image original = middle_of(photo.load(), kJudgedSide, model.scale);
  const Image small = shrink(original, model.scale);
  create_directories(file.parent_path());
  save_image(file, side_by_side({{"bicubic", enlarge(small, model.scale)},
                                 {std::string(model.architecture->name), model.upscale(small)},
                                 {"original", original}}));
}

class Trainer {
 public:
  Trainer(Upscaler& model, UpscalerLosses& losses, const Dataset& data, const UpscalerPlan& plan,
          RunFolder& folder)
      : model_(model),
        losses_(losses),
        data_(data),
        plan_(plan),
        folder_(folder),
        optimizer_(plan.recipe.make_optimizer(model.network.parameters())),
        schedule_(plan.recipe.make_schedule(plan.steps)) {
    copy_from_leader(model.network);
    if (losses.discriminator) {
      copy_from_leader(*losses.discriminator);
      rival_.emplace(*losses.discriminator, adam(losses.discriminator->parameters()));
    }
    if (const std::optional<Checkpoint> checkpoint = folder.take_checkpoint()) {
      restore(*checkpoint);
    } else {
      begin();
    }
  }

  UpscalerReport run(const std::function<void(const UpscalerReport&)>& on_report) {
    CropOptions crops = plan_.crops;
    if (!ranks::is_leader())
      crops.seed = Random({crops.seed, static_cast<uint64_t>(ranks::rank())}).bits();
    CropLoader loader(data_.train, crops, steps_);
    Progress progress(plan_.steps - steps_);
    const auto save_now = [this] { save(); };
    while (steps_ < plan_.steps || report_is_due()) {
      if (!report_is_due()) train_towards_report(loader, progress);
      if (report_is_due()) {
        save_if_it_fails([this] { record(); }, save_now);
        save_if_it_fails([&] { on_report(last_); }, save_now);
      }
      if (folder_.checkpoint_is_due(steps_) || steps_ == plan_.steps) save();
    }
    return last_;
  }

 private:
  struct Rival {
    Rival(Module& network, Optimizer optimizer)
        : network(network), optimizer(std::move(optimizer)) {}

    Module& network;
    Optimizer optimizer;
  };

  void begin() {
    if (plan_.keeps_best && !data_.valid.empty() && ranks::is_leader())
      best_psnr_ = mean_psnr(model_, data_.valid, kJudgedSide);
    save();
    if (best_psnr_) save_upscaler(folder_.path() / kModelFileName, model_, plan_.stored);
    refresh_report();
  }

  bool report_is_due() const {
    return last_.steps < steps_ && (steps_ % plan_.report_every == 0 || steps_ == plan_.steps);
  }

  /// It stops short where batchnorm ceases to measure.
  void train_towards_report(CropLoader& loader, Progress& progress) {
    const int64_t next_report =
        std::min(plan_.steps, kernels::round_up(steps_ + 1, plan_.report_every));
    if (steps_ >= plan_.measuring_steps) {
      copy_buffers_from_leader(model_.network);
      keep_all_statistics(model_.network);
    }
    train_until(
        steps_ < plan_.measuring_steps ? std::min(next_report, plan_.measuring_steps) : next_report,
        loader, progress);
    progress.clear();
  }

  Tensors next_batch(CropLoader& loader, StepQueue& queue) {
    try {
      return loader.next();
    } catch (const LostImage&) {
      queue.finish();
      save();
      throw;
    }
  }

  Tensors step(const Tensors& batch) {
    const Tensor& real = batch[1];
    const Variable made = model_.network(batch[0]);
    Variable rival_loss;
    if (rival_) {
      rival_loss = losses_.of_discriminator(made.value(), real);
      rival_->optimizer.backward(rival_loss);
      rival_->optimizer.step();
    }
    const Variable loss = losses_.of_generator(made, real);
    optimizer_.backward(loss);
    optimizer_.step();
    return rival_ ? Tensors{loss.value(), rival_loss.value()} : Tensors{loss.value()};
  }

  void train_until(int64_t end, CropLoader& loader, Progress& progress) {
    StepQueue queue(
        model_.network.device(), std::bind_front(&Trainer::step, this), [&](const Tensors& losses) {
          steps_ += 1;
          for (size_t i = 0; i < losses.size(); ++i) {
            const double loss = ranks::mean(losses[i].item());
            if (!std::isfinite(loss))
              fail("the loss became {} at step {}: try a lower learning rate", loss, steps_);
            loss_sums_[i] += loss;
          }
          progress.advance(plan_.crops.batch_size * ranks::count(),
                           fmt::format("step {}/{}", steps_, plan_.steps));
        });
    Recipe rival_recipe = plan_.recipe;
    rival_recipe.learning_rate = plan_.discriminator_rate;
    const Schedule rival_schedule = rival_recipe.make_schedule(plan_.steps);
    for (int64_t step = steps_; step < end; ++step) {
      optimizer_.set_learning_rate(schedule_(step));
      if (rival_) rival_->optimizer.set_learning_rate(rival_schedule(step));
      queue.push(next_batch(loader, queue));
      if (step + 1 == end || !folder_.checkpoint_is_due(step + 1)) continue;
      queue.finish();
      save();
    }
    queue.finish();
  }

  /// The state changes only once the photos have been read, so that a report can be made again.
  void record() {
    check_weights_are_finite(model_.network, steps_);
    const std::optional<double> psnr = ranks::is_leader() ? judge_and_save_model() : std::nullopt;
    const auto count = static_cast<double>(steps_ - last_.steps);
    last_ = {steps_, loss_sums_[0] / count, loss_sums_[1] / count, psnr};
    loss_sums_ = {0, 0};
    if (!ranks::is_leader()) return;
    folder_.add_metrics(
        "steps,learning_rate,loss,discriminator_loss,valid_psnr",
        fmt::format("{},{:.6g},{:.9g},{},{}", steps_, schedule_(steps_ - 1), last_.loss,
                    rival_ ? fmt::format("{:.9g}", last_.discriminator_loss) : "",
                    last_.psnr ? fmt::format("{:.9g}", *last_.psnr) : ""));
    refresh_report();
  }

  std::optional<double> judge_and_save_model() {
    std::optional<double> psnr;
    if (!data_.valid.empty()) psnr = mean_psnr(model_, data_.valid, kJudgedSide);
    save_sample(model_, (data_.valid.empty() ? data_.train : data_.valid).front(),
                folder_.path() / "samples" / fmt::format("step-{:07}.png", steps_));
    if (best_psnr_ && psnr <= best_psnr_) return psnr;
    save_upscaler(folder_.path() / kModelFileName, model_, plan_.stored);
    if (best_psnr_) best_psnr_ = psnr;
    return psnr;
  }

  void refresh_report() {
    write_report(folder_,
                 {fmt::format("At step {} of {}.", steps_, plan_.steps), steps_ == plan_.steps},
                 model_, data_.valid.empty() ? data_.train : data_.valid);
  }

  void save() {
    Checkpoint checkpoint;
    checkpoint.steps = steps_;
    checkpoint.keep("network", model_.network);
    checkpoint.keep("optimizer", optimizer_);
    if (rival_) {
      checkpoint.keep("discriminator", rival_->network);
      checkpoint.keep("discriminator_optimizer", rival_->optimizer);
    }
    const Tensor last = Tensor::from<double>(
        {static_cast<double>(last_.steps), last_.loss, last_.discriminator_loss}, {3});
    checkpoint.keep("losses",
                    NamedTensors{{"sums", Tensor::from(loss_sums_, {2})}, {"last_report", last}});
    if (best_psnr_)
      checkpoint.keep("best", NamedTensors{{"psnr", Tensor::from<double>({*best_psnr_}, {})}});
    folder_.save(checkpoint);
  }

  void restore(const Checkpoint& checkpoint) {
    steps_ = checkpoint.steps;
    checkpoint.restore("network", model_.network);
    checkpoint.restore("optimizer", optimizer_);
    if (rival_) {
      checkpoint.restore("discriminator", rival_->network);
      checkpoint.restore("discriminator_optimizer", rival_->optimizer);
    }
    loss_sums_ = checkpoint.tensors("losses")["sums"].reshape({2}).to_vector<double>();
    const std::vector<double> last =
        checkpoint.tensors("losses")["last_report"].reshape({3}).to_vector<double>();
    last_ = {static_cast<int64_t>(last[0]), last[1], last[2]};
    for (const auto& [name, psnr] : checkpoint.tensors("best")) best_psnr_ = psnr.item();
  }

  Upscaler& model_;
  UpscalerLosses& losses_;
  const Dataset& data_;
  const UpscalerPlan& plan_;
  RunFolder& folder_;
  Optimizer optimizer_;
  std::optional<Rival> rival_;
  Schedule schedule_;
  int64_t steps_ = 0;
  std::vector<double> loss_sums_{
      0, 0};  ///< The generator's and the discriminator's, since the last report.
  UpscalerReport last_;
  std::optional<double> best_psnr_;  ///< Of the saved model, if the best is kept.
};

}  // namespace

double mean_psnr(Upscaler& model, const Samples& photos, int64_t side) {
  double sum = 0;
  for (const Sample& photo : photos) {
    const Image original = middle_of(photo.load(), side, model.scale);
    sum += psnr(model.upscale(shrink(original, model.scale)), original, {.border = model.scale});
  }
  return sum / static_cast<double>(photos.size());
}

UpscalerReport train_upscaler(Upscaler& model, UpscalerLosses& losses, const Dataset& data,
                              const UpscalerPlan& plan, RunFolder& folder,
                              const std::function<void(const UpscalerReport&)>& on_report) {
  for (const Samples* photos : {&data.train, &data.valid}) {
    const std::vector<Fingerprint> more = fingerprints(*photos);
    model.trained_on.insert(model.trained_on.end(), more.begin(), more.end());
  }
  return Trainer(model, losses, data, plan, folder).run(on_report);
}

}  // namespace fovea
