// CIFAR-10's binary files: records of one label byte and the red, green and blue planes.
#include <iterator>
#include <sstream>

#include "data/sets/formats.h"
#include "data/support/text.h"
#include "tensor/error.h"

namespace fovea {
namespace {

constexpr int64_t kSide = 32;
constexpr int64_t kPlaneBytes = kSide * kSide;
constexpr int64_t kRecordBytes = 1 + 3 * kPlaneBytes;
constexpr int kTrainingFiles = 5;
constexpr size_t kOfficialRecords = 10'000;

void read_records(const Path& path, int64_t classes, Samples& samples) {
  const std::string file = read_file(path);
  if (file.empty() || file.size() % kRecordBytes != 0) {
    fail("cannot read {}: {} bytes are not whole CIFAR-10 records of {}", path.string(),
         file.size(), kRecordBytes);
  }
  for (size_t start = 0; start < file.size(); start += kRecordBytes) {
    const auto* record = reinterpret_cast<const uint8_t*>(&file[start]);
    if (record[0] >= classes) {
      fail("cannot read {}: record {} has label {}, but there are {} classes", path.string(),
           start / kRecordBytes + 1, record[0], classes);
    }
    auto image = std::make_shared<Image>(kSide, kSide, 3);
    for (int64_t i = 0; i < 3 * kPlaneBytes; ++i) {
      image->pixels[i] = record[1 + i % 3 * kPlaneBytes + i / 3];
    }
    samples.push_back({record[0], {}, std::move(image)});
  }
}

std::vector<std::string> class_names(const Path& list) {
  if (!exists(list)) {
    return {"airplane", "automobile", "bird",  "cat",  "deer",
            "dog",      "frog",       "horse", "ship", "truck"};
  }
  std::istringstream text(read_file(list, /*most_megabytes=*/1));
  if (!is_utf8(text.str())) fail("cannot read {}: it is not UTF-8", list.string());
  return {std::istream_iterator<std::string>(text), {}};
}

Path training_file(const Path& folder, int number) {
  return folder / fmt::format("data_batch_{}.bin", number);
}

bool has_training_files(const Path& folder) {
  for (int number = 1; number <= kTrainingFiles; ++number) {
    if (exists(training_file(folder, number))) return true;
  }
  return false;
}

}  // namespace

bool is_cifar_folder(const Path& folder) {
  return has_training_files(folder) || exists(folder / "test_batch.bin");
}

Dataset read_cifar_folder(const Path& folder) {
  Dataset data{class_names(folder / "batches.meta.txt")};
  const int64_t classes = std::ssize(data.classes);
  Path missing;
  size_t files = 0;
  for (int number = 1; number <= kTrainingFiles; ++number) {
    const Path file = training_file(folder, number);
    if (exists(file)) {
      read_records(file, classes, data.train);
      files += 1;
    } else if (missing.empty()) {
      missing = file;
    }
  }
  // Other data in this format may have fewer files, but the official ones belong together.
  if (!missing.empty() && files > 0 && data.train.size() == files * kOfficialRecords)
    fail("{} is missing, so this is only part of CIFAR-10", missing.string());
  if (exists(folder / "test_batch.bin"))
    read_records(folder / "test_batch.bin", classes, data.test);
  return data;
}

}  // namespace fovea
