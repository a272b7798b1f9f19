#include "experiments/timing/shapes.h"

#include <sstream>

#include "autograd/ops.h"
#include "kernels/lab/oracle.h"
#include "kernels/ops/counter/counter.h"
#include "kernels/ops/gather_images/gather_images.h"
#include "kernels/ops/loss_scale/loss_scale.h"
#include "kernels/runtime/catalogue.h"
#include "kernels/runtime/layer_scope.h"
#include "nn/optimizer.h"
#include "tensor/error.h"

namespace fovea {
namespace {

using kernels::ConvProblem;

constexpr size_t kMostShapes = 1000;

std::vector<std::string> values_of_range(const std::string& text) {
  if (text.find("..") == std::string::npos) return {text};
  std::istringstream parts(text + "+1");
  int64_t first = 0;
  int64_t last = 0;
  int64_t step = 0;
  char sign = 0;
  parts >> first;
  parts.ignore(2) >> last >> sign >> step;
  const bool grows = sign == '+' ? step > 0 : sign == '*' && step > 1 && first > 0;
  const bool is_all_read = parts.eof() || text.size() == static_cast<size_t>(parts.tellg());
  if (parts.fail() || !is_all_read || !grows || last < first || std::max(last, step) > INT32_MAX)
    fail("'{}' is not a range such as 64..512*2 or 8..32+8", text);
  std::vector<std::string> values;
  for (int64_t value = first; value <= last && values.size() <= kMostShapes;
       value = sign == '+' ? value + step : value * step)
    values.push_back(std::to_string(value));
  return values;
}

/// In a shape that starts with a comma. Empty if it has no such field.
std::string field_of(const std::string& shape, const std::string& name) {
  const size_t at = shape.find("," + name + "=");
  if (at == std::string::npos) return "";
  const size_t first = at + name.size() + 2;
  return shape.substr(first, shape.find(',', first) - first);
}

Variable random_input(const Shape& shape) {
  return {kernels::quick_random(shape, 1), /*requires_grad=*/true};
}
Variable image_input(const ConvProblem& p) { return random_input(p.x().shape()); }
Tensor integers(const Shape& shape, DType dtype = DType::I32) {
  return Tensor::zeros(shape, Device::Cpu, dtype);
}
void and_backward(const Variable& y) { y.backward(kernels::quick_random(y.shape(), 2)); }

PoolGeometry windows_of(const ConvProblem& p) {
  return {{p.rows.taps, p.columns.taps},
          {p.rows.stride, p.columns.stride},
          {p.rows.padding, p.columns.padding}};
}

void step_adam(const ConvProblem& p) {
  const Variable weights = image_input(p);
  and_backward(relu(weights));
  adam({weights}).step();
}

void gather_images(const ConvProblem& p) {
  const Tensor per_channel = Tensor::full({p.in_channels}, 1);
  const Tensor bytes = kernels::quick_random({kernels::ceil_div(p.x().size(), 4)}, 1);
  kernels::run(kernels::GatherImages{p.x(), (Variable(bytes) * 1e9F).value().to(DType::I32),
                                     integers({p.batch}), Tensor::zeros({p.batch, 6}), per_channel,
                                     per_channel, Tensor::empty(p.x().shape())});
}

/// Each family of ops, and the work that makes its usual calls.
struct Family {
  const char* ops;
  void (*work)(const ConvProblem&);
};

constexpr Family kFamilies[] = {
    {"batchnorm",
     [](const ConvProblem& p) {
       const Variable weight = random_input({p.in_channels});
       and_backward(batch_norm(image_input(p), {weight, random_input({p.in_channels})},
                               {.activation = Activation::relu()}));
     }},
    {"max_pool",
     [](const ConvProblem& p) { and_backward(max_pool(image_input(p), windows_of(p))); }},
    {"avg_pool",
     [](const ConvProblem& p) { and_backward(avg_pool(image_input(p), windows_of(p))); }},
    {"pixel_shuffle", [](const ConvProblem& p) { and_backward(pixel_shuffle(image_input(p), 2)); }},
    {"matmul",
     [](const ConvProblem& p) {
       and_backward(dense(random_input({p.batch, p.in_channels}),
                          random_input({p.out_channels, p.in_channels})));
     }},
    {"group_norm",
     [](const ConvProblem& p) {
       const Variable weight = random_input({p.in_channels});
       and_backward(group_norm(image_input(p), p.groups, weight, random_input({p.in_channels})));
     }},
    {"unary", [](const ConvProblem& p) { and_backward(relu(image_input(p))); }},
    {"binary", [](const ConvProblem& p) { (image_input(p) + image_input(p)).value(); }},
    {"reduce", [](const ConvProblem& p) { global_avg_pool(image_input(p)).value(); }},
    {"copy", [](const ConvProblem& p) { permute(image_input(p), {0, 3, 1, 2}).value(); }},
    {"resample",
     [](const ConvProblem& p) {
       and_backward(upsample(image_input(p), 2, Interpolation::Bilinear));
     }},
    {"softmax", [](const ConvProblem& p) { and_backward(softmax(image_input(p))); }},
    {"cross_entropy",
     [](const ConvProblem& p) {
       const int64_t pixels = p.x().size() / p.in_channels;
       cross_entropy_rows(random_input({pixels, p.in_channels}), integers({pixels})).value();
     }},
    {"argmax", [](const ConvProblem& p) { argmax(image_input(p)).value(); }},
    {"gather_values",
     [](const ConvProblem& p) {
       and_backward(gather(image_input(p), 3, argmax(image_input(p), 3, /*keep_axis=*/true)));
     }},
    {"dropout_mask",
     [](const ConvProblem& p) {
       dropout(image_input(p), 0.5F, 1, integers({1}, DType::I64)).value();
     }},
    {"optimizer", step_adam},
    {"gather_images", gather_images},
    {"increment",
     [](const ConvProblem& p) {
       kernels::run(kernels::Increment{integers({p.in_channels}, DType::I64)});
     }},
    {"find_overflow",
     [](const ConvProblem& p) {
       kernels::run(kernels::FindOverflow{{image_input(p).value()}, integers({1})});
     }},
    {"adjust_loss_scale",
     [](const ConvProblem&) {
       kernels::run(kernels::AdjustLossScale{Tensor::full({1}, 1), integers({1}), integers({1})});
     }},
};

ConvProblem parse_for(const std::string& shape, const std::string& ops) {
  if (kernels::op_matches(ops, "conv")) return ConvProblem::parse(shape);
  const auto or_else = [&](const std::string& name, const std::string& value) {
    return field_of("," + shape, name).empty() && !value.empty() ? "," + name + "=" + value : "";
  };
  return ConvProblem::parse(shape + or_else("k", field_of("," + shape, "c")) + or_else("r", "3"));
}

}  // namespace

std::vector<std::string> expand_sweeps(const std::string& shape) {
  std::vector<std::string> shapes{""};
  std::istringstream fields(shape);
  for (std::string field; std::getline(fields, field, ',');) {
    std::erase(field, ' ');
    const size_t start = field.find('=') + 1;
    std::vector<std::string> longer;
    for (const std::string& before : shapes) {
      const std::string named = field_of(before, field.substr(start));
      for (const std::string& value : values_of_range(named.empty() ? field.substr(start) : named))
        longer.push_back(fmt::format("{},{}{}", before, field.substr(0, start), value));
    }
    if (longer.size() > kMostShapes) fail("'{}' makes more than {} shapes", shape, kMostShapes);
    shapes = std::move(longer);
  }
  for (std::string& one : shapes) one.erase(0, 1);
  return shapes;
}

kernels::Cases shape_cases(const std::string& name, const std::string& shape,
                           const std::string& ops, const std::vector<std::string>& epilogue) {
  const ConvProblem p = parse_for(shape, ops);
  const bool wants_all = ops == "all";
  kernels::Cases all;
  if (wants_all || kernels::op_matches(ops, "conv")) all = kernels::conv_cases(name, p, epilogue);
  const kernels::LayerScope scope(name);
  for (const auto& [family, work] : kFamilies) {
    const bool is_wanted =
        wants_all || kernels::op_matches(ops, family) || kernels::op_matches(family, ops);
    if (!is_wanted ||
        (wants_all && std::string_view(family) == "pixel_shuffle" && p.in_channels % 4 != 0))
      continue;
    for (kernels::Case one : kernels::record_cases([&p, work = work] { work(p); }, family)) {
      one.layer = name;
      merge(all, one);
    }
  }
  std::erase_if(all, [&](const kernels::Case& one) {
    return !wants_all && !kernels::op_matches(one.op, ops);
  });
  return all;
}

}  // namespace fovea
