// The three drivers on tiny data. Their numbers are checked against the plain commands' own.
#include "data/sets/fingerprint.h"
#include "data/tables/csv.h"
#include "experiments/studies/paired.h"
#include "models/classifiers/imagenet.h"
#include "models/model_file.h"
#include "models/pretrained.h"
#include "tests/command.h"
#include "tests/dog_fixtures.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("studies");

using doctest::Approx;
using nlohmann::json;

void write_data(const TempFolder& folder, int64_t side, int tests = 3) {
  write_striped_classes(folder / "data/train", 2, side, 1);
  write_striped_classes(folder / "data/valid", 1, side, 2);
  write_striped_classes(folder / "data/test", tests, side, 3);
}

double accuracy_by_predict(const TempFolder& folder, const std::string& model) {
  const std::vector<json> lines =
      run_fovea(folder, "predict " + model + " data/test --json").objects();
  const auto right = std::ranges::count_if(lines, [](const json& line) {
    return Path(line["image"]).parent_path().filename() ==
           line["predictions"][0]["label"].get<std::string>();
  });
  return static_cast<double>(right) / static_cast<double>(lines.size());
}

void save_backbone(const Path& file, const char* architecture, int64_t side,
                   Head head = Head::Linear) {
  seed_modules(1);
  save_classifier(file,
                  Classifier(*find_architecture(architecture), {"a", "b"}, {.size = side}, head));
}

TEST_CASE("intervals are SciPy's") {
  const Interval one = paired_interval(std::vector<double>{1, 3, 2, 6});
  CHECK(one.low == Approx(-0.437434882));
  CHECK(one.high == Approx(6.437434882));
  const Interval both = paired_interval({{1, 0, 1, 1, 0}, {1, 1, 1, 0, 0}, {0, 0, 1, 0, -1}});
  CHECK(both.mean == Approx(0.4));
  CHECK(both.low == Approx(-0.340497723));
  CHECK(both.high == Approx(1.140497723));
  CHECK(paired_interval(std::vector<double>{2, 2}, /*more_variance=*/4).low ==
        Approx(2 - 2 * 1.959964));
  CHECK(both.verdict() == "cannot be told apart");
  CHECK(Interval{2, 1, 3}.verdict() == "holds");
  CHECK(Interval{-2, -3, -1}.verdict() == "fails");
}

TEST_CASE("cifar10 is the tutorial's recipe, and is done only once") {
  const TempFolder folder;
  write_data(folder, 32);
  const std::string command = "experiment cifar10 --data data --epochs 2 --out study --json";
  const Outcome first = run_fovea(folder, command);
  CHECK_CONTAINS(first.err, "This will take about");
  const json row = first.result()["results"][0];
  CHECK(row["published"] == 0.84);
  CHECK(row["images"] == 9);
  CHECK(row["top1"] == accuracy_by_predict(folder, "study/cnn18"));
  run_fovea(folder,
            "train --model cnn18 --data data --epochs 2 --batch 32 --lr 0.001 --schedule halves "
            "--augment flip,shift=0.1,rotate=15 --out plain --json")
      .result();
  CHECK(read_file(folder / "study/cnn18/metrics.csv") == read_file(folder / "plain/metrics.csv"));

  run_fovea(folder,
            "train --model cnn18 --data data --epochs 2 --batch 256 --optimizer muon --lr 0.01 "
            "--weight-decay 0.2 --schedule linear --augment flip=alternate,translate=2 "
            "--label-smoothing 0.1 --out muon --json")
      .result();
  CHECK(read_file(folder / "study/cnn18-muon/metrics.csv") ==
        read_file(folder / "muon/metrics.csv"));
  CHECK(first.result()["results"][1]["top1"] == accuracy_by_predict(folder, "muon"));

  const std::string page = read_file(folder / "study/report.html");
  const Outcome again = run_fovea(folder, command);
  CHECK(again.out == first.out);
  CHECK_FALSE(contains(again.err, "epoch"));
  CHECK((read_file(folder / "study/report.html") == page));
  CHECK_CONTAINS(run_fovea(folder, command + " --seed 1").err, "--seed: 0 before, 1 now");
}

TEST_CASE("the fast preset is what train does with airbench, judged with one view and with six") {
  const TempFolder folder;
  write_data(folder, 32);
  const std::string command =
      "experiment cifar10 --preset fast --data data --epochs 3 --out study --json";
  const Outcome first = run_fovea(folder, command);
  const json result = first.result();
  CHECK(result["seconds"] > 0);
  CHECK(result["top1_one_view"] == accuracy_by_predict(folder, "study/airbench"));
  CHECK(result["top1"] ==
        run_fovea(folder, "eval study/airbench --data data --views 6 --json").result()["top1"]);
  run_fovea(folder,
            "train --model airbench --data data --epochs 3 --augment flip=alternate,translate=2 "
            "--out plain --json")
      .result();
  CHECK(read_file(folder / "study/airbench/metrics.csv") ==
        read_file(folder / "plain/metrics.csv"));
  CHECK(run_fovea(folder, command).out == first.out);
  for (const std::string model : {"cnn9", "plain", "airbench --head transfer"}) {
    CHECK_CONTAINS(run_fovea(folder, "train --data data --optimizer airbench --model " + model).err,
                   "choose adam or muon");
  }
}

