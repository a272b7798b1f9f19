// What a step costs a GPU, and whether the launchers count it truly.
#include "kernels/runtime/doctor.h"
#include "tests/cards.h"
#include "tests/command.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("dry_run");

namespace emulator = kernels::emulator;

const doctest::skip needs_hooks(!emulator::is_watching());

nlohmann::json profile(const std::string& arguments) {
  return run_fovea(TempFolder(), "profile --device emu --emu-card sm_90 --json " + arguments)
      .result();
}

TEST_CASE("the workloads keep to their budgets in bf16") {
  const auto resnet = profile("train-resnet50 --dry-run --batch 256 --precision bf16");
  CHECK(resnet["bytes"] <= 100e9);
  CHECK(resnet["launches"] <= 540);
  const double in_tf32 =
      profile("train-resnet50 --dry-run --batch 256 --precision tf32")["peak_bytes"];
  CHECK(resnet["peak_bytes"] <= 0.6 * in_tf32);
  for (const auto& [workload, launches] :
       {std::pair("train-cnn18", 190), {"train-srresnet", 350}, {"infer-resnet50", 65}}) {
    INFO(std::string(workload));
    CHECK(profile(std::string(workload) + " --dry-run --precision bf16")["launches"] <= launches);
  }
}

TEST_CASE("a dry run's layers add up to its totals, at a batch that no machine could hold") {
  const auto result = profile("infer-vgg19 --dry-run --batch 100000");
  CHECK(result["peak_bytes"] > 1e12);
  for (const char* key : {"launches", "bytes"}) {
    int64_t sum = 0;
    for (const auto& row : result["layers"]) sum += row[key].get<int64_t>();
    CHECK(sum == result[key]);
  }
  CHECK_CONTAINS(run_fovea(TempFolder(), "profile cnn9 --dry-run --device cpu").err,
                 "add --device emu");
}

TEST_CASE("a dry run counts the launches, bytes and memory of the step that really runs" *
          needs_hooks) {
  for (const std::string step :
       {"cnn9 --image-size 8 --precision bf16", "dog-cnn --image-size 24 --precision tf32",
        "dog-cnn --image-size 24 --precision fp32",
        "dog-cnn --image-size 24 --precision fp16 --infer"}) {
    INFO(step);
    const auto dry = profile(step + " --batch 2 --dry-run");
    const auto real = profile(step + " --batch 2 --steps 1");
    CHECK(dry["launches"] == real["launches"]);
    CHECK(dry["peak_bytes"] == real["peak_bytes"]);
    CHECK(std::abs(dry["bytes"].get<double>() / real["touched_bytes"].get<double>() - 1) < 0.005);
  }
}

TEST_CASE("each launcher's count is near what the emulator sees its kernels touch" * needs_hooks) {
  const Imitating imitating("sm_90");
  for (const kernels::VariantEntry& variant : kernels::list_variants(Device::Emu)) {
    // What the first four touch depends on values that the host does not have: the images or
    // positions that are picked, and whether a step is skipped. `naive` skips the taps that lie
    // wholly in the padding, of which the examples have far more than a real layer.
    const bool cannot_know = variant.id.op == "gather_images" || variant.id.op == "gather_values" ||
                             variant.id.op == "increment" || variant.id.op == "optimizer" ||
                             variant.id.variant == "naive";
    if (variant.rung == 0 || cannot_know) continue;
    std::vector<emulator::LaunchNote> notes;
    emulator::settings().notes = &notes;
    kernels::diagnose(variant, kernels::kQuickExamples);
    emulator::settings().notes = nullptr;
    int64_t touched = 0;
    int64_t misses = 0;
    for (const emulator::LaunchNote& note : notes) {
      touched += note.touched_bytes;
      misses += std::abs(note.bytes - note.touched_bytes);
    }
    INFO(variant.id.op, " ", variant.id.variant, ": ", misses, " of ", touched);
    CHECK(misses <= touched / 20 + 16 * std::ssize(notes));
  }
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
