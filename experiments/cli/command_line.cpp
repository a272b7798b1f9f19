// The command line: its commands, options and help.
#include "experiments/cli/command_line.h"

#include <CLI/CLI.hpp>
#include <functional>
#include <regex>

#include "experiments/cli/commands.h"
#include "experiments/cli/session.h"
#include "experiments/stop_signals.h"
#include "kernels/ranks/ranks.h"
#include "models/architectures.h"
#include "tensor/error.h"

namespace fovea::cli {
namespace {

/// Unlike CLI::Range, it refuses NaN and words its complaint plainly.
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

/// CLI11 would read 010 as octal.
void read_integers_as_decimal(CLI::App& app) {
  const auto without_leading_zeros = [](const std::string& text) {
    return std::regex_replace(text, std::regex(R"(^(\s*[+-]?)0+(?=\d))"), "$1");
  };
  for (CLI::Option* option : app.get_options()) {
    const std::string type = option->get_type_name();
    if (type.starts_with("INT") || type.starts_with("UINT"))
      option->transform(without_leading_zeros);
  }
  for (CLI::App* group : app.get_subcommands(nullptr)) read_integers_as_decimal(*group);
}

void add_image_size(CLI::App& app, std::optional<Size2>& size, const std::string& usual) {
  const auto parse = [&size](const std::string& text) {
    std::smatch sides;
    if (!std::regex_match(text, sides, std::regex(R"(0*([1-9]\d{0,8})(?:[xX]0*([1-9]\d{0,8}))?)")))
      throw CLI::ValidationError(
          "--image-size",
          text + " is not a side such as 224, or a height and a width such as 64x256");
    size = Size2(std::stoll(sides[1]), std::stoll(sides[sides[2].matched ? 2 : 1]));
  };
  app.add_option_function<std::string>("--image-size", parse, "Of the input " + usual)
      ->type_name("SIDE|HxW");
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
  group.add_option("--emu-card", options.emu_card,
                   "The GPU whose limits the emulator enforces [sm_75, or sm_80 for inspect]");
  group.add_flag("--emu-fast", options.emu_fast,
                 "Let the emulator skip its checks of memory accesses");
  group.add_flag("--no-fusion", options.no_fusion,
                 "Run activations and residuals as ops of their own");
  group.add_flag("--no-replay", options.no_replay,
                 "Launch each step's kernels one by one, not as a graph");
  group.add_flag("--find-nan", options.find_nan,
                 "Stop at the first op that gives a NaN, and name it");
  group.add_flag(
      "--overwrite", options.overwrite,
      "Let results replace files that you did not name; inputs and runs are never replaced");
  group.add_flag("--json", options.json, "Print only JSON on standard output, one object a line");
}

void add_recipe_options(CLI::App& app, Recipe& recipe) {
  CLI::Option* epochs = app.add_option("--epochs", recipe.epochs,
                                       "Passes over the data [to suit the data and the model]")
                            ->check(positive());
  app.add_option("--steps", recipe.steps, "Batches to train on, instead of epochs")
      ->check(positive())
      ->excludes(epochs);
  app.add_option("--batch", recipe.batch_size, "Images in a batch [64, or 32 to fine-tune]")
      ->check(positive());
  app.add_option("--optimizer,--optimiser", recipe.optimizer, "[adam, or muon for srresnet]")
      ->check(CLI::IsMember({"adam", "adamw", "muon", "sgd", "rmsprop"}));
  app.add_option("--lr", recipe.learning_rate,
                 "The highest learning rate [0.001, or 0.02 for sgd; tripled for one-cycle; a "
                 "hundredth of that to fine-tune]")
      ->check(within(0, 1e30));

  app.add_option("--schedule", recipe.schedule,
                 "step divides the rate by 10 after each third of the run [one-cycle, or constant "
                 "on cached features]")
      ->check(CLI::IsMember({"one-cycle", "cosine", "linear", "step", "halves", "constant"}));
  app.add_option("--momentum", recipe.momentum,
                 "sgd's momentum, adam's first beta, or rmsprop's decay")
      ->check(within(0, 0.9999));
  app.add_option("--weight-decay", recipe.weight_decay, "[0, or 0.01 for adamw]")
      ->check(within(0, 100));
  app.add_option("--label-smoothing", recipe.label_smoothing)->check(within(0, 1));
  const auto parse_augmentation = [&recipe](const std::vector<std::string>& words) {
    try {
      recipe.augmentation = Augmentation::parse(words);
    } catch (const Error& error) {
      throw CLI::ValidationError("--augment", error.what());
    }
  };
  app.add_option_function<std::vector<std::string>>(
         "--augment", parse_augmentation,
         "Any of flip,crop=0.25,shift=0.1,rotate=15; the numbers are optional [none]")
      ->delimiter(',');
  app.add_option("--seed", recipe.seed, "The same seed gives the same model")
      ->check(within(0, 1e19));
}

constexpr const char* kTrainedModel =
    "A name such as resnet50, hf:ORG/NAME, a run folder or a .safetensors file";
constexpr const char* kData =
    "A folder, a .csv file of labels, fashion-mnist, cifar10 or stanford-dogs";

void add_architecture(CLI::App& app, std::string& architecture) {
  app.add_option("--arch", architecture, "The architecture of a file that Fovea did not save");
}

CLI::Option* add_head(CLI::App& app, std::string& head) {
  return app.add_option("--head", head, "transfer is dense 128, ReLU, dropout and dense")
      ->check(CLI::IsMember({"linear", "transfer"}));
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

void add_upscaler_options(CLI::App& app, UpscalerOptions& options) {
  app.add_option("--preset", options.preset,
                 "The recipe of Ledig et al., in place of defaults that suit an hour")
      ->check(CLI::IsMember({"paper"}));
  app.add_option("--from", options.from,
                 "The generator to start from [for srgan, the srresnet that comes with Fovea]");
  app.add_option("--scale", options.scale, "[4]")->check(CLI::IsMember({2, 4}));
  app.add_option("--crop", options.crop, "Side of the large crops; srgan takes no other [96]")
      ->check(within(16, 8192));
  app.add_option("--loss", options.loss, "[mse, or vgg for srgan]")
      ->check(CLI::IsMember({"mse", "l1", "vgg"}));
  add_loss_network(app, options.loss_network, options.loss_layer,
                   "vgg19, vgg16 or a weights file [vgg19]");
  app.add_option("--pixel-weight", options.pixel_weight,
                 "Of the MSE that is added to the VGG loss [10]")
      ->check(within(0, 1e9));
  app.add_option("--adversarial-weight", options.adversarial_weight, "[0.001]")
      ->check(within(0, 1e9));
  app.add_option("--discriminator-lr", options.discriminator_rate, "[0.0001]")
      ->check(within(0, 1e30));
  app.add_option("--jpeg-share", options.jpeg_share,
                 "Of the inputs, how many are compressed [0.15]")
      ->check(within(0, 1));
  app.add_option("--measuring-steps", options.measuring_steps,
                 "Steps before batchnorm keeps its statistics [two thirds from scratch, else 0]")
      ->check(within(0, 1e18));
  app.add_option("--report-every", options.report_every,
                 "Steps between saving the model, its PSNR and a sample [250]")
      ->check(positive());
  app.add_flag("--save-fp16", options.save_fp16, "Save the model at half the size");
}

void add_options(CLI::App& app, ResizeOptions& options) {
  add_images(app, options.images);
  app.add_option("--out", options.out, "A .png, .jpg or .tif file for one picture, or a folder")
      ->required();
  app.add_option("--format", options.format, "Of the results in a folder [each picture's own]")
      ->check(CLI::IsMember({"png", "jpg", "tif"}));
  app.add_option("--scale", options.scale, "[4, unless a model has its own]")->check(within(1, 64));
}

void add_options(CLI::App& app, UpscaleOptions& options) {
  add_options(app, static_cast<ResizeOptions&>(options));
  app.add_option("--model", options.model,
                 "srresnet, srgan, bicubic, a run folder or a .safetensors file");
  add_architecture(app, options.architecture);
  app.add_option(
         "--tile", options.tile,
         "Side of the tiles, in pixels of the input; smaller ones take less memory and more time")
      ->check(positive());
  app.add_option("--side-by-side", options.side_by_side,
                 "Also write the result beside bicubic, with labels: a file or a folder");
}

void add_options(CLI::App& app, CompareOptions& options) {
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

void add_options(CLI::App& app, TrainOptions& options) {
  app.add_option("--model", options.model,
                 architecture_names() +
                     ", or a trained model to go on from [cnn9, or resnet18 if pretrained]");
  add_architecture(app, options.architecture);
  app.add_flag("--pretrained", options.pretrained,
               "Start from trained weights, with a new head for the data's classes");
  app.add_flag("--freeze-backbone", options.freeze_backbone, "The same, but only the head learns");
  add_head(app, options.head)->each([&](const std::string&) { options.head_is_given = true; });
  app.add_option("--data", options.data, kData);
  app.add_option("--out", options.out, "The run's folder [runs/MODEL-DATA]");
  add_recipe_options(app, options.recipe);
  add_image_size(app, options.image_size, "[the model's usual one, or the images' own if smaller]");
  app.add_option("--framing", options.framing,
                 "Resize whole pictures to the input, cut out their centres, or cut them unless "
                 "that loses over half [stretch, or that of a model that goes on]")
      ->check(CLI::IsMember({"stretch", "crop", "auto"}));
  app.add_option("--valid-fraction", options.valid_fraction,
                 "Training images to hold out if there is no validation split [0.1, or 0 if there "
                 "is a test split]")
      ->check(within(0, 0.9));
  app.add_option("--limit", options.limit, "Use at most this many images of each split")
      ->check(positive());
  app.add_flag("--resume", options.resume, "Go on from the folder's checkpoint, if it has one");
  app.add_option("--checkpoint-every", options.checkpoint_every,
                 "Steps between checkpoints [two minutes' worth]")
      ->check(positive());
  add_upscaler_options(*app.add_option_group("For srresnet and srgan"), options.upscaler);
}

void add_options(CLI::App& app, EvalOptions& options) {
  app.add_option("model", options.model, kTrainedModel)->required();
  app.add_option("--data", options.data, kData)->required();
  add_architecture(app, options.architecture);
  app.add_option("--top", options.top, "The k of top-k accuracy")->check(positive());
  app.add_option("--batch", options.batch_size, "Images in a batch [to suit their size]")
      ->check(positive());
  app.add_option("--limit", options.limit, "Use at most this many images")->check(positive());
  app.add_flag("--all-images", options.all_images,
               "Count copies, and images that the model was trained on, too");
}

void add_options(CLI::App& app, PredictOptions& options) {
  app.add_option("model", options.model, kTrainedModel)->required();
  add_images(app, options.images);
  add_architecture(app, options.architecture);
  app.add_option("--top", options.top, "How many classes to list")->check(positive());
}

void add_options(CLI::App& app, DogsOptions& options) {
  add_images(app, options.images);
  app.add_option("--model", options.model, "A classifier that names the breed [the detector]");
  add_architecture(app, options.architecture);
  app.add_option("--top", options.top, "How many breeds to list")->check(positive());
  app.add_option("--out", options.out,
                 "Write the picture with its boxes and labels: a .png or .jpg file, or a folder");
  app.add_option("--detector", options.detector, "The ImageNet classifier that finds dogs");
  app.add_option("--cascade", options.cascade,
                 "OpenCV's face cascade [haarcascade_frontalface_alt.xml]");
}

void add_options(CLI::App& app, FetchOptions& options) {
  app.add_option(
         "names", options.names,
         "Architectures, hf:ORG/NAME, data sets, or dogs for what that command needs [dogs]")
      ->default_str("");
}

void add_options(CLI::App& app, SummaryOptions& options) {
  app.add_option("model", options.model, architecture_names() + ", or a saved model")->required();
  add_architecture(app, options.architecture);
  add_head(app, options.head);
  app.add_option("--classes", options.classes, "[the model's usual number]")->check(within(1, 1e6));
  add_image_size(app, options.image_size, "[the model's own]");
}

void add_options(CLI::App& app, GraphOptions& options) {
  add_options(app, static_cast<SummaryOptions&>(options));
  app.add_option("--out", options.out, "A .dot or .svg file; the other goes beside it [graph.dot]")
      ->default_str("");
  app.add_option("--depth", options.depth, "Fold each module this far down into one box [every op]")
      ->check(within(1, 1000));
  app.add_option("--batch", options.batch, "For the shapes")->check(positive());
}

void add_options(CLI::App& app, FeaturesOptions& options) {
  app.add_option("model", options.model, kTrainedModel)->required();
  app.add_option("image", options.image, "A picture")->required()->default_str("");
  add_architecture(app, options.architecture);
  app.add_option("--out", options.out, "A folder for the pictures");
  app.add_option("--layer", options.layers,
                 "Whose maps to draw, as `summary` names it [each top-level part]")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->default_str("");
  app.add_option("--class", options.label, "A name or number, for Grad-CAM [the likeliest]");
  app.add_option("--cam-layer", options.cam_layer,
                 "Grad-CAM's layer [the last part with a convolution]");
}

void add_options(CLI::App& app, InspectOptions& options) {
  CLI::Option* shape =
      app.add_option("shape,--shape", options.shape, "As for `kernels` [n=1,h=8,c=32,k=64,r=3]");
  app.add_option("--op", options.op, "An op, or the first words of some");
  app.add_option("--variant", options.variants, "Only these [the ladder]")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->default_str("");
  app.add_option("--example", options.example,
                 "One of the checker's calls, by number, instead of a shape")
      ->check(within(0, 1e6))
      ->excludes(shape);
  app.add_option("--picture", options.picture, "Draw one warp's accesses in this .svg file")
      ->default_str("");
}

void add_options(CLI::App& app, ExportOptions& options) {
  app.add_option("model", options.model, kTrainedModel)->required();
  add_architecture(app, options.architecture);
  app.add_option("--out", options.out, "A .onnx file")->required()->default_str("");
}

void add_options(CLI::App& app, BenchOptions& options) {
  app.add_option("workloads", options.workloads, "[all]")->default_str("");
  app.add_option("--batch", options.batch, "[each workload's own]")->check(positive());
  app.add_option("--steps", options.steps, "Steps to time, after two to warm up")
      ->check(within(1, 1e6));
}

void add_options(CLI::App& app, ProfileOptions& options) {
  app.add_option("subject", options.subject,
                 "A workload of `bench`, an architecture or a saved model")
      ->required();
  add_architecture(app, options.architecture);
  app.add_option("--batch", options.batch, "[the workload's, or 16]")->check(positive());
  add_image_size(app, options.image_size, "[the usual one]");
  app.add_flag("--infer", options.infer, "Inference, instead of a training step");
  app.add_option("--steps", options.steps, "Steps to average, after two to warm up")
      ->check(within(1, 1e4));
  CLI::Option* trace = app.add_option("--trace", options.trace,
                                      "Write every launch to this .json file, for Perfetto");
  app.add_flag("--dry-run", options.dry_run,
               "Count a GPU's launches, bytes and memory in the emulator, running no kernel")
      ->excludes(trace);
}

void add_options(CLI::App& app, KernelsOptions& options) {
  app.add_option("subjects", options.subjects,
                 "Architectures, workloads, or shapes such as n=32,h=56,c=64,k=64,r=3,stride=1 "
                 "[none: list the variants]")
      ->default_str("");
  app.add_option("--shape", options.shapes, "The same as a shape among the subjects")
      ->allow_extra_args(false)
      ->default_str("");
  app.add_option("--shapes", options.shape_file,
                 "A file with a shape on each line, after an optional name");
  app.add_option("--batch", options.batch, "For an architecture's layers")->check(positive());
  add_image_size(app, options.image_size, "of an architecture [its usual one]");
  app.add_option("--op", options.op, "An op, the first words of some, or all");
  app.add_option(
         "--variant", options.variants,
         "Only these, besides cuDNN; `default` is whichever training would use [the ladder]")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->default_str("");
  app.add_option("--seconds", options.seconds, "Time to spend on each measurement")
      ->check(within(0, 600));
  app.add_option("--chart", options.chart, "Draw the results in this .svg file");
  app.add_flag("--tune", options.tune, "Try every tile, and save the fastest for later runs");
}

void add_options(CLI::App& app, DoctorOptions& options) {
  app.add_flag("--no-vendor", options.no_vendor, "Leave out cuDNN and cuBLAS");
  app.add_flag("--quick", options.quick, "Fewer examples for each kernel");
}

void add_options(CLI::App& app, Cifar10Options& options) {
  app.add_option("--preset", "The tutorial's 200 epochs, instead of its 30")
      ->check(CLI::IsMember({"long"}))
      ->each([&](const std::string&) { options.is_long = true; });
}

void add_options(CLI::App& app, DogAppOptions& options) {
  app.add_option("--faces", options.faces, "A folder of faces, for the detectors [not run]")
      ->default_str("");
  app.add_option("--dogs", options.dogs, "A folder of dogs, for the detectors [100 test photos]")
      ->default_str("");
  app.add_option("--vgg", options.vgg, "The transfer head's backbone [vgg19, else vgg16]");
  app.add_option("--resnet", options.resnet, "The dog detector, and the linear head's backbone");
  app.add_option("--cascade", options.cascade,
                 "OpenCV's face cascade [haarcascade_frontalface_alt.xml]")
      ->default_str("");
}

void add_options(CLI::App& app, SrClassifyOptions& options) {
  app.add_option("--backbone", options.backbone, kTrainedModel);
  app.add_option("--upscalers", options.upscalers,
                 "srresnet, srgan, run folders or files, with commas between")
      ->delimiter(',')
      ->allow_extra_args(false);
  app.add_flag("--fine-tune", options.fine_tune,
               "Train every layer, with flips, crops and rotations");
  app.add_option("--seeds", options.seeds, "How many")->check(within(2, 1000));
  app.add_option(
         "--rates", options.rates,
         "Learning rates to choose from [0.0003 to 0.03, or 0.00003 and 0.0001 to fine-tune]")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(within(1e-12, 1e3))
      ->default_str("");
  app.add_option("--breeds", options.breeds,
                 "Classes whose PSNR and SSIM to list, with commas between [four]")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->default_str("");
}

void add_options(CLI::App& app, ExperimentOptions& options) {
  StudyOptions& study = options.study;
  app.add_option("name", options.name)
      ->required()
      ->check(CLI::IsMember({"cifar10", "dog-app", "sr-classify"}));
  app.add_option("--data", study.data, "As for train [cifar10, or stanford-dogs]");
  app.add_option("--out", study.out, "The experiment's folder")->required()->default_str("");
  app.add_flag("--quick", study.quick, "A few minutes' worth, to see that all works");
  app.add_option("--seed", study.seed, "The first, where there are several")
      ->check(within(0, 1e18));
  app.add_option("--epochs", study.epochs, "For every network [each one's own]")->check(positive());
  app.add_option("--classes", study.classes, "Use only this many, spread over the list")
      ->check(within(2, 1e6));
  app.add_option("--limit", study.limit, "Use at most this many images of each split")
      ->check(positive());
  app.add_flag("--resume")
      ->description("Changes nothing: an experiment always goes on from where it stopped");
  const auto add_group = [&](const std::string& name, auto& own) {
    CLI::App& group = *app.add_option_group("For " + name);
    add_options(group, own);
    group.callback([&, name] {
      if (group.count_all() > 0 && options.name != name)
        throw CLI::ValidationError(options.name + " was given an option of " + name);
    });
  };
  add_group("cifar10", options.cifar10);
  add_group("dog-app", options.dog_app);
  add_group("sr-classify", options.sr_classify);
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "fovea " FOVEA_VERSION);
    app_.require_subcommand(0, 1);
    app_.option_defaults()->always_capture_default();
    add("train", train, "Train a classifier, SRResNet or SRGAN",
        "--model resnet50 --pretrained --freeze-backbone --data photos");
    add("eval", eval, "Judge a trained model on labelled images",
        "runs/cnn9-fashion-mnist --data fashion-mnist");
    add("predict", predict, "Classify pictures", "resnet50 photo.jpg --top 3");
    add("upscale", upscale, "Enlarge pictures", "photo.jpg --out big.png");
    add("downscale", downscale, "Shrink pictures with MATLAB's bicubic", "photos --out small");
    add("compare", compare, "Give the PSNR and SSIM of two images or folders",
        "big.png original.png");
    add("dogs", dogs, "Name a dog's breed, or the breed that a person resembles",
        "photo.jpg --out labelled.jpg");
    add("experiment", experiment, "Reproduce a published experiment, with a report",
        "cifar10 --out runs/cifar10 --quick");
    add("fetch", fetch, "Download weights and data into the cache, for use offline",
        "resnet50 cifar10 dogs");
    add("summary", summary, "Show a model's layers, shapes, parameters and FLOPs",
        "cnn18 --classes 100");
    add("graph", graph, "Draw a model's autograd graph", "resnet18 --depth 2 --out resnet18.svg");
    add("features", features, "Draw filters, feature maps and Grad-CAM",
        "resnet18 photo.jpg --layer layer2.0.conv1");
    add("export", export_model, "Write a model as ONNX", "resnet18 --out resnet18.onnx");
    add("bench", bench, "Time the reference workloads", "train-cnn18 train-dog-cnn");
    add("profile", profile, "Time each layer and pass of a step",
        "train-resnet18 --trace step.json");
    add("kernels", kernel_lab, "List the kernel variants, or check and time them",
        "resnet50 --batch 32 --chart resnet50.svg");
    add("inspect", inspect, "Count how CUDA variants use memory, line by line",
        "n=1,h=8,c=32,k=64,r=3 --picture warps.svg");
    add("doctor", doctor, "List the devices, and check every kernel on one", "--device emu");
  }

  int run(int argc, char** argv) {
    try {
      if (argc > 1 && argv[1][0] != '-') check_is_command(argv[1]);
      app_.parse(argc, argv);
      if (!chosen_) return app_.exit(CLI::CallForHelp(), std::cerr) + kUsageError;
      return run_chosen();
    } catch (const CLI::Success& help_or_version) {
      return app_.exit(help_or_version);
    } catch (const CLI::ParseError& error) {
      print_problem("error", fmt::format("{} (see --help)", error.what()));
      return kUsageError;
    }
  }

 private:
  int run_chosen() {
    std::optional<ranks::Job> job;
    const bool is_experiment = app_.got_subcommand("experiment");
    if (app_.got_subcommand("train") || app_.got_subcommand("eval") || is_experiment) job.emplace();
    if (is_experiment && ranks::count() > 1)
      fail("an experiment runs in one process: start it without mpirun");
    common_.may_create_tuning = app_.got_subcommand("kernels");
    if (app_.got_subcommand("inspect")) {
      if (common_.device == "auto") common_.device = "emu";
      if (!common_.emu_card) common_.emu_card = "sm_80";  // The first that has every rung.
    }
    try {
      const int status = chosen_(start_session(common_));
      report_unserved();
      return status;
    } catch (const Stopped& stopped) {
      print_problem("note", stopped.what());
      return 128 + stopped.signal;  // As a shell reports a program that the signal ended.
    }
  }

  void check_is_command(const std::string& word) const {
    std::string names;
    for (const CLI::App* command : app_.get_subcommands(nullptr)) {
      if (command->get_name() == word) return;
      names += " " + command->get_name();
    }
    throw CLI::ValidationError("there is no command '" + word + "'; the commands are" + names);
  }

  template <class Options>
  void add(const char* name, int (*command)(const Session&, const Options&), const char* purpose,
           const char* example) {
    const auto options = std::make_shared<Options>();
    CLI::App& app = *app_.add_subcommand(name, purpose);
    add_options(app, *options);
    add_common_options(app, common_);
    read_integers_as_decimal(app);
    app.footer(fmt::format("Example: fovea {} {}", name, example));
    app.callback([=, this] {
      chosen_ = [=](const Session& session) { return command(session, *options); };
    });
  }

  CLI::App app_{"Fovea trains and runs convolutional networks on its own CPU and CUDA kernels.",
                "fovea"};
  CommonOptions common_;
  std::function<int(const Session&)> chosen_;
};

}  // namespace

int run_command_line(int argc, char** argv) { return CommandLine().run(argc, argv); }

}  // namespace fovea::cli
