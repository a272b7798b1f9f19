// Small networks in the style of Keras tutorials. They end in global pooling, so they take
// images of any size.
#pragma once

#include "models/classifiers/head.h"

namespace fovea {

/// Three stages of batchnorm, ReLU, 3x3 convolution units, with 32, 64 and 128 filters.
Sequential cnn9(const NetworkOptions& options);
Sequential cnn18(const NetworkOptions& options);

/// Three 2x2 convolutions, each with ReLU and a max-pool.
Sequential dog_cnn(const NetworkOptions& options);

/// The network of Jordan's "94% on CIFAR-10 in 3.29 Seconds on a Single GPU": whitening, and three
/// groups of two 3x3 convolutions with 64, 256 and 256 filters. It needs 9 pixels a side.
Sequential airbench(const NetworkOptions& options);

}  // namespace fovea
