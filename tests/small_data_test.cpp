// The defaults and tools for small and lopsided data.
#include <set>

#include "autograd/ops.h"
#include "data/loader.h"
#include "experiments/objective.h"
#include "experiments/rate_finder.h"
#include "experiments/tasks/linear_probe.h"
#include "models/model_file.h"
#include "nn/training/lbfgs.h"
#include "tests/command.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("small_data");

/// Overlapping clouds of features, with so many points in each.
Samples clouds(const std::vector<int>& sizes, Random& random) {
  Samples samples;
  for (int32_t label = 0; label < std::ssize(sizes); ++label) {
    for (int i = 0; i < sizes[label]; ++i) {
      Tensor features = random.normal_tensor({1, 40}, 5);
      features.mutable_values()[label] += 2.5F;
      samples.push_back({.label = label, .features = features});
    }
  }
  return samples;
}

TEST_CASE("L-BFGS finds the minimum of a badly scaled bowl") {
  const Variable curvatures = Tensor::from<float>({1000, 1, 0.01F}, {3});
  const Tensor found =
      minimise_lbfgs([&](const Variable& x) { return sum(curvatures * square(x - 1)) / 2; },
                     Tensor::zeros({3}), {.penalty = 0.01});
  CHECK(near(found, {1, 1 / 1.01, 0.5}, 0.015));
}

TEST_CASE("a solved head gives rare classes their due, and knows how good it is") {
  Random random({1});
  const Dataset data{
      .classes = {"a", "b", "c"}, .train = clouds({120, 12, 12}, random), .is_benchmark = true};
  const Samples test = clouds({300, 300, 300}, random);
  const auto judged = [&](const Probe& probe) {
    Score score;
    for (const Sample& sample : test)
      score.add(0, dense(sample.features, probe.weight, probe.bias).value(),
                Tensor::from<int32_t>({sample.label}, {1}));
    return score;
  };
  const Probe probe = solve_probe(data, {.class_weights = {"balanced"}}, {}, Judge::EveryImage);
  const Score score = judged(probe);
  CHECK(score.balanced() > judged(solve_probe(data, {}, {}, Judge::Nothing)).balanced() + 0.05);
  for (const auto& [label, part] : score.by_class()) CHECK(part.top(1) > 0.65);
  CHECK(calibration_error(score.answers()) < 0.1);
  CHECK(std::set(probe.cross_validation.rows.begin(), probe.cross_validation.rows.end()).size() ==
        144);
  CHECK(probe.cross_validation.score.interval().first < score.balanced());
  CHECK(probe.cross_validation.score.interval().second > score.balanced());
}

TEST_CASE("cross-validation finds nothing in noise that a head can learn by heart") {
  Random random({2});
  Dataset data{.classes = {"a", "b"}, .is_benchmark = true};
  for (int i = 0; i < 100; ++i)
    data.train.push_back({.label = i % 2, .features = random.normal_tensor({1, 300})});
  const Probe probe = solve_probe(data, {.weight_decay = 1e-4F}, {}, Judge::EveryImage);
  CHECK(probe.steps.back().train.top(1) == 1);
  CHECK(probe.cross_validation.score.balanced() < 0.65);
}

TEST_CASE(
    "folds spread each class, keep copies together, and never hold out a class's only picture") {
  Random random({1});
  Dataset data{.classes = {"a", "b", "c"}};
  for (int i = 0; i < 11; ++i)
    data.train.push_back({i / 5, {}, std::make_shared<Image>(striped_image(2, 8, random))});
  data.train.push_back(data.train.front());
  const auto folds = rows_of_folds(data, 5, 0);
  REQUIRE(folds.size() == 5);
  for (const std::vector<int64_t>& rows : folds) {
    CHECK(rows.size() == (rows.front() == 0 ? 3 : 2));
    CHECK(rows[0] < 5);
    CHECK(rows[1] / 5 == 1);
    CHECK((rows.front() == 0) == (rows.back() == 11));
  }
}

