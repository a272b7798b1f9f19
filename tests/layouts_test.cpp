#include "data/loading/crops.h"
#include "data/sets/formats.h"
#include "tests/command.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("layouts");

using Names = std::vector<std::string>;

struct Fixture {
  void add(const Names& files) {
    for (const std::string& file : files) save_image(folder / file, striped_image(2, 8, random));
  }
  void write(const Path& file, const std::string& text) const { write_file(folder / file, {text}); }

  /// "FOLDER/STEM=label " for each sample, with a bar after each split.
  std::string read(const Path& source) const {
    const Dataset data = open_dataset(folder.path() / source);
    std::string listing;
    for (const Samples& split : {data.train, data.valid, data.test}) {
      for (const Sample& sample : split) {
        CHECK(exists(sample.file));
        listing += (sample.file.parent_path().filename() / sample.file.stem()).string() + "=" +
                   data.classes[sample.label] + " ";
      }
      listing += "|";
    }
    return listing;
  }
  void move(const Path& from, const Path& to) const { rename(folder / from, folder / to); }

  TempFolder folder;
  Random random = Random({1});
};

TEST_CASE_FIXTURE(Fixture,
                  "a table labels the training folder, though the test folder has the same names") {
  int number = 0;
  for (const auto& [images, table, text] : std::vector<std::array<std::string, 3>>{
           {"train", "train.csv", "id_code,diagnosis\n0,a\n1,b"},
           {"train", "annotations/train.csv", "image_id,width,label\n0.png,8,a\n1.png,8,b"},
           {"train", "labels.csv", "Id,Category\n0,a\n1,b"},
           {"images/train", "trainLabels.csv", "image,level\n0,a\n1,b"},
           {"train/train", "train_labels.csv", "id,a,b\n0,1,0\n1,0,1"},
           {"train", "train/metadata.csv", "file_name,label\n0.png,a\n1.png,b"},
           {"train", "train/_classes.csv", "filename, a, b\n0.png, 1, 0\n1.png, 0, 1"}}) {
    INFO(table);
    const std::string root = fmt::format("{}/", ++number);
    const std::string test = root + (images.starts_with("images") ? "images/test" : "test");
    add({root + images + "/0.png", root + images + "/1.png", test + "/0.png", test + "/1.png"});
    write(root + "sample_submission.csv", "id,label\n0,b\n1,b");
    write(root + "test.csv", "id,width\n0,8\n1,9");
    CHECK_FAILS(read(root), "has no class folders with images in them, as in");
    write(root + table, text);
    CHECK(read(root) == "train/0=a train/1=b |||");
    CHECK(read(root + table) == "train/0=a train/1=b |||");
    write(root + "test.csv", "id,label\n0,b\n1,a");
    CHECK(read(root) == "train/0=a train/1=b ||test/0=b test/1=a |");
  }
}

TEST_CASE_FIXTURE(Fixture, "flat splits are never classes, and never lend each other images") {
  add({"d/train/0.png", "d/train/1.png", "d/test/0.png", "d/test/2.png", "d/extra/x.png"});
  CHECK_FAILS(read("d"), "no table, such as train.csv, gives it labels");
  write("d/labels.csv", "id,has_cactus\n0,1\n1,0");
  CHECK(read("d") == "train/0=1 train/1=0 |||");
  CHECK_FAILS(read("d/test"), "have no labels for its images");
  CHECK_FAILS(read("d/sample_submission.csv"), "has no true labels");
  write("d/labels.csv", "id,has_cactus\n0,1\n2,0");
  CHECK_FAILS(read("d"), "row 3: there is no image '2' in the train split's folder");
}

TEST_CASE_FIXTURE(Fixture, "a stray table leaves class folders as they are") {
  add({"d/bullet_train/a.png", "d/test_tube/b.png", "d/van/c.png"});
  write("d/train.csv", "file,label\na,0\nb,1");
  write("d/metadata.csv", "file,category\na,day\nb,day\nc,night");
  CHECK(read("d") == "bullet_train/a=bullet_train test_tube/b=test_tube van/c=van |||");
  write("d/train.csv", "file,label\na,day\nb,day\nc,night");
  CHECK_FAILS(read("d"), "the classes could be the labels in");
}

TEST_CASE_FIXTURE(Fixture, "runs are not data, but a class may be called runs") {
  add({"cat/1.png", "dog/1.png", "runs/a/samples/step-0000001.png", "test/sample.png",
       "study/x/1.png"});
  write("runs/a/checkpoint.safetensors", "");
  write("test/metrics.csv", "epoch,steps,learning_rate,loss,train_top1\n");
  write("study/study.safetensors", "");
  CHECK(read(".") == "cat/1=cat dog/1=dog |||");
  CHECK(open_photos(folder.path()).train.size() == 2);
  CHECK(list_images(folder / "runs/a/samples").size() == 1);
  CHECK(list_images(folder / "test").size() == 1);
  add({"runs/1.png"});
  CHECK(read(".") == "cat/1=cat dog/1=dog runs/1=runs |||");
}

