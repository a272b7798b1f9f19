#include <cmath>

#include <algorithm>

#include "kernels/conv/conv.h"
#include "kernels/emulator/traffic_counts.h"
#include "kernels/example.h"
#include "kernels/runtime/doctor.h"
#include "tensor/support/half.h"
#include "tests/cards.h"
#include "tests/support.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("tensor_cores");

using kernels::ConvProblem;
using kernels::Example;
namespace emulator = kernels::emulator;

constexpr std::array kNarrow{Precision::Tf32, Precision::Bf16, Precision::Fp16};

std::vector<Device> gpus() {
  std::vector<Device> all = devices();
  std::erase(all, Device::Cpu);
  return all;
}

bool uses_tensor_cores(std::string_view variant) {
  return variant == "mma" || variant.starts_with("pipelined") || variant.starts_with("few_") ||
         variant == "wgmma" || variant == "persistent" || variant.starts_with("tma");
}

bool is_a_hopper_rung(std::string_view variant) {
  return variant == "wgmma" || variant == "tma" || variant == "persistent";
}

/// Each result must be the exact one, rounded once. Returns how many variants served the call.
template <class Op>
int check_exactly(Op call, Device device, bool (*is_wanted)(std::string_view) = uses_tensor_cores) {
  kernels::store_in(call.problem.storage(), call.operands().activations);
  int served = 0;
  for (kernels::Variant<Op> variant : kernels::table<Op>()) {
    if (variant.device != device || !is_wanted(variant.name) || !can_serve(variant, call)) continue;
    INFO(std::string(Op::kName), " ", std::string(variant.name), " ", call.key());
    variant.tolerance = 0;
    CHECK(check_variant(variant, call).failure == "");
    served += 1;
  }
  return served;
}

struct Passes {
  explicit Passes(const std::string& shape) : p(ConvProblem::parse(shape)) {}

  Tensor integers(const Shape& shape) {
    return random.uniform_tensor(shape, -4, 4).to(DType::I32).to(DType::F32);
  }

  Random random{1};
  ConvProblem p;
  Tensor x = integers(p.x().shape());
  Tensor w = integers(p.w().shape());
  Tensor y = integers(p.y().shape());
  kernels::ConvForward forward{
      p, Activation::relu(), x, w, integers({p.out_channels}), Example::blank(y.shape()), y};
  kernels::ConvDataGradient data_gradient{p, y, w, {Example::blank(x.shape())}};
  kernels::ConvWeightGradient weight_gradient{p, x, y, {Example::blank(w.shape())}};
};

TEST_CASE("every variant is exact on small integers, on each card and in each precision") {
  for (const Device device : gpus()) {
    for (const std::string card : {"sm_75", "sm_80", "sm_86"}) {
      if (device == Device::Cuda && card != "sm_80") continue;
      for (const Precision precision : kNarrow) {
        const Imitating imitating(card, precision, /*watch=*/false);
        if (!has_precision(device, precision)) continue;
        INFO(card);
        // Past one tile each way, with more stages than the ring; a strided stem; three outputs;
        // and whole chunks of channels, with an interior tile and with a stride.
        for (const char* shape :
             {"n=2,h=9,w=8,c=72,k=130,r=2,s=1,pad=0", "n=3,h=13,c=16,k=9,r=3,stride=2",
              "n=1,h=12,c=3,k=10,r=7,stride=2", "n=1,h=5,w=9,c=8,k=3,r=9",
              "n=2,h=9,w=8,c=136,k=136,r=1", "n=2,h=9,c=24,k=40,r=3,stride=2"}) {
          const Passes passes(shape);
          CHECK(check_exactly(passes.forward, device) >= 4);
          CHECK(check_exactly(passes.data_gradient, device) >= 4);
          CHECK(check_exactly(passes.weight_gradient, device) >= 4);
        }
      }
    }
  }
}

