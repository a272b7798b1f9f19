// Several labels, numbers and masks: reading them, learning them, and using the models.
#include <csignal>

#include "data/loader.h"
#include "data/masks.h"
#include "data/prepare.h"
#include "experiments/objective.h"
#include "experiments/recipes.h"
#include "kernels/runtime/checker.h"
#include "models/model_file.h"
#include "models/unet.h"
#include "nn/inspection/trace.h"
#include "tests/command.h"
#include "tests/task_data.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("targets");

using Names = std::vector<std::string>;

/// The table is about the images a, b, c and d.
Dataset read_table(const std::string& table, const DataOptions& options = {}) {
  const TempFolder folder;
  for (const char* name : {"a.png", "b.png", "c.png", "d.png"})
    save_image(folder / name, Image(2, 2, 1));
  write_file(folder / "labels.csv", {table});
  return open_dataset(folder.path(), options);
}

TEST_CASE("several labels are read alike in each way that tables hold them") {
  for (const char* table :
       {"file,label\na,mould\nb,spots\nc,spots mould\nd,\n",
        "file,label\na,mould\nb,spots\nc,\"spots, Mould\"\nd\n",
        "file,tags\na,['mould']\nb,['spots']\nc,\"['spots', 'mould']\"\nd,[]\n",
        "file,mould,spots\na,1,0\nb,0,1\nc,1,1\nd,0,0\n",
        "file,mould,spots\na,Yes,no\nb,no,yes\nc,yes,yes\nd,no,no\n",
        "file,mould,spots\na,x,\nb,,x\nc,x,X\nd,,\n",
        "file,mould,spots\na,1,-1\nb,-1,1\nc,1,1\nd,-1,-1\n",
        "file,tags\na,{'mould'}\nb,{'spots'}\nc,\"{'spots', 'mould'}\"\nd,set()\n",
        "file,label1,label2\na,mould,\nb,spots,\nc,spots,mould\nd,,\n"}) {
    INFO(std::string(table));
    const Dataset data = read_table(table);
    CHECK(data.targets.task == TaskKind::MultiLabel);
    CHECK(data.classes == Names{"mould", "spots"});
    std::vector<Floats> values;
    for (const Sample& sample : data.train) values.push_back(sample.values);
    CHECK(values == std::vector<Floats>{{1, 0}, {0, 1}, {1, 1}, {0, 0}});
  }
  CHECK(read_table("file,label\na,\"[1, 0, 1]\"\nb,[0. 1. 1.]\n").train[1].values ==
        Floats{0, 1, 1});
  CHECK(read_table("file,label\na,\"[3, 7]\"\nb,\"[3, 5]\"\n").classes == Names{"3", "5", "7"});
  CHECK_FAILS(read_table("file,p,q,r\na,1,0,1\nb,0,1,1\nc,-1,1,0\n"), "row 4: it has -1 under 'p'");
  const std::string repeated = "file,label\na,sea lion\nb,rock\na,rock\n";
  CHECK_FAILS(read_table(repeated), "add --task multilabel");
  const Dataset data = read_table(repeated, {TaskKind::MultiLabel});
  CHECK(data.classes == Names{"rock", "sea lion"});
  CHECK(data.train[0].values == Floats{1, 1});
}

