#include <fmt/format.h>
#include <array>
#include "data/images/colour.h"
#include "data/images/depth.h"
#include "data/loading/crops.h"
#include "data/quality.h"
#include "data/sets/formats.h"
#include "data/support/text.h"
#include "experiments/cli/commands.h"
#include "experiments/cli/output.h"
#include "models/upscalers/vgg_loss.h"
#include "tensor/error.h"

namespace fovea::cli {
namespace {

struct CompareOptions {
  std::string first;
  std::string second;
  bool rgb = false;
  int64_t border = 4;
  std::string loss_network;
  std::string loss_layer;
};

void add_compare_options(CLI::App& app, CompareOptions& options) {
  app.add_option("first", options.first, "An image or a folder")->required();
  app.add_option("second", options.second, "Another; in folders, images are matched by name")
      ->required();
  app.add_flag("--rgb", options.rgb, "On all three colours, instead of the brightness");
  app.add_option("--border", options.border, "Pixels to leave out on each side")
      ->check(within(0, 1e9));
  CLI::Option* network =
      add_loss_network(app, options.loss_network, options.loss_layer,
                       "Also give the VGG distance: vgg19, vgg16 or a weights file");
  app.get_option("--loss-layer")->needs(network);
}

using Pairs = std::vector<std::pair<Path, Path>>;

/// By their paths in the folder, without extensions, so that a.jpg meets a.png.
std::map<Path, Path> images_by_name(const Path& folder) {
  std::map<Path, Path> images;
  for (const Path& file : list_images(folder)) {
    Path name = usual_spelling(file.lexically_relative(folder));
    while (has_image_extension(name)) name.replace_extension();
    if (!images.emplace(name, file).second)
      fail("{} and {} have the same name, so neither can be matched", images[name].string(),
           file.string());
  }
  if (images.empty()) fail("{} has no images in it", folder.string());
  return images;
}

Pairs pairs_of(const Path& first, const Path& second) {
  for (const Path& path : {first, second}) {
    if (!exists(path)) fail("there is no file or folder {}", path.string());
  }
  if (is_directory(first) != is_directory(second))
    fail("compare takes two images or two folders, not one of each");
  if (!is_directory(first)) return {{first, second}};
  std::map<Path, Path> others = images_by_name(second);
  Pairs pairs;
  for (const auto& [name, file] : images_by_name(first)) {
    if (!others.contains(name)) fail("{} has no match in {}", file.string(), second.string());
    pairs.emplace_back(file, others.extract(name).mapped());
  }
  if (!others.empty())
    fail("{} has no match in {}", others.begin()->second.string(), first.string());
  return pairs;
}

/// Many programs pass values on and drop the profile, so one that is missing counts as the other.
std::array<Image, 2> in_one_colour_space(StoredImage a, StoredImage b) {
  const bool differ = !a.colour_profile.empty() && !b.colour_profile.empty() &&
                      a.colour_profile != b.colour_profile;
  const auto converted = [&](StoredImage& stored) {
    return over_white(in_srgb(std::move(stored.image), differ ? stored.colour_profile : ""));
  };
  return {converted(a), converted(b)};
}

/// Shrinking by 4 drops up to 3 rows and columns, so the original loses them too.
std::array<Image, 2> load_pair(const Path& first, const Path& second) {
  std::array images = in_one_colour_space(load_as_stored(first), load_as_stored(second));
  const auto& [a, b] = images;
  if (std::max(std::abs(a.height - b.height), std::abs(a.width - b.width)) > 3) return images;
  const Box common{0, 0, std::min(a.height, b.height), std::min(a.width, b.width)};
  return {crop(a, common), crop(b, common)};
}

struct Scores {
  Json json() const {
    Json object{{"psnr", psnr}, {"ssim", ssim}};
    if (vgg_distance) object["vgg_distance"] = *vgg_distance;
    if (peak) object["peak"] = *peak;
    return object;
  }
  std::string text() const {
    return fmt::format("PSNR {:.2f} dB{}, SSIM {:.4f}{}", psnr,
                       peak ? fmt::format(" for a peak of {:g}", *peak) : "", ssim,
                       vgg_distance ? fmt::format(", VGG distance {:.4g}", *vgg_distance) : "");
  }

  double psnr = 0;
  double ssim = 0;
  std::optional<double> vgg_distance = {};
  std::optional<double> peak = {};  ///< Of deep images, where it is not 255.
};

Scores score(const std::array<Image, 2>& images, const Convention& convention,
             std::optional<VggLoss>& vgg, Device device) {
  const auto& [a, b] = images;
  const auto [range_a, range_b] = compared_ranges(a, b);
  const auto batch = [&](const Image& image, const ValueRange& range) {
    return to_batch(std::array{with_channels(rescaled(image, range, Depth::F32), 3)}, -1)
        .to(device);
  };
  Scores scores{psnr(a, b, convention), ssim(a, b, convention)};
  if (vgg) scores.vgg_distance = (*vgg)(batch(a, range_a), batch(b, range_b)).item();
  if (a.is_deep()) scores.peak = range_a.span();
  return scores;
}

Scores mean_of(const std::vector<Scores>& all) {
  const auto count = static_cast<double>(all.size());
  Scores mean{.peak = all.front().peak};
  for (const Scores& one : all) {
    if (one.peak != mean.peak) mean.peak.reset();
    mean.psnr += one.psnr / count;
    mean.ssim += one.ssim / count;
    if (one.vgg_distance)
      mean.vgg_distance = mean.vgg_distance.value_or(0) + *one.vgg_distance / count;
  }
  return mean;
}

int run_compare(const Session& session, const CompareOptions& options) {
  const Convention convention{options.rgb, options.border};
  const Pairs pairs = pairs_of(options.first, options.second);
  std::optional<VggLoss> vgg;
  if (!options.loss_network.empty())
    vgg.emplace(load_vgg_loss(options.loss_network, options.loss_layer)).to(session.device);

  std::vector<Scores> all;
  for (const auto& [first, second] : pairs) {
    try {
      all.push_back(score(load_pair(first, second), convention, vgg, session.device));
    } catch (const Error& error) {
      print_problem("error", fmt::format("cannot compare {} with {}: {}", first.string(),
                                         second.string(), error.what()));
      continue;
    }
    Json object{{"image", first}, {"other", second}};
    object.update(all.back().json());
    if (pairs.size() > 1)
      report(session, object, fmt::format("{}: {}", printable(first.native()), all.back().text()));
  }
  if (all.empty()) return 1;
  Json result{{"images", all.size()}, {"convention", convention.describe()}};
  result.update(mean_of(all).json());
  report(session, result,
         fmt::format("{}{} (on {})",
                     all.size() > 1 ? fmt::format("Mean of {} images: ", all.size()) : "",
                     mean_of(all).text(), convention.describe()));
  return all.size() < pairs.size() ? 1 : 0;
}

}  // namespace

Command compare_command() {
  return {"compare", "Give the PSNR and SSIM of two images or folders", "big.png original.png",
          add_compare_options, run_compare};
}

}  // namespace fovea::cli