TEST_CASE("balanced accuracy counts classes alike, and its interval is Wilson's") {
  Score score;
  const std::vector<int32_t> labels(10, 0);
  score.add(0, Tensor::zeros({10, 2}), Tensor::from(labels, {10}));
  CHECK(score.interval().first == doctest::Approx(0.72246).epsilon(1e-4));
  score.add(0, Tensor::zeros({1, 2}), Tensor::from<int32_t>({1}, {1}));
  CHECK(score.balanced() == 0.5);
  CHECK(score.interval().first < 0.15);
}

TEST_CASE("weights and sampling both make classes count alike") {
  Random random({1});
  const Dataset data{.classes = {"a", "b"}, .train = clouds({9, 3}, random)};
  CHECK(near(Tensor::from(class_weights({"balanced"}, data), {2}), {2.0 / 3, 2}));
  CHECK(near(Tensor::from(class_weights({"b=5"}, data), {2}), {0.5, 2.5}));
  CHECK_FAILS(class_weights({"c=2"}, data), "no class 'c'");
  CHECK_FAILS(class_weights({"b=-1"}, data), "a positive number");
  Loader loader(data.train, {}, {.batch_size = 12, .shuffle = true, .balances_classes = true});
  CHECK(std::ranges::count(loader.next().value_or(Batch()).labels.to_vector<int32_t>(), 1) == 6);
}

TEST_CASE("mixing gives each picture the share that it states") {
  for (const char* kind : {"mixup=1", "cutmix"}) {
    double shares = 0;
    for (uint64_t seed = 0; seed < 200; ++seed) {
      const Tensor images =
          concatenate({Tensor::full({1, 20, 30, 2}, 1), Tensor::zeros({1, 20, 30, 2})}, 0).value();
      Random random({seed});
      const float share = Augmentation::parse({kind}).mix(images, random);
      CHECK(near(mean(images, {1, 2, 3}).value(), {share, 1 - share}, 1e-4));
      shares += share;
    }
    CHECK(std::abs(shares / 200 - 0.75) < 0.04);  // The larger part of a uniform split.
  }
}

TEST_CASE("vertical flips, colour and erasing change what they should") {
  Random random({1});
  Image image(2, 1, 3);
  image.pixels = {100, 100, 100, 40, 80, 160};
  std::set<std::vector<uint8_t>> flipped;
  std::set<std::vector<uint8_t>> tinted;
  for (int i = 0; i < 20; ++i) {
    flipped.insert(Augmentation::parse({"vflip"}).apply(image, random).pixels);
    const Image jittered = Augmentation::parse({"color"}).apply(image, random);
    CHECK(jittered.pixels[0] == jittered.pixels[2]);
    CHECK(std::abs(jittered.pixels[0] - 100) < 23);
    tinted.insert(jittered.pixels);
    const Tensor ones = Tensor::full({1, 30, 30, 3}, 1);
    Augmentation::parse({"erase=1"}).erase_part(ones, random);
    CHECK(std::abs(mean(ones).item() - 0.82) < 0.175);
  }
  CHECK(flipped == std::set<std::vector<uint8_t>>{image.pixels, {40, 80, 160, 100, 100, 100}});
  CHECK(tinted.size() > 15);
  CHECK(Augmentation::parse({"mixup", "flip", "rotate=5"}).describe() == "flip,rotate=5,mixup=0.2");
}

struct Stripes {
  Stripes() { write_striped_classes(folder / "data", 10, 8, 1); }
  Outcome train(const std::string& options) const {
    return run_fovea(folder, "train --data data --json " + options);
  }
  TempFolder folder;
};

TEST_CASE_FIXTURE(Stripes,
                  "a frozen head is judged on every picture, and points to a wrong label") {
  write_striped_classes(folder / "source", 12, 8, 2);
  run_fovea(folder, "train --data source --epochs 15 --batch 8 --out base --json").result();
  const Path moved = std::filesystem::directory_iterator(folder / "data/down")->path();
  rename(moved, folder / "data/across/<b>.png");
  const auto result = train("--model base --freeze-backbone --out run --resume").result();
  CHECK(result["split"] == "cross-validation");
  CHECK(result["images"] == 30);
  CHECK(result["top1"] == doctest::Approx(29.0 / 30));
  CHECK(load_classifier(folder / "run").trained_on.size() ==
        load_classifier(folder / "base").trained_on.size() + 30);
  const std::string page = read_file(folder / "run/report.html");
  CHECK(page.find("Likely wrong labels") < page.find("across/&#60;b&#62;.png"));
  CHECK(page.find("across/&#60;b&#62;.png") < page.find("Worst mistakes"));
  CHECK(train("--model base --freeze-backbone --out run --resume").result() == result);
  CHECK_CONTAINS(train("--optimizer lbfgs").err, "lbfgs needs --freeze-backbone");
}

