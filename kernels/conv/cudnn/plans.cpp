#include "kernels/conv/cudnn/plans.h"

#include <algorithm>
#include <array>
#include <optional>

#include "kernels/conv/cudnn/library.h"

namespace fovea::kernels::cudnn {
namespace {

/// Everything in the backend API is a descriptor: its attributes are set, and it is finalised.
class Descriptor {
 public:
  explicit Descriptor(cudnnBackendDescriptorType_t type) {
    cudnnBackendDescriptor_t created = nullptr;
    check(CUDNN(cudnnBackendCreateDescriptor)(type, &created));
    kept.emplace_back(created, CUDNN(cudnnBackendDestroyDescriptor));
  }

  cudnnBackendDescriptor_t raw() const {
    return static_cast<cudnnBackendDescriptor_t>(kept.back().get());
  }

  template <class T>
  Descriptor& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                  std::initializer_list<T> values) {
    check(CUDNN(cudnnBackendSetAttribute)(raw(), name, type, std::ssize(values),
                                          static_cast<const void*>(values.begin())));
    return *this;
  }
  Descriptor& set(cudnnBackendAttributeName_t name, std::initializer_list<int64_t> values) {
    return set(name, CUDNN_TYPE_INT64, values);
  }
  Descriptor& link(cudnnBackendAttributeName_t name, const Descriptor& other) {
    keep(other);
    return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, {other.raw()});
  }
  void keep(const Descriptor& other) {
    kept.insert(kept.begin(), other.kept.begin(), other.kept.end());
  }

  bool try_finalize() const { return CUDNN(cudnnBackendFinalize)(raw()) == CUDNN_STATUS_SUCCESS; }
  Descriptor finalize() const {
    check(CUDNN(cudnnBackendFinalize)(raw()));
    return *this;
  }

  /// Fills up to all of `values`, and returns those that cuDNN gave.
  template <class T>
  std::vector<T> get(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                     std::vector<T> values) const {
    int64_t count = 0;
    check(CUDNN(cudnnBackendGetAttribute)(raw(), name, type, std::ssize(values), &count,
                                          static_cast<void*>(values.data())));
    values.resize(std::min(count, std::ssize(values)));
    return values;
  }
  int64_t number(cudnnBackendAttributeName_t name) const {
    return get<int64_t>(name, CUDNN_TYPE_INT64, {0}).at(0);
  }

  std::vector<std::shared_ptr<void>> kept;  ///< Those that it refers to, and then itself.
};

cudnnDataType_t data_type(Precision precision) {
  if (precision == Precision::Bf16) return CUDNN_DATA_BFLOAT16;
  return precision == Precision::Fp16 ? CUDNN_DATA_HALF : CUDNN_DATA_FLOAT;
}

/// cuDNN lists axes as NCHW whatever their order in memory, which the strides give.
Descriptor tensor(const Nhwc& sizes, char id, Precision precision) {
  return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, {data_type(precision)})
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, {sizes.batch, sizes.channels, sizes.height, sizes.width})
      .set(CUDNN_ATTR_TENSOR_STRIDES,
           {sizes.index(1, 0, 0, 0), 1, sizes.index(0, 1, 0, 0), sizes.channels})
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, {id})
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {16})
      .finalize();
}

Descriptor convolution(const ConvProblem& p) {
  return Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
      .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, {CUDNN_DATA_FLOAT})
      .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, {CUDNN_CROSS_CORRELATION})
      .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, {2})
      .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, {p.rows.padding, p.columns.padding})
      .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, {p.rows.padding, p.columns.padding})
      .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, {p.rows.dilation, p.columns.dilation})
      .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, {p.rows.stride, p.columns.stride})
      .finalize();
}

struct PassNames {
  cudnnBackendDescriptorType_t type;
  cudnnBackendAttributeName_t x, w, y, convolution, alpha, beta;
};

