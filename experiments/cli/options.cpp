#include "experiments/cli/options.h"

#include <regex>

namespace fovea::cli {

CLI::Validator within(double low, double high) {
  return {[=](const std::string& text) {
            const double value = std::strtod(text.c_str(), nullptr);
            return value >= low && value <= high
                       ? ""
                       : fmt::format("{} is not a number from {:g} to {:g}", text, low, high);
          },
          ""};
}

CLI::Validator positive() { return within(1, 1e9); }

namespace {

void add_size(CLI::App& app, const std::string& name, std::optional<Size2>& size,
              const std::string& purpose) {
  const auto parse = [name, &size](const std::string& text) {
    std::smatch sides;
    if (!std::regex_match(text, sides, std::regex(R"(0*([1-9]\d{0,8})(?:[xX]0*([1-9]\d{0,8}))?)")))
      throw CLI::ValidationError(
          name, text + " is not a side such as 224, or a height and a width such as 64x256");
    size = Size2(std::stoll(sides[1]), std::stoll(sides[sides[2].matched ? 2 : 1]));
  };
  app.add_option_function<std::string>(name, parse, purpose)->type_name("SIDE|HxW");
}

}  // namespace

void add_image_size(CLI::App& app, std::optional<Size2>& size, const std::string& usual) {
  add_size(app, "--image-size", size, "Of the input " + usual);
}

void add_model_hints(CLI::App& app, ModelHints& hints) {
  CLI::App& group = *app.add_option_group("For a model that Fovea did not save");
  group.add_option("--arch", hints.architecture, "Its architecture, unless it is an ONNX file");
  const auto add_list = [&](const char* name, std::vector<float>& values, const char* purpose) {
    return group.add_option(name, values, purpose)
        ->delimiter(',')
        ->allow_extra_args(false)
        ->default_str("");
  };
  CLI::Option* mean = add_list("--mean", hints.mean,
                               "What it subtracts from pixels of 0 to 1, as in 0.485,0.456,0.406");
  CLI::Option* deviation =
      add_list("--std", hints.deviation, "What it then divides by, as in 0.229,0.224,0.225");
  mean->needs(deviation);
  deviation->needs(mean);
  add_size(group, "--input-size", hints.size, "Of the images that it was trained on");
  group
      .add_option("--crop-fraction", hints.crop_fraction,
                  "The share of a picture's shorter side that it sees")
      ->check(within(0.01, 1));
  group.add_option("--class-names", hints.class_names,
                   "A text file with a name on each line, or imagenet");
}

CLI::Option* add_head_option(CLI::App& app, std::string& head) {
  return app.add_option("--head", head, "transfer is dense 128, ReLU, dropout and dense")
      ->check(CLI::IsMember({"linear", "transfer"}));
}

void add_label_options(CLI::App& app, DataOptions& options) {
  app.add_option("--target", options.columns,
                 "The table's columns that hold the labels [found by their titles]")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->default_str("");
  app.add_option("--ignore-label", options.ignored_label,
                 "The value or class of the pixels in masks that do not count, or none [255, "
                 "unless that looks like a class]");
}

void add_views(CLI::App& app, int& views) {
  app.add_option("--views", views,
                 "Average over each image and its mirror image (2), and their shifts too (6)")
      ->check(CLI::IsMember({1, 2, 6}));
}

void add_images(CLI::App& app, std::vector<std::string>& images) {
  app.add_option("images", images, "Pictures, or folders of them")->required()->default_str("");
}

CLI::Option* add_loss_network(CLI::App& app, std::string& network, std::string& layer,
                              const std::string& purpose) {
  app.add_option("--loss-layer", layer,
                 "Of that network, such as conv2_2 [the last: conv5_4 of vgg19]");
  return app.add_option("--loss-network", network, purpose);
}

void add_common_options(CLI::App& app, CommonOptions& options) {
  const auto has_equals = [](const std::string& text) {
    return text.find('=') != std::string::npos ? "" : "'" + text + "' is not OP=VARIANT";
  };
  CLI::App& group = *app.add_option_group("For every command");
  group
      .add_option("--device", options.device,
                  "auto takes a GPU if there is one; emu runs the CUDA kernels on the CPU")
      ->check(CLI::IsMember({"auto", "cpu", "cuda", "emu"}));
  group.add_option("--threads", options.threads, "CPU threads [one for each core]")
      ->check(within(1, 1024));
  group
      .add_option("--kernel", options.kernels,
                  "Use this variant of an op, as in conv=naive; `kernels` lists them")
      ->type_name("OP=VARIANT")
      ->check(has_equals)
      ->allow_extra_args(false)
      ->default_str("");
  group.add_option("--load", options.loaded, "Add the variants in this .cu, .cpp or .so file")
      ->type_name("FILE")
      ->allow_extra_args(false)
      ->default_str("");
  group.add_option("--without", options.banned, "Never use this variant")
      ->type_name("OP=VARIANT")
      ->check(has_equals)
      ->allow_extra_args(false)
      ->default_str("");
  group
      .add_option("--precision", options.precision,
                  "Of a GPU's products, and in 16 bits of its activations [tf32 where the card has "
                  "it, else fp32]")
      ->check(CLI::IsMember({"fp32", "tf32", "bf16", "fp16"}));
  group.add_option("--tuning", options.tuning,
                   "The table that `kernels --tune` writes [tuning.tsv in the cache]");
  group.add_option("--vector-target", options.vector_target,
                   "CPU instruction set, as doctor names them [the best]");
  group.add_option(
      "--emu-card", options.emu_card,
      "The GPU whose limits the emulator enforces [sm_75, or sm_80 for inspect and cuda]");
  group.add_flag("--emu-fast", options.emu_fast,
                 "Let the emulator skip its checks of memory accesses");
  group.add_flag("--no-fusion", options.no_fusion, "Run each op as it is written");
  group.add_flag("--no-replay", options.no_replay,
                 "Launch each step's kernels one by one, not as a graph");
  group.add_flag("--find-nan", options.find_nan,
                 "Stop at the first op that gives a NaN, and name it");
  group.add_flag(
      "--overwrite", options.overwrite,
      "Let results replace files that you did not name; inputs and runs are never replaced");
  group.add_option("--options", "A file of further options, a line each, as in epochs = 10")
      ->type_name("FILE");
  group.add_flag("--json", options.json, "Print only JSON on standard output, one object a line");
}

}  // namespace fovea::cli