TEST_CASE("Hopper's rungs are exact on small integers") {
  for (const Device device : gpus()) {
    for (const Precision precision : kNarrow) {
      const Imitating imitating("sm_90", precision, /*watch=*/false);
      if (kernels::card_of(device).hardware_architecture != 90) continue;
      // Past one tile each way, with more stages than the ring; then windows that differ down and
      // across, with strides that leave a class no taps.
      for (const char* shape : {"n=2,h=9,w=8,c=192,k=192,r=1", "n=3,h=5,w=9,c=64,k=64,r=3",
                                "n=2,h=9,w=12,c=64,k=128,r=3,s=2,stride=2x3,pad=0x1",
                                "n=1,h=7,w=6,c=64,k=64,r=2,s=3,dilation=3x1,pad=4x2",
                                "n=2,h=7,c=128,k=64,r=1,stride=2"}) {
        const Passes passes(shape);
        const bool is_tf32 = precision == Precision::Tf32;
        CHECK(check_exactly(passes.forward, device) == (is_tf32 ? 11 : 13));
        CHECK(check_exactly(passes.data_gradient, device) == (is_tf32 ? 11 : 13));
        CHECK(check_exactly(passes.weight_gradient, device) == (is_tf32 ? 11 : 13));
      }
    }
  }
}

/// The distinct convolutions of ResNet-50 and VGG-19 after the first, whose input has three
/// channels.
std::vector<std::string> real_layers(int64_t side) {
  std::vector<std::string> shapes;
  const auto add = [&](int64_t h, int64_t c, int64_t k, int window, int stride = 1) {
    const auto shape = fmt::format("n=1,h={},c={},k={},r={},stride={}", h, c, k, window, stride);
    if (std::ranges::count(shapes, shape) == 0) shapes.push_back(shape);
  };
  for (int64_t width = 64; width <= 512; width *= 2) {
    const int stride = width == 64 ? 1 : 2;
    const int64_t inputs = width == 64 ? 64 : 2 * width;
    const int64_t h = side * 16 / width;
    add(h * stride, inputs, width, 1);
    add(h * stride, width, width, 3, stride);
    add(h * stride, inputs, 4 * width, 1, stride);
    add(h, width, 4 * width, 1);
    add(h, 4 * width, width, 1);
    add(h, width, width, 3);
    add(4 * h, std::max<int64_t>(64, width / 2), width, 3);  // These are VGG's.
    add(4 * h, width, width, 3);
  }
  add(side / 16, 512, 512, 3);
  return shapes;
}

// It takes minutes in the emulator. Run it with `fovea_tests -ns -tc='*real layers of*'`.
TEST_CASE("Hopper's rungs are exact on the real layers of ResNet-50 and VGG-19" * doctest::skip()) {
  const Imitating imitating("sm_90", Precision::Bf16, /*watch=*/false);
  for (const std::string& shape : real_layers(224)) {
    const Passes passes(shape);
    CHECK(check_exactly(passes.forward, Device::Emu, is_a_hopper_rung) == 3);
    CHECK(check_exactly(passes.data_gradient, Device::Emu, is_a_hopper_rung) == 3);
    CHECK(check_exactly(passes.weight_gradient, Device::Emu, is_a_hopper_rung) == 3);
  }
}

TEST_CASE("Hopper's rungs match the reference on the later cards, with every access watched") {
  const Imitating imitating("sm_90");
  for (const kernels::VariantEntry& variant : kernels::list_variants(Device::Emu)) {
    const bool has_tf32 = variant.id.variant.starts_with("tma");
    if (variant.id.variant != "wgmma" && variant.id.variant != "persistent" && !has_tf32) continue;
    const kernels::Diagnosis diagnosis = kernels::diagnose(variant, kernels::kQuickExamples);
    INFO(variant.id.op, " ", variant.id.variant);
    CHECK(diagnosis.failure == "");
    CHECK(diagnosis.storage_types.contains(DType::BF16));
    CHECK(diagnosis.storage_types.contains(DType::F16));
    CHECK(diagnosis.storage_types.contains(DType::F32) == has_tf32);
  }
}

