#include "kernels/conv/conv.h"
#include "kernels/lab/cases.h"
#include "kernels/lab/measure.h"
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
    return kernels::measure(*rig, rig->contenders().back(), 0);
  };
  CHECK(measure_with(1'000'000).failure == "");
  CHECK_CONTAINS(measure_with(0).failure, "relative error");
  CHECK_CONTAINS(measure_with(3).failure, "relative error");
  kernels::table<ConvForward>().pop_back();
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
      run_fovea(
          folder,
          "kernels srresnet --batch 1 --image-size 4 --op all --seconds 0 --json --device cpu")
          .result();
  CHECK(on_cpu["calls"] == 37 * 3 - 1 + 33 * 3 + 2);  // The stem needs no data gradient.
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
