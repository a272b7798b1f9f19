// The versions of a photo that sr-classify compares.
#pragma once

#include <optional>

#include "experiments/studies/study.h"
#include "models/upscaler.h"

namespace fovea {

/// The columns of a quality tensor, which has a row for each photo.
enum Quality : uint8_t { Psnr, Ssim, Sharpness, QualityCount };

struct Input {
  enum class Kind : uint8_t { LowResolution, Bicubic, Network, Original };

  /// Each photo is first fitted to the backbone's input, which makes it the original.
  Samples versions_of(const Samples& photos);
  /// Of versions against their photos.
  Tensor quality_of(const Samples& versions, const Samples& photos) const;

  bool is_restored() const { return kind == Kind::Bicubic || kind == Kind::Network; }
  Size2 size() const;

  std::string name;   ///< For people.
  std::string stage;  ///< For files.
  Kind kind;
  Preprocessing original;
  int64_t scale;
  std::optional<Upscaler> upscaler = {};

  // What became of it.
  double rate = 0;
  std::vector<Trained> seeds = {};
  Tensor quality = {};  ///< Of the test photos, if it is restored.
};

/// Low resolution, bicubic, each upscaler, and the original.
std::vector<Input> open_inputs(const std::vector<std::string>& upscalers,
                               const Preprocessing& backbone, Device device);

/// Removes the validation and test photos that an upscaler trained on, and names them.
void drop_seen_photos(Dataset& data, const std::vector<Input>& inputs);

}  // namespace fovea
