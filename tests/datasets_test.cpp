#include <zlib.h>

#include <algorithm>
#include <set>

#include "data/loader.h"
#include "data/prepare.h"
#include "tests/support.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("datasets");

using Names = std::vector<std::string>;
using Labels = std::vector<int32_t>;

void add_images(const TempFolder& folder, const Names& files) {
  for (const std::string& file : files) {
    save_image(folder / "new.png", Image(4, 4, 3));
    rename(folder / "new.png", folder / file);
  }
}

Labels labels_of(const Samples& samples) {
  Labels labels;
  for (const Sample& sample : samples) labels.push_back(sample.label);
  return labels;
}

std::string idx_bytes(const std::vector<char>& sizes, const std::string& values) {
  std::string bytes{0, 0, 8, static_cast<char>(sizes.size())};
  for (const char size : sizes) bytes += {0, 0, 0, size};
  return bytes + values;
}

void write_gzip(const Path& path, const std::string& bytes) {
  gzFile file = gzopen(path.c_str(), "wb");
  gzwrite(file, bytes.data(), bytes.size());
  gzclose(file);
}

/// Sample i is one grey pixel of value i, with label i.
Samples numbered_samples(int count) {
  Samples samples;
  for (int i = 0; i < count; ++i) {
    auto image = std::make_shared<Image>(1, 1, 1);
    image->pixels[0] = i;
    samples.push_back({i, {}, image});
  }
  return samples;
}

std::vector<Labels> load_epoch(const Samples& samples, const LoaderOptions& options) {
  std::vector<Labels> batches;
  Loader loader(samples, {.size = 1, .mean = {0}, .deviation = {1 / 255.0F}}, options);
  while (const std::optional<Batch> batch = loader.next()) {
    CHECK(near(batch->images, batch->labels.to_vector<double>(), 1e-4));
    batches.push_back(batch->labels.to_vector<int32_t>());
  }
  return batches;
}

TEST_CASE("class folders, without what operating systems leave in them") {
  const TempFolder folder;
  add_images(folder, {"dog/1.PNG", "dog/more/2.png", "cat/1.jpg", "cat/._1.jpg",
                      "__MACOSX/cat/1.jpg", ".ipynb_checkpoints/1.png", "cat/Thumbs.db",
                      "cat/.DS_Store", "desktop.ini", "notes/README.txt"});
  const Dataset data = open_dataset(folder.path());
  CHECK(data.classes == Names{"cat", "dog"});
  CHECK(labels_of(data.train) == Labels{0, 1, 1});
  CHECK(data.test.empty());
}

TEST_CASE("splits share the training classes, matched by name") {
  const TempFolder folder;
  add_images(folder,
             {"train/2/a.png", "train/10/a.png", "train/1/a.png", "Val/10/a.png", "test/2/a.png"});
  Dataset data = open_dataset(folder.path());
  CHECK(data.classes == Names{"1", "10", "2"});
  CHECK(labels_of(data.valid) == Labels{1});
  CHECK(labels_of(data.test) == Labels{2});

  data.adopt_classes({"2", "7", "1", "10"});
  CHECK(labels_of(data.train) == Labels{2, 3, 0});
  CHECK_FAILS(data.adopt_classes({"1", "2"}), "class '10', which is not among the model's");

  add_images(folder, {"test/3/a.png"});
  CHECK_FAILS(open_dataset(folder.path()), "class '3' is in");
}

TEST_CASE("a class may be called train") {
  const TempFolder folder;
  add_images(folder, {"train/a.png", "truck/a.png"});
  CHECK(open_dataset(folder.path()).classes == Names{"train", "truck"});
}

TEST_CASE("splits as downloads name and nest them") {
  const TempFolder folder;
  add_images(folder, {"training_set/training_set/a/1.png", "training_set/training_set/b/1.png",
                      "seg_test/b/1.png", "dev/a/1.png", "unlabelled/1.png"});
  create_directory_symlink("..", folder / "seg_test/b/loop");
  const Dataset data = open_dataset(folder.path());
  CHECK(data.classes == Names{"a", "b"});
  CHECK(labels_of(data.valid) == Labels{0});
  CHECK(labels_of(data.test) == Labels{1});
}

TEST_CASE("a layout that could mean two things is refused") {
  const TempFolder folder;
  add_images(folder, {"vehicles/train/day/1.png", "vehicles/car/day/1.png", "flat/train/1.png",
                      "flat/test/1.png"});
  CHECK_FAILS(open_dataset(folder / "vehicles"), "train could be a split, or a class");
  CHECK_FAILS(open_dataset(folder / "flat"), "train has no class folders");
}

TEST_CASE("a missing or empty folder is named") {
  const TempFolder folder;
  CHECK_FAILS(open_dataset(folder / "absent"), "absent: there is no such folder");
  CHECK_FAILS(open_dataset(folder.path()), folder.path().string() + " has no class folders");
}

