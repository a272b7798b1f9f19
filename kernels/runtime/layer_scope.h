#pragma once

#include <string>
#include <string_view>
#include <typeinfo>
#include <utility>

#include "tensor/error.h"

namespace fovea::kernels {

/// Names the layer that this thread's launches belong to, for reports. Scopes nest, as modules do.
class LayerScope {
 public:
  /// For work that was deferred, and belongs to other layers than those that are running now.
  static constexpr struct OutsideAll {
  } kOutsideAll{};

  explicit LayerScope(std::string_view name) : outer_length_(current().size()) {
    if (outer_length_ > 0 && !name.empty()) current() += '.';
    current() += name;
  }
  explicit LayerScope(OutsideAll /*tag*/) : hidden_(std::exchange(current(), {})) {}
  LayerScope(const LayerScope&) = delete;
  LayerScope& operator=(const LayerScope&) = delete;
  ~LayerScope() {
    current().resize(outer_length_);
    current() += hidden_;
  }

  /// Such as "layer1.0.conv1". Empty outside every layer.
  static const std::string& path() { return current(); }

 private:
  static std::string& current() {
    thread_local std::string path;
    return path;
  }

  size_t outer_length_ = 0;
  std::string hidden_;
};

/// An error whose message already says which layer it is from.
class LayerError : public Error {
 public:
  using Error::Error;
};

/// Calls `work`, and puts the current layer's path before the message of any plain Error.
template <class Work>
auto naming_layer_in_errors(const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    if (typeid(error) != typeid(Error) || LayerScope::path().empty()) throw;
    throw LayerError(fmt::format("in layer {}: {}", LayerScope::path(), error.what()));
  }
}

}  // namespace fovea::kernels
