#include "kernels/conv/cudnn/plans.h"
#include "kernels/example.h"
#include "kernels/runtime/doctor.h"
#include "tests/support.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("needs_cudnn");

namespace cudnn = kernels::cudnn;

constexpr const char* kH100 = R"({
  "deviceName": "NVIDIA H100 80GB HBM3", "deviceVer": 900, "multiProcessorCount": 132,
  "warpSize": 32, "maxSharedMemoryPerBlock": 49152, "maxSharedMemoryPerBlockOptin": 232448,
  "reservedSharedMemoryPerBlock": 1024, "maxRegistersPerSM": 65536, "regsPerBlock": 65536,
  "maxCtasPerSM": 32, "maxThreadsPerBlock": 1024, "maxThreadsPerSM": 2048,
  "totalGlobalMem": 85000000000, "l2CacheSize": 52428800, "smClockRateKHz": 1980000,
  "memClockRateKHz": 2619000, "maxBlockSize": [1024, 1024, 64],
  "maxGridSize": [2147483647, 65535, 65535], "supportCoopLaunch": 1, "pciDeviceId": 0,
  "isTccDriver": 0, "cudaDeviceId": 0, "driverVer": 13000})";

// With a GPU, the kernels suite checks its results too.
TEST_CASE("cuDNN accepts the description of each pass" * doctest::skip(!cudnn::is_available())) {
  CHECK(cudnn::version().starts_with("9."));
  for (const cudnn::Pass pass :
       {cudnn::Pass::Forward, cudnn::Pass::DataGradient, cudnn::Pass::WeightGradient}) {
    kernels::ConvProblem problem =
        kernels::ConvProblem::parse("n=2,h=13,w=9,c=8,k=16,r=3,s=5,stride=2x1,dilation=1x2");
    for (const Precision precision : {Precision::Fp32, Precision::Bf16, Precision::Fp16}) {
      problem.precision = precision;
      CHECK_FAILS(cudnn::check_description(pass, problem), "no error");
    }
    problem.rows.output += 1;
    CHECK_FAILS(cudnn::check_description(pass, problem), "cuDNN failed");
  }
}

template <class Op>
void check_plans(cudnn::Pass pass) {
  for (int number = 0; number < kernels::kFullExamples; ++number) {
    for (const Precision precision :
         {Precision::Fp32, Precision::Tf32, Precision::Bf16, Precision::Fp16}) {
      kernels::Example draw(number, precision);
      const kernels::ConvProblem problem = Op::example(draw).problem;
      INFO(std::string(Op::kName), " ", problem.key());
      CHECK(std::ranges::any_of(cudnn::paddings_of(problem), [&](const auto& padded) {
        return !cudnn::candidate_plans(pass, padded, kH100).empty();
      }));
    }
  }
}

TEST_CASE("cuDNN plans all of doctor's shapes for an H100" *
          doctest::skip(!cudnn::can_plan_without_gpu())) {
  check_plans<kernels::ConvForward>(cudnn::Pass::Forward);
  check_plans<kernels::ConvDataGradient>(cudnn::Pass::DataGradient);
  check_plans<kernels::ConvWeightGradient>(cudnn::Pass::WeightGradient);
}

TEST_CASE("cuDNN is offered a stem with three, four and eight inputs" *
          doctest::skip(!cudnn::can_plan_without_gpu())) {
  kernels::ConvProblem stem = kernels::ConvProblem::parse("n=256,h=224,c=3,k=64,r=7,stride=2");
  stem.precision = Precision::Bf16;
  Shape inputs;
  for (const kernels::ConvProblem& padded : cudnn::paddings_of(stem)) {
    inputs.push_back(padded.in_channels);
    CHECK_FALSE(cudnn::candidate_plans(cudnn::Pass::Forward, padded, kH100).empty());
  }
  CHECK(inputs == Shape{3, 4, 8});
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