TEST_CASE("CIFAR-10 records hold planes") {
  const TempFolder folder;
  std::string record = "\3" + std::string(1024, 10) + std::string(1024, 20) + std::string(1024, 30);
  record[1 + 1024 + 32 + 2] = 99;  // Green, at row 1 and column 2.
  for (const char* name : {"data_batch_1", "data_batch_2", "data_batch_3", "data_batch_4",
                           "data_batch_5", "test_batch"}) {
    write_file(folder / ("cifar-10-batches-bin/" + std::string(name) + ".bin"), {record, record});
  }
  const Dataset data = open_dataset(folder.path());
  CHECK(data.train.size() == 10);
  CHECK(data.classes[data.test[1].label] == "cat");
  const uint8_t* pixel = data.test[1].image->at(1, 2);
  CHECK(std::vector<int>(pixel, pixel + 3) == std::vector{10, 99, 30});

  write_file(folder / "cifar-10-batches-bin/test_batch.bin", {record.substr(1)});
  CHECK_FAILS(open_dataset(folder.path()), "test_batch.bin: 3072 bytes are not whole");
  write_file(folder / "cifar-10-batches-bin/test_batch.bin", {"\x0A", record.substr(1)});
  CHECK_FAILS(open_dataset(folder.path()), "record 1 has label 10");
}

TEST_CASE("IDX files, gzipped or not") {
  const TempFolder folder;
  const std::string images = idx_bytes({2, 2, 3}, "abcdefghijkl");
  write_file(folder / "train-images-idx3-ubyte", {images});
  write_file(folder / "train-labels-idx1-ubyte", {idx_bytes({2}, {2, 0})});
  write_gzip(folder / "t10k-images-idx3-ubyte.gz", images);
  write_gzip(folder / "t10k-labels-idx1-ubyte.gz", idx_bytes({2}, {1, 1}));
  Dataset data = open_dataset(folder.path());
  CHECK(data.classes == Names{"0", "1", "2"});
  CHECK(labels_of(data.train) == Labels{2, 0});
  CHECK(*data.train[1].image->at(1, 0) == 'j');
  CHECK(*data.train[1].image == *data.test[1].image);
  data.adopt_classes({"2", "1", "0"});  // Their numbers are their names.
  CHECK(labels_of(data.train) == Labels{0, 2});

  const auto refusal = [&](const std::string& bytes) {
    write_file(folder / "train-images-idx3-ubyte", {bytes});
    return error_of([&] { open_dataset(folder.path()); });
  };
  CHECK_CONTAINS(refusal(images.substr(0, 20)), "cut short");
  CHECK_CONTAINS(refusal(images + "x"), "damaged");
  CHECK_CONTAINS(refusal("<html>Not found</html>"), "not an IDX file");
  CHECK_CONTAINS(refusal(idx_bytes({1, 2, 3}, "abcdef")), "has 1 images, but");
}

TEST_CASE("preparing drops unreadable files, and the cache changes no image") {
  const TempFolder folder;
  write_striped_classes(folder.path(), 3, 8, 1);
  write_file(folder / "down/1.png", {"not a picture"});
  const Preprocessing preprocessing{.size = 4};
  Dataset cached = open_dataset(folder.path());
  Dataset partly_cached = cached;
  CHECK(prepare_images(cached, preprocessing) == 1);
  CHECK(prepare_images(partly_cached, preprocessing, /*cache_bytes=*/100) == 1);
  CHECK(labels_of(cached.train) == Labels{0, 0, 0, 1, 1, 2, 2, 2});
  CHECK(std::ranges::count(partly_cached.train, nullptr, &Sample::image) == 6);
  CHECK(fitted_image(partly_cached.train[7], preprocessing) == *cached.train[7].image);
}

TEST_CASE("statistics are those of the training pixels") {
  Preprocessing preprocessing{.size = 1, .mean = {0}, .deviation = {1}};
  measure_statistics(numbered_samples(7), preprocessing);
  CHECK(preprocessing.mean[0] * 255 == doctest::Approx(3));
  CHECK(preprocessing.deviation[0] * 255 == doctest::Approx(2));
}

TEST_CASE("validation takes its share of each class") {
  Dataset data{.classes = {"many", "two", "one"}};
  for (int i = 0; i < 43; ++i) data.train.push_back({std::max(0, (i - 38) / 2), std::to_string(i)});
  data.hold_out_validation(0.1, 1);
  CHECK(labels_of(data.valid) == Labels{0, 0, 0, 0, 1});
  std::set<Path> files;
  for (const Samples& split : {data.train, data.valid}) {
    for (const Sample& sample : split) files.insert(sample.file);
  }
  CHECK(files.size() == 43);
  CHECK(data.train.size() == 38);
}

TEST_CASE("an epoch has each sample once, in an order set by seed and epoch") {
  const Samples samples = numbered_samples(10);
  CHECK(load_epoch(samples, {4}) == std::vector<Labels>{{0, 1, 2, 3}, {4, 5, 6, 7}, {8, 9}});
  const auto order = [&](uint64_t seed, int64_t epoch) {
    return load_epoch(samples, {10, true, {}, seed, epoch}).front();
  };
  CHECK(std::ranges::is_permutation(order(1, 1), labels_of(samples)));
  CHECK(order(1, 1) == order(1, 1));
  CHECK(order(1, 1) != order(1, 2));
  CHECK(order(1, 1) != order(2, 1));
}

TEST_CASE("a single leftover sample joins the last batch") {
  CHECK(load_epoch(numbered_samples(5), {2}) == std::vector<Labels>{{0, 1}, {2, 3, 4}});
  CHECK(load_epoch(numbered_samples(3), {1}).size() == 3);
  CHECK(load_epoch(numbered_samples(1), {32}).size() == 1);
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
