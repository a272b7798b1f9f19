#include <fmt/ranges.h>

#include "experiments/timing/shapes.h"
#include "kernels/conv/conv.h"
#include "kernels/lab/cases.h"
#include "kernels/lab/tuner.h"
#include "kernels/runtime/catalogue.h"
#include "tests/command.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("lab");

using kernels::ConvForward;
using kernels::ConvProblem;

constexpr const char* kQuick = " --seconds 0 --json --device emu --emu-card sm_80 --emu-fast";

TEST_CASE("a shape's notation") {
  const std::string full = "n=2,h=9,w=7,c=4,k=6,r=3,s=1,stride=2x1,pad=0,dilation=2,groups=2";
  CHECK(ConvProblem::parse(full).key() == full + " fp32");
  CHECK(ConvProblem::parse("k=5, n=1, h=8, c=3, r=7").key() ==
        "n=1,h=8,w=8,c=3,k=5,r=7,s=7,stride=1,pad=3 fp32");
  CHECK_FAILS(ConvProblem::parse("n=1,h=8,c=3,r=7"), "k is missing");
  CHECK_FAILS(ConvProblem::parse("n=1,h=8,c=3,k=1,r=7,q=1"), "no field 'q'");
  CHECK_FAILS(ConvProblem::parse("n=1,h=8,c=3,k=1.5,r=7"), "k is '1.5'");
}

TEST_CASE("the lab refuses a variant that is wrong at first, or only after it has been timed") {
  static int launches_until_wrong = 0;
  const auto flaky = [](const ConvForward& call, const kernels::Context& context) {
    kernels::reference_variant<ConvForward>().launch(call, context);
    if (--launches_until_wrong < 0) call.y.data()[0] += 1;
  };
  kernels::table<ConvForward>().push_back({.name = "flaky", .rung = 99, .launch = flaky});
  const auto rig = kernels::conv_cases("", ConvProblem::parse("n=1,h=4,c=2,k=2,r=3"))
                       .front()
                       .set_up(Device::Cpu);
  const auto measure_with = [&](int good_launches) {
    launches_until_wrong = good_launches;
    return kernels::measure(*rig, rig->contenders().back(), {0});
  };
  CHECK(measure_with(1'000'000).failure == "");
  CHECK_CONTAINS(measure_with(0).failure, "relative error");
  CHECK_CONTAINS(measure_with(3).failure, "relative error");
  kernels::table<ConvForward>().pop_back();
}

using Launcher = void (*)(const ConvForward&, const kernels::Context&);

void launch_direct(const ConvForward& call, const kernels::Context& /*context*/) {
  const auto& rows = kernels::table<ConvForward>();
  launch_variant(*std::ranges::find_if(
                     rows, [](const auto& row) { return std::string_view(row.name) == "direct"; }),
                 call);
}

/// Why the lab refuses a variant with this launcher; empty if it does not.
std::string refusal_of(Launcher launch, const char* shape) {
  kernels::table<ConvForward>().push_back({.name = "trial", .rung = 99, .launch = launch});
  const auto rig = kernels::conv_cases("", ConvProblem::parse(shape)).front().set_up(Device::Cpu);
  std::string failure = kernels::measure(*rig, rig->contenders().back(), {0}).failure;
  kernels::table<ConvForward>().pop_back();
  return failure;
}

TEST_CASE("a variant that skips its work on later calls is refused") {
  constexpr const char* kShape = "n=4,h=28,c=64,k=64,r=3";
  CHECK(refusal_of(launch_direct, kShape) == "");
  const auto works_once = [](const ConvForward& call, const kernels::Context& context) {
    static bool has_worked = false;
    if (!std::exchange(has_worked, true)) launch_direct(call, context);
  };
  CHECK_CONTAINS(refusal_of(works_once, kShape), "after it was timed");
  const auto repeats_its_answer = [](const ConvForward& call, const kernels::Context& context) {
    static const Tensor answer = (launch_direct(call, context), call.y.clone());
    Tensor(call.y).copy_from(answer);
  };
  CHECK_CONTAINS(refusal_of(repeats_its_answer, kShape), "after it was timed");
  const auto works_on_changes = [](const ConvForward& call, const kernels::Context& context) {
    static std::array<float, 2> seen{};
    if (seen != std::array{*call.x.data(), *call.y.data()}) launch_direct(call, context);
    seen = {*call.x.data(), *call.y.data()};
  };
  CHECK_CONTAINS(refusal_of(works_on_changes, kShape), "skips work when it is repeated");
  const auto remembers = [](const ConvForward& call, const kernels::Context& context) {
    static float seen = 0;
    static Tensor answer;
    if (std::exchange(seen, *call.x.data()) != *call.x.data()) {
      launch_direct(call, context);
      answer = call.y.clone();
    }
    Tensor(call.y).copy_from(answer);
  };
  CHECK_CONTAINS(refusal_of(remembers, "n=1,h=12,c=64,k=16,r=3"), "skips work");  // A brief call.
}

