#include <unistd.h>

#include <cstring>
#include <sstream>

#include "experiments/cli/batched_outputs.h"
#include "experiments/cli/commands.h"
#include "experiments/cli/pictures.h"
#include "experiments/cli/replies.h"
#include "experiments/evaluation.h"
#include "models/pretrained.h"

namespace fovea::cli {
namespace {

struct PredictOptions {
  std::string model;
  ModelHints hints;
  std::vector<std::string> images;
  int64_t top = 5;
  int views = 1;
  bool csv = false;
  Path out;
};

void add_predict_options(CLI::App& app, PredictOptions& options) {
  app.add_option("model", options.model, kTrainedModel)->required();
  app.add_option(
         "images", options.images,
         "Pictures, or folders of them; or - to answer each path on standard input as it comes")
      ->required()
      ->default_str("");
  add_model_hints(app, options.hints);
  app.add_option("--top", options.top, "How many classes to list")->check(positive());
  add_views(app, options.views);
  app.add_flag("--csv", options.csv, "Print a table with a row for each picture");
  app.add_option("--out", options.out,
                 "For a U-Net, the folder for its masks and overlays [segmented]")
      ->default_str("");
}

/// Waits for a line of standard input, and gives with it all the others that have come. So a
/// program that waits for each answer gets it, and a long list is still run in batches.
class LineReader {
 public:
  /// Empty at the end of the input.
  std::optional<std::vector<Path>> next_lines() {
    while (!has_ended_ && unread_.find('\n') == std::string::npos) read_more();
    if (unread_.empty()) return std::nullopt;
    const size_t whole = has_ended_ ? unread_.size() : unread_.rfind('\n') + 1;
    std::istringstream lines(unread_.substr(0, whole));
    unread_.erase(0, whole);
    std::vector<Path> paths;
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
      if (line.ends_with('\r')) line.pop_back();
      if (!line.empty()) paths.emplace_back(line);
    }
    return paths;
  }

 private:
  void read_more() {
    std::string bytes(1 << 16, '\0');
    const ssize_t count = read(STDIN_FILENO, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) fail("cannot read standard input: {}", std::strerror(errno));
    has_ended_ = count == 0;
    unread_.append(bytes, 0, std::max<ssize_t>(count, 0));
  }

  std::string unread_;
  bool has_ended_ = false;
};

class Predictor {
 public:
  Predictor(const Session& session, const PredictOptions& options, bool is_serving)
      : session_(session),
        options_(options),
        is_serving_(is_serving),
        model_(load_trained(options.model, options.hints)) {
    if (!options.out.empty() && !gives_masks())
      fail("--out is for a U-Net's masks: to save these answers, add --csv > FILE");
    check_views(options.views, model_.targets);
    model_.network.to(session.device);
    titles_ = reply_titles(model_, options.top);
    if (is_serving) titles_.emplace_back("error");
    if (options.csv) print_data("\"image\"," + csv_row(titles_));
  }

  /// Returns the exit status.
  int answer(const std::vector<Path>& files) {
    const Inference inference(model_.network);
    BatchedOutputs outputs(files, model_.preprocessing, [&](const Tensor& images) {
      return logits_over_views(model_.network, images.to(session_.device), options_.views).value();
    });
    const std::vector<MaskFiles> masks =
        gives_masks() && !is_serving_ ? mask_files(files) : std::vector<MaskFiles>();
    const auto answer_one = [&](size_t i) {
      if (!gives_masks()) return print(files[i], reply_to(outputs.of(i)));
      const Tensor logits = outputs.of(i);
      print(files[i], reply_with_mask(model_, logits, files[i],
                                      is_serving_ ? unused_mask_files(files[i]) : masks[i]));
    };
    if (!is_serving_) return for_each_picture(files, answer_one);
    int status = 0;
    for (size_t i = 0; i < files.size(); ++i) {
      try {
        answer_one(i);
      } catch (const Error& error) {
        print_failure(files[i], error.what());
        status = 1;
      }
    }
    return status;
  }

 private:
  bool gives_masks() const { return model_.targets.task == TaskKind::Segmentation; }

  Path out_folder() const { return options_.out.empty() ? "segmented" : options_.out; }

  /// A server cannot check a whole list of names first, so it numbers those that are taken.
  MaskFiles unused_mask_files(const Path& file) const {
    const OutputGuard guard(session_, {options_.model, file});
    for (const char* part : {"masks", "overlays"}) create_directories(out_folder() / part);
    for (int number = 1;; ++number) {
      const std::string name =
          file.stem().string() + (number > 1 ? fmt::format("-{}", number) : "");
      MaskFiles files{out_folder() / "masks" / (name + ".png"),
                      out_folder() / "overlays" / (name + ".jpg")};
      if (guard.allows(files.mask, NamedBy::Command) &&
          guard.allows(files.overlay, NamedBy::Command))
        return files;
    }
  }

  std::vector<MaskFiles> mask_files(const std::vector<Path>& files) const {
    const Path out = out_folder();
    const OutputGuard guard(session_, {options_.model});
    const std::vector<Path> masks = output_paths(files, out / "masks", guard, "png");
    const std::vector<Path> overlays = output_paths(files, out / "overlays", guard, "jpg");
    std::vector<MaskFiles> both(files.size());
    for (size_t i = 0; i < files.size(); ++i) both[i] = {masks[i], overlays[i]};
    return both;
  }

  Reply reply_to(const Tensor& outputs) const {
    if (model_.targets.task == TaskKind::Regression) return reply_with_numbers(model_, outputs);
    return (model_.targets.are_classes() ? reply_with_classes : reply_with_labels)(model_, outputs,
                                                                                   options_.top);
  }

  void print(const Path& file, Reply reply) const {
    reply.cells.resize(titles_.size());
    if (options_.csv) return print_data(csv_row({file.string()}) + "," + csv_row(reply.cells));
    Json object{{"image", file}};
    object.update(reply.object);
    report(session_, object, printable(file.native()) + reply.text);
  }

  /// A program that waits for an answer must get one, even for a file that cannot be read.
  void print_failure(const Path& file, const std::string& cause) const {
    Reply reply{
        {{"error", cause}}, "\n  error: " + printable(cause), std::vector<Cell>(titles_.size())};
    reply.cells.back() = cause;
    print(file, reply);
  }

  const Session& session_;
  const PredictOptions& options_;
  bool is_serving_;
  Classifier model_;
  std::vector<Cell> titles_;
};

int run_predict(const Session& session, const PredictOptions& options) {
  if (options.csv && session.json) throw CLI::ValidationError("choose --csv or --json, not both");
  const bool is_serving = std::ranges::count(options.images, "-") > 0;
  if (is_serving && options.images.size() > 1)
    throw CLI::ValidationError("with -, all pictures are named on standard input");
  Predictor predictor(session, options, is_serving);
  if (!is_serving) return predictor.answer(expand_folders(options.images));
  int status = 0;
  LineReader input;
  while (const std::optional<std::vector<Path>> files = input.next_lines())
    status |= predictor.answer(*files);
  return status;
}

}  // namespace

Command predict_command() {
  return {"predict", "Give pictures their classes, labels, numbers or masks",
          "resnet50 photo.jpg --top 3", add_predict_options, run_predict};
}

}  // namespace fovea::cli
