// Seeded properties of the parsers. tests/fuzz/check searches further.
#include <array>

#include "tensor/safetensors.h"
#include "tests/fuzz/parsers.h"
#include "tests/support.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("parsers");

void damage(std::string& bytes, Random& random, bool is_all_structure) {
  const std::array awkward{"-1",   "0", "1e300", "0.5", "4294967296", "9223372036854775807",
                           "null", "[]"};
  // The structure of most long inputs is at their start.
  const int64_t reach = is_all_structure ? INT64_MAX : 400;
  const size_t at =
      random.integer(0, std::min<int64_t>(std::ssize(bytes), random.coin() ? reach : 16));
  const size_t digit = std::min(bytes.size(), bytes.find_first_of("0123456789", at));
  switch (random.integer(0, 5)) {
    case 0: bytes.resize(at); break;
    case 1: bytes.erase(at, random.integer(1, 8)); break;
    case 2: bytes.insert(at, bytes.substr(at, random.integer(1, 40))); break;
    case 3: bytes.replace(digit, 1, awkward[random.integer(0, awkward.size() - 1)]); break;
    case 4: bytes.replace(digit, 1, std::to_string(random.integer(0, 9))); break;
    default: bytes.replace(at, 1, 1, static_cast<char>(random.bits()));
  }
}

TEST_CASE("a damaged input is refused with an Error, or else gives something fit for use") {
  for (const Parser& parser : parsers()) {
    INFO(parser.name);
    const TempFolder folder;
    REQUIRE(parser.accepts(parser.example, folder.path()));
    constexpr uint64_t kSeeds = 1000;
    uint64_t accepted = 0;
    for (uint64_t seed = 0; seed < kSeeds; ++seed) {
      INFO("seed ", seed);
      Random random({seed});
      std::string bytes = parser.example;
      for (int64_t times = random.integer(1, 3); times > 0; --times)
        damage(bytes, random, parser.name == "graph" || parser.name == "onnx");
      CHECK_NOTHROW(accepted += parser.accepts(bytes, folder.path()) ? 1 : 0);
    }
    CHECK(accepted > 0);
    CHECK(accepted < kSeeds / 2);
  }
}

TEST_CASE("any tensors come back from a file as they were, and no shorter file loads") {
  const TempFolder folder;
  for (uint64_t seed = 0; seed < 30; ++seed) {
    Random random({seed});
    TensorFile saved;
    for (int64_t count = random.integer(1, 4); count > 0; --count) {
      Shape shape(random.integer(0, 4));
      for (int64_t& size : shape) size = random.integer(1, 4);
      saved.tensors[fmt::format("\"\u00e9\n{}", random.bits())] = random.normal_tensor(shape);
    }
    save_safetensors(folder / "a", saved);
    const TensorFile loaded = load_safetensors(folder / "a");
    CHECK(loaded.tensors.size() == saved.tensors.size());
    for (const auto& [name, tensor] : saved.tensors) {
      CHECK(loaded.tensors.at(name).shape() == tensor.shape());
      CHECK(loaded.tensors.at(name).to_vector() == tensor.to_vector());
    }
    resize_file(folder / "a", random.integer(1, std::ssize(read_file(folder / "a")) - 1));
    CHECK_FAILS(load_safetensors(folder / "a"), "cut short");
  }
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
