// Files that are too large, and memory that runs out or must not grow.
#include <sys/stat.h>

#include "data/loading/crops.h"
#include "tensor/safetensors.h"
#include "tensor/support/host.h"
#include "tests/command.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("limits");

#ifdef FOVEA_SANITIZE
constexpr bool kIsSanitized = true;  // It reserves terabytes, and holds on to what is freed.
#else
constexpr bool kIsSanitized = false;
#endif

constexpr const char* kTime = "/usr/bin/time";

doctest::skip unless_measurable() { return {kIsSanitized || !exists(Path(kTime))}; }

double peak_megabytes(const TempFolder& folder, const std::string& command,
                      const std::string& environment = "") {
  run_fovea(folder, command + " --json --device cpu --threads 2",
            fmt::format("{} {} -o peak -f %M", environment, kTime))
      .result();
  return std::stod(read_file(folder / "peak")) / 1000;
}

TEST_CASE("weights and other files past the limits are refused") {
  const TempFolder folder;
  const Path file = folder / "a";
  const auto write = [&](uint64_t length, const std::string& header) {
    write_file(file, {{reinterpret_cast<const char*>(&length), sizeof(length)}, header});
    resize_file(file, sizeof(length) + length);
  };
  const auto with_shape = [&](const std::string& shape) {
    const std::string header =
        R"({"a":{"dtype":"F32","data_offsets":[0,4],"shape":)" + shape + "}}";
    write(header.size(), header);
    load_safetensors(file);
  };
  CHECK_FAILS(with_shape("[1048576,1048577]"), "the limit is 2^40 values");
  CHECK_FAILS(with_shape("[1.5]"), "not a whole number");
  CHECK_FAILS(with_shape("[1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1]"), "at most 16 numbers");
  CHECK_FAILS(with_shape(std::string(1'000'000, '[')), "a million lists and objects");
  write(32'000'008, "{}");
  CHECK_FAILS(load_safetensors(file), "its header is over the limit of 32 MB");
  resize_file(file, 2'000'000'001);
  CHECK_FAILS(load_image(file), "over the limit of 2000 MB");
  mkfifo((folder / "pipe.jpg").c_str(), 0600);
  CHECK_FAILS(load_image(folder / "pipe.jpg"), "it is a pipe");
}

TEST_CASE("available memory is the least that the machine and the control groups leave") {
  const TempFolder root;
  write_file(root / "proc/meminfo", {"MemTotal: 90 kB\nMemAvailable: 30 kB\nSwapFree: 2 kB\n"});
  write_file(root / "proc/self/cgroup", {"0::/job/step\n"});
  write_file(root / "sys/fs/cgroup/job/step/memory.max", {"max\n"});
  CHECK(available_memory(root.path()) == 32 * 1024);
  write_file(root / "sys/fs/cgroup/job/memory.max", {"9000\n"});
  write_file(root / "sys/fs/cgroup/job/memory.stat", {"anon 1000\nfile 7000\n"});
  CHECK(available_memory(root.path()) == 8000);

  write_file(root / "proc/self/cgroup", {"4:memory:/unseen\n"});
  write_file(root / "sys/fs/cgroup/memory/memory.limit_in_bytes", {"5000\n"});
  write_file(root / "sys/fs/cgroup/memory/memory.stat", {"rss 1\ntotal_rss 500\n"});
  CHECK(available_memory(root.path()) == 4500);
}

TEST_CASE("more than a device has is refused before it is touched") {
  for (const Device device : devices())
    CHECK_FAILS(Tensor::empty({int64_t{1} << 40}, device), "lower the batch, image or tile size");
  CHECK_THROWS_AS(require_memory(int64_t{1} << 50), std::bad_alloc);
}

TEST_CASE("running out of memory gives one line that says what to lower" *
          doctest::skip(kIsSanitized)) {
  const TempFolder folder;
  write_striped_classes(folder / "data", 8, 8, 1);
  for (const std::string options : {"--image-size 900", "--image-size 8000", "--threads 1000"}) {
    const Outcome outcome =
        run_fovea(folder, "train --data data --steps 1 --device cpu " + options,
                  "FOVEA_IMAGE_CACHE_MB=2000 prlimit --as=1500000000 --stack=8000000");
    INFO(options, outcome.err);
    CHECK(outcome.status == 1);
    CHECK(std::ranges::count(outcome.err, '\n') == 1);
    CHECK_CONTAINS(outcome.err, ": lower ");
  }
}

TEST_CASE("ten times the images stay within the cache's budget" * unless_measurable()) {
  const TempFolder folder;
  write_striped_classes(folder / "100", 100, 8, 1);
  for (int copy = 0; copy < 10; ++copy) {
    for (const char* name : {"across", "down", "plain"})
      create_directory_symlink(folder / "100" / name,
                               folder / fmt::format("1000/{}/{}", name, copy));
  }
  const auto peak = [&](const std::string& data, int cache) {
    return peak_megabytes(
        folder, "train --model dog-cnn --image-size 128 --epochs 1 --batch 8 --data " + data,
        fmt::format("FOVEA_IMAGE_CACHE_MB={}", cache));
  };
  const double few = peak("100", 10);
  CHECK(peak("1000", 10) < few + 15);
  CHECK(peak("1000", 200) > few + 100);  // Fitted, they take 147 MB.
}

TEST_CASE("memory does not grow in 5,000 steps" * unless_measurable()) {
  const TempFolder folder;
  write_striped_classes(folder / "data", 100, 16, 1);
  const std::string command = "train --model dog-cnn --data data --batch 4 --augment flip --steps ";
  CHECK(peak_megabytes(folder, command + "5000") < peak_megabytes(folder, command + "500") + 3);
}

TEST_CASE(
    "large photos stay for several batches of crops, which still depend only on their number") {
  Samples photos;
  for (uint8_t shade = 0; shade < 8; ++shade) {
    const auto photo = std::make_shared<Image>(1100, 1100, 3);
    std::ranges::fill(photo->pixels, shade);
    photos.push_back({.image = photo});
  }
  const auto shades = [&](int64_t first) {
    CropLoader loader(photos, {.side = 16, .batch_size = 2}, first);
    Floats seen;
    for (int64_t batch = first; batch < 30; ++batch) seen.push_back(loader.next()[1].values()[0]);
    return seen;
  };
  const Floats all = shades(0);
  for (size_t i = 0; i < all.size(); ++i) CHECK(all[i] == all[i / 3 * 3]);
  CHECK(std::ranges::min(all) < std::ranges::max(all));
  CHECK(shades(4) == Floats(all.begin() + 4, all.end()));
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