TEST_CASE("numbers are read from one column or several, and doubtful ones are refused") {
  CHECK(read_table("file;mass\na;1,5 kg\nb;-2 kg\n", {TaskKind::Regression}).train[0].values ==
        Floats{1.5});
  const std::string table = "file,x,y\na,3,0.5\nb,4,2\n";
  CHECK(read_table(table).train[1].values == Floats{4, 2});
  CHECK(read_table(table, {.columns = {"Y"}}).classes == Names{"y"});
  CHECK(read_table(table, {TaskKind::Classification, {"y"}}).classes == Names{"0.5", "2"});
  CHECK(read_table("file,grade\na,1\nb,2\n", {TaskKind::Regression}).train[1].values == Floats{2});
  CHECK(read_table("id,file,age\n7,a,0.5\n8,b,2\n").classes == Names{"age"});
  CHECK(read_table("file,label\na,\"[1.5, 0.25]\"\nb,\"[2, 3]\"\n").train[0].values ==
        Floats{1.5, 0.25});
  CHECK(read_table("file,price\na,\"$1,500.50\"\nb,$9\n", {TaskKind::Regression}).train[0].values ==
        Floats{1500.5});
  CHECK_FAILS(read_table("file;price\na;534\nb;1.500\n"), "thousands or decimals");
  CHECK_FAILS(read_table("file,time\na,1700000001.5\nb,1700000009\n"), "subtract 1700000001.5");
  CHECK_FAILS(read_table(table, {.columns = {"z"}}), "its columns are file, x, y, and not z");
  CHECK_FAILS(read_table("file,x,y\na,3,0.5\nb,4,\nc,1,1\n"), "row 3: it has no label");
  CHECK_FAILS(read_table("file,mass\na,0.5\nb,heavy\nc,1\n"), "row 3: 'heavy' is not a number");
  CHECK_FAILS(read_table("file,mass\na,2 kg\nb,300 g\n", {TaskKind::Regression}), "one unit");
  CHECK_FAILS(read_table("file,price\na,\"1,250\"\nb,900\n"), "thousands or decimals");
}

/// Of one image, whose mask has a column for each value.
Dataset read_mask_of(const std::vector<uint8_t>& values, const DataOptions& options = {},
                     const std::string& names = "") {
  const TempFolder folder;
  Image mask(1, std::ssize(values), 1);
  mask.pixels = values;
  save_image(folder / "images/a.png", mask);
  save_image(folder / "masks/a_mask.png", mask);
  if (!names.empty()) write_file(folder / "classes.txt", {names});
  return open_dataset(folder.path(), options);
}

TEST_CASE("a mask's values are its classes, and 255 is ignored unless it looks like one") {
  CHECK(read_mask_of({0, 1, 7, 255}).classes == Names{"0", "1", "7"});
  CHECK(read_mask_of({0, 1, 7, 255}).targets.masks.ignored == 255);
  CHECK(read_mask_of({0, 255}).classes == Names{"0", "255"});
  CHECK(read_mask_of({0, 128, 255}).classes.size() == 3);
  CHECK(read_mask_of({0, 1, 255}, {.ignored_label = "none"}).classes.size() == 3);
  CHECK(read_mask_of({0, 2, 3}, {.ignored_label = "void"},
                     "\xEF\xBB\xBFsky\r\ncar\r\nroad\r\nvoid\r\n")
            .classes == Names{"sky", "road"});
  CHECK_FAILS(read_mask_of({0, 1, 9}, {}, "sky\nroad\n"),
              "has 2 names, but the masks have 3 values");
  std::vector<uint8_t> blurred(80, 0);
  blurred.insert(blurred.end(), {1, 2, 9, 90, 170, 247, 253, 254, 255, 255});
  blurred.insert(blurred.end(), 20, 255);
  CHECK(read_mask_of(blurred).classes == Names{"0", "255"});
  blurred.insert(blurred.end(), 20, 85);
  CHECK_FAILS(read_mask_of(blurred), "as smoothing leaves them");
  CHECK(read_mask_of({0, 100, 200, 255}, {}, "a\nb\nc\nd\n").classes.size() == 4);
}

TEST_CASE("masks in colour keep their colours, and one of another shape is skipped") {
  const TempFolder folder;
  Image colours(1, 3, 3);
  colours.pixels = {0, 0, 0, 255, 128, 0, 0, 0, 200};
  for (const char* name : {"images/a.png", "masks/a.png", "masks/b.png"})
    save_image(folder / name, colours);
  save_image(folder / "images/b.png", Image(30, 10, 3));
  Dataset data = open_dataset(folder.path());
  CHECK(data.classes == Names{"0", "#0000c8", "#ff8000"});
  const MaskCoding& coding = data.targets.masks;
  CHECK(encode_mask(load_mask(folder / "masks/a.png", coding), coding) == colours);
  CHECK(prepare_images(data, {.size = 4}) == 1);
}

