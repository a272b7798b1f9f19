#include "autograd/ops.h"
#include "data/images/likeness.h"
#include "data/support/progress.h"
#include "data/support/text.h"
#include "experiments/cli/batched_outputs.h"
#include "experiments/cli/commands.h"
#include "experiments/cli/pictures.h"
#include "experiments/embedding.h"
#include "experiments/report/table.h"
#include "models/pretrained.h"

namespace fovea::cli {
namespace {

struct EmbedOptions {
  std::string model;
  ModelHints hints;
  std::vector<std::string> images;
  Path out;
  int64_t neighbours = 3;
  double least_likeness = 0.9;
};

void add_embed_options(CLI::App& app, EmbedOptions& options) {
  app.add_option("model", options.model, kTrainedModel)->required();
  add_images(app, options.images);
  add_model_hints(app, options.hints);
  app.add_option(
         "--out", options.out,
         "A .npy file for the features. A .csv file beside it names its rows [features.npy]")
      ->default_str("");
  app.add_option("--neighbours,--neighbors", options.neighbours,
                 "How many to list for each picture; 0 saves comparing all pairs")
      ->check(within(0, 1000));
  app.add_option("--likeness", options.least_likeness,
                 "The least correlation between the pixels of near copies")
      ->check(within(-1, 1));
}

struct Embedded {
  std::vector<Path> files;  ///< Those that could be read.
  Tensor features;
  Tensor sketches;
  int status = 0;
};

Embedded embed_files(const Session& session, const EmbedOptions& options,
                     const std::vector<Path>& files) {
  const Classifier source = load_backbone(options.model, options.hints);
  if (source.targets.task == TaskKind::Segmentation)
    fail("{} is a U-Net, which has no one vector of features: name its backbone", options.model);
  Classifier model = source.with_new_head({"unused"});  // So that its last part is just a head.
  model.network.to(session.device);
  const Inference inference(model.network);
  BatchedOutputs outputs(files, model.preprocessing, [&](const Tensor& images) {
    const Tensor features = model.features(images.to(session.device)).value().to(Device::Cpu);
    return concatenate({features, sketches_of(images)}, 1).value();
  });
  Progress progress(std::ssize(files));
  Embedded result;
  result.status = for_each_picture(files, [&](size_t i) {
    const Tensor row = outputs.of(i).reshape({1, -1});
    if (!result.features) result.features = Tensor::empty({std::ssize(files), row.size()});
    result.features.rows(std::ssize(result.files), 1).copy_from(row);
    result.files.push_back(files[i]);
    progress.advance(1, "computing features");
  });
  if (result.files.empty()) fail("none of the pictures can be read");
  const Tensor both = result.features.rows(0, std::ssize(result.files));
  const int64_t features = both.dim(1) - int64_t{kLikenessSide} * kLikenessSide;
  result.features = slice(both, 1, 0, features).value();
  result.sketches = slice(both, 1, features, both.dim(1) - features).value();
  return result;
}

using Neighbours = std::vector<std::vector<Neighbour>>;

Table rows_table(const std::vector<Path>& files, const Neighbours& neighbours) {
  Table table{"rows", "Rows", {{"row"}, {"image"}}};
  for (size_t rank = 1; rank <= neighbours.front().size(); ++rank)
    table.columns.insert(table.columns.end(), {{fmt::format("neighbour_{}", rank)},
                                               {fmt::format("similarity_{}", rank)}});
  for (int64_t i = 0; i < std::ssize(files); ++i) {
    table.rows.push_back({i, files[i].string()});
    for (const auto& [row, similarity] : neighbours[i])
      table.rows.back().insert(table.rows.back().end(), {files[row].string(), similarity});
  }
  return table;
}

void report_neighbours(const Session& session, const std::vector<Path>& files,
                       const Neighbours& neighbours) {
  constexpr size_t kMostPrinted = 20;  // For more, people will open the table.
  for (size_t i = 0; i < files.size() && (session.json || files.size() <= kMostPrinted); ++i) {
    Json object{{"image", files[i]}, {"row", i}, {"neighbours", Json::array()}};
    std::string text = printable(files[i].native());
    for (const auto& [row, similarity] : neighbours[i]) {
      object["neighbours"].push_back(
          {{"image", files[row]}, {"row", row}, {"similarity", similarity}});
      text += fmt::format("\n  {:.3f}  {}", similarity, printable(files[row].native()));
    }
    report(session, object, text);
  }
}

Json report_near_copies(const Session& session, const std::vector<Path>& files,
                        const std::vector<NearCopy>& copies) {
  Json list = Json::array();
  Table table{"copies",
              "Near copies",
              {number_column("likeness", "Likeness", 3),
               {"first", "Picture"},
               {"second", "Its near copy"}}};
  for (const auto& [first, second, likeness] : copies) {
    list.push_back({{"images", {files[first], files[second]}}, {"likeness", likeness}});
    table.rows.push_back({likeness, files[first].string(), files[second].string()});
  }
  if (!session.json && !copies.empty()) say(session, to_text(table));
  return list;
}

int run_embed(const Session& session, const EmbedOptions& options) {
  const Path out = options.out.empty() ? "features.npy" : options.out;
  if (lowercase(out.extension()) != ".npy")
    fail("the file's name must end in .npy, not {}", out.string());
  const Path table = Path(out).replace_extension(".csv");
  const OutputGuard guard(session, {options.model});
  guard.check(out, options.out.empty() ? NamedBy::Command : NamedBy::User);
  guard.check(table, NamedBy::Command);

  const auto [files, features, sketches, status] =
      embed_files(session, options, expand_folders(options.images));
  const Neighbours neighbours = nearest_neighbours(features, options.neighbours, session.device);
  create_directories(absolute(out).parent_path());
  save_npy(out, features);
  write_file(table, {to_csv(rows_table(files, neighbours))});
  report_neighbours(session, files, neighbours);
  const Json copies =
      report_near_copies(session, files, near_copies(neighbours, sketches, options.least_likeness));
  if (copies.empty() && options.neighbours > 0) say(session, "There are no near copies.");
  report(session,
         {{"output", out},
          {"table", table},
          {"images", files.size()},
          {"features", features.dim(1)},
          {"near_copies", copies}},
         printable(fmt::format(
             "Wrote {} features of {} pictures to {}, and their names and neighbours to {}",
             features.dim(1), files.size(), out.string(), table.string())));
  return status;
}

}  // namespace

Command embed_command() {
  return {"embed", "Write pictures' features for NumPy, and find neighbours and near copies",
          "resnet18 photos --out features.npy", add_embed_options, run_embed};
}

}  // namespace fovea::cli
