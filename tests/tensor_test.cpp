#include "tensor/memory/allocator.h"
#include "tensor/safetensors.h"
#include "tests/support.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("tensor");

std::string safetensors_bytes(const std::string& header, const std::string& data) {
  const uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof(length)) + header + data;
}

TEST_CASE("views share memory and a version, and clones do not") {
  const Tensor whole = Tensor::from<float>({1, 2, 3, 4, 5, 6}, {3, 2});
  const Tensor copy = whole.clone();
  const int64_t version = whole.version();
  whole.rows(1, 2).reshape({-1}).mutable_values()[0] = 9;
  CHECK(whole.to_vector() == Floats{1, 2, 9, 4, 5, 6});
  CHECK(whole.version() > version);
  CHECK(copy.to_vector() == Floats{1, 2, 3, 4, 5, 6});
}

TEST_CASE("values survive a trip through each device and type") {
  for (const Device device : devices()) {
    const Tensor there = Tensor::from<float>({1, -2, 3}, {3}).to(device).clone();
    CHECK(there.device() == device);
    CHECK(there.to(DType::I64).rows(1, 2).to_vector<int64_t>() == std::vector<int64_t>{-2, 3});
  }
}

TEST_CASE("misuse of a tensor names the values") {
  const Tensor tensor = Tensor::zeros({2, 3});
  CHECK_FAILS(tensor.reshape({4, -1}), "[2, 3] does not fit [4, -1]");
  CHECK_FAILS(tensor.dim(2), "[2, 3] has no axis 2");
  CHECK_FAILS(tensor.rows(1, 2), "no rows 1 to 2");
  CHECK_FAILS(tensor.item(), "not a single value");
  CHECK_FAILS(tensor.data<int32_t>(), "expected a tensor of I32, but got F32");
  CHECK_FAILS(tensor.to(Device::Emu).values(), "host cannot read a tensor on emu");
  CHECK_FAILS(Tensor::empty({2, 0}), "size below 1");
  CHECK_FAILS(Tensor::empty({1 << 30, 1 << 30}), "too large");
  CHECK_FAILS(Tensor::from<float>({1, 2}, {3}), "2 values do not fill");
  CHECK_FAILS(Tensor::empty({int64_t{1} << 40}, Device::Emu), "lower the batch");
}

TEST_CASE("a freed block serves the next tensor of its size") {
  for (const Device device : devices()) {
    const std::byte* first = Tensor::empty({12'345}, device).raw_data();
    const int64_t allocations = allocator(device).stats().system_allocations;
    CHECK(Tensor::empty({12'345}, device).raw_data() == first);
    CHECK(allocator(device).stats().system_allocations == allocations);
  }
}

TEST_CASE("random streams depend on every key and on their order") {
  CHECK(Random({1, 2}).bits() == Random({1, 2}).bits());
  CHECK(Random({1, 2}).bits() != Random({2, 1}).bits());
  CHECK(Random({0}).bits() != Random({0, 0}).bits());
  double sum = 0;
  double squares = 0;
  for (const double value : Random({3}).normal_tensor({40'000}).to_vector<double>()) {
    sum += value;
    squares += value * value;
  }
  CHECK(std::abs(sum / 40'000) < 0.02);
  CHECK(std::abs(squares / 40'000 - 1) < 0.03);
}

TEST_CASE("safetensors round trip") {
  const TempFolder folder;
  save_safetensors(folder / "a", {{{"weight", Tensor::from<float>({1, 2, 3}, {1, 3})},
                                   {"count", Tensor::from<int64_t>({7}, {})}},
                                  {{"note", "hello"}}});
  const TensorFile file = load_safetensors(folder / "a");
  CHECK(file.metadata.at("note") == "hello");
  CHECK(file.tensors.at("weight").shape() == Shape{1, 3});
  CHECK(file.tensors.at("weight").to_vector() == Floats{1, 2, 3});
  CHECK(file.tensors.at("count").dtype() == DType::I64);
  CHECK(file.tensors.at("count").item() == 7);
}

TEST_CASE("safetensors written byte by byte from the format's description") {
  const TempFolder folder;
  write_file(folder / "a",
             {safetensors_bytes(R"({"x":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}})",
                                std::string("\0\0\xC0\x3F", 4))});
  CHECK(load_safetensors(folder / "a").tensors.at("x").item() == 1.5);
}

TEST_CASE("broken safetensors are refused with the path and the cause") {
  const TempFolder folder;
  const auto refusal = [&](const std::string& bytes) {
    write_file(folder / "bad", {bytes});
    const std::string message = error_of([&] { load_safetensors(folder / "bad"); });
    CHECK_CONTAINS(message, (folder / "bad").string());
    return message;
  };
  const auto entry = [](const std::string& fields) {
    return safetensors_bytes("{\"x\":{" + fields + "}}", "1234");
  };
  CHECK_CONTAINS(refusal(""), "it is empty");
  CHECK_CONTAINS(refusal("plain text, and quite a lot of it"), "not a safetensors file");
  CHECK_CONTAINS(refusal(safetensors_bytes("[1]", "")), "not a JSON object");
  CHECK_CONTAINS(refusal(entry(R"("dtype":"F32")")), "malformed");
  CHECK_CONTAINS(refusal(entry(R"("dtype":"F32","shape":[2],"data_offsets":[0,4])")),
                 "do not match");
  CHECK_CONTAINS(
      refusal(entry(R"("dtype":"F32","shape":[10000000000],"data_offsets":[0,40000000000])")),
      "cut short");
  CHECK_FAILS(load_safetensors(folder / "absent"), "No such file");
}

TEST_CASE("a failed write leaves nothing behind") {
  const TempFolder folder;
  write_file(folder / "taken/file", {"old"});
  CHECK_FAILS(write_file(folder / "taken", {"new"}), "cannot write");
  CHECK(read_file(folder / "taken/file") == "old");
  CHECK(std::distance(std::filesystem::directory_iterator(folder.path()), {}) == 1);
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