TEST_CASE("folders named mask and no_mask are classes") {
  const TempFolder folder;
  for (const char* name : {"mask/1.png", "no_mask/1.png"})
    save_image(folder / name, Image(2, 2, 1));
  CHECK(open_dataset(folder.path()).classes == Names{"mask", "no_mask"});
}

TEST_CASE("a mask moves with its picture") {
  const TempFolder folder;
  write_squares_and_masks(folder.path(), 8, 1);
  Dataset data = open_dataset(folder.path());
  const Preprocessing preprocessing{.size = 16};
  prepare_images(data, preprocessing, /*cache_bytes=*/4096);  // Half are read from their files.
  Loader loader(data.train, preprocessing,
                {.batch_size = 8,
                 .augmentation = Augmentation::parse({"flip", "vflip", "translate=3"}),
                 .masks = data.targets.masks});
  const Batch batch = loader.next().value_or(Batch());
  int red = 0;
  for (size_t i = 0; const int32_t label : batch.labels.values<int32_t>()) {
    const bool is_red = batch.images.values()[3 * i++] > 0.8F;
    if (label != kIgnoredPixel) CHECK(is_red == (label == 1));
    red += is_red ? 1 : 0;
  }
  CHECK(red > 100);
}

TEST_CASE("each objective has its textbook value, on every device") {
  for (const Device device : devices()) {
    const auto loss = [&](const Objective& objective, const Tensor& outputs, const Tensor& labels) {
      return objective.loss(outputs.to(device), objective.weigh(labels).to(device)).item();
    };
    const Tensor outputs = Tensor::from<float>({0, 0, 2, 0}, {2, 2});
    const double sure = std::log(1 + std::exp(2));
    CHECK(loss({.class_weights = {1, 3}}, outputs, Tensor::from<int32_t>({0, 1}, {2})) ==
          doctest::Approx((std::log(2) + 3 * sure) / 2));
    CHECK(loss({{TaskKind::Segmentation}}, outputs.reshape({1, 1, 2, 2}),
               Tensor::from<int32_t>({kIgnoredPixel, 1}, {1, 1, 2})) == doctest::Approx(sure));
    CHECK(loss({{TaskKind::MultiLabel}, {5, 1}}, outputs,
               Tensor::from<float>({1, 0, 0, 1}, {2, 2})) ==
          doctest::Approx((7 * std::log(2) + sure) / 4));
    CHECK(loss({{TaskKind::Regression, {10, 0}, {2, 1}}}, outputs,
               Tensor::from<float>({12, 0, 10, 3}, {2, 2})) == doctest::Approx((1.0 + 4 + 9) / 4));
  }
}

TEST_CASE("each task is learnt, reported, judged and exported") {
  const std::map<std::string, std::string> headlines{
      {"multilabel", "f1"}, {"regression", "mae"}, {"segmentation", "iou"}};
  for (const auto& entry : headlines) {
    const std::string& task = entry.first;
    const std::string& key = entry.second;
    INFO(task);
    const TempFolder folder;
    write_task_data(task, folder / "data", task == "segmentation" ? 40 : 80, 1);
    write_task_data(task, folder / "new", 16, 2);
    // Over a few pictures, batchnorm would take out the very brightness that is to be learnt.
    const std::string recipe =
        task == "segmentation" ? "--epochs 10 --batch 6" : "--epochs 25 --batch 24";
    const auto trained = run_fovea(folder, "train --data data --out run --json " + recipe).result();
    CHECK(trained["task"] == task);
    CHECK(run_fovea(folder, "eval run --data run/split.csv --json").result()[key] ==
          doctest::Approx(trained[key].get<double>()).epsilon(1e-4));
    CHECK_CONTAINS(read_file(folder / "run/metrics.csv"), "valid_" + key);
    CHECK_CONTAINS(read_file(folder / "run/report.html"), "Worst mistakes");

    const auto judged = run_fovea(folder, "eval run --data new --json").result();
    const double score = judged[key];
    CHECK((task == "regression" ? score < 80 : score > 0.9));  // Guessing errs by 250.
    CHECK(judged["interval"][0] <= score);
    CHECK(judged["interval"][1] >= score);
    run_fovea(folder, "export run --out model.onnx --json").result();
    CHECK(run_fovea(folder, "eval model.onnx --data new --json").result()[key] ==
          doctest::Approx(score).epsilon(1e-3));

    const std::string picture = task == "segmentation" ? "new/images/5.png" : "new/5.png";
    const auto answer = run_fovea(folder, "predict run " + picture + " --json").result();
    if (task == "multilabel") CHECK(answer["labels"].size() == 2);
    if (task == "regression")
      CHECK(std::abs(answer["predictions"][0]["value"].get<double>() - 1500) < 600);
    if (task != "segmentation") continue;
    CHECK(inspect_mask(folder / answer["mask"].get<std::string>()).pixels.size() == 3);
    CHECK(load_image(folder / answer["overlay"].get<std::string>()).width == 16);
    CHECK_CONTAINS(run_fovea(folder, "predict run " + picture).err, "--overwrite");
  }
}

