#include "experiments/lab_cases.h"

#include <algorithm>
#include <sstream>

#include "autograd/trace.h"
#include "data/text.h"
#include "tensor/error.h"

namespace fovea {
namespace {

using kernels::Cases;

Cases cases_of(const TracedOp& op, int64_t batch) {
  const std::string_view name = op.description.name;
  const std::string& layer = op.scope().path;
  const auto number = [&](std::string_view key, size_t i = 0) {
    return static_cast<int64_t>(op.description.attributes.at(key).at(i));
  };
  const auto pair = [&](std::string_view key) { return Size2(number(key, 0), number(key, 1)); };
  Shape input = op.input_shapes.front();
  input.front() = batch;

  if (name == "conv2d") {
    const ConvGeometry geometry{pair("stride"), pair("padding"), pair("dilation"),
                                number("groups")};
    return kernels::conv_cases(layer,
                               kernels::ConvProblem::from(input, op.input_shapes[1], geometry));
  }
  if (name == "max_pool") {
    return kernels::max_pool_cases(
        layer,
        kernels::PoolProblem::from(name, input, {pair("window"), pair("stride"), pair("padding")}));
  }
  if (name == "pixel_shuffle")
    return kernels::pixel_shuffle_cases(layer, kernels::image_sizes(name, input), number("factor"));
  if (name == "dense") return kernels::dense_cases(layer, batch, input[1], op.shape[1]);
  return name == "batch_norm" ? kernels::batchnorm_cases(layer, input) : Cases();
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
  const Tracer tracer;
  const Variable images = Tensor::zeros({1, size.height, size.width, 3});
  network(images);
  Cases all;
  for (const TracedOp& op : tracer.ops()) {
    Cases cases = cases_of(op, batch);
    std::erase_if(
        cases, [&](const kernels::Case& one) {  // Training needs no gradient by the images.
          return one.op == kernels::ConvDataGradient::kName && op.inputs.front() == images.id();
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
