// cuDNN as a variant, and the baseline of the kernel lab. It gets its best: NHWC tensors in its own
// precision, channels padded to eight if that helps, and the fastest of its plans by timing.
#include <array>
#include <chrono>
#include <map>
#include <optional>
#include <stdexcept>

#include "kernels/conv/cuda/convert.cuh"
#include "kernels/conv/cudnn/plans.h"
#include "kernels/cuda/workspace.cuh"
#include "tensor/backend.h"

namespace fovea::kernels {
namespace {

using cudnn::Pass;

/// The passes alike: x, w and y, of which one is the result.
struct Call {
  explicit Call(const ConvForward& call)
      : pass(Pass::Forward),
        problem(call.problem),
        tensors{call.x, call.w, call.y},
        result(2),
        finishing{call.bias.data(), call.residual.data(), call.activation} {}
  explicit Call(const ConvDataGradient& call)
      : pass(Pass::DataGradient),
        problem(call.problem),
        tensors{call.dx.tensor, call.w, call.dy},
        result(0),
        accumulate(call.dx.accumulate) {}
  explicit Call(const ConvWeightGradient& call)
      : pass(Pass::WeightGradient),
        problem(call.problem),
        tensors{call.x, call.dw.tensor, call.dy},
        result(1),
        accumulate(call.dw.accumulate) {}

  bool has_finishing() const {
    return finishing.bias != nullptr || finishing.residual != nullptr ||
           !finishing.activation.is_identity();
  }

  Pass pass;
  ConvProblem problem;
  std::array<Tensor, 3> tensors;
  int result;
  bool accumulate = false;
  Finishing finishing;
};

struct Choice {
  ConvProblem padded;
  cudnn::Plan plan;
};

/// Returns the floats of workspace that it takes. With no context, it queues nothing.
int64_t run(const Call& call, const Choice& choice, const Context* context) {
  const ConvProblem& p = call.problem;
  const std::array conversions{Conversion{p.precision, p.x(), choice.padded.x()},
                               Conversion{p.precision, p.w(), choice.padded.w()},
                               Conversion{p.precision, p.y(), choice.padded.y()}};
  Workspace workspace(context);
  std::array<float*, 3> theirs{};
  for (int i = 0; i < 3; ++i) {
    float* ours = call.tensors[i].data();
    const bool serves_as_it_is = conversions[i].changes_nothing() && is_aligned(ours) &&
                                 !(i == call.result && call.accumulate);
    theirs[i] = serves_as_it_is ? ours : workspace.take<float>(conversions[i].floats());
    if (context != nullptr && !context->library_call_only && !serves_as_it_is && i != call.result) {
      convert_to_library(conversions[i], ours, theirs[i], *context);
    }
  }
  auto* scratch = workspace.take<std::byte>(choice.plan.workspace_bytes + 1);
  if (context == nullptr) return workspace.floats();

  cudnn::execute(choice.plan, {theirs[0], theirs[1], theirs[2], scratch}, context->stream);
  const OutputView<float> result(Output{call.tensors[call.result], call.accumulate});
  if (!context->library_call_only && (theirs[call.result] != result.data || call.has_finishing())) {
    convert_from_library(conversions[call.result], theirs[call.result], call.finishing, result,
                         *context);
  }
  return workspace.floats();
}

/// Of the library's call alone, on the real inputs. Empty if the plan cannot run.
std::optional<double> seconds_of(Call call, const Choice& choice) try {
  call.tensors[call.result] = call.tensors[call.result].empty_like();
  const Tensor workspace = Tensor::empty({run(call, choice, nullptr)}, Device::Cuda);
  Context context{backend(Device::Cuda).stream(), workspace.data()};
  run(call, choice, &context);
  synchronize(Device::Cuda);
  context.library_call_only = true;
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < 5; ++i) run(call, choice, &context);
  synchronize(Device::Cuda);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
} catch (const std::runtime_error&) {
  return std::nullopt;
}

std::vector<ConvProblem> paddings_of(const ConvProblem& problem) {
  ConvProblem padded = problem;
  padded.in_channels = round_up(problem.in_channels, 8);
  padded.out_channels = round_up(problem.out_channels, 8);
  if (problem.groups > 1 || padded.w().size() == problem.w().size()) return {problem};
  return {problem, padded};
}

Choice fastest(const Call& call) {
  std::multimap<double, Choice> timed;
  for (const ConvProblem& padded : paddings_of(call.problem)) {
    for (const cudnn::Plan& plan : cudnn::candidate_plans(call.pass, padded)) {
      if (const std::optional<double> seconds = seconds_of(call, {padded, plan}))
        timed.emplace(*seconds, Choice{padded, plan});
    }
  }
  if (timed.empty()) cudnn::fail_without_plan(call.problem);
  return timed.begin()->second;
}

/// Plans are built once, and never destroyed, as cuDNN may be unloaded first.
const Choice& choice_for(const Call& call) {
  static auto& choices = *new std::map<std::pair<Pass, std::string>, Choice>;
  const std::pair key(call.pass, call.problem.key());
  const auto found = choices.find(key);
  return found != choices.end() ? found->second : choices.emplace(key, fastest(call)).first->second;
}

template <class Op>
Variant<Op> variant() {
  return {
      .name = "cudnn",
      .device = Device::Cuda,
      .rung = 0,
      .supports =
          [](const Op& call) { return has_precision(Device::Cuda, call.problem.precision); },
      .workspace = [](const Op& call) { return run(Call(call), choice_for(Call(call)), nullptr); },
      .launch = [](const Op& call,
                   const Context& context) { run(Call(call), choice_for(Call(call)), &context); },
      .is_deterministic = false,
      .is_vendor = true,
      .tolerance = 1e-2,  // In bf16 it rounds its results too.
      .is_available = cudnn::is_available,
      .describe =
          [](const Op& call) {
            const Choice& choice = choice_for(Call(call));
            const bool is_padded = choice.padded.w().size() != call.problem.w().size();
            return "cuDNN " + cudnn::version() + ", engine " + std::to_string(choice.plan.engine) +
                   (is_padded ? ", padded" : "") + ", unfused";
          }};
}

const Row<ConvForward> forward_row(variant<ConvForward>());
const Row<ConvDataGradient> data_gradient_row(variant<ConvDataGradient>());
const Row<ConvWeightGradient> weight_gradient_row(variant<ConvWeightGradient>());

}  // namespace
}  // namespace fovea::kernels