TEST_CASE("the persistent rung is exact where each consumer takes several tiles") {
  const Imitating imitating("sm_90", Precision::Bf16);
  emulator::settings().card.multiprocessors = 1;
  const auto check = [](auto call) {
    kernels::store_in(call.problem.storage(), call.operands().activations);
    auto variant = *std::ranges::find_if(kernels::table<decltype(call)>(), [](const auto& row) {
      return row.device == Device::Emu && std::string_view(row.name) == "persistent";
    });
    variant.tolerance = 0;
    CHECK(check_variant(variant, call).failure == "");
  };
  // Five tiles of nine stages, which wrap the ring unevenly; and seven of one stage or none.
  for (const char* shape : {"n=4,h=12,c=64,k=64,r=3", "n=2,h=40,c=64,k=64,r=1,stride=2"}) {
    const Passes passes(shape);
    check(passes.forward);
    check(passes.data_gradient);
    check(passes.weight_gradient);
  }
}

TEST_CASE("TMA rounds floats to the nearest tf32 with ties to even, and NaN survives") {
  const Imitating imitating("sm_90", Precision::Tf32);
  const Floats values{1 + 0x1p-11F, 1 + 0x3p-11F, 1 + 0x3p-12F, -1 - 0x1p-12F, NAN};
  Tensor x = Tensor::zeros({1, 1, 5, 32});
  for (size_t i = 0; i < values.size(); ++i) x.mutable_values()[32 * i] = values[i];
  const Tensor w = Tensor::full({32, 1, 1, 32}, 1);
  for (const Device device : gpus()) {
    if (kernels::card_of(device).hardware_architecture != 90) continue;
    const Tensor y = Tensor::empty(x.shape(), device);
    kernels::run(kernels::ConvForward{
        ConvProblem::from(x.shape(), w.shape(), {}), {}, x.to(device), w.to(device), {}, y});
    const Floats results = y.to_vector();
    INFO(to_string(device));
    CHECK(results[0] == 1);
    CHECK(results[32] == 1 + 0x1p-9F);
    CHECK(results[64] == 1 + 0x1p-10F);
    CHECK(results[96] == -1);
    CHECK(std::isnan(results[128]));
  }
}

// The kernels suite does this for sm_75.
TEST_CASE("every variant matches the reference on the later cards, in each storage type") {
  for (const auto& [card, examples] :
       {std::pair("sm_80", 40), {"sm_86", kernels::kQuickExamples}}) {
    const Imitating imitating(card);
    for (const kernels::VariantEntry& variant : kernels::list_variants(Device::Emu)) {
      if (!variant.is_available()) continue;
      const bool is_tile = uses_tensor_cores(variant.id.variant) && variant.rung == 0;
      if (examples < 40 && !uses_tensor_cores(variant.id.variant)) continue;
      const int share = variant.id.variant.starts_with("few_") ? 2 : 1;  // Most are not for them.
      const kernels::Diagnosis diagnosis =
          kernels::diagnose(variant, is_tile ? kernels::kQuickExamples : share * examples);
      INFO(std::string(card), " ", variant.id.op, " ", variant.id.variant);
      CHECK(diagnosis.failure == "");
      CHECK(diagnosis.examples > 0);
      if (examples == 40)
        CHECK(diagnosis.storage_types == std::set{DType::F32, DType::BF16, DType::F16});
    }
  }
}

TEST_CASE("a class of a stride that has rows of taps but no columns reads nothing") {
  for (const Precision precision : kNarrow) {
    const Imitating imitating(precision == Precision::Fp16 ? "sm_75" : "sm_80", precision);
    for (const char* shape :
         {"n=2,h=8,c=16,k=3,r=3,stride=2,pad=3,dilation=2", "n=2,h=8,c=16,k=3,r=2,stride=3,pad=2",
          "n=1,h=5,c=8,k=8,r=2,stride=3"})
      CHECK(check_exactly(Passes(shape).data_gradient, Device::Emu) >= 4);
  }
}

