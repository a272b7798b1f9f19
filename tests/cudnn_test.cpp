#include "kernels/conv/cudnn/plans.h"
#include "tests/support.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("cudnn");

namespace cudnn = kernels::cudnn;

// With a GPU, the kernels suite checks its results too.
TEST_CASE("cuDNN accepts the description of each pass") {
  if (!cudnn::is_available()) return;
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

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
