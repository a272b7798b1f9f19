#include "data/loading/batches.h"

#include <cmath>
#include <map>
#include <numeric>

#include "kernels/op.h"
#include "kernels/ranks/ranks.h"
#include "tensor/random.h"

namespace fovea {

double Share::whole_mean(double mean) const { return is_part ? ranks::mean(weight * mean) : mean; }

int64_t Share::whole_count(int64_t images) const {
  return is_part ? std::llround(static_cast<double>(images * ranks::count()) / weight) : images;
}

Tensor Share::whole_rows(const Tensor& rows) const {
  return is_part ? ranks::concatenate(rows) : rows.to(Device::Cpu);
}

void read_on_all_ranks(const std::function<void()>& read) {
  std::string cause;
  try {
    read();
  } catch (const Error& error) {
    cause = error.what();
  }
  if (ranks::largest(cause.empty() ? 0 : 1) > 0)
    throw LostImage(std::ranges::max(ranks::gather(cause)));
}

BatchOrder::BatchOrder(int64_t samples, int64_t batch_size)
    : order_(samples), batch_size_(batch_size) {
  std::iota(order_.begin(), order_.end(), 0);
}

void BatchOrder::shuffle(uint64_t seed, int64_t epoch) {
  Random({seed, static_cast<uint64_t>(epoch)}).shuffle(order_);
}

void BatchOrder::balance(const std::vector<int32_t>& labels, uint64_t seed, int64_t epoch) {
  std::map<int32_t, std::vector<int64_t>> by_label;
  for (int64_t i = 0; i < std::ssize(labels); ++i) by_label[labels[i]].push_back(i);
  Random random({seed, static_cast<uint64_t>(epoch), UINT64_MAX - 1});
  std::vector<std::vector<int64_t>> classes;
  for (auto& [label, members] : by_label) random.shuffle(classes.emplace_back(std::move(members)));
  random.shuffle(classes);
  for (size_t i = 0; i < order_.size(); ++i) {
    const std::vector<int64_t>& members = classes[i % classes.size()];
    order_[i] = members[i / classes.size() % members.size()];
  }
}

int64_t BatchOrder::batch_count(int64_t samples, int64_t batch_size) {
  if (batch_size < 1) fail("the batch size must be at least 1, not {}", batch_size);
  batch_size *= ranks::count();
  const bool one_is_left = samples > batch_size && samples % batch_size == 1;
  return kernels::ceil_div(samples, batch_size) - (one_is_left ? 1 : 0);
}

BatchOrder::Part BatchOrder::part_of(int64_t batch) const {
  const int64_t ranks = ranks::count();
  const int64_t first = batch * batch_size_ * ranks;
  const int64_t whole = batch + 1 == batches() ? std::ssize(order_) - first : batch_size_ * ranks;
  const auto positions = std::span(order_).subspan(first, whole);
  if (ranks == 1 || whole < ranks * std::min<int64_t>(2, batch_size_)) return {positions, {}};
  const int64_t begin = whole * ranks::rank() / ranks;
  const int64_t count = whole * (ranks::rank() + 1) / ranks - begin;
  return {positions.subspan(begin, count),
          {true, static_cast<double>(count * ranks) / static_cast<double>(whole)}};
}

}  // namespace fovea