TEST_CASE("so is one that writes to its input") {
  const auto scribbles = [](const ConvForward& call, const kernels::Context& context) {
    launch_direct(call, context);
    call.x.data()[3] = 0;
  };
  CHECK_CONTAINS(refusal_of(scribbles, "n=1,h=8,c=8,k=8,r=1"), "changed one of its inputs");
}

TEST_CASE("so is one that is wrong in one value of one corner pixel of a large shape") {
  const auto slips = [](const ConvForward& call, const kernels::Context& context) {
    launch_direct(call, context);
    call.y.data()[call.problem.y().index(5, 0, 111, 9)] += 0.1F;
  };
  CHECK_CONTAINS(refusal_of(slips, "n=8,h=112,c=8,k=32,r=3"), "at [5, 0, 111, 9]");
}

TEST_CASE("tuning saves nothing that is no faster than the default") {
  kernels::table<ConvForward>().push_back(
      {.name = "twice",
       .rung = 0,
       .launch = [](const ConvForward& call, const kernels::Context& context) {
         for (int i = 0; i < 2; ++i) launch_direct(call, context);
       }});
  const kernels::Case one =
      kernels::conv_cases("", ConvProblem::parse("n=1,h=8,c=8,k=8,r=1")).front();
  const auto rig = one.set_up(Device::Cpu);
  std::vector<kernels::Measurement> lucky;  // As if noise had favoured it.
  for (const kernels::Contender& contender : rig->contenders())
    lucky.push_back(
        {.contender = contender, .median_ms = contender.id.variant == "twice" ? 1.0 : 2.0});
  kernels::Tuner tuner({0});
  CHECK_CONTAINS(tuner.consider(one, *rig, lucky).reason, "twice is within the noise");
  CHECK(tuner.choices().empty());
  std::erase_if(lucky,
                [](const auto& measured) { return measured.contender.id.variant != "twice"; });
  CHECK(kernels::Tuner({0}).consider(one, *rig, lucky).saved == "");
  kernels::table<ConvForward>().pop_back();
}

TEST_CASE("sweeps") {
  using Shapes = std::vector<std::string>;
  CHECK(expand_sweeps("c=64..200*2, k=c") == Shapes{"c=64,k=64", "c=128,k=128"});
  CHECK(expand_sweeps("h=8..20+8,r=1..2") == Shapes{"h=8,r=1", "h=8,r=2", "h=16,r=1", "h=16,r=2"});
  for (const char* wrong : {"c=1..8*1", "c=8..1", "c=1..", "c=1..8+0", "c=1..8*2x", "c=0..8*2"})
    CHECK_FAILS(expand_sweeps(wrong), "is not a range");
  CHECK_FAILS(expand_sweeps("c=1..100,k=1..100"), "more than 1000");
}

TEST_CASE("every op runs on a shape, in every storage type") {
  const TempFolder folder;
  for (const char* where : {"--device cpu", "--device emu --emu-card sm_80 --precision bf16",
                            "--device emu --precision fp16"}) {
    std::set<std::string> ops;
    const Outcome outcome =
        run_fovea(folder, std::string("kernels n=2,h=4,c=8 --op all --variant default --epilogue "
                                      "bias,relu,statistics,accumulate --seconds 0 --json ") +
                              where);
    CHECK(outcome.result()["failed"] == 0);
    for (const auto& line : outcome.objects()) ops.insert(line.value("op", ""));
    for (const kernels::VariantEntry& variant : kernels::list_variants(Device::Cpu))
      CHECK_MESSAGE(ops.contains(std::string(variant.id.op)), variant.id.op);
  }
}

TEST_CASE("a model's cases have the epilogues that its training has") {
  const TempFolder folder;
  const auto epilogues = [&](const std::string& more) {
    std::set<std::string> found;
    const Outcome outcome = run_fovea(folder,
                                      "kernels resnet18 --batch 2 --image-size 32 --variant "
                                      "default --seconds 0 --json --device cpu" +
                                          more);
    CHECK(outcome.result()["calls"] == 20 * 3 - 1);
    for (const auto& line : outcome.objects()) found.insert(line.value("epilogue", ""));
    return fmt::to_string(fmt::join(found, ";"));
  };
  const std::string fused = epilogues("");
  for (const char* part : {"statistics", "accumulate", "batchnorm's sums"})
    CHECK_CONTAINS(fused, part);
  CHECK(epilogues(" --plain") == "");
}

TEST_CASE("results go to CSV and a roofline, and two files can be compared") {
  const TempFolder folder;
  const Outcome outcome =
      run_fovea(folder, std::string("kernels n=1,h=4,c=8..16*2,k=c,r=1 --op conv_forward --variant "
                                    "mma --cold --csv old.csv --roofline roof.svg") +
                            kQuick);
  auto rows = outcome.objects();
  CHECK(rows.at(2)["k"] == 16);
  CHECK(rows.at(2)["occupancy"] > 0);
  CHECK_CONTAINS(read_file(folder / "roof.svg"), "<title>shape: conv_forward n=1");
  rows[1]["ms"] = rows[1]["ms"].get<double>() / 1e9;
  write_file(folder / "new.json", {rows[1].dump(), "\n", rows[2].dump()});
  const auto compared = run_fovea(folder, "kernels --compare old.csv new.json --json").objects();
  CHECK(compared.at(0)["verdict"] == "faster");
  CHECK(compared.at(1)["verdict"] == "within the noise");
  CHECK(compared.at(1)["speedup"] == 1);
  CHECK_CONTAINS(run_fovea(folder, "kernels --compare old.csv roof.svg").err, "roof.svg");
}

