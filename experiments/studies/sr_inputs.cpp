#include "experiments/studies/sr_inputs.h"

#include "data/bicubic.h"
#include "data/quality.h"
#include "kernels/runtime/parallel.h"
#include "models/pretrained.h"

namespace fovea {
namespace {

/// The mean difference between neighbouring pixels, in grey levels.
double sharpness(const Image& image) {
  const Image grey = with_channels(image, 1);
  double sum = 0;
  for (int64_t row = 1; row < grey.height; ++row) {
    for (int64_t column = 1; column < grey.width; ++column) {
      const int here = *grey.at(row, column);
      sum +=
          std::abs(here - *grey.at(row - 1, column)) + std::abs(here - *grey.at(row, column - 1));
    }
  }
  return sum / static_cast<double>(2 * (grey.height - 1) * (grey.width - 1));
}

std::string title_of(const std::string& upscaler) {
  if (upscaler == "srresnet") return "SRResNet";
  return upscaler == "srgan" ? "SRGAN" : upscaler;
}

void check_size(Size2 size, int64_t scale) {
  const int64_t least = 11 + 2 * scale;  // SSIM's window, inside the border.
  if (size.height % scale != 0 || size.width % scale != 0 ||
      std::min(size.height, size.width) < least) {
    fail("the backbone takes {}x{} images, and the sides must be multiples of {} from {} up",
         size.height, size.width, scale, least);
  }
}

}  // namespace

Size2 Input::size() const {
  const int64_t factor = kind == Kind::LowResolution ? scale : 1;
  return {original.size.height / factor, original.size.width / factor};
}

Samples Input::versions_of(const Samples& photos) {
  std::vector<Image> images(photos.size());
  parallel_for(std::ssize(photos), [&](int64_t i) {
    images[i] = original.fit(photos[i].load());
    if (kind != Kind::Original) images[i] = shrink(images[i], scale);
    if (kind == Kind::Bicubic) images[i] = enlarge(images[i], scale);
  });
  Progress progress(std::ssize(photos));
  Samples versions = photos;
  for (size_t i = 0; i < photos.size(); ++i) {
    if (upscaler) images[i] = upscaler->upscale(images[i]);
    versions[i].image = std::make_shared<const Image>(std::move(images[i]));
    versions[i].is_fitted = true;
    progress.advance(1, "enlarging");
  }
  return versions;
}

Tensor Input::quality_of(const Samples& versions, const Samples& photos) const {
  std::vector<double> values(photos.size() * QualityCount);
  parallel_for(std::ssize(photos), [&](int64_t i) {
    const Image truth = original.fit(photos[i].load());
    const Image& version = *versions[i].image;
    // A blank photo is restored exactly, and its infinite PSNR would swallow every mean.
    constexpr double kMostDecibels = 100;
    values[i * QualityCount + Psnr] =
        std::min(psnr(version, truth, {.border = scale}), kMostDecibels);
    values[i * QualityCount + Ssim] = ssim(version, truth, {.border = scale});
    values[i * QualityCount + Sharpness] = sharpness(version);
  });
  return Tensor::from(values, {std::ssize(photos), QualityCount});
}

std::vector<Input> open_inputs(const std::vector<std::string>& upscalers,
                               const Preprocessing& backbone, Device device) {
  if (upscalers.empty()) fail("the study needs at least one upscaler");
  Preprocessing whole = backbone;
  whole.crop_fraction = 1;  // A photo that has the input's size is then not resampled.
  std::vector<Input> inputs;
  int64_t scale = 0;
  for (const std::string& name : upscalers) {
    if (std::ranges::count(upscalers, name) > 1) fail("the upscaler {} is named twice", name);
    Upscaler upscaler = load_trained_upscaler(name);
    if (inputs.empty()) {
      scale = upscaler.scale;
      inputs.push_back({"Low resolution", "low", Input::Kind::LowResolution, whole, scale});
      inputs.push_back({"Bicubic", "bicubic", Input::Kind::Bicubic, whole, scale});
    }
    if (upscaler.scale != scale)
      fail("{} enlarges by {}, and {} by {}", upscalers.front(), scale, name, upscaler.scale);
    upscaler.network.to(device);
    const std::string stage = fmt::format("{}{}", upscaler.architecture->name, inputs.size() - 1);
    inputs.push_back(
        {title_of(name), stage, Input::Kind::Network, whole, scale, std::move(upscaler)});
  }
  check_size(whole.size, scale);
  inputs.push_back({"Original", "original", Input::Kind::Original, whole, scale});
  for (const std::string& name : upscalers) {
    if (std::ranges::count(inputs, name, &Input::name) > 1)
      fail("another input is called {0}: name that upscaler as ./{0}", name);
  }
  return inputs;
}

void drop_seen_photos(Dataset& data, const std::vector<Input>& inputs) {
  std::vector<Fingerprint> seen;
  for (const Input& input : inputs) {
    if (!input.upscaler) continue;
    const std::vector<Fingerprint>& own = input.upscaler->trained_on;
    if (own.empty())
      warn("{} does not say what it trained on: make sure that no test photo did", input.name);
    seen.insert(seen.end(), own.begin(), own.end());
  }
  for (Samples* split : {&data.valid, &data.test}) {
    const std::vector<Fingerprint> prints = fingerprints(*split);
    Samples unseen;
    for (size_t i = 0; i < prints.size(); ++i) {
      if (is_among(prints[i], seen)) {
        warn("an upscaler trained on {}; leaving it out", (*split)[i].file.string());
      } else {
        unseen.push_back((*split)[i]);
      }
    }
    *split = std::move(unseen);
  }
  if (data.valid.empty() || data.test.size() < 2)
    fail("the upscalers trained on these photos, and too few are left to judge on");
}

}  // namespace fovea