TEST_CASE("each task resumes to the same bits, with every tool on") {
  for (const std::string task : {"multilabel", "regression", "segmentation"}) {
    INFO(task);
    const TempFolder folder;
    write_task_data(task, folder / "data", 14, 1);
    const auto train = [&](const std::string& out, bool is_stopped) {
      const Augmentation augmentation = Augmentation::parse(
          {"vflip", "colour", "erase", task == "segmentation" ? "none" : "mixup"});
      auto [model, data, recipe, run, left_out] =
          set_up_classifier({.data = folder / "data",
                             .out = folder / out,
                             .recipe = {.epochs = 3,
                                        .batch_size = 5,
                                        .augmentation = augmentation,
                                        .average_decay = 0,
                                        .patience = 5},
                             .resume = true});
      train_classifier(model, data, recipe, *run, [&](const EpochResult&) {
        if (is_stopped) std::raise(SIGTERM);
      });
      return read_file(folder / out / "checkpoint.safetensors") +
             read_file(folder / out / kModelFileName);
    };
    CHECK_FAILS(train("broken", true), "Stopped after step 3");
    const bool is_same = train("broken", false) == train("whole", false);
    CHECK(is_same);
  }
}

TEST_CASE("a U-Net stands on any backbone, at odd sizes too, and keeps its weights") {
  for (const char* name : {"dog-cnn", "resnet18", "mobilenetv3-small"}) {
    INFO(std::string(name));
    const Classifier backbone(*find_architecture(name), {"a", "b"}, {.size = {45, 64}});
    Classifier unet = unet_on(backbone, {"x", "y", "z"});
    CHECK(output_shape(unet.network, {2, 45, 64, 3}) == Shape{2, 45, 64, 3});
    const NamedTensors before = backbone.network.state_dict();
    const NamedTensors kept = encoder_of(unet).state_dict();
    CHECK(10 * kept.size() > 7 * before.size());
    for (const auto& [key, tensor] : kept)
      CHECK(kernels::relative_error(tensor, before.at(key)) == 0);
  }
}

TEST_CASE("a frozen encoder stays as it was, while its decoder learns") {
  const TempFolder folder;
  write_striped_classes(folder / "classes", 4, 16, 1);
  write_squares_and_masks(folder / "data", 24, 1);
  run_fovea(folder, "train --data classes --steps 2 --out base --json").result();
  CHECK(
      run_fovea(
          folder,
          "train --model base --freeze-backbone --data data --epochs 12 --batch 4 --out run --json")
          .result()["iou"] > 0.7);
  const NamedTensors before = load_classifier(folder / "base").network.state_dict();
  const Classifier unet = load_classifier(folder / "run");
  for (const auto& [key, tensor] : encoder_of(unet).state_dict())
    CHECK(tensor.to_vector() == before.at(key).to_vector());
  CHECK_CONTAINS(run_fovea(folder, "eval run --data classes").err, "has no images with masks");
  CHECK_CONTAINS(run_fovea(folder, "train --data data --augment mixup").err,
                 "cannot serve segmentation");
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
