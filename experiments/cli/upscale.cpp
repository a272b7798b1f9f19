// `fovea upscale` and `fovea downscale`.
#include <fmt/format.h>
#include <algorithm>
#include "data/bicubic.h"
#include "data/drawing.h"
#include "data/progress.h"
#include "data/transparency.h"
#include "experiments/cli/pictures.h"
#include "models/pretrained.h"
#include "tensor/error.h"
#include "tensor/host.h"

namespace fovea::cli {
namespace {

Image bicubic(const Image& image, int64_t scale) {
  return enlarge(with_hidden_colours_replaced(image), scale);
}
Image as_seen(Image image) { return with_channels(over_white(std::move(image)), 3); }

/// Empty for bicubic.
std::optional<Upscaler> open_model(const UpscaleOptions& options, Device device) {
  if (options.model == "bicubic") return std::nullopt;
  Upscaler model = load_trained_upscaler(options.model, options.architecture);
  if (options.scale.value_or(model.scale) != model.scale)
    fail("{} enlarges by {}, and only bicubic takes any --scale", options.model, model.scale);
  model.network.to(device);
  return model;
}

std::vector<Path> sheet_paths(const UpscaleOptions& options, const std::vector<Path>& files,
                              const std::vector<Path>& outputs) {
  if (options.side_by_side.empty()) return {};
  std::vector<Path> sheets = output_paths(files, options.side_by_side, options.format);
  if (weakly_canonical(absolute(sheets.front())) == weakly_canonical(absolute(outputs.front())))
    fail("--out and --side-by-side would both write {}", sheets.front().string());
  return sheets;
}

Json describe(const Path& file, const Path& output, const Image& result) {
  return {{"image", file}, {"output", output}, {"width", result.width}, {"height", result.height}};
}

}  // namespace

int upscale(const Session& session, const UpscaleOptions& options) {
  std::optional<Upscaler> model = open_model(options, session.device);
  const int64_t scale = model ? model->scale : options.scale.value_or(4);
  const std::vector<Path> files = expand_folders(options.images);
  const std::vector<Path> outputs = output_paths(files, options.out, options.format);
  const std::vector<Path> sheets = sheet_paths(options, files, outputs);

  const auto upscale_one = [&](size_t i, const Image& image) {
    const int64_t height = image.height * scale;
    const int64_t width = image.width * scale;
    check_can_save(outputs[i], height, width, image.channels);
    if (!sheets.empty())
      check_can_save(sheets[i], height + width / 10, 2 * width + width / 50,
                     3);  // With room for the labels.
    require_memory(height * width * image.channels * (sheets.empty() ? 2 : 6));  // With copies.
    const std::string profile = load_colour_profile(files[i]);
    say(session, fmt::format("{}: {}x{} to {}x{}", printable(files[i].native()), image.width,
                             image.height, width, height));

    Progress progress(height * width, Progress::Unit::Pixels);
    const auto advance = [&](int64_t pixels) {
      progress.advance(pixels, fmt::format("picture {}/{}", i + 1, files.size()));
    };
    const Image result =
        model ? model->upscale(image, {options.tile, advance}) : bicubic(image, scale);
    progress.clear();
    save_image(outputs[i], result, profile);
    Json object = describe(files[i], outputs[i], result);
    std::string text = "  Wrote " + printable(outputs[i].native());
    if (!sheets.empty()) {
      save_image(sheets[i],
                 side_by_side({{"bicubic", as_seen(bicubic(image, scale))},
                               {model ? std::string(model->architecture->name) : "bicubic",
                                as_seen(result)}}),
                 profile);
      object["side_by_side"] = sheets[i];
      text += " and " + printable(sheets[i].native());
    }
    report(session, object, text);
  };
  return for_each_picture(files, upscale_one, load_with_own_channels);
}

int downscale(const Session& session, const ResizeOptions& options) {
  const std::vector<Path> files = expand_folders(options.images);
  const std::vector<Path> outputs = output_paths(files, options.out, options.format);
  const int64_t scale = options.scale.value_or(4);
  const auto downscale_one = [&](size_t i, const Image& image) {
    if (std::min(image.height, image.width) < scale)
      fail("{} is too small to shrink by {}", files[i].string(), scale);
    const Image result = shrink(with_hidden_colours_replaced(image), scale);
    save_image(outputs[i], result, load_colour_profile(files[i]));
    report(session, describe(files[i], outputs[i], result),
           fmt::format("{}: wrote {}x{} to {}", printable(files[i].native()), result.width,
                       result.height, printable(outputs[i].native())));
  };
  return for_each_picture(files, downscale_one, load_with_own_channels);
}

}  // namespace fovea::cli
