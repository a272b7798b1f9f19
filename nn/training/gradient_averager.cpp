#include "nn/training/gradient_averager.h"

#include <set>

#include "autograd/node.h"
#include "kernels/copy/copy.h"
#include "tensor/error.h"

namespace fovea {
namespace {

/// Each gradient starts on 64 bytes, as a tensor of its own would.
int64_t room_for(const Variable& parameter) {
  return kernels::round_up(parameter.value().size(), 16);
}

std::vector<uint64_t> learning_ids(const std::vector<Variable>& parameters) {
  std::vector<uint64_t> ids;
  for (const Variable& parameter : parameters) {
    if (parameter.requires_grad()) ids.push_back(parameter.id());
  }
  return ids;
}

}  // namespace

GradientAverager::GradientAverager(const std::vector<Variable>& parameters, int64_t bucket_floats)
    : ids_(learning_ids(parameters)) {
  std::vector<Variable> members;
  int64_t floats = 0;
  for (size_t i = parameters.size(); i-- > 0;) {
    if (!parameters[i].requires_grad()) continue;
    members.push_back(parameters[i]);
    floats += room_for(parameters[i]);
    if (floats < bucket_floats) continue;
    buckets_.push_back(make_bucket(std::exchange(members, {})));
    floats = 0;
  }
  if (!members.empty()) buckets_.push_back(make_bucket(members));
}

GradientAverager::Bucket GradientAverager::make_bucket(std::vector<Variable> parameters) {
  int64_t floats = 0;
  for (const Variable& parameter : parameters) floats += room_for(parameter);
  Bucket bucket{.values = Tensor::zeros({floats}, parameters.front().value().device())};
  int64_t start = 0;
  for (const Variable& parameter : parameters) {
    bucket.places.push_back(
        bucket.values.rows(start, parameter.value().size()).reshape(parameter.shape()));
    start += room_for(parameter);
  }
  bucket.parameters = std::move(parameters);
  return bucket;
}

bool GradientAverager::serves(const std::vector<Variable>& parameters) const {
  return ids_ == learning_ids(parameters);
}

void GradientAverager::send_next_bucket() {
  const Bucket& bucket = buckets_[sent_.size()];
  for (size_t i = 0; i < bucket.places.size(); ++i) {
    Tensor& gradient = bucket.parameters[i].node()->gradient;
    if (gradient) {
      kernels::broadcast(gradient, {bucket.places[i]}, 1.0 / ranks::count());
    } else {
      kernels::fill(bucket.places[i], 0);
    }
    gradient = bucket.places[i];
  }
  sent_.push_back(ranks::start_sum(bucket.values));
}

int64_t GradientAverager::backward(const Variable& loss, const Tensor& upstream) {
  if (!loss.requires_grad()) fail("backward: the loss depends on no parameter that learns");
  std::set<const Node*> complete;
  const auto is_complete = [&](const Variable& parameter) {
    return complete.contains(parameter.node().get());
  };
  int64_t sent_early = 0;
  run_backward(loss.node(), upstream, [&](const Node& leaf) {
    sent_early = std::ssize(sent_);
    complete.insert(&leaf);
    // All ranks must send in one order, whatever order the gradients come in.
    while (sent_.size() < buckets_.size() &&
           std::ranges::all_of(buckets_[sent_.size()].parameters, is_complete))
      send_next_bucket();
    for (const ranks::PendingSum& sum : sent_) sum.advance();
  });
  average();
  return sent_early;
}

void GradientAverager::average() {
  while (sent_.size() < buckets_.size()) send_next_bucket();
  for (const ranks::PendingSum& sum : std::exchange(sent_, {})) sum.finish();
}

void DataParallel::backward(const Variables& parameters, const Variable& loss,
                            const Tensor& upstream) {
  if (ranks::count() == 1) return loss.backward(upstream);
  averager_for(parameters).backward(loss, upstream);
  is_averaged_ = true;
}

void DataParallel::finish(const Variables& parameters) {
  if (ranks::count() > 1 && !std::exchange(is_averaged_, false)) averager_for(parameters).average();
}

GradientAverager& DataParallel::averager_for(const Variables& parameters) {
  if (!averager_ || !averager_->serves(parameters))
    averager_ = std::make_shared<GradientAverager>(parameters);
  return *averager_;
}

void copy_from_leader(const Module& module) {
  for (const auto& [name, tensor] : module.live_tensors()) ranks::copy_from_leader(tensor);
}

void copy_buffers_from_leader(const Module& module) {
  NamedTensors buffers = module.live_tensors();
  for (const NamedVariable& parameter : module.named_parameters()) buffers.erase(parameter.name);
  for (const auto& [name, tensor] : buffers) ranks::copy_from_leader(tensor);
}

void check_equal_on_all_ranks(const Module& module) {
  if (ranks::count() == 1) return;
  for (const auto& [name, parameter] : module.named_parameters()) {
    const Tensor host = parameter.value().to(Device::Cpu);
    const std::string_view bytes(reinterpret_cast<const char*>(host.raw_data()), host.bytes());
    const std::vector<std::string> hashes =
        ranks::gather(std::to_string(std::hash<std::string_view>()(bytes)));
    if (std::ranges::count(hashes, hashes.front()) != ranks::count())
      fail(
          "the ranks hold different values of {}: they need one build, and one --device and "
          "--vector-target",
          name);
  }
}

}  // namespace fovea