TEST_CASE_FIXTURE(Fixture, "a run that is saved among its photos adds none") {
  add({"1.png", "sample.png", "samples/mine.png", "samples/step-0000001.png"});
  write("metrics.csv", "steps,learning_rate,loss,discriminator_loss\n");
  CHECK(open_photos(folder.path()).train.size() == 3);
}

TEST_CASE_FIXTURE(Fixture, "training on the working folder twice gives one run, in silence") {
  write_striped_classes(folder.path(), 4, 8, 1);
  const std::string command = "train --data . --steps 1 --json";
  const auto first = run_fovea(folder, command).result();
  for (const char* more : {"", " --resume", " --out .", " --out . --resume"}) {
    const Outcome again = run_fovea(folder, command + more);
    CHECK(again.result()["loss"] == first["loss"]);
    CHECK(!contains(again.err, "warning"));
  }
}

TEST_CASE_FIXTURE(Fixture, "split.csv follows its images") {
  add({"p/data/Cat/1.png", "p/data/cat2/1.png"});
  const std::string expected = "Cat/1=Cat cat2/1=cat2 |||";
  const std::string table = labels_table(open_dataset(folder / "p/data"), folder / "p/run");
  CHECK_CONTAINS(table, "\n\"../data/Cat/1.png\",");
  write("p/run/split.csv", table);
  write(
      "p/old/split.csv",
      fmt::format("file,label,split\n\"{0}/Cat/1.png\",Cat,train\n\"{0}/cat2/1.png\",cat2,train\n",
                  (folder / "p/data").string()));
  move("p", "q");
  CHECK(read("q/run/split.csv") == expected);
  CHECK(read("q/old/split.csv") == expected);
  create_directory_symlink(folder / "q/run", folder / "link");
  CHECK(read("link/split.csv") == expected);
  move("q/run", "q/archive/run");
  CHECK(read("q/archive/run/split.csv") == expected);
  add({"data/Cat/1.png", "data/cat2/1.png"});
  CHECK_FAILS(read("q/archive/run/split.csv"), "could be those in");
}

TEST_CASE_FIXTURE(Fixture, "a part of CIFAR-10's training split is refused") {
  write("test_batch.bin", std::string(3073, 1));
  CHECK(open_dataset(folder.path()).test.size() == 1);
  write("data_batch_1.bin", std::string(3073, 2));
  CHECK(open_dataset(folder.path()).train.size() == 1);
  write("data_batch_1.bin", std::string(size_t{3073} * 10'000, 2));
  CHECK_FAILS(read("."), "data_batch_2.bin is missing");
}

TEST_CASE_FIXTURE(Fixture, "a folder that is no class never becomes one") {
  add({"twice/a/0.png", "twice/b/0.png", "twice/all/a/0.png", "twice/all/b/0.png",
       "twice/features/filters.png", "twice/features/maps-stage1.png"});
  CHECK(read("twice") == "a/0=a b/0=b |||");
  add({"twice/all/b/1.png"});
  CHECK_FAILS(read("twice"), "holds the same classes as the folder above it");
  add({"masked/images/0.png", "masked/masks/0.png", "paired/trainA/0.png", "paired/testA/0.png"});
  CHECK_FAILS(read("masked"), "values in the masks");  // It is read as masks, but they are noise.
  CHECK_FAILS(read("paired"), "trainA has no class folders");
}

TEST_CASE_FIXTURE(Fixture, "nor does a column of captions, of ages, or of one guess among two") {
  const auto write_table = [&](const std::string& titles, const auto& cells) {
    std::string table = "file," + titles;
    for (int i = 0; i < 24; ++i) table += fmt::format("\n{}.png,{}", i, cells(i));
    write("data/labels.csv", table);
  };
  for (int i = 0; i < 24; ++i) add({fmt::format("data/{}.png", i)});
  write_table("caption", [](int i) { return fmt::format("photo number {}", i); });
  CHECK_FAILS(read("data"), "holds texts that do not recur");
  write_table("age", [](int i) { return 20 + i / 3; });
  CHECK(open_dataset(folder / "data").targets.task == TaskKind::Regression);
  write_table("is_male,finding",
              [](int i) { return fmt::format("{},{}", i % 2, i < 9 ? "benign" : "malignant"); });
  CHECK_FAILS(read("data"), "title that one 'label'");
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
