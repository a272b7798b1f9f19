// Textbook kernels, whose counts can be worked out by hand.
#include "kernels/cuda/launch.cuh"
#include "kernels/lab/inspection.h"
#include "tests/command.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("inspect");

using kernels::dim3;
using kernels::launch;
using kernels::shared_memory;
namespace emulator = kernels::emulator;

const doctest::skip needs_hooks(!emulator::is_watching());
const doctest::skip needs_lines(!emulator::is_watching() || !emulator::knows_source_lines());

constexpr int kCopyLine = __LINE__ + 2;
__global__ void strided_copy(const float* in, float* out, int64_t stride) {
  const float value = in[threadIdx.x * stride];
  out[threadIdx.x] = value;
}

constexpr int kTransposeLine = __LINE__ + 6;
template <int kPadding>
__global__ void transpose(const float* in, float* out) {
  auto& tile = shared_memory<float[32][32 + kPadding]>();
  const unsigned x = threadIdx.x;
  const unsigned y = threadIdx.y;
  tile[y][x] = in[y * 64 + blockIdx.x * 32 + x];
  __syncthreads();
  out[(blockIdx.x * 32 + y) * 32 + x] = tile[x][y];
}

kernels::Inspection of_copy(int64_t stride) {
  const Tensor in = Tensor::zeros({64 * stride}, Device::Emu);
  const Tensor out = Tensor::empty({64}, Device::Emu);
  return kernels::inspect(
      [&] { launch(strided_copy, {1, 64}, {}, in.data(), out.data(), stride); });
}

/// Of 32 x 64 values, in two blocks of 32 warps.
kernels::Inspection of_transpose(void (*kernel)(const float*, float*)) {
  const Tensor in = Tensor::zeros({32, 64}, Device::Emu);
  const Tensor out = in.empty_like();
  return kernels::inspect(
      [&] { launch(kernel, {2, dim3(32, 32), sizeof(float[32][33])}, {}, in.data(), out.data()); });
}

Shape counts_of(const emulator::Counts& counts) {
  return {counts.sectors_touched, counts.sectors_needed, counts.shared_accesses,
          counts.bank_conflicts, counts.barriers};
}

Shape at_line(const kernels::Inspection& found, int number) {
  for (const auto& [line, counts] : found.lines) {
    if (line.line == number && line.file.ends_with("tests/inspect_test.cu"))
      return counts_of(counts);
  }
  return {};
}

TEST_CASE("lanes that want the same bytes share them") {
  const emulator::WarpAccess lanes{{0, 0, 4}, {1, 0, 4}, {2, 28, 4}, {3, 128, 4}};
  CHECK(counts_of(emulator::count_global(lanes)) == Shape{2, 1, 0, 0, 0});
  CHECK(counts_of(emulator::count_shared(lanes)) == Shape{0, 0, 1, 1, 0});
}

TEST_CASE("a strided copy touches a sector for every 8 floats that it spans" * needs_hooks) {
  // Each of two warps reads 4 * stride sectors, up to one for each lane, and writes 4.
  for (const auto& [stride, read] : {std::pair(1, 8), {2, 16}, {4, 32}, {8, 64}, {32, 64}})
    CHECK(counts_of(of_copy(stride).totals) == Shape{read + 8, 16, 0, 0, 0});
}

TEST_CASE("a transpose reads a column from one bank, unless its tile is padded" * needs_hooks) {
  // 64 warps each move 4 sectors in and 4 out, and without padding take 31 extra turns.
  CHECK(counts_of(of_transpose(transpose<0>).totals) == Shape{512, 512, 128, 1984, 2});
  CHECK(counts_of(of_transpose(transpose<1>).totals) == Shape{512, 512, 128, 0, 2});
}

TEST_CASE("each count goes to its line" * needs_lines) {
  CHECK(at_line(of_copy(4), kCopyLine) == Shape{32, 8, 0, 0, 0});
  CHECK(at_line(of_copy(4), kCopyLine + 1) == Shape{8, 8, 0, 0, 0});
  const kernels::Inspection found = of_transpose(transpose<0>);
  CHECK(at_line(found, kTransposeLine) == Shape{256, 256, 64, 0, 0});
  CHECK(at_line(found, kTransposeLine + 1) == Shape{0, 0, 0, 0, 2});
  CHECK(at_line(found, kTransposeLine + 2) == Shape{256, 256, 64, 1984, 0});
}

constexpr int kRaceLine = __LINE__ + 2;
__global__ void shift(float* data) {
  const float next = data[(threadIdx.x + 1) % 2];
  data[threadIdx.x] = next;
}

TEST_CASE("a fault names its file, lines, threads and block" * needs_lines) {
  const auto at = [](int line) { return fmt::format("inspect_test.cu:{} ", line); };
  const Tensor data = Tensor::zeros({2}, Device::Emu);
  const std::string race = error_of([&] { launch(shift, {1, 2}, {}, data.data()); });
  for (const std::string& part :
       {at(kRaceLine), at(kRaceLine + 1), std::string("thread (0, 0, 0) of block (0, 0, 0)"),
        std::string("thread (1, 0, 0)")})
    CHECK_CONTAINS(race, part);
  const Tensor out = data.empty_like();
  CHECK_FAILS(launch(strided_copy, {1, 2}, {}, data.data(), out.data(), 2),
              at(kCopyLine) + "reads 4 bytes at offset 8");
}

TEST_CASE("global bytes for each FLOP fall over the first three rungs" * needs_hooks) {
  const TempFolder folder;
  const auto rungs =
      run_fovea(folder, "inspect n=1,h=8,c=32,k=64,r=3 --picture out/warps.svg --json").objects();
  REQUIRE(rungs.size() > 3);
  CHECK(rungs.back()["failed"] == 0);
  const auto named = [&](const char* name) {
    return *std::ranges::find_if(
        rungs, [&](const auto& rung) { return rung.value("variant", "") == name; });
  };
  // A pixel has two warps. In the image, its taps number 22 * 22 over all pixels, and for each
  // tap's 32 channels a warp reads a sector of x and 32 of w. Each of the 128 warps then writes 4.
  CHECK(named("naive")["sectors_touched"] == 2 * 22 * 22 * 32 * 33 + 128 * 4);
  CHECK(named("naive")["flops"] == 2 * 64 * 64 * 32 * 9);
  CHECK(named("shared_tiles")["global_bytes"] < named("naive")["global_bytes"]);
  CHECK(named("register_tiles")["global_bytes"] < named("shared_tiles")["global_bytes"]);
  CHECK_CONTAINS(read_file(folder / "out/warps.svg"), "sectors touched: 32, needed: 4");
}

TEST_CASE("it takes any op, and says what it cannot do" * needs_hooks) {
  const TempFolder folder;
  for (const char* op : {"softmax", "batchnorm_forward", "matmul", "optimizer"})
    CHECK(run_fovea(folder, std::string("inspect --json --op ") + op)
              .objects()
              .front()["sectors_touched"] > 0);
  CHECK_CONTAINS(run_fovea(folder, "inspect --variant absent").err, "no CUDA variant 'absent'");
  CHECK_CONTAINS(run_fovea(folder, "inspect --emu-fast").err, "--emu-fast");
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
