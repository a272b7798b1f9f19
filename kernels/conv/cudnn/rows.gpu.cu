// cuDNN as a variant, and the baseline of the kernel lab. It gets its best: the tensors as they are
// stored, the weights' rounded copy, channels padded if that helps, and the fastest of its plans.
#include <array>
#include <map>
#include <optional>
#include <stdexcept>

#include "kernels/conv/cudnn/padding.cuh"
#include "kernels/conv/cudnn/plans.h"
#include "kernels/cuda/workspace.cuh"
#include "kernels/runtime/storage.h"
#include "tensor/memory/backend.h"
#include "tensor/memory/recording.h"

namespace fovea::kernels {
namespace {

using cudnn::Pass;

/// The passes alike: x, w and y, of which one is the result.
struct Call {
  explicit Call(const ConvForward& call)
      : pass(Pass::Forward),
        problem(call.problem),
        tensors{call.x, weights_of(call), call.y},
        result(2),
        finishing{call.bias, call.residual, call.activation} {}
  explicit Call(const ConvDataGradient& call)
      : pass(Pass::DataGradient),
        problem(call.problem),
        tensors{call.dx.tensor, weights_of(call), call.dy},
        result(0),
        accumulate(call.dx.accumulate) {}
  explicit Call(const ConvWeightGradient& call)
      : pass(Pass::WeightGradient),
        problem(call.problem),
        tensors{call.x, call.dw.tensor, call.dy},
        result(1),
        accumulate(call.dw.accumulate) {}

  template <class Op>
  static Tensor weights_of(const Op& call) {
    const DType storage = call.problem.storage();
    return is_16_bit(storage) ? rounded_weights(call.w, storage) : call.w;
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

/// Returns the floats of workspace that it takes. With no context, it queues nothing. cuDNN gives a
/// weight gradient in the storage type, as it does to PyTorch, so in 16 bits that one is widened.
int64_t run(const Call& call, const Choice& choice, const Context* context) {
  const ConvProblem& p = call.problem;
  const std::array sizes{p.x(), p.w(), p.y()};
  std::array theirs{Padded{nullptr, p.storage(), choice.padded.x()},
                    Padded{nullptr, p.storage(), choice.padded.w()},
                    Padded{nullptr, p.storage(), choice.padded.y()}};
  const bool does_all = context != nullptr && !context->library_call_only;
  Workspace workspace(context);
  for (int i = 0; i < 3; ++i) {
    const Tensor& ours = call.tensors[i];
    const bool serves_as_it_is =
        ours.dtype() == p.storage() && ours.size() == theirs[i].sizes.size() &&
        is_aligned(ours.raw_data()) && !(i == call.result && call.accumulate);
    theirs[i].data =
        serves_as_it_is ? ours.raw_data() : workspace.take<std::byte>(theirs[i].bytes());
    if (does_all && !serves_as_it_is && i != call.result) pad(ours, sizes[i], theirs[i], *context);
  }
  auto* scratch = workspace.take<std::byte>(choice.plan.workspace_bytes + 1);
  if (context == nullptr) return workspace.floats();

  cudnn::execute(choice.plan, {theirs[0].data, theirs[1].data, theirs[2].data, scratch},
                 context->stream);
  const Output result{call.tensors[call.result], call.accumulate};
  if (does_all &&
      (theirs[call.result].data != result.tensor.raw_data() || call.finishing.is_needed()))
    unpad(theirs[call.result], call.finishing, result, sizes[call.result], *context);
  return workspace.floats();
}

std::shared_ptr<CUevent_st> timed_event(const Context& context) {
  cudaEvent_t event = nullptr;
  check_cuda(cudaEventCreate(&event));
  std::shared_ptr<CUevent_st> owned(event, cudaEventDestroy);
  check_cuda(cudaEventRecord(event, static_cast<cudaStream_t>(context.stream)));
  return owned;
}

/// Of the library's call alone, on the real inputs, by the GPU's own clock.
/// Empty if the plan cannot run.
std::optional<float> milliseconds_of(Call call, const Choice& choice) try {
  call.tensors[call.result] = call.tensors[call.result].empty_like();
  const Tensor workspace = Tensor::empty({run(call, choice, nullptr)}, Device::Cuda);
  Context context{backend(Device::Cuda).stream(), workspace.data()};
  run(call, choice, &context);
  context.library_call_only = true;
  const auto start = timed_event(context);
  for (int i = 0; i < 5; ++i) run(call, choice, &context);
  const auto end = timed_event(context);
  synchronize(Device::Cuda);
  float milliseconds = 0;
  check_cuda(cudaEventElapsedTime(&milliseconds, start.get(), end.get()));
  return milliseconds;
} catch (const std::runtime_error&) {
  return std::nullopt;
}

Choice fastest(const Call& call) {
  Recording::forbid("time cuDNN's plans: run it once first");
  std::multimap<float, Choice> timed;
  for (const ConvProblem& padded : cudnn::paddings_of(call.problem)) {
    for (const cudnn::Plan& plan : cudnn::candidate_plans(call.pass, padded)) {
      if (const std::optional<float> time = milliseconds_of(call, {padded, plan}))
        timed.emplace(*time, Choice{padded, plan});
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
      .tolerance = 1e-2,  // In 16 bits it rounds its results before they are finished.
      .is_available = cudnn::is_available,
      .describe =
          [](const Op& call) {
            const Choice& choice = choice_for(Call(call));
            const bool is_padded = choice.padded.w().size() != call.problem.w().size();
            return "cuDNN " + cudnn::version() + ", engine " + std::to_string(choice.plan.engine) +
                   (is_padded ? ", padded" : "") + ", unfused";
          },
      .takes_16_bits = true};
}

const Row<ConvForward> forward_row(variant<ConvForward>());
const Row<ConvDataGradient> data_gradient_row(variant<ConvDataGradient>());
const Row<ConvWeightGradient> weight_gradient_row(variant<ConvWeightGradient>());

}  // namespace
}  // namespace fovea::kernels
