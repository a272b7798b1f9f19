#include "experiments/upscaler_run.h"

#include "data/bicubic.h"
#include "data/images/drawing.h"
#include "data/loader.h"
#include "data/quality.h"
#include "experiments/report/run_report.h"
#include "experiments/task.h"
#include "kernels/ranks/ranks.h"
#include "models/model_file.h"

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

/// One network that learns to enlarge crops. A round ends at each report.
class SrResNetTask : public Task {
 public:
  SrResNetTask(Upscaler& model, UpscalerLosses& losses, const Dataset& data,
               const UpscalerPlan& plan, RunFolder& folder,
               std::function<void(const UpscalerReport&)> on_report)
      : model_(model),
        losses_(losses),
        data_(data),
        plan_(plan),
        folder_(folder),
        on_report_(std::move(on_report)),
        optimizer_(plan.recipe.make_optimizer(model.network.parameters())),
        schedule_(plan.recipe.make_schedule(plan.steps)) {}

  const UpscalerReport& last_report() const { return last_; }

  std::vector<Learner> learners() override { return {{model_.network, optimizer_, schedule_}}; }
  int64_t total_steps() const override { return plan_.steps; }
  bool writes_own_report() const override { return true; }

  /// A round also ends where batchnorm ceases to measure, as that changes the step.
  int64_t begin_round() override {
    const int64_t next_report = kernels::round_up(position.steps + 1, plan_.report_every);
    if (position.steps < plan_.measuring_steps) return std::min(next_report, plan_.measuring_steps);
    model_.network.keep_statistics();
    return next_report;
  }

  Tensors next_batch(int64_t step) override {
    if (!loader_) {
      CropOptions crops = plan_.crops;
      if (!ranks::is_leader())
        crops.seed = Random({crops.seed, static_cast<uint64_t>(ranks::rank())}).bits();
      loader_.emplace(data_.train, crops, step);
    }
    return loader_->next();
  }

  Tensors step(const Tensors& batch) override {
    return {train_generator(model_.network(batch[0]), batch[1])};
  }

  StepSummary count(const Tensors& losses) override {
    double total = 0;
    for (size_t i = 0; i < losses.size(); ++i) {
      const double loss = ranks::mean(losses[i].item());
      loss_sums_[i] += loss;
      total += loss;
    }
    return {total, plan_.crops.batch_size * ranks::count(),
            fmt::format("step {}/{}", position.steps, plan_.steps)};
  }

  /// Only the leader enlarges the held-out photos, so the judging is part of the report. The state
  /// changes only once they have been read, so that a report that failed can be made again.
  void report() override {
    if (!report_is_due()) return;
    const std::optional<double> psnr = ranks::is_leader() ? judge_and_save_model() : std::nullopt;
    const auto count = static_cast<double>(position.steps - last_.steps);
    last_ = {position.steps, loss_sums_[0] / count, loss_sums_[1] / count, psnr};
    loss_sums_ = {0, 0};
    if (ranks::is_leader()) add_metrics();
    refresh_report();
    if (on_report_) on_report_(last_);
  }

  void prepare_new_run() override {
    if (plan_.keeps_best && !data_.valid.empty() && ranks::is_leader())
      best_psnr_ = mean_psnr(model_, data_.valid, kJudgedSide);
  }

  void report_new_run() override {
    if (best_psnr_) save_upscaler(folder_.path() / kModelFileName, model_, plan_.stored);
    refresh_report();
  }

  void save(Checkpoint& checkpoint) const override {
    const Tensor last = Tensor::from<double>(
        {static_cast<double>(last_.steps), last_.loss, last_.discriminator_loss}, {3});
    checkpoint.keep("losses",
                    NamedTensors{{"sums", Tensor::from(loss_sums_, {2})}, {"last_report", last}});
    if (best_psnr_)
      checkpoint.keep("best", NamedTensors{{"psnr", Tensor::from<double>({*best_psnr_}, {})}});
  }

  void restore(const Checkpoint& checkpoint) override {
    loss_sums_ = checkpoint.tensors("losses")["sums"].reshape({2}).to_vector<double>();
    const std::vector<double> last =
        checkpoint.tensors("losses")["last_report"].reshape({3}).to_vector<double>();
    last_ = {static_cast<int64_t>(last[0]), last[1], last[2]};
    for (const auto& [name, psnr] : checkpoint.tensors("best")) best_psnr_ = psnr.item();
    position.awaits_judging = report_is_due();
  }

