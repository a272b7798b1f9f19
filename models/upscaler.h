#pragma once

#include <functional>
#include "data/sets/fingerprint.h"
#include "models/architectures.h"
#include "models/graphs/graph_memo.h"

namespace fovea {

struct Tiles {
  int64_t side = 384;  ///< In pixels of the input. It sets the memory that the network takes.
  std::function<void(int64_t output_pixels)> on_progress = nullptr;
};

/// A network that enlarges pictures, with all that it takes to use it. As SRResNet does, it takes
/// RGB from 0 to 1, and gives -1 for black and 1 for white.
struct Upscaler {
  /// Tiles overlap by all that an output pixel sees, so the result is that of the whole picture at
  /// once. The depth and the channels stay as they are, and alpha is enlarged by bicubic.
  Image upscale(const Image& image, const Tiles& tiles = {});

  const Architecture* architecture;
  int64_t scale;
  Sequential network;
  /// The photos that it trained or was watched on, as far as that is known.
  std::vector<Fingerprint> trained_on = {};
  mutable GraphMemo graph_memo = {};
};

}  // namespace fovea
