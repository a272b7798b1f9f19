#include "autograd/ops/op.h"
#include "kernels/dispatch.h"

namespace fovea {
namespace {

using kernels::AxisMap;

struct ImageMap {
  Shape result_for(const Variable& x) const {
    return {x.dim(0), rows.output, columns.output, x.dim(3)};
  }

  AxisMap rows;
  AxisMap columns;
};

ImageMap map_of(const op::Interpolate& op, const Variable& input) {
  const kernels::Nhwc x = kernels::image_sizes("interpolate", input.shape());
  const auto along = [&](int64_t side, int64_t size) {
    return AxisMap::resizing(side, op.is_factor ? side * size : size, op.interpolation);
  };
  return {along(x.height, op.size.height), along(x.width, op.size.width)};
}

ImageMap map_of(const op::Pad& op, const Variable& input) {
  const kernels::Nhwc x = kernels::image_sizes("pad", input.shape());
  return {AxisMap::padding(x.height, op.before.height, op.after.height, op.edge),
          AxisMap::padding(x.width, op.before.width, op.after.width, op.edge)};
}

Variable resampled(std::string_view name, const ImageMap& map, const Variable& x, float fill) {
  const Tensor y = x.value().new_empty(map.result_for(x));
  kernels::run(
      kernels::Resample{map.rows, map.columns, /*is_gradient=*/false, x.value(), {y}, fill});
  return record(name, {x}, y, [map](const Tensor& dy, InputGradients& inputs) {
    kernels::run(
        kernels::Resample{map.rows, map.columns, /*is_gradient=*/true, dy, inputs.destination(0)});
  });
}

}  // namespace

std::string_view op::Interpolate::name() const {
  constexpr std::string_view kNames[] = {"interpolate_nearest", "interpolate_bilinear",
                                         "interpolate_aligned"};
  return kNames[static_cast<size_t>(interpolation)];
}

Shape op::Interpolate::shape(const Variables& in) const {
  return map_of(*this, in[0]).result_for(in[0]);
}

Variable op::Interpolate::run(const Variables& in) const {
  return resampled(name(), map_of(*this, in[0]), in[0], 0);
}

Variable interpolate(const Variable& x, Size2 size, Interpolation how) {
  return call_op(op::Interpolate{how, size}, {x});
}

Variable upsample(const Variable& x, Size2 factor, Interpolation how) {
  return call_op(op::Interpolate{how, factor, /*is_factor=*/true}, {x});
}

std::string_view op::Pad::name() const {
  constexpr std::string_view kNames[] = {"pad", "pad_repeat", "pad_reflect"};
  return kNames[static_cast<size_t>(edge)];
}

Shape op::Pad::shape(const Variables& in) const { return map_of(*this, in[0]).result_for(in[0]); }

Variable op::Pad::run(const Variables& in) const {
  return resampled(name(), map_of(*this, in[0]), in[0], value);
}

Variable pad(const Variable& x, Size2 before, Size2 after, Edge edge, float value) {
  return call_op(op::Pad{edge, before, after, value}, {x});
}

}  // namespace fovea