 protected:
  Module& generator() { return model_.network; }
  UpscalerLosses& losses() { return losses_; }

  Tensor train_generator(const Variable& made, const Tensor& real) {
    const Variable loss = losses_.of_generator(made, real);
    optimizer_.backward(loss);
    optimizer_.step();
    return loss.value();
  }

 private:
  bool report_is_due() const {
    const int64_t steps = position.steps;
    return last_.steps < steps && (steps % plan_.report_every == 0 || steps == plan_.steps);
  }

  std::optional<double> judge_and_save_model() {
    std::optional<double> psnr;
    if (!data_.valid.empty()) psnr = mean_psnr(model_, data_.valid, kJudgedSide);
    save_sample(model_, (data_.valid.empty() ? data_.train : data_.valid).front(),
                folder_.path() / "samples" / fmt::format("step-{:07}.png", position.steps));
    if (best_psnr_ && psnr <= best_psnr_) return psnr;
    save_upscaler(folder_.path() / kModelFileName, model_, plan_.stored);
    if (best_psnr_) best_psnr_ = psnr;
    return psnr;
  }

  void add_metrics() {
    folder_.add_metrics(
        "steps,learning_rate,loss,discriminator_loss,valid_psnr",
        fmt::format("{},{:.6g},{:.9g},{},{}", last_.steps, schedule_(last_.steps - 1), last_.loss,
                    losses_.discriminator ? fmt::format("{:.9g}", last_.discriminator_loss) : "",
                    last_.psnr ? fmt::format("{:.9g}", *last_.psnr) : ""));
  }

  void refresh_report() {
    write_report(folder_,
                 {fmt::format("At step {} of {}.", position.steps, plan_.steps),
                  position.steps == plan_.steps},
                 model_, data_.valid.empty() ? data_.train : data_.valid);
  }

  Upscaler& model_;
  UpscalerLosses& losses_;
  const Dataset& data_;
  const UpscalerPlan& plan_;
  RunFolder& folder_;
  std::function<void(const UpscalerReport&)> on_report_;
  Optimizer optimizer_;
  Schedule schedule_;
  std::optional<CropLoader> loader_;
  /// The generator's and the discriminator's, since the last report.
  std::vector<double> loss_sums_{0, 0};
  UpscalerReport last_;
  std::optional<double> best_psnr_;  ///< Of the saved model, if the best is kept.
};

/// The same, with a discriminator that learns first in each step, on the generator's pictures.
class SrganTask : public SrResNetTask {
 public:
  SrganTask(Upscaler& model, UpscalerLosses& losses, Module& discriminator, const Dataset& data,
            const UpscalerPlan& plan, RunFolder& folder,
            std::function<void(const UpscalerReport&)> on_report)
      : SrResNetTask(model, losses, data, plan, folder, std::move(on_report)),
        discriminator_(discriminator),
        optimizer_(adam(discriminator.parameters())) {
    Recipe recipe = plan.recipe;
    recipe.learning_rate = plan.discriminator_rate;
    schedule_ = recipe.make_schedule(plan.steps);
  }

  std::vector<Learner> learners() override {
    return {SrResNetTask::learners().front(),
            {discriminator_, optimizer_, schedule_, "discriminator"}};
  }

  Tensors step(const Tensors& batch) override {
    const Tensor& real = batch[1];
    const Variable made = generator()(batch[0]);
    const Variable discriminator_loss = losses().of_discriminator(made.value(), real);
    optimizer_.backward(discriminator_loss);
    optimizer_.step();
    return {train_generator(made, real), discriminator_loss.value()};
  }

 private:
  Module& discriminator_;
  Optimizer optimizer_;
  Schedule schedule_;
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
  warn_of_graph_obstacle(model.architecture->name, find_graph_obstacle(model));
  const std::unique_ptr<SrResNetTask> task =
      losses.discriminator
          ? std::make_unique<SrganTask>(model, losses, *losses.discriminator, data, plan, folder,
                                        on_report)
          : std::make_unique<SrResNetTask>(model, losses, data, plan, folder, on_report);
  train_task(*task, folder);
  return task->last_report();
}

}  // namespace fovea