TEST_CASE("inputs are checked before anything is written") {
  const TempFolder folder;
  write_data(folder, 8);
  save_backbone(folder / "net", "cnn9", 24);
  save_backbone(folder / "deep", "dog-cnn", 24);
  write_file(folder / "squares.xml", {square_cascade()});
  for (const auto& [options, cause] :
       {std::pair("cifar10 --data absent", "no such folder"),
        {"cifar10 --data data --fine-tune", "an option of sr-classify"},
        {"dog-app --data data --cascade squares.xml --faces absent", "no folder absent"},
        {"dog-app --data data --cascade squares.xml --resnet net", "ImageNet's classes"},
        {"sr-classify --data data --backbone net --upscalers absent", "'absent' is not srresnet"},
        {"sr-classify --data data --backbone deep", "cannot take the 6x6"},
        {"sr-classify --data data --backbone net --breeds poodle", "'poodle'"}}) {
    CHECK_CONTAINS(run_fovea(folder, std::string("experiment --out study ") + options).err, cause);
    CHECK_FALSE(exists(folder / "study"));
  }
  write_file(folder / "mine/results.csv", {"mine"});
  CHECK_CONTAINS(run_fovea(folder, "experiment cifar10 --data data --out mine").err,
                 "might overwrite");
}

TEST_CASE("dog-app fills its table, with VGG-16 where there is no VGG-19") {
  const TempFolder folder;
  write_data(folder, 16, 2);
  write_file(folder / "squares.xml", {square_cascade()});
  save_constant_model(folder / "sees-dog", imagenet_classes(), {{200, 30}});
  save_backbone(folder / "cache/hub/timm/vgg16.tv_in1k/model.safetensors", "vgg16", 32,
                Head::Transfer);
  write_file(folder / "cache/hub/timm/vgg16.tv_in1k/config.json", {"{}"});
  const std::string command =
      "experiment dog-app --data data --epochs 1 --cascade squares.xml --resnet sees-dog --out "
      "study --json";
  const Outcome first = run_fovea(folder, command);
  CHECK_CONTAINS(first.err, "using VGG-16");
  const json rows = first.result()["results"];
  REQUIRE(rows.size() == 4);
  CHECK(rows[1]["model"] == "Frozen VGG-16 + transfer head");
  for (const json& row : rows)
    CHECK(row["top1"] == accuracy_by_predict(folder, "study/" + row["run"].get<std::string>()));
  CHECK(first.result()["detectors"][0]["share"] == "not run");

  for (int i = 0; i < 4; ++i) {
    save_image(folder / fmt::format("faces/{}.png", i),
               i < 3 ? with_squares({80, 80}, {{20 + i, 20, 20, 20}}) : with_squares({80, 80}, {}));
  }
  const Outcome second = run_fovea(folder, command + " --faces faces");
  CHECK_FALSE(contains(second.err, "epoch"));
  CHECK_CONTAINS(second.err, "leaving out efficientnet-b0");
  save_backbone(folder / "mobile", "mobilenetv3-small", 32);
  const json more = run_fovea(folder, command + " --backbones mobile").result()["results"];
  REQUIRE(more.size() == 5);
  CHECK(more[4]["model"] == "Frozen mobilenetv3-small + linear head");
  CHECK(more[4]["top1"] ==
        accuracy_by_predict(folder, "study/" + more[4]["run"].get<std::string>()));
  const json detectors = second.result()["detectors"];
  CHECK(detectors[0]["share"] == 0.75);
  CHECK(detectors[2]["found"] == 6);
  CHECK(detectors[3]["share"] == 1);
}

/// For each input, whether each seed got each image right.
std::map<std::string, std::vector<std::vector<double>>> hits_in(const Path& predictions) {
  std::map<std::string, std::vector<std::vector<double>>> hits;
  for (const auto& [number, cells] : read_csv(predictions)) {
    if (number == 1) continue;
    hits[cells[1]].resize(2);
    hits[cells[1]][std::stoi(cells[2])].push_back(cells[3] == cells[4] ? 100 : 0);
  }
  return hits;
}

