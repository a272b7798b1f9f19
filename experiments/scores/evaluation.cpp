#include "experiments/evaluation.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "autograd/ops.h"
#include "data/loader.h"
#include "data/masks.h"
#include "data/support/progress.h"
#include "experiments/objective.h"
#include "tensor/error.h"

namespace fovea {
namespace {

Finding finding_for(std::span<const float> outputs, std::span<const float> wanted,
                    const Targets& targets) {
  Finding finding;
  const std::vector<float> numbers = in_own_units(outputs, targets);
  for (size_t i = 0; i < numbers.size(); ++i) {
    const double output = numbers[i];
    const double target = wanted[i];
    if (targets.task == TaskKind::Regression) {
      const double error = std::abs(output - target);
      finding.outputs.push_back(output);
      finding.tally.insert(finding.tally.end(), {1, error, error * error, target, target * target});
    } else {
      const double is_predicted = output > 0 ? 1 : 0;
      finding.outputs.push_back(1 / (1 + std::exp(-output)));
      finding.tally.insert(finding.tally.end(), {is_predicted * target, is_predicted, target});
    }
  }
  return finding;
}

/// A row of ClassCounts for each image. They are taken at the size of the mask's file, which is
/// what a user of the model's masks would measure.
Tensor count_pixels(const Tensor& logits, const Samples& samples,
                    std::span<const int64_t> positions, const MaskCoding& coding) {
  const Tensor counts = Tensor::zeros({logits.dim(0), 3 * logits.dim(3)}, Device::Cpu, DType::F64);
  parallel_for(logits.dim(0), [&](int64_t i) {
    const Image truth = load_mask(samples[positions[i]].mask->file, coding);
    const Image guess = mask_from_logits(logits.rows(i, 1), {truth.height, truth.width});
    auto* classes = reinterpret_cast<ClassCounts*>(counts.rows(i, 1).data<double>());
    for (size_t k = 0; k < truth.pixels.size(); ++k) {
      if (truth.pixels[k] == kIgnoredPixel) continue;
      classes[truth.pixels[k]].actual += 1;
      classes[guess.pixels[k]].predicted += 1;
      if (guess.pixels[k] == truth.pixels[k]) classes[truth.pixels[k]].hits += 1;
    }
  });
  return counts;
}

void add_outputs(Score& score, double loss, const Tensor& outputs, const Tensor& labels,
                 const Targets& targets) {
  if (targets.are_classes()) return score.add(loss, outputs, labels);
  std::vector<Finding> findings(outputs.dim(0));
  for (int64_t i = 0; i < outputs.dim(0); ++i)
    findings[i] = finding_for(outputs.rows(i, 1).values(), labels.rows(i, 1).values(), targets);
  score.add_batch(loss, outputs.dim(0), findings);
}

void add_pixel_counts(Score& score, double loss, const Tensor& counts) {
  std::vector<Finding> findings(counts.dim(0));
  for (int64_t i = 0; i < counts.dim(0); ++i)
    findings[i].tally = counts.rows(i, 1).to_vector<double>();
  score.add_batch(loss, counts.dim(0), findings);
}

Variable mirrored(const Variable& images) {
  std::vector<int32_t> columns(images.dim(2));
  std::iota(columns.rbegin(), columns.rend(), 0);
  return index_select(images, 2,
                      Tensor::from(columns, {images.dim(2)}).to(images.value().device()));
}

}  // namespace

int64_t inference_batch(const Preprocessing& preprocessing) {
  constexpr int64_t kPixels = int64_t{16} * 224 * 224;
  return std::clamp<int64_t>(kPixels / (preprocessing.size.height * preprocessing.size.width), 1,
                             64);
}

void check_views(int views, const Targets& targets) {
  if (views > 2 && targets.task == TaskKind::Segmentation)
    fail("masks can have 1 or 2 views, not {}", views);
}

Variable logits_over_views(Module& network, const Variable& images, int views) {
  if (views == 1) return network(images);
  if (views == 2) {
    const Variable second = network(mirrored(images));
    return (network(images) + (second.shape().size() == 4 ? mirrored(second) : second)) * 0.5F;
  }
  if (views != 6) fail("there can be 1, 2 or 6 views, not {}", views);
  const Variable padded = pad(images, 1, 1, Edge::Reflect);
  const auto from = [&](int64_t corner) {
    return logits_over_views(
        network, slice(slice(padded, 1, corner, images.dim(1)), 2, corner, images.dim(2)), 2);
  };
  return from(1) * 0.5F + (from(0) + from(2)) * 0.25F;
}

Score score_outputs(const Tensor& outputs, const Tensor& labels, const Targets& targets) {
  const Objective objective{targets};
  Score score(targets.task);
  add_outputs(score, objective.loss(outputs, objective.weigh(labels)).item(), outputs, labels,
              targets);
  return score;
}

Score evaluate(Module& network, const Samples& samples, const Preprocessing& preprocessing,
               int64_t batch_size, int views, const Targets& targets) {
  check_views(views, targets);
  const Inference inference(network);
  const Device device = network.device();
  const Objective objective{targets};
  const BatchOrder order(std::ssize(samples), batch_size);
  Loader loader(samples, preprocessing, {.batch_size = batch_size, .masks = targets.masks});
  Progress progress(order.batches());
  Score score(targets.task);
  for (int64_t index = 0; const std::optional<Batch> batch = loader.next(); ++index) {
    const Variable outputs = logits_over_views(network, batch->images.to(device), views);
    const Share& share = batch->share;
    const double loss =
        share.whole_mean(objective.loss(outputs, objective.weigh(batch->labels).to(device)).item());
    const int64_t before = score.images();
    if (targets.task == TaskKind::Segmentation) {
      Tensor counts;
      read_on_all_ranks([&] {
        counts = count_pixels(outputs.value().to(Device::Cpu), samples,
                              order.part_of(index).positions, targets.masks);
      });
      add_pixel_counts(score, loss, share.whole_rows(counts));
    } else {
      const Tensor labels = share.whole_rows(batch->labels);
      add_outputs(score, loss, share.whole_rows(outputs.value()), labels, targets);
    }
    if (!std::isfinite(loss)) {
      fail(
          "the model's outputs are not finite: its training diverged, so try a lower learning "
          "rate");
    }
    progress.advance(score.images() - before, "judging");
  }
  return score;
}

}  // namespace fovea
