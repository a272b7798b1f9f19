#include "experiments/timing/lab_cases.h"

#include <algorithm>
#include <sstream>

#include "data/support/text.h"
#include "nn/inspection/trace.h"
#include "tensor/error.h"

namespace fovea {
namespace {

using kernels::Cases;

Cases cases_of(const Graph& graph, const GraphNode& node) {
  const Shape& input = graph.input_shape(node, 0);
  if (const auto* conv = node.as<op::Conv2d>()) {
    const Shape& filters = graph.input_shape(node, op::Conv2d::Weight);
    return kernels::conv_cases(node.layer,
                               kernels::ConvProblem::from(input, filters, conv->geometry));
  }
  if (const auto* pool = node.as<op::Pool>(); pool != nullptr && pool->kind == op::Pool::Kind::Max)
    return kernels::max_pool_cases(node.layer,
                                   kernels::PoolProblem::from(pool->name(), input, pool->geometry));
  if (const auto* shuffle = node.as<op::PixelShuffle>())
    return kernels::pixel_shuffle_cases(
        node.layer, kernels::image_sizes(op::PixelShuffle::name(), input), shuffle->factor);
  if (node.as<op::Matmul>() != nullptr)
    return kernels::dense_cases(node.layer, input[0], input[1], node.shape[1]);
  return node.as<op::BatchNorm>() != nullptr ? kernels::batchnorm_cases(node.layer, input)
                                             : Cases();
}

void merge(Cases& all, const Cases& more) {
  for (const kernels::Case& one : more) {
    const auto like = std::ranges::find_if(all, [&](const kernels::Case& other) {
      return other.op == one.op && other.shape == one.shape;
    });
    if (like != all.end()) {
      like->count += 1;
    } else {
      all.push_back(one);
    }
  }
}

}  // namespace

Cases model_cases(const Architecture& architecture, int64_t batch, Size2 size) {
  Sequential network = architecture.build({architecture.usual_classes});
  const Inference inference(network);
  const Graph graph = trace(network, {{batch, size.height, size.width, 3}}).graph;
  Cases all;
  for (const GraphNode& node : graph.nodes) {
    if (!node.is_op()) continue;
    Cases cases = cases_of(graph, node);
    // Training needs no gradient by the images.
    std::erase_if(cases, [&](const kernels::Case& one) {
      return one.op == kernels::ConvDataGradient::kName &&
             node.inputs.front() == graph.inputs.front();
    });
    merge(all, cases);
  }
  return all;
}

Cases cases_from_file(const Path& file) {
  std::string text = read_file(file);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  std::istringstream lines(text);
  Cases all;
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    number += 1;
    line = trimmed(line.substr(0, line.find('#')));
    if (line.empty()) continue;
    // The shape starts at the word before the first '='.
    const size_t gap = line.find_last_of(" \t", line.find_last_not_of(" =", line.find('=')));
    const std::string name =
        gap != std::string::npos ? trimmed(line.substr(0, gap)) : fmt::format("line {}", number);
    try {
      merge(all, kernels::conv_cases(name, kernels::ConvProblem::parse(line.substr(gap + 1))));
    } catch (const Error& error) {
      fail("{}, line {}: {}", file.string(), number, error.what());
    }
  }
  if (all.empty()) fail("{} has no shapes in it", file.string());
  return all;
}

}  // namespace fovea
