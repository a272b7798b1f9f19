// Fusion is the table of rules at the end of this file. Each rule looks at one node and at its
// neighbours, and does nothing unless they match its pattern.
#include "autograd/graph/fusion.h"

#include <algorithm>

#include "autograd/checks/nan_check.h"
#include "autograd/graph/folding.h"
#include "kernels/runtime/layer_scope.h"
#include "tensor/memory/deferred.h"

namespace fovea {
namespace {

bool is_fusion_enabled = true;

/// The graph that is being rewritten, and the edits that the rules make to it.
class Rewriter {
 public:
  Rewriter(Graph& graph, Variables& variables)
      : graph_(graph), variables_(variables), uses_(count_uses(graph)) {
    for (int node = 0; node < graph.size(); ++node)
      uses_[node] += variables[node].is_shared() ? 1 : 0;
  }

  GraphNode& operator[](int node) { return graph_.nodes[node]; }
  bool is_pending(int node) const { return variables_[node].is_pending(); }
  bool requires_grad(int node) const { return variables_[node].requires_grad(); }

  const Variable& input_of(int node, size_t input) const {
    static const Variable absent;
    const int source = graph_.nodes[node].inputs[input];
    return source == kAbsent ? absent : variables_[source];
  }

  Variables inputs_of(int node) const {
    Variables inputs;
    inputs.reserve(graph_.nodes[node].inputs.size());
    for (const int input : graph_.nodes[node].inputs)
      inputs.push_back(input == kAbsent ? Variable() : variables_[input]);
    return inputs;
  }

  /// The op of type T that makes a node's input, if nothing else needs that result. Otherwise null.
  template <class T>
  T* sole_producer(int node, size_t input = 0) {
    const int producer = graph_.nodes[node].inputs[input];
    const bool is_free = is_pending(producer) && uses_[producer] == 1 &&
                         graph_.nodes[producer].no_grad == graph_.nodes[node].no_grad;
    return is_free ? graph_.nodes[producer].as<T>() : nullptr;
  }

  /// The one node that needs a node's result, or else kAbsent.
  int sole_user(int node) const {
    for (int user = node + 1; user < graph_.size() && uses_[node] == 1; ++user) {
      const GraphNode& next = graph_.nodes[user];
      if (std::ranges::count(next.inputs, node) > 0)
        return next.no_grad == graph_.nodes[node].no_grad ? user : kAbsent;
    }
    return kAbsent;
  }

  /// The op that makes a node's input takes that node's place, and leaves its own empty.
  GraphNode& absorb(int node, size_t input = 0) {
    const int producer = graph_.nodes[node].inputs[input];
    variables_[producer] = Variable();
    return graph_.nodes[node] = std::exchange(graph_.nodes[producer], {op::Absorbed{}});
  }

  int add_leaf(const Variable& value) {
    graph_.nodes.push_back({op::Leaf{}, {}, value.shape()});
    variables_.push_back(value);
    uses_.push_back(1);
    return graph_.size() - 1;
  }