TEST_CASE("factors are rounded to the nearest, and NaN survives") {
  for (const Device device : gpus()) {
    for (const Precision precision : kNarrow) {
      const Imitating imitating("sm_80", precision);
      if (!has_precision(device, precision)) continue;
      Tensor x = Random({1}).normal_tensor({1, 1, 64, 1});
      x.mutable_values()[0] = NAN;
      const Tensor y = Tensor::empty(x.shape(), device);
      kernels::run(kernels::ConvForward{ConvProblem::from(x.shape(), {1, 1, 1, 1}, {}),
                                        {},
                                        x.to(device),
                                        Tensor::full({1, 1, 1, 1}, 1, device),
                                        {},
                                        y});
      for (float& value : x.mutable_values()) value = round_to(precision, value);
      CHECK(kernels::relative_error(y, x) == 0);
    }
  }
  CHECK(round_to(Precision::Bf16, 1 + 0x1p-8F) == 1);
  CHECK(round_to(Precision::Bf16, 1 + 0x3p-8F) == 1 + 0x1p-6F);
  CHECK(round_to(Precision::Fp16, 1 + 0x1p-11F) == 1);
  CHECK(round_to(Precision::Tf32, 1 + 0x1p-11F) == 1 + 0x1p-10F);
  CHECK(round_to(Precision::Fp16, 65519) == 65504);
  CHECK(round_to(Precision::Fp16, -65520) == -INFINITY);
  CHECK(round_to(Precision::Fp16, 0x1p-25F) == 0);
  int changed = 0;
  for (uint16_t bits = 0; bits <= 0x7C00; ++bits)
    changed += to_fp16(from_fp16(bits)) != bits ? 1 : 0;
  CHECK(changed == 0);
}

TEST_CASE("the epilogue's statistics keep their digits when the mean is large") {
  for (const auto& [precision, mean] :
       {std::pair(Precision::Tf32, 100'000), {Precision::Bf16, 100'000}, {Precision::Fp16, 2000}}) {
    const Imitating imitating("sm_80", precision);
    const Passes passes("n=2,h=9,c=8,k=10,r=1");
    kernels::ConvForward call = passes.forward;
    call.bias = Tensor::full({10}, mean);
    call.statistics = {0, {}, Example::blank({10}), Example::blank({10})};
    kernels::store_in(call.problem.storage(), call.operands().activations);
    for (const Device device : gpus()) {
      const auto& variant = kernels::choose_variant(call, device);
      CHECK(variant.fuses_everything == has_precision(device, precision));
      CHECK(check_variant(variant, call).failure == "");
    }
  }
}

TEST_CASE("a weight gradient over many pixels keeps its digits, though tensor cores truncate") {
  const Imitating imitating("sm_75", Precision::Fp16, /*watch=*/false);
  emulator::settings().card.multiprocessors = 1;  // It would be filled by two slices.
  const ConvProblem p = ConvProblem::parse("n=1,h=512,c=8,k=8,r=1");
  Example draw(1, Precision::Fp16);
  kernels::ConvWeightGradient call{
      p, draw.factor(p.x().shape()), draw.factor(p.y().shape()), {Example::blank(p.w().shape())}};
  kernels::store_in(DType::F16, call.operands().activations);
  const double error = check_variant(kernels::choose_variant(call, Device::Emu), call).error;
  CHECK(error > 2e-5);  // Rounded sums would be closer, and this test would prove nothing.
  CHECK(error < 2.5e-4);
}

/// Of the launch that multiplies.
template <class Op>
void check_traffic(const Op& call) {
  for (const kernels::Variant<Op>& variant : kernels::table<Op>()) {
    if (variant.device != Device::Emu ||
        !std::string_view(variant.name).starts_with("pipelined_") || !can_serve(variant, call))
      continue;
    INFO(std::string(Op::kName), " ", std::string(variant.name), " ", call.key());
    std::vector<emulator::Traffic> launches;
    emulator::settings().traffic = &launches;
    Op copy = call;
    kernels::store_in(call.problem.storage(), copy.operands().activations);
    copy_operands(copy.operands(), Device::Emu);
    launch_variant(variant, copy);
    emulator::settings().traffic = nullptr;
    const emulator::Traffic product =
        std::ranges::max(launches, {}, &emulator::Traffic::mma_instructions);
    CHECK(product.mma_instructions > 0);
    CHECK(product.shared_accesses > 0);
    CHECK(product.bank_conflicts == 0);
    CHECK(product.sectors_touched > 0);
    CHECK(product.bytes_used == 32 * product.sectors_touched);
  }
}