TEST_CASE("any op can be tuned, and the run says when it saves nothing") {
  const TempFolder folder;
  const std::string command =
      "kernels n=2,h=4,c=8 --op batchnorm_forward --seconds 0 --device cpu ";
  CHECK_CONTAINS(run_fovea(folder, command + "--tune").out,
                 "Tuning saves nothing: there is no other variant");
  CHECK(!exists(folder / "cache/tuning.tsv"));
  CHECK_CONTAINS(run_fovea(folder, command + "--tune --variant reference").out,
                 "Tuning saves reference");
  CHECK_CONTAINS(run_fovea(folder, command + "--variant default").out, "reference *");
}

TEST_CASE("kernels lists, checks, times and draws a ladder") {
  const TempFolder folder;
  CHECK_CONTAINS(run_fovea(folder, "kernels --device emu").out, "5  pipelined");
  write_file(folder / "shapes", {"# mine\r\n\r\n<a & b>  n=1, h=6, c=3, k=8, "
                                 "r=3\r\nn=1,h=4,c=8,k=8,r=1,stride=2  # strided\r\n"});
  const Outcome outcome =
      run_fovea(folder, std::string("kernels --shapes shapes --chart chart.svg") + kQuick);
  CHECK(outcome.result()["calls"] == 6);
  CHECK(outcome.result()["failed"] == 0);
  const auto lines = outcome.objects();
  CHECK(lines[0]["precision"] == "tf32");
  CHECK(lines[1]["variant"] == "naive");
  CHECK(lines[1]["layer"] == "<a & b>");
  CHECK(lines[6]["variant"] == "few_inputs");
  CHECK(lines[6]["default"] == true);
  CHECK(lines[6]["workspace_bytes"] > 0);
  CHECK(lines[6]["tflops"].get<double>() * lines[6]["ms"].get<double>() * 1e9 ==
        doctest::Approx(2 * 36 * 8 * 27));
  CHECK_CONTAINS(read_file(folder / "chart.svg"), ">&#60;a &#38; b&#62;: conv_forward");

  const auto on_cpu =
      run_fovea(folder, "kernels srresnet --batch 1 --image-size 4 --seconds 0 --json --device cpu")
          .result();
  CHECK(on_cpu["calls"] == 37 * 3 - 1);  // The stem needs no data gradient.
  CHECK(on_cpu["failed"] == 0);
}

TEST_CASE("a variant gets no credit for layers that it cannot serve") {
  const TempFolder folder;
  const auto result = run_fovea(folder, std::string("kernels dog-cnn --batch 1 --image-size 16 "
                                                    "--op conv_forward --kernel conv=few_inputs") +
                                            kQuick)
                          .result();
  CHECK(result["calls"] == 3);
  CHECK(result["variants"].back()["variant"] == "few_inputs");
  CHECK(result["variants"].back()["calls"] == 1);
  CHECK(result["unserved"].size() == 2);

  write_striped_classes(folder / "data", 2, 16, 1);
  const Outcome training = run_fovea(folder,
                                     "train --model dog-cnn --data data --steps 1 --device emu "
                                     "--precision fp16 --emu-fast --kernel conv=few_inputs");
  CHECK_CONTAINS(
      training.err,
      "conv_forward: few_inputs could not serve these layers, and pipelined did: conv2, conv3\n");
  CHECK_CONTAINS(training.err,
                 "conv_weight_gradient: few_inputs could not serve these layers, and pipelined "
                 "did: conv3, conv2\n");
}

TEST_CASE("a tuning run writes a table that later runs read") {
  const TempFolder folder;
  const std::string command = std::string("kernels n=1,h=4,c=8,k=8,r=1 --op conv_forward") + kQuick;
  const auto chosen = [&](const std::string& more) {
    return run_fovea(folder, command + " --variant default" + more).objects().at(1)["variant"];
  };
  CHECK(chosen("") == "pipelined");
  CHECK_CONTAINS(run_fovea(folder, command + " --tune --tuning elsewhere").out,
                 "pipelined_128x32\",\"default");
  run_fovea(folder, command + " --tune --variant pipelined_128x128").result();
  CHECK_CONTAINS(read_file(folder / "cache/tuning.tsv"),
                 "sm_80\tconv_forward\tn=1,h=4,w=4,c=8,k=8,r=1,s=1,stride=1,pad=0 "
                 "tf32\tpipelined_128x128\n");
  CHECK(chosen("") == "pipelined_128x128");
  CHECK(chosen(" --precision bf16") == "pipelined");
  CHECK(chosen(" --kernel conv=mma") == "mma");
  CHECK(chosen(" --without conv=pipelined_128x128") == "pipelined");
  write_file(folder / "bad", {"one line"});
  CHECK_CONTAINS(run_fovea(folder, command + " --tuning bad").err, "bad, line 1");
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
