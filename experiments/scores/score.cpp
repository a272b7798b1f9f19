#include "experiments/score.h"

#include <algorithm>
#include <cmath>
#include <limits>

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
  return {label, rank_of(label, logits), static_cast<int32_t>(best - logits.begin()), 1 / sum,
          std::exp(logits[label] - *best) / sum};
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

Tensor rows_of(const std::vector<Finding>& findings, std::vector<double> Finding::* field) {
  std::vector<double> values;
  for (const Finding& finding : findings)
    values.insert(values.end(), (finding.*field).begin(), (finding.*field).end());
  return Tensor::from(values, {std::ssize(findings), std::ssize(findings.front().*field)});
}

void read_rows(const Tensor& rows, std::vector<double> Finding::* field,
               std::vector<Finding>& findings) {
  findings.resize(rows.dim(0));
  for (int64_t i = 0; i < rows.dim(0); ++i)
    findings[i].*field = rows.rows(i, 1).to_vector<double>();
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
  add_batch(loss, labels.size());
}

void Score::add_batch(double loss, int64_t images, const std::vector<Finding>& findings) {
  loss_sum_ += loss * static_cast<double>(images);
  images_ += images;
  findings_.insert(findings_.end(), findings.begin(), findings.end());
}

void Score::append(const Score& more) {
  if (more.images() == 0) return;
  task_ = more.task_;
  answers_.insert(answers_.end(), more.answers_.begin(), more.answers_.end());
  add_batch(more.loss(), more.images(), more.findings_);
}

double Score::top(int64_t k) const {
  const auto hits =
      std::ranges::count_if(answers_, [k](const Answer& answer) { return answer.rank < k; });
  return static_cast<double>(hits) / static_cast<double>(images());
}

std::map<int32_t, Score> Score::by_class() const {
  std::map<int32_t, Score> classes;
  for (const Answer& answer : answers_) {
    classes[answer.label].answers_.push_back(answer);
    classes[answer.label].images_ += 1;
  }
  return classes;
}

double Score::balanced() const {
  const std::map<int32_t, Score> classes = by_class();
  double sum = 0;
  for (const auto& [label, part] : classes) sum += part.top(1);
  return sum / static_cast<double>(classes.size());
}

NamedTensors Score::state() const {
  if (images() == 0) return {};
  NamedTensors state{{"loss_sum", Tensor::from<double>({loss_sum_}, {})}};
  if (task_ == TaskKind::Classification) {
    state["labels"] = column_of(answers_, &Answer::label);
    state["ranks"] = column_of(answers_, &Answer::rank);
  } else {
    state["task_and_images"] = Tensor::from<int64_t>({static_cast<int64_t>(task_), images_}, {2});
    if (!findings_.empty()) state["tallies"] = rows_of(findings_, &Finding::tally);
  }
  return state;
}

NamedTensors Score::whole_state() const {
  NamedTensors whole = state();
  if (!findings_.empty() && !findings_.front().outputs.empty())
    whole["outputs"] = rows_of(findings_, &Finding::outputs);
  if (answers_.empty()) return whole;
  whole["label_probabilities"] = column_of(answers_, &Answer::label_probability);
  whole["guesses"] = column_of(answers_, &Answer::guess);
  whole["confidences"] = column_of(answers_, &Answer::confidence);
  return whole;
}

Score Score::from_state(const NamedTensors& state) {
  Score score;
  if (state.empty()) return score;
  score.loss_sum_ = state.at("loss_sum").item();
  if (state.contains("task_and_images")) {
    const auto numbers = state.at("task_and_images").reshape({2}).to_vector<int64_t>();
    score.task_ = static_cast<TaskKind>(numbers[0]);
    score.images_ = numbers[1];
    if (state.contains("tallies")) read_rows(state.at("tallies"), &Finding::tally, score.findings_);
    if (state.contains("outputs"))
      read_rows(state.at("outputs"), &Finding::outputs, score.findings_);
    return score;
  }
  score.images_ = state.at("labels").size();
  score.answers_.resize(score.images_);
  if (state.contains("label_probabilities"))
    read_column(state.at("label_probabilities"), &Answer::label_probability, score.answers_);
  read_column(state.at("labels"), &Answer::label, score.answers_);
  read_column(state.at("ranks"), &Answer::rank, score.answers_);
  if (state.contains("guesses")) {
    read_column(state.at("guesses"), &Answer::guess, score.answers_);
    read_column(state.at("confidences"), &Answer::confidence, score.answers_);
  }
  return score;
}

}  // namespace fovea
