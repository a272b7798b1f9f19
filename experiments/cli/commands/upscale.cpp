// `fovea upscale` and `fovea downscale`.
#include <fmt/format.h>
#include <algorithm>
#include "data/bicubic.h"
#include "data/images/colour.h"
#include "data/images/depth.h"
#include "data/images/drawing.h"
#include "data/images/transparency.h"
#include "data/support/progress.h"
#include "experiments/cli/commands.h"
#include "experiments/cli/pictures.h"
#include "models/pretrained.h"
#include "tensor/error.h"
#include "tensor/support/host.h"

namespace fovea::cli {
namespace {

struct ResizeOptions {
  std::vector<std::string> images;
  std::string out;
  std::string format;
  std::optional<int64_t> scale;
};

struct UpscaleOptions : ResizeOptions {
  std::string model = "srresnet";
  ModelHints hints;
  int64_t tile = 384;
  std::string side_by_side;
};

void add_resize_options(CLI::App& app, ResizeOptions& options) {
  add_images(app, options.images);
  app.add_option("--out", options.out, "A .png, .jpg or .tif file for one picture, or a folder")
      ->required();
  app.add_option("--format", options.format, "Of the results in a folder [each picture's own]")
      ->check(CLI::IsMember({"png", "jpg", "tif"}));
  app.add_option("--scale", options.scale, "[4, unless a model has its own]")->check(within(1, 64));
}

void add_upscale_options(CLI::App& app, UpscaleOptions& options) {
  add_resize_options(app, options);
  app.add_option("--model", options.model,
                 "srresnet, srgan, bicubic, a run folder or a .safetensors file");
  add_model_hints(app, options.hints);
  app.add_option(
         "--tile", options.tile,
         "Side of the tiles, in pixels of the input; smaller ones take less memory and more time")
      ->check(positive());
  app.add_option("--side-by-side", options.side_by_side,
                 "Also write the result beside bicubic, with labels: a file or a folder");
}

Image bicubic(const Image& image, int64_t scale) {
  return enlarge(with_hidden_colours_replaced(image), scale);
}

/// Empty for bicubic.
std::optional<Upscaler> open_model(const UpscaleOptions& options, Device device) {
  if (options.model == "bicubic") return std::nullopt;
  Upscaler model = load_trained_upscaler(options.model, options.hints);
  if (options.scale.value_or(model.scale) != model.scale)
    fail("{} enlarges by {}, and only bicubic takes any --scale", options.model, model.scale);
  model.network.to(device);
  return model;
}

std::vector<Path> sheet_paths(const UpscaleOptions& options, const std::vector<Path>& files,
                              const std::vector<Path>& outputs, const OutputGuard& guard) {
  if (options.side_by_side.empty()) return {};
  std::vector<Path> sheets = output_paths(files, options.side_by_side, guard, options.format);
  std::set<Path> results;
  for (const Path& output : outputs) results.insert(weakly_canonical(absolute(output)));
  for (const Path& sheet : sheets) {
    if (results.contains(weakly_canonical(absolute(sheet))))
      fail("--out and --side-by-side would both write {}", sheet.string());
  }
  return sheets;
}

/// Both halves of a deep picture's sheet have the original's black and white.
Image sheet_of(const StoredImage& original, const Image& result, int64_t scale,
               const std::string& name) {
  const ValueRange range = viewing_range(original.image);
  const auto shown = [&](Image image) {
    image = in_srgb(std::move(image), original.colour_profile);
    return as_seen(image.is_deep() ? rescaled(image, range, Depth::U8) : std::move(image));
  };
  return side_by_side({{"bicubic", shown(bicubic(original.image, scale))}, {name, shown(result)}});
}

Json describe(const Path& file, const Path& output, const Image& result) {
  return {{"image", file}, {"output", output}, {"width", result.width}, {"height", result.height}};
}

int run_upscale(const Session& session, const UpscaleOptions& options) {
  std::optional<Upscaler> model = open_model(options, session.device);
  const int64_t scale = model ? model->scale : options.scale.value_or(4);
  const std::vector<Path> files = expand_folders(options.images);
  const OutputGuard guard(session, {options.model});
  const std::vector<Path> outputs = output_paths(files, options.out, guard, options.format);
  const std::vector<Path> sheets = sheet_paths(options, files, outputs, guard);

  const auto upscale_one = [&](size_t i) {
    const StoredImage original = load_as_stored(files[i]);
    const Image& image = original.image;
    const int64_t height = image.height * scale;
    const int64_t width = image.width * scale;
    check_can_save(outputs[i], height, width, image);
    if (!sheets.empty())  // With room for the labels.
      check_can_save(sheets[i], height + width / 10, 2 * width + width / 50, Image(0, 0, 3));
    require_memory(height * width * image.pixel_bytes() *
                   (sheets.empty() ? 2 : 6));  // With copies.
    say(session, fmt::format("{}: {}x{} to {}x{}", printable(files[i].native()), image.width,
                             image.height, width, height));

    Progress progress(height * width, Progress::Unit::Pixels);
    const auto advance = [&](int64_t pixels) {
      progress.advance(pixels, fmt::format("picture {}/{}", i + 1, files.size()));
    };
    const Image result =
        model ? model->upscale(image, {options.tile, advance}) : bicubic(image, scale);
    progress.clear();
    save_image(outputs[i], result, original.colour_profile);
    Json object = describe(files[i], outputs[i], result);
    std::string text = "  Wrote " + printable(outputs[i].native());
    if (!sheets.empty()) {
      save_image(sheets[i], sheet_of(original, result, scale,
                                     model ? std::string(model->architecture->name) : "bicubic"));
      object["side_by_side"] = sheets[i];
      text += " and " + printable(sheets[i].native());
    }
    report(session, object, text);
  };
  return for_each_picture(files, upscale_one);
}

int run_downscale(const Session& session, const ResizeOptions& options) {
  const std::vector<Path> files = expand_folders(options.images);
  const std::vector<Path> outputs = output_paths(files, options.out, {session, {}}, options.format);
  const int64_t scale = options.scale.value_or(4);
  const auto downscale_one = [&](size_t i) {
    const auto [image, profile] = load_as_stored(files[i]);
    if (std::min(image.height, image.width) < scale)
      fail("{} is too small to shrink by {}", files[i].string(), scale);
    const Image result = shrink(with_hidden_colours_replaced(image), scale);
    save_image(outputs[i], result, profile);
    report(session, describe(files[i], outputs[i], result),
           fmt::format("{}: wrote {}x{} to {}", printable(files[i].native()), result.width,
                       result.height, printable(outputs[i].native())));
  };
  return for_each_picture(files, downscale_one);
}

}  // namespace

Command downscale_command() {
  return {"downscale", "Shrink pictures with MATLAB's bicubic", "photos --out small",
          add_resize_options, run_downscale};
}

Command upscale_command() {
  return {"upscale", "Enlarge pictures", "photo.jpg --out big.png", add_upscale_options,
          run_upscale};
}

}  // namespace fovea::cli
