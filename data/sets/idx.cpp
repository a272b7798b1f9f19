// The IDX format: two zero bytes, a type, a rank, big-endian 32-bit sizes, and then the values.
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "data/sets/formats.h"
#include "tensor/error.h"
#include "tensor/support/host.h"

namespace fovea {
namespace {

/// zlib reads a plain file as it reads a gzipped one.
class IdxFile {
 public:
  IdxFile(const Path& path, int rank) : path_(path), file_(gzopen(path.c_str(), "rb"), gzclose) {
    if (!file_) fail("cannot read {}: {}", path.string(), std::strerror(errno));
    constexpr int64_t kUnsignedBytes = 0x0800;
    if (read_number() != kUnsignedBytes + rank) {
      fail("cannot read {}: it is not an IDX file of bytes with {} axes", path.string(), rank);
    }
    for (int axis = 0; axis < rank; ++axis) sizes.push_back(read_number());
  }

  void read(uint8_t* to, size_t count) {
    if (gzfread(to, 1, count, file_.get()) != count) fail_damaged();
  }

  /// Reading past the values is also what makes zlib verify its checksum.
  void expect_end() {
    int status = Z_OK;
    const int next = gzgetc(file_.get());
    gzerror(file_.get(), &status);
    if (next != -1 || status != Z_OK) fail_damaged();
  }

  std::vector<int64_t> sizes;

 private:
  int64_t read_number() {
    std::array<uint8_t, 4> bytes{};
    read(bytes.data(), bytes.size());
    return int64_t{bytes[0]} << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
  }

  [[noreturn]] void fail_damaged() const {
    fail("cannot read {}: it is cut short or damaged", path_.string());
  }

  Path path_;
  std::unique_ptr<gzFile_s, decltype(&gzclose)> file_;
};

Samples read_pair(const Path& image_path, const Path& label_path) {
  IdxFile images(image_path, 3);
  IdxFile labels(label_path, 1);
  const int64_t height = images.sizes[1];
  const int64_t width = images.sizes[2];
  constexpr int64_t kLargestSide = 8192;
  if (std::min(height, width) < 1 || std::max(height, width) > kLargestSide) {
    fail("cannot read {}: its images claim to be {}x{}", image_path.string(), width, height);
  }
  if (images.sizes[0] != labels.sizes[0]) {
    fail("{} has {} images, but {} has {} labels", image_path.string(), images.sizes[0],
         label_path.string(), labels.sizes[0]);
  }
  // A small gzipped file can hold a great deal.
  constexpr int64_t kBytesBesidePixels = 256;
  if (images.sizes[0] * (height * width + kBytesBesidePixels) > available_memory()) {
    fail("cannot read {}: it is damaged, or its {} images of {}x{} are more than memory holds",
         image_path.string(), images.sizes[0], width, height);
  }
  Samples samples;
  for (int64_t i = 0; i < images.sizes[0]; ++i) {
    auto image = std::make_shared<Image>(height, width, 1);
    uint8_t label = 0;
    images.read(image->pixels.data(), image->pixels.size());
    labels.read(&label, 1);
    samples.push_back({label, {}, std::move(image)});
  }
  images.expect_end();
  labels.expect_end();
  return samples;
}

/// The file for a split and a kind, or an empty path. Copies of MNIST write "-idx" or ".idx".
Path find_file(const Path& folder, std::string_view split, std::string_view kind) {
  for (const char* separator : {"-", "."}) {
    for (const char* suffix : {"", ".gz"}) {
      Path file = folder / fmt::format("{}-{}{}idx{}-ubyte{}", split, kind, separator,
                                       kind == "images" ? 3 : 1, suffix);
      if (is_regular_file(file)) return file;
    }
  }
  return {};
}

Samples read_split(const Path& folder, std::string_view split) {
  const Path images = find_file(folder, split, "images");
  const Path labels = find_file(folder, split, "labels");
  if (images.empty() && labels.empty()) return {};
  if (labels.empty()) fail("{} has no {}-labels-idx1-ubyte beside it", images.string(), split);
  if (images.empty()) fail("{} has no {}-images-idx3-ubyte beside it", labels.string(), split);
  return read_pair(images, labels);
}

}  // namespace

bool is_idx_folder(const Path& folder) {
  return std::ranges::any_of(std::array{"train", "t10k", "test"}, [&](const char* split) {
    return !find_file(folder, split, "images").empty();
  });
}

Dataset read_idx_folder(const Path& folder) {
  Dataset data{.classes_are_named = false,
               .train = read_split(folder, "train"),
               .test = read_split(folder, "t10k")};
  if (data.test.empty()) data.test = read_split(folder, "test");
  for (const Samples* split : {&data.train, &data.test}) {
    for (const Sample& sample : *split) {
      while (std::ssize(data.classes) <= sample.label) {
        data.classes.push_back(std::to_string(data.classes.size()));
      }
    }
  }
  return data;
}

}  // namespace fovea
