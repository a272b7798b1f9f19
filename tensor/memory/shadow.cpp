#include "tensor/memory/shadow.h"

#include "tensor/memory/recording.h"

namespace fovea {

Tensor Shadow::of(const Tensor& tensor, const Format& format) {
  if (Tensor copy = if_current(tensor, format.key)) return copy;
  const auto new_copy = [&] { return Tensor::empty(format.shape, tensor.device(), format.dtype); };
  if (Recording::active() != nullptr) {  // Nothing runs yet, so there is no result to keep.
    Tensor copy = new_copy();
    format.convert(tensor, copy);
    return copy;
  }
  const std::vector<int64_t> key = key_of_view(tensor, format.key);
  std::shared_ptr<Shadow> shadow = std::make_shared<Shadow>();
  if (const auto kept = tensor.shadows().find(key); kept != tensor.shadows().end()) {
    shadow = kept->second;
  } else {
    shadow->format_ = format;
    shadow->copy_ = new_copy();
  }
  shadow->refresh(tensor);
  tensor.shadows()[key] = shadow;
  return shadow->copy_;
}

Tensor Shadow::if_current(const Tensor& tensor, const std::vector<int64_t>& key) {
  const auto kept = tensor.shadows().find(key_of_view(tensor, key));
  if (kept == tensor.shadows().end() || !kept->second->is_current(tensor)) return {};
  // Between two replays the host may write to the tensor, say to load a checkpoint.
  if (Recording* recording = Recording::active()) {
    recording->before_each_replay([tensor, shadow = kept->second] {
      if (!shadow->is_current(tensor)) shadow->refresh(tensor);
    });
  }
  return kept->second->copy_;
}

std::vector<int64_t> Shadow::key_of_view(const Tensor& tensor, std::vector<int64_t> key) {
  key.insert(key.end(), {tensor.offset_, tensor.size_});
  return key;
}

void Shadow::refresh(const Tensor& tensor) {
  format_.convert(tensor, copy_);
  lag_ = tensor.version() - copy_.version();
}

}  // namespace fovea