TEST_CASE_FIXTURE(Stripes, "--folds judges each picture by a model that never saw it") {
  const auto result = train("--folds 3 --epochs 2 --out run").result();
  CHECK(result["split"] == "cross-validation");
  CHECK(result["images"] == 30);
  CHECK(load_classifier(folder / "run").trained_on.size() == 30);
  CHECK(run_fovea(folder, "eval run/fold-2 --data data --json").result()["images"] == 10);
  remove_all(folder / "run/fold-3");
  CHECK(train("--folds 3 --epochs 2 --out run --resume").result() == result);
}

TEST_CASE_FIXTURE(Stripes, "a run stops once it is out of patience, and stays stopped") {
  const std::string options =
      "--model dog-cnn --image-size 16 --lr 0 --epochs 50 --patience 3 --out run --resume";
  for (int times = 0; times < 2; ++times) {
    const auto result = train(options).result();
    CHECK(result["epochs"] == 4);
    CHECK(result["saved_epoch"] == 1);
  }
}

TEST_CASE_FIXTURE(Stripes, "--ema saves the average of the weights") {
  const auto bias_after = [&](int steps, const std::string& more) {
    const std::string out = fmt::format("run{}-{}", steps, more.size());
    train(fmt::format("--valid-fraction 0 --schedule constant --steps {} --out {} {}", steps, out,
                      more))
        .result();
    return Variable(load_safetensors(folder / out / kModelFileName).tensors.at("fc.bias"));
  };
  const Variable expected =
      bias_after(1, "") * 0.16F + bias_after(2, "") * 0.8F + bias_after(1, "--lr 0") * 0.04F;
  CHECK(near(bias_after(2, "--ema 0.2").value(), expected.value().to_vector<double>()));
  CHECK_CONTAINS(train("--steps 10 --ema 0.999").err, "still hold 99% of the starting weights");
}

TEST_CASE_FIXTURE(Stripes, "the rate finder suggests a rate that trains, and starts no run") {
  const auto found = train("--find-lr --batch 8 --out run").result();
  CHECK_CONTAINS(read_file(folder / "run/rate-finder.html"), ">1e-05<");
  CHECK(found["rates"].size() < 100);
  CHECK(train(fmt::format("--batch 8 --epochs 15 --out run --lr {}", found["lr"].get<double>()))
            .result()["top1"] == 1);
}

TEST_CASE_FIXTURE(Stripes,
                  "options come from a file, unless they are typed, and the command is saved") {
  write_file(folder / "recipe.toml",
             {"\xEF\xBB\xBF# Mine\r\nepochs = 9\r\nlabel_smoothing = 0.1\r\naugment = "
              "flip,erase\r\nseed = 3\r\nout = \"my run\"\r\n"});
  CHECK(train("--options recipe.toml --steps 2 --seed 4").result()["steps"] == 2);
  CHECK_CONTAINS(read_file(folder / "my run/command.txt"),
                 " train --data data --json --steps 2 --seed 4 --label-smoothing=0.1 "
                 "--augment=flip --augment=erase '--out=my run'\n");
  const std::string page = read_file(folder / "my run/report.html");
  for (const char* row :
       {"<td>flip,erase=0.25</td>", "weight-decay</td><td>0</td>", "Learning rate"})
    CHECK_CONTAINS(page, row);
  CHECK_FALSE(contains(page, "AVX3"));
  write_file(folder / "recipe.toml", {"epoks = 9\n"});
  CHECK_CONTAINS(train("--options recipe.toml").err, "recipe.toml: train has no option 'epoks'");
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
