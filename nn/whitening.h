#pragma once

#include "nn/module.h"

namespace fovea {

/// A first layer that turns each patch of an image into uncorrelated values of variance 1.
/// Neighbouring pixels are nearly equal, which slows gradient descent, and this undoes that.
///
/// It is an unpadded convolution whose filters are measured from images and never trained. Each
/// comes with both signs, so that a rectifier after it loses nothing. Only the bias is learnt.
class Whitening : public Module {
 public:
  /// Until it is measured, it passes each patch on as it is.
  explicit Whitening(int64_t channels, int64_t window = 2);

  int64_t outputs() const { return weight.dim(0); }

  /// Sets the filters from standardised images. fit() and `fovea train` do this by themselves.
  /// `epsilon` is added to each variance, so that directions with hardly any are not blown up.
  void measure(const Tensor& images, double epsilon = 5e-4);
  bool is_measured() const;

  Variable weight;  ///< [2 * window * window * channels, window, window, channels]
  Variable bias;

 protected:
  Variable forward(const Variable& x) override;
};

}  // namespace fovea
