#include "tests/support.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>

#include "tensor/error.h"

namespace fovea::test {

std::vector<Device> devices() {
  if (const char* name = std::getenv("FOVEA_TEST_DEVICE")) return {find_device(name)};
  std::vector<Device> present{Device::Cpu, Device::Emu};
  if (device_status(Device::Cuda).available) present.push_back(Device::Cuda);
  return present;
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

bool near(const Tensor& actual, const std::vector<double>& expected, double tolerance) {
  return std::ranges::equal(actual.to_vector<double>(), expected,
                            [&](double a, double b) { return std::abs(a - b) <= tolerance; });
}

TempFolder::TempFolder() {
  std::string name = std::filesystem::temp_directory_path() / "fovea-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) fail("cannot create {}", name);
  path_ = name;
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  remove_all(path_, ignored);
}

Path TempFolder::operator/(const Path& name) const {
  create_directories((path_ / name).parent_path());
  return path_ / name;
}

Image striped_image(int label, int64_t side, Random& random) {
  Image image(side, side, 3);
  for (int64_t row = 0; row < side; ++row) {
    for (int64_t column = 0; column < side; ++column) {
      const bool is_bright = label < 2 && (label == 0 ? row : column) / 2 % 2 == 0;
      for (int c = 0; c < 3; ++c) {
        image.at(row, column)[c] = random.integer(0, 100) + (is_bright ? 150 : 0);
      }
    }
  }
  return image;
}

void write_striped_classes(const Path& folder, int count, int64_t side, uint64_t seed) {
  constexpr std::array kNames{"across", "down", "plain"};
  Random random({seed});
  for (int label = 0; label < 3; ++label) {
    create_directories(folder / kNames[label]);
    for (int i = 0; i < count; ++i) {
      save_image(folder / kNames[label] / fmt::format("{}.png", i),
                 striped_image(label, side, random));
    }
  }
}

}  // namespace fovea::test