TEST_CASE("sr-classify's tables follow from its predictions, and from compare") {
  const TempFolder folder;
  write_data(folder, 24, 2);
  save_backbone(folder / "net", "cnn9", 24);
  const std::string command =
      "experiment sr-classify --data data --backbone net --epochs 4 --seeds 2 --rates 0.001,0.1 "
      "--out study --json";
  const Outcome first = run_fovea(folder, command);
  const json result = first.result();
  auto hits = hits_in(folder / "study/predictions.csv");
  REQUIRE(result["results"].size() == 5);
  for (const json& row : result["results"]) {
    const auto& seeds = hits.at(row["input"]);
    CHECK(row["top1"].get<double>() == Approx((mean_of(seeds[0]) + mean_of(seeds[1])) / 200));
  }
  auto gains = hits.at("SRResNet");
  for (size_t seed = 0; seed < 2; ++seed)
    std::ranges::transform(gains[seed], hits.at("Low resolution")[seed], gains[seed].begin(),
                           std::minus());
  CHECK(result["findings"][0]["low"].get<double>() == Approx(paired_interval(gains).low));

  run_fovea(folder, "downscale data/test/down --out small --json").result();
  for (const auto& [row, model] : {std::pair(3, "bicubic"), {4, "srresnet"}, {5, "srgan"}}) {
    run_fovea(folder, fmt::format("upscale small --model {0} --out {0} --json", model)).result();
    const json measured =
        run_fovea(folder, fmt::format("compare ./{} data/test/down --json", model)).result();
    CHECK(result["quality"][row]["class"] == "down");
    for (const char* key : {"psnr", "ssim"})
      CHECK(result["quality"][row][key].get<double>() == Approx(measured[key].get<double>()));
  }

  // A head on the originals is what `train` gives at the rate that was chosen.
  const json original = result["results"][4];
  run_fovea(folder, fmt::format("train --model net --freeze-backbone --data data --epochs 4 "
                                "--schedule cosine --lr {} --out plain --json",
                                original["learning_rate"].get<double>()))
      .result();
  const NamedTensors stage =
      load_safetensors(folder / fmt::format("study/stages/original-lr{}-seed0.safetensors",
                                            original["learning_rate"].get<double>()))
          .tensors;
  CHECK(stage.at("metrics/valid_loss").to_vector<double>().back() ==
        Approx(std::stod(read_csv(folder / "plain/metrics.csv").back().cells[5])));

  CHECK_FALSE(is_empty(folder / "study/heads/low-lr0.1-seed0"));
  CHECK(result["findings"][1]["verdict"] ==
        "cannot be told apart");  // From three validation photos.
  const json swapped =
      run_fovea(folder,
                "experiment sr-classify --data data --backbone net --epochs 1 --seeds 2 --rates "
                "0.1 --upscalers srgan,srresnet --out swapped --json")
          .result();
  CHECK(swapped["findings"][4] == result["findings"][4]);

  remove(folder / "study/stages/srgan2-lr0.1-seed0.safetensors");
  const Outcome again = run_fovea(folder, command);
  CHECK(again.out == first.out);
  CHECK_CONTAINS(again.err, "srgan2-lr0.1-seed0: ");
  CHECK_FALSE(contains(again.err, "images 1 to"));
}

TEST_CASE("it fine-tunes too, and leaves out a test photo that trained an upscaler") {
  const TempFolder folder;
  write_data(folder, 24, 1);
  save_backbone(folder / "net", "cnn9", 24);
  copy_file(folder / "data/test/plain/0.png", folder / "photos/copy.png");
  run_fovea(folder,
            "train --model srresnet --data photos --crop 16 --batch 2 --steps 1 --out mine --json")
      .result();
  const std::string command =
      "experiment sr-classify --data data --backbone net --upscalers mine --fine-tune --epochs 1 "
      "--seeds 2 --rates 0.001 --out study --json";
  const Outcome outcome = run_fovea(folder, command);
  CHECK_CONTAINS(outcome.err, "an upscaler trained on data/test/plain/0.png");
  CHECK(outcome.result()["results"].size() == 4);
  CHECK(hits_in(folder / "study/predictions.csv").at("mine")[1].size() == 2);
  CHECK_CONTAINS(read_file(folder / "study/low-lr0.001-seed1/report.html"),
                 "flip,crop=0.25,rotate=15");
  const Path run = folder / "study/low-lr0.001-seed1";
  CHECK(load_classifier(run).preprocessing.size.width == 6);

  // A stage's dropout must not depend on the stages that ran before it.
  const std::string metrics = read_file(run / "metrics.csv");
  remove_all(run);
  remove(folder / "study/stages/low-lr0.001-seed1.safetensors");
  run_fovea(folder, command).result();
  CHECK(read_file(run / "metrics.csv") == metrics);
}

TEST_CASE("a fingerprint outlives resizing and JPEG, and the shipped upscalers have theirs") {
  Random random({1});
  const auto smooth = [&] { return resize(striped_image(2, 10, random), 200, Filter::Bicubic); };
  const Image photo = smooth();
  const std::vector<Fingerprint> known = parse_fingerprints(to_hex({fingerprint(photo)}));
  CHECK(
      is_among(fingerprint(through_jpeg(resize(photo, {120, 150}, Filter::Bilinear), 90)), known));
  CHECK_FALSE(is_among(fingerprint(smooth()), known));
  CHECK(load_trained_upscaler("srgan").trained_on.size() == 201);
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
