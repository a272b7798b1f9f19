#include "experiments/evaluation.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "autograd/ops.h"
#include "data/loader.h"
#include "data/support/progress.h"
#include "nn/losses.h"
#include "tensor/error.h"

namespace fovea {
namespace {

/// Ties go to the lower index, as in a prediction, and a NaN never ranks.
int64_t rank_of(int32_t label, std::span<const float> logits) {
  int64_t rank = 0;
  for (int32_t other = 0; other < std::ssize(logits); ++other) {
    if (std::isnan(logits[other])) return std::numeric_limits<int64_t>::max();
    if (logits[other] > logits[label] || (logits[other] == logits[label] && other < label)) ++rank;
  }
  return rank;
}

Answer answer_to(int32_t label, std::span<const float> logits) {
  const auto best = std::ranges::max_element(logits);
  double sum = 0;
  for (const float logit : logits) sum += std::exp(logit - *best);
  return {label, rank_of(label, logits), static_cast<int32_t>(best - logits.begin()), 1 / sum};
}

template <class Field>
Tensor column_of(const std::vector<Answer>& answers, Field Answer::* field) {
  std::vector<Field> values(answers.size());
  std::ranges::transform(answers, values.begin(), field);
  return Tensor::from(values, {std::ssize(values)});
}

template <class Field>
void read_column(const Tensor& column, Field Answer::* field, std::vector<Answer>& answers) {
  const std::vector<Field> values = column.reshape({std::ssize(answers)}).to_vector<Field>();
  for (size_t i = 0; i < answers.size(); ++i) answers[i].*field = values[i];
}

}  // namespace

void Score::add(double loss, const Tensor& logits, const Tensor& labels) {
  const Tensor host_logits = logits.to(Device::Cpu);
  int64_t row = 0;
  for (const int32_t label : labels.to_vector<int32_t>()) {
    if (label < 0 || label >= logits.dim(1)) {
      fail("label {} is not one of the network's {} classes", label, logits.dim(1));
    }
    answers_.push_back(answer_to(label, host_logits.rows(row++, 1).values()));
  }
  loss_sum_ += loss * static_cast<double>(labels.size());
}

double Score::top(int64_t k) const {
  const auto hits =
      std::ranges::count_if(answers_, [k](const Answer& answer) { return answer.rank < k; });
  return static_cast<double>(hits) / static_cast<double>(images());
}

std::map<int32_t, Score> Score::by_class() const {
  std::map<int32_t, Score> classes;
  for (const Answer& answer : answers_) classes[answer.label].answers_.push_back(answer);
  return classes;
}

NamedTensors Score::state() const {
  if (images() == 0) return {};
  return {{"loss_sum", Tensor::from<double>({loss_sum_}, {})},
          {"labels", column_of(answers_, &Answer::label)},
          {"ranks", column_of(answers_, &Answer::rank)}};
}

NamedTensors Score::whole_state() const {
  NamedTensors whole = state();
  if (images() == 0) return whole;
  whole["guesses"] = column_of(answers_, &Answer::guess);
  whole["confidences"] = column_of(answers_, &Answer::confidence);
  return whole;
}

Score Score::from_state(const NamedTensors& state) {
  Score score;
  if (state.empty()) return score;
  score.loss_sum_ = state.at("loss_sum").item();
  score.answers_.resize(state.at("labels").size());
  read_column(state.at("labels"), &Answer::label, score.answers_);
  read_column(state.at("ranks"), &Answer::rank, score.answers_);
  if (state.contains("guesses")) {
    read_column(state.at("guesses"), &Answer::guess, score.answers_);
    read_column(state.at("confidences"), &Answer::confidence, score.answers_);
  }
  return score;
}

int64_t inference_batch(const Preprocessing& preprocessing) {
  constexpr int64_t kPixels = int64_t{16} * 224 * 224;
  return std::clamp<int64_t>(kPixels / (preprocessing.size.height * preprocessing.size.width), 1,
                             64);
}

Variable logits_over_views(Module& network, const Variable& images, int views) {
  if (views == 1) return network(images);
  if (views == 2) {
    std::vector<int32_t> columns(images.dim(2));
    std::iota(columns.rbegin(), columns.rend(), 0);
    const Tensor backwards = Tensor::from(columns, {images.dim(2)}).to(images.value().device());
    return (network(images) + network(index_select(images, 2, backwards))) * 0.5F;
  }
  if (views != 6) fail("there can be 1, 2 or 6 views, not {}", views);
  const Variable padded = pad(images, 1, 1, Edge::Reflect);
  const auto from = [&](int64_t corner) {
    return logits_over_views(
        network, slice(slice(padded, 1, corner, images.dim(1)), 2, corner, images.dim(2)), 2);
  };
  return from(1) * 0.5F + (from(0) + from(2)) * 0.25F;
}

Score evaluate(Module& network, const Samples& samples, const Preprocessing& preprocessing,
               int64_t batch_size, int views) {
  const Inference inference(network);
  const Device device = network.device();
  Loader loader(samples, preprocessing, {batch_size});
  Progress progress(Loader::batch_count(std::ssize(samples), batch_size));
  Score score;
  while (const std::optional<Batch> batch = loader.next()) {
    const Variable logits = logits_over_views(network, batch->images.to(device), views);
    const Share& share = batch->share;
    const double loss = share.whole_mean(cross_entropy(logits, batch->labels.to(device)).item());
    const Tensor labels = share.whole_rows(batch->labels);
    score.add(loss, share.whole_rows(logits.value()), labels);
    if (!std::isfinite(loss)) {
      fail(
          "the model's outputs are not finite: its training diverged, so try a lower learning "
          "rate");
    }
    progress.advance(labels.size(), "judging");
  }
  return score;
}

}  // namespace fovea
