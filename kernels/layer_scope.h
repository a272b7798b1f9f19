#pragma once

#include <string>
#include <string_view>

namespace fovea::kernels {

/// Names the layer that this thread's launches belong to, for reports. Scopes nest, as modules do.
class LayerScope {
 public:
  explicit LayerScope(std::string_view name) : outer_length_(current().size()) {
    if (outer_length_ > 0 && !name.empty()) current() += '.';
    current() += name;
  }
  LayerScope(const LayerScope&) = delete;
  LayerScope& operator=(const LayerScope&) = delete;
  ~LayerScope() { current().resize(outer_length_); }

  /// Such as "layer1.0.conv1". Empty outside every layer.
  static const std::string& path() { return current(); }

 private:
  static std::string& current() {
    thread_local std::string path;
    return path;
  }

  size_t outer_length_;
};

}  // namespace fovea::kernels