 private:
  Graph& graph_;
  Variables& variables_;
  std::vector<int> uses_;
};

/// Whether the op has yet to be given a residual, an activation or a pool.
template <class T>
bool has_free_epilogue(const GraphNode& node) {
  if (const auto* conv = node.as<op::Conv2d>(); conv != nullptr && conv->pools) return false;
  return node.as<T>()->activation.is_identity() && node.inputs[T::Residual] == kAbsent;
}

/// Whether they have their values already, as parameters and buffers do.
bool are_known(const Variables& inputs, std::initializer_list<size_t> which) {
  return std::ranges::none_of(which, [&](size_t i) { return inputs[i].is_pending(); });
}

/// batch_norm(conv2d(x)) in training: the convolution measures the statistics as it writes.
void measure_in_convolution(Rewriter& graph, int node) {
  using enum op::BatchNorm::Input;
  auto* norm = graph[node].as<op::BatchNorm>();
  if (norm == nullptr || !norm->training || !graph.is_pending(graph[node].inputs[X])) return;
  auto* conv = graph[graph[node].inputs[X]].as<op::Conv2d>();
  const Variables inputs = graph.inputs_of(node);
  if (conv == nullptr || conv->statistics ||
      !are_known(inputs, {Weight, Mean, Variance, BatchesSeen}))
    return;
  conv->statistics = norm->statistics =
      std::make_shared<kernels::BatchNormStatistics>(norm->request_statistics(inputs));
}

/// batch_norm(conv2d(x)) in inference: one convolution with other filters and another bias.
void fold_into_convolution(Rewriter& graph, int node) {
  using enum op::BatchNorm::Input;
  const auto* norm = graph[node].as<op::BatchNorm>();
  if (norm == nullptr || norm->training || norm->activation.is_learnt()) return;
  const int producer = graph[node].inputs[X];
  if (graph.sole_producer<op::Conv2d>(node) == nullptr ||
      !has_free_epilogue<op::Conv2d>(graph[producer]))
    return;
  const FoldSources sources{
      {&graph.input_of(producer, op::Conv2d::Weight), &graph.input_of(producer, op::Conv2d::Bias),
       &graph.input_of(node, Weight), &graph.input_of(node, Bias), &graph.input_of(node, Mean),
       &graph.input_of(node, Variance)},
      norm->epsilon};
  const auto will_change = [&](const Variable* source) {
    return source->is_pending() || (source->requires_grad() && !graph[node].no_grad);
  };
  if (std::ranges::any_of(sources.tensors, will_change)) return;

  const kernels::LayerScope scope(graph[producer].layer);
  const Activation activation = norm->activation;
  const int residual = graph[node].inputs[Residual];
  const auto [weight, bias] = folded(sources);
  const std::vector<int> inputs{graph[producer].inputs[op::Conv2d::X], graph.add_leaf(weight),
                                graph.add_leaf(bias), residual};
  graph.absorb(node).inputs = inputs;
  graph[node].as<op::Conv2d>()->activation = activation;
}

/// T(x) + skip: the epilogue of a convolution or a batchnorm adds the residual.
template <class T>
void add_in_epilogue(Rewriter& graph, int node) {
  const auto* sum = graph[node].as<op::Arithmetic>();
  if (sum == nullptr || sum->kind != kernels::BinaryKind::Add) return;
  const std::vector<int> terms = graph[node].inputs;
  if (graph.input_of(node, 0).shape() != graph.input_of(node, 1).shape()) return;
  for (const size_t side : {0, 1}) {
    if (graph.sole_producer<T>(node, side) == nullptr || !has_free_epilogue<T>(graph[terms[side]]))
      continue;
    graph.absorb(node, side).inputs[T::Residual] = terms[1 - side];
    return;
  }
}

/// max_pool(relu(conv2d(x))) in training: an activation that keeps the order of values can as well
/// come after the pooling. There are fewer values there, and the large tensor need not be saved.
void activate_after_max_pool(Rewriter& graph, int node) {
  const auto* activate = graph[node].as<op::Activate>();
  if (activate == nullptr || !activate->activation.keeps_sign() || !graph.requires_grad(node))
    return;
  const int user = graph.sole_user(node);
  const auto* pool = user != kAbsent ? graph[user].as<op::Pool>() : nullptr;
  if (pool == nullptr || pool->kind != op::Pool::Kind::Max ||
      graph.sole_producer<op::Conv2d>(node) == nullptr)
    return;
  std::swap(graph[node], graph[user]);
  std::swap(graph[node].inputs.front(), graph[user].inputs.front());
  graph[user].shape = graph[node].shape;
}

/// A GPU's kernels take on neither of the next two.
bool is_on_cpu(const Variable& weight) {
  return !weight.is_pending() && weight.value().device() == Device::Cpu;
}

/// max_pool(conv2d(x)) with a window of 2 x 2: the convolution pools its results before it stores
/// them.
void pool_in_convolution(Rewriter& graph, int node) {
  const auto* pool = graph[node].as<op::Pool>();
  if (pool == nullptr || pool->kind != op::Pool::Kind::Max) return;
  const auto& [window, stride, padding, ceil_mode, counts_padding] = pool->geometry;
  auto* conv = graph.sole_producer<op::Conv2d>(node);
  const int producer = graph[node].inputs.front();
  if (window != 2 || stride != 2 || padding != 0 || ceil_mode || conv == nullptr || conv->pools ||
      !conv->activation.keeps_sign() || graph.input_of(producer, op::Conv2d::Residual) ||
      !is_on_cpu(graph.input_of(producer, op::Conv2d::Weight)))
    return;
  conv->pools = true;
  graph[producer].shape = graph[node].shape;
  graph.absorb(node);
}

/// conv2d(relu(batch_norm(x))): the convolution normalises x as it reads it, in both its forward
/// pass and its weight gradient, and the batchnorm's result is never stored.
void normalise_in_convolution(Rewriter& graph, int node) {
  auto* conv = graph[node].as<op::Conv2d>();
  if (conv == nullptr || conv->geometry.groups != 1 || is_checking_for_nan()) return;
  auto* norm = graph.sole_producer<op::BatchNorm>(node);
  if (norm == nullptr || norm->activation.is_curved() ||
      graph.input_of(graph[node].inputs[op::Conv2d::X], op::BatchNorm::Residual) ||
      !is_on_cpu(graph.input_of(node, op::Conv2d::Weight)))
    return;
  if (!conv->input_norm)
    conv->input_norm = norm->left_to_convolution = std::make_shared<SavedNorm>();
}

/// activate(T(x)): the epilogue applies the activation.
template <class T>
void activate_in_epilogue(Rewriter& graph, int node) {
  const auto* after = graph[node].as<op::Activate>();
  T* producer = after != nullptr ? graph.sole_producer<T>(node) : nullptr;
  if (producer == nullptr || !producer->activation.is_identity()) return;
  const int slope = graph[node].inputs[op::Activate::Slope];
  if constexpr (requires { T::Slope; }) {
    producer->activation = after->activation;
    graph.absorb(node).inputs[T::Slope] = slope;
  } else if (slope == kAbsent) {
    producer->activation = after->activation;
    graph.absorb(node);
  }
}

/// prelu(conv2d(x)) in inference: with its one slope fixed, PReLU is a LeakyReLU.
void fix_slope(Rewriter& graph, int node) {
  auto* after = graph[node].as<op::Activate>();
  if (after == nullptr || !after->activation.is_learnt() || graph.requires_grad(node)) return;
  if (graph.sole_producer<op::Conv2d>(node) == nullptr) return;
  if (const std::optional<float> slope = fixed_slope(graph.input_of(node, op::Activate::Slope))) {
    after->activation = Activation::leaky_relu(*slope);
    graph[node].inputs[op::Activate::Slope] = kAbsent;
  }
}

using Rule = void (*)(Rewriter& graph, int node);

/// Nodes are visited in order, so a rule sees what earlier rules made of its inputs. That is how
/// relu(batch_norm(conv2d(x)) + skip) becomes one op in inference, in three steps.
constexpr Rule kRules[] = {
    measure_in_convolution,
    fold_into_convolution,
    add_in_epilogue<op::BatchNorm>,
    add_in_epilogue<op::Conv2d>,
    fix_slope,
    activate_after_max_pool,
    pool_in_convolution,
    normalise_in_convolution,
    activate_in_epilogue<op::Conv2d>,
    activate_in_epilogue<op::BatchNorm>,
    activate_in_epilogue<op::PixelShuffle>,
};

}  // namespace

void fuse(Graph& graph, Variables& variables) {
  Rewriter rewriter(graph, variables);
  for (int node = 0; node < graph.size(); ++node) {
    for (const Rule rule : kRules) {
      if (rewriter.is_pending(node)) rule(rewriter, node);
    }
  }
}

void set_fusion(bool enabled) {
  run_deferred_work();
  is_fusion_enabled = enabled;
}

bool fusion_enabled() { return is_fusion_enabled; }

}  // namespace fovea
