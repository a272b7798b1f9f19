#pragma once

#include "data/dataset.h"
#include "data/loading/preprocessing.h"

namespace fovea {

/// A small data set, kept on a GPU as bytes and augmented there. A batch then costs the host only
/// a few numbers an image, which is what lets it keep up with steps of a millisecond.
class ResidentImages {
 public:
  static bool suits(const Samples& samples, const Preprocessing& preprocessing, Device device);

  ResidentImages(const Samples& samples, const Preprocessing& preprocessing, Device device);

  /// The standardised batch, for a Loader's picks and warps on the device.
  Tensor gather(const Tensor& picks, const Tensor& warps, bool reflects_edges = false) const;

 private:
  kernels::Nhwc sizes_;
  Tensor pixels_;
  Tensor scale_;
  Tensor shift_;
};

}  // namespace fovea