constexpr std::array kPassNames{
    PassNames{CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
              CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
              CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
              CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
              CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
              CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
              CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
    PassNames{CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
    PassNames{CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA}};

Descriptor operation(Pass pass, const ConvProblem& p) {
  const PassNames& names = kPassNames[static_cast<size_t>(pass)];
  return Descriptor(names.type)
      .link(names.x, tensor(p.x(), 'x', p.precision))
      .link(names.w, tensor(p.w(), 'w', p.precision))
      .link(names.y, tensor(p.y(), 'y', p.precision))
      .link(names.convolution, convolution(p))
      .set(names.alpha, CUDNN_TYPE_FLOAT, {1.0F})
      .set(names.beta, CUDNN_TYPE_FLOAT, {0.0F})
      .finalize();
}

#if CUDNN_VERSION >= 90800
constexpr bool kKnowsCardDescriptions = true;

/// Tells heuristics or a plan which card they are for.
void describe_card(Descriptor& user, bool is_plan, const std::string& json) {
  const Descriptor card(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR);
  check(CUDNN(cudnnBackendSetAttribute)(card.raw(), CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION,
                                        CUDNN_TYPE_CHAR, std::ssize(json), json.c_str()));
  user.link(is_plan ? CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP : CUDNN_ATTR_ENGINEHEUR_DEVICEPROP,
            card.finalize());
}
#else
constexpr bool kKnowsCardDescriptions = false;

void describe_card(Descriptor& /*user*/, bool /*is_plan*/, const std::string& /*json*/) {
  fail("planning for a card's description needs cuDNN 9.8");
}
#endif

/// The best `count` engine configurations by one kind of heuristic.
std::vector<Descriptor> configurations(const Descriptor& graph, cudnnBackendHeurMode_t mode,
                                       int count, const std::string& card) {
  Descriptor heuristics(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristics.link(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
      .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, {mode});
  if (!card.empty()) describe_card(heuristics, /*is_plan=*/false, card);
  if (!heuristics.try_finalize()) return {};
  std::vector<Descriptor> blanks;
  std::vector<cudnnBackendDescriptor_t> raw(count);
  for (cudnnBackendDescriptor_t& one : raw) {
    one = blanks.emplace_back(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR).raw();
    blanks.back().keep(heuristics);
  }
  const auto filled =
      heuristics.get(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, raw);
  return {blanks.begin(), blanks.begin() + std::ssize(filled)};
}

bool is_exact_enough(const Descriptor& engine, Precision precision) {
  const auto notes =
      engine.get(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                 std::vector<cudnnBackendNumericalNote_t>(CUDNN_NUMERICAL_NOTE_TYPE_COUNT));
  return std::ranges::none_of(notes, [&](cudnnBackendNumericalNote_t note) {
    // On floats, tensor cores mean tf32.
    return note == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS ||
           (note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE && precision == Precision::Fp32);
  });
}

std::optional<Plan> plan_for(const Descriptor& configuration, Precision precision,
                             const std::string& card) {
  const Descriptor engine(CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  configuration.get(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_TYPE_BACKEND_DESCRIPTOR,
                    std::vector{engine.raw()});
  if (!is_exact_enough(engine, precision)) return std::nullopt;
  Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  plan.link(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration);
  if (card.empty()) {
    plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, {handle()});
  } else {
    describe_card(plan, /*is_plan=*/true, card);
  }
  if (!plan.try_finalize()) return std::nullopt;
  return Plan{plan.kept, plan.number(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE),
              engine.number(CUDNN_ATTR_ENGINE_GLOBAL_INDEX)};
}

}  // namespace

bool is_available() { return library().is_loaded(); }

std::string version() {
  const size_t number = CUDNN(cudnnGetVersion)();
  return fmt::format("{}.{}.{}", number / 10000, number / 100 % 100, number % 100);
}

void check_description(Pass pass, const ConvProblem& problem) { operation(pass, problem); }

bool can_plan_without_gpu() {
  return kKnowsCardDescriptions && is_available() && CUDNN(cudnnGetVersion)() >= 90800;
}

std::vector<ConvProblem> paddings_of(const ConvProblem& problem) {
  std::vector<ConvProblem> all{problem};
  for (const int64_t multiple : {4, 8}) {
    ConvProblem padded = problem;
    padded.in_channels = round_up(problem.in_channels, problem.in_channels < 4 ? multiple : 8);
    padded.out_channels = round_up(problem.out_channels, 8);
    if (problem.groups == 1 && padded.w().size() > all.back().w().size()) all.push_back(padded);
  }
  return all;
}

std::vector<Plan> candidate_plans(Pass pass, const ConvProblem& problem, const std::string& card) {
  constexpr int kOffers = 32;
  constexpr size_t kPlansToTry = 10;
  Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  graph.link(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation(pass, problem));
  if (card.empty()) graph.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, {handle()});
  graph.finalize();
  std::vector<Plan> plans;
  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    for (const Descriptor& configuration : configurations(graph, mode, kOffers, card)) {
      if (std::optional<Plan> plan = plan_for(configuration, problem.precision, card))
        plans.push_back(*plan);
      if (plans.size() == kPlansToTry) return plans;
    }
  }
  return plans;
}

void fail_without_plan(const ConvProblem& problem) {
  fail("cuDNN has no engine for {}", problem.key());
}

void execute(const Plan& plan, const Buffers& buffers, Stream stream) {
  const Descriptor addresses =
      Descriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
          .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, {'x', 'w', 'y'})
          .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR,
               {buffers.x, buffers.w, buffers.y})
          .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, {buffers.workspace})
          .finalize();
  check(CUDNN(cudnnSetStream)(handle(), static_cast<cudaStream_t>(stream)));
  check(CUDNN(cudnnBackendExecute)(
      handle(), static_cast<cudnnBackendDescriptor_t>(plan.descriptors.back().get()),
      addresses.raw()));
}

}  // namespace fovea::kernels::cudnn