TEST_CASE("the top rung has no bank conflicts, and uses every byte of the sectors that it touches" *
          doctest::skip(!emulator::is_watching())) {
  for (const Precision precision : kNarrow) {
    const Imitating imitating(precision == Precision::Fp16 ? "sm_75" : "sm_80", precision);
    const Passes passes("n=1,h=7,c=64,k=64,r=2,s=1");
    check_traffic(passes.forward);
    check_traffic(passes.data_gradient);
    check_traffic(passes.weight_gradient);

    // The epilogues of whole tiles: plain, and with batchnorm's sums either way.
    const Passes whole("n=2,h=8,c=128,k=128,r=1");
    kernels::ConvForward forward{whole.p, {}, whole.x, whole.w, {}, whole.y};
    check_traffic(forward);
    forward.statistics = {0, {}, Example::blank({128}), Example::blank({128})};
    check_traffic(forward);
    Example draw(0, precision);
    check_traffic(
        kernels::ConvDataGradient{whole.p,
                                  whole.y,
                                  whole.w,
                                  {whole.x},
                                  kernels::BatchNormSums::example(whole.x.shape(), draw)});
  }
}

TEST_CASE("the default variant follows the precision, the shape and the card") {
  const auto chosen = [](const char* card, Precision precision, const std::string& shape) {
    const Imitating imitating(card, precision);
    const kernels::ConvForward call{ConvProblem::parse(shape)};
    const auto& variant = kernels::choose_variant(call, Device::Emu);
    return variant.name + (variant.describe != nullptr ? " " + variant.describe(call) : "");
  };
  CHECK(chosen("sm_80", Precision::Fp32, "n=64,h=56,c=256,k=256,r=3") == "register_tiles");
  CHECK(chosen("sm_80", Precision::Bf16, "n=64,h=56,c=256,k=256,r=3") ==
        "pipelined pipelined_128x128");
  CHECK(chosen("sm_75", Precision::Fp16, "n=64,h=56,c=256,k=256,r=3") ==
        "pipelined pipelined_128x64");
  CHECK(chosen("sm_80", Precision::Tf32, "n=1,h=14,c=256,k=256,r=3") ==
        "pipelined pipelined_64x64");
  CHECK(chosen("sm_80", Precision::Tf32, "n=64,h=224,c=3,k=64,r=7,stride=2") ==
        "few_inputs pipelined_128x64");
  CHECK(chosen("sm_90", Precision::Bf16, "n=1024,h=224,c=3,k=64,r=7,stride=2") ==
        "few_inputs pipelined_128x64");
  CHECK(chosen("sm_80", Precision::Tf32, "n=16,h=96,c=64,k=3,r=9") ==
        "few_outputs pipelined_128x32");
  CHECK(chosen("sm_90", Precision::Bf16, "n=64,h=56,c=256,k=256,r=3") == "tma tma_128x128");
  CHECK(chosen("sm_90", Precision::Tf32, "n=1,h=14,c=256,k=256,r=3") == "tma tma_64x64");
  CHECK(chosen("sm_90", Precision::Fp16, "n=64,h=56,c=160,k=224,r=3") == "wgmma 128x128");
  CHECK(chosen("sm_90", Precision::Bf16, "n=64,h=56,c=256,k=256,r=3,dilation=64,pad=64") ==
        "wgmma 128x128");
  CHECK(chosen("sm_90", Precision::Bf16, "n=64,h=56,c=32,k=32,r=3") ==
        "pipelined pipelined_128x32");
  CHECK(chosen("sm_80", Precision::Tf32, "n=1,h=8,c=8,k=8,r=3,groups=2") == "grouped");
  CHECK(chosen("sm_80", Precision::Tf32, "n=1,h=8,c=6,k=6,r=3,groups=2") == "naive");
  CHECK(chosen("sm_80", Precision::Tf32, "n=1024,h=224,c=64,k=64,r=3") == "naive");
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
