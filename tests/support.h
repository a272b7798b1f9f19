#pragma once

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include "data/image.h"
#include "tensor/random.h"

namespace fovea::test {

using Floats = std::vector<float>;

/// Every device that is present, or only the one that FOVEA_TEST_DEVICE names.
std::vector<Device> devices();

/// The message of the Error that `action` throws, or "no error".
std::string error_of(const std::function<void()>& action);

inline bool contains(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

#define CHECK_CONTAINS(text, part)                              \
  do {                                                          \
    const std::string& whole = text;                            \
    CHECK_MESSAGE(::fovea::test::contains(whole, part), whole); \
  } while (false)

#define CHECK_FAILS(statement, part) \
  CHECK_CONTAINS(::fovea::test::error_of([&] { statement; }), part)

/// Equal in length, and each within `tolerance`. NaN is near nothing.
bool near(const Tensor& actual, const std::vector<double>& expected, double tolerance = 1e-6);

/// A new folder that is removed with the object.
class TempFolder {
 public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  const Path& path() const { return path_; }
  /// A path inside, whose parent folders exist.
  Path operator/(const Path& name) const;

 private:
  Path path_;
};

/// Noise with stripes across (label 0), stripes down (1), or neither.
Image striped_image(int label, int64_t side, Random& random);

/// Writes FOLDER/across, FOLDER/down and FOLDER/plain, with `count` PNG files in each.
void write_striped_classes(const Path& folder, int count, int64_t side, uint64_t seed);

}  // namespace fovea::test
