// Every op passes gradcheck in F64, and each device then gives the same values and gradients.
#include "autograd/gradcheck.h"
#include "autograd/graph.h"
#include "autograd/ops.h"
#include "kernels/runtime/checker.h"
#include "nn/losses.h"
#include "tests/support.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("gradients");

using Inputs = const std::vector<Variable>&;

/// The output, and then each input's gradient. The function is applied twice to one set of
/// leaves, so each backward kernel both writes and accumulates.
std::vector<Tensor> differentiate(const Function& function, const std::vector<Tensor>& inputs,
                                  Device device, DType dtype) {
  std::vector<Variable> leaves;
  leaves.reserve(inputs.size());
  for (const Tensor& input : inputs) leaves.emplace_back(input.to(dtype).to(device), true);
  const Variable output = function(leaves) + function(leaves);
  output.backward(Random({9}).normal_tensor(output.shape()).to(dtype).to(device));
  std::vector results{output.value()};
  for (const Variable& leaf : leaves) results.push_back(leaf.grad());
  return results;
}

void check(const std::string& name, const std::vector<Shape>& shapes, const Function& function) {
  INFO(name);
  Random random({7});
  std::vector<Tensor> inputs;
  inputs.reserve(shapes.size());
  for (const Shape& shape : shapes) inputs.push_back(random.normal_tensor(shape));
  CHECK(gradcheck(function, inputs).failure == "");
  CHECK(gradcheck([&](Inputs in) { return function(in) + function(in); }, inputs).failure == "");

  const std::vector<Tensor> exact = differentiate(function, inputs, Device::Cpu, DType::F64);
  for (const Device device : devices()) {
    const std::vector<Tensor> results = differentiate(function, inputs, device, DType::F32);
    for (size_t i = 0; i < exact.size(); ++i) {
      INFO(to_string(device), " result ", i);
      CHECK(kernels::relative_error(results[i], exact[i]) < 1e-5);
    }
  }
}

Tensor beside(const Variable& x, const Tensor& tensor) { return tensor.to(x.value().device()); }

Tensor constant_like(const Variable& x, const Floats& values) {
  return beside(x, Tensor::from(values, {std::ssize(values)}).to(x.value().dtype()));
}

TEST_CASE("arithmetic") {
  for (const std::vector<Shape>& shapes : std::vector<std::vector<Shape>>{
           {{3, 4}, {3, 4}}, {{2, 1, 4}, {3, 1}}, {{}, {2, 3}}, {{2, 3, 4}, {3, 1}}}) {
    check("add", shapes, [](Inputs in) { return in[0] + in[1]; });
    check("subtract", shapes, [](Inputs in) { return in[0] - in[1]; });
    check("multiply", shapes, [](Inputs in) { return in[0] * in[1]; });
    check("divide", shapes, [](Inputs in) { return in[0] / (abs(in[1]) + 1); });
  }
  check("with numbers", {{5}},
        [](Inputs in) { return (2 - in[0]) * 3 / 4 + 1 / (in[0] - 9) - (-in[0]); });
}

TEST_CASE("pointwise functions") {
  const std::vector<Shape> shapes{{3, 7}};
  check("pow", shapes,
        [](Inputs in) { return pow(in[0], 3) + square(in[0]) + pow(abs(in[0]), 1.5F); });
  check("sqrt", shapes, [](Inputs in) { return sqrt(abs(in[0])); });
  check("exp", shapes, [](Inputs in) { return exp(in[0]); });
  check("log", shapes, [](Inputs in) { return log(abs(in[0])); });
  check("clamp", shapes, [](Inputs in) { return clamp(in[0], -0.5F, 1); });
  check("relu", shapes, [](Inputs in) { return relu(in[0]); });
  check("leaky_relu", shapes, [](Inputs in) { return leaky_relu(in[0], 0.2F); });
  check("leaky_relu, negative slope", shapes, [](Inputs in) { return leaky_relu(in[0], -0.5F); });
  check("sigmoid", shapes, [](Inputs in) { return sigmoid(in[0]); });
  check("tanh", shapes, [](Inputs in) { return tanh(in[0]); });
  check("softplus", shapes, [](Inputs in) { return softplus(in[0]); });
  for (int curve = 0; curve < kCurves; ++curve) {
    const Activation activation = Activation::of(static_cast<Curve>(curve));
    check(std::string(activation.name()), shapes,
          [&](Inputs in) { return activate(4 * in[0], activation); });
    check("after conv2d", {{1, 4, 4, 2}, {3, 2, 2, 2}, {3}},
          [&](Inputs in) { return conv2d(in[0], in[1], in[2], {}, activation); });
  }
  check("softmax", shapes, [](Inputs in) { return softmax(in[0]); });
  check("log_softmax", shapes, [](Inputs in) { return log_softmax(in[0]); });
  check("prelu", {{3, 7}, {1}}, [](Inputs in) { return prelu(in[0], in[1]); });
  check("prelu for each channel", {{2, 2, 2, 3}, {3}},
        [](Inputs in) { return prelu(in[0], in[1]); });
  check("dropout", shapes, [](Inputs in) {
    return dropout(in[0], 0.4F, 1, beside(in[0], Tensor::from<int64_t>({3}, {})));
  });
}

TEST_CASE("reductions") {
  for (const std::vector<int>& axes :
       std::vector<std::vector<int>>{{}, {0}, {-1}, {1, 2}, {0, 2}, {1, 3}}) {
    const std::vector<Shape> shapes{{2, 3, 1, 4}};
    check("sum", shapes, [&](Inputs in) { return sum(in[0], axes); });
    check("mean", shapes, [&](Inputs in) { return mean(in[0], axes, true); });
    check("max", shapes, [&](Inputs in) { return max(in[0], axes); });
    check("min", shapes, [&](Inputs in) { return min(in[0], axes); });
  }
  check("sum of axes apart", {{2, 3, 2, 3}}, [](Inputs in) { return sum(in[0], {0, 2}); });
}

TEST_CASE("shapes") {
  const std::vector<Shape> image{{2, 3, 2, 8}};
  check("identity", image, [](Inputs in) { return identity(in[0]); });
  check("reshape", image, [](Inputs in) { return reshape(in[0], {4, -1}); });
  check("permute", image, [](Inputs in) { return permute(in[0], {2, 0, 3, 1}); });
  check("slice", image, [](Inputs in) { return slice(in[0], -1, 2, 3); });
  check("flatten", image, [](Inputs in) { return flatten(in[0]); });
  check("pixel_shuffle", image, [](Inputs in) { return pixel_shuffle(in[0], 2); });
  check("pixel_unshuffle", {{2, 4, 6, 3}}, [](Inputs in) { return pixel_unshuffle(in[0], 2); });
  check("concatenate", {{2, 1, 3}, {2, 4, 3}},
        [](Inputs in) { return concatenate({in[0], in[1], in[0]}, 1); });
}

TEST_CASE("resizing and padding") {
  const std::vector<Shape> image{{2, 3, 4, 2}};
  for (const Interpolation how :
       {Interpolation::Nearest, Interpolation::Bilinear, Interpolation::BilinearAligned}) {
    check("upsample", image, [&](Inputs in) { return upsample(in[0], {2, 3}, how); });
    check("interpolate", image, [&](Inputs in) { return interpolate(in[0], {7, 3}, how); });
  }
  for (const Edge edge : {Edge::Constant, Edge::Repeat, Edge::Reflect})
    check("pad", image, [&](Inputs in) { return pad(in[0], {2, 0}, {1, 3}, edge, 5); });
}

TEST_CASE("choosing values") {
  check("where", {{2, 3}, {3}, {2, 1}}, [](Inputs in) {
    return where(compare(in[0], Relation::Greater, in[1]), in[0] * in[1], in[2]);
  });
  check("gather at the argmax", {{2, 5, 3}},
        [](Inputs in) { return gather(in[0], 1, argmax(in[0], 1, true)); });
  check("index_select", {{2, 5, 3}}, [](Inputs in) {
    return index_select(in[0], 1, beside(in[0], Tensor::from<int32_t>({4, 0, -1, 2}, {2, 2})));
  });
}

TEST_CASE("group and layer normalisation") {
  const std::vector<Shape> shapes{{2, 3, 2, 6}, {6}, {6}};
  for (const int64_t groups : {1, 2, 6})
    check("group_norm", shapes, [&](Inputs in) { return group_norm(in[0], groups, in[1], in[2]); });
  check("layer_norm", shapes, [](Inputs in) { return layer_norm(in[0], in[1], in[2]); });
}

TEST_CASE("products") {
  for (const std::vector<Shape>& shapes :
       std::vector<std::vector<Shape>>{{{2, 3, 4}, {2, 4, 5}},
                                       {{2, 3, 4}, {4, 5}},
                                       {{3, 4}, {2, 4, 1}},
                                       {{2, 1, 3, 4}, {3, 4, 2}}})
    check("batched matmul", shapes, [](Inputs in) { return matmul(in[0], in[1]); });
  check("dense on each pixel", {{2, 2, 3, 4}, {5, 4}, {5}},
        [](Inputs in) { return dense(in[0], in[1], in[2]); });
  check("matmul", {{3, 4}, {4, 5}}, [](Inputs in) { return matmul(in[0], in[1]); });
  check("matmul with itself", {{3, 3}}, [](Inputs in) { return matmul(in[0], in[0]); });
  check("dense", {{3, 4}, {5, 4}, {5}}, [](Inputs in) { return dense(in[0], in[1], in[2]); });
}

TEST_CASE("convolution") {
  const std::vector<ConvGeometry> geometries{{},
                                             {.padding = 1},
                                             {.stride = 2, .padding = {2, 0}},
                                             {.stride = {3, 1}},
                                             {.stride = 2, .padding = 2, .dilation = 2}};
  for (const ConvGeometry& geometry : geometries) {
    check("conv2d", {{2, 6, 5, 2}, {3, 3, 2, 2}, {3}},
          [&](Inputs in) { return conv2d(in[0], in[1], in[2], geometry); });
  }
  for (const ConvGeometry& geometry : geometries) {
    check("conv_transpose2d", {{2, 3, 4, 2}, {2, 3, 2, 3}, {3}}, [&](Inputs in) {
      return conv_transpose2d(in[0], in[1], in[2], geometry, {geometry.stride.height - 1, 0});
    });
    check("depthwise", {{1, 5, 5, 16}, {16, 3, 3, 1}}, [&](Inputs in) {
      return conv2d(in[0], in[1], {}, {geometry.stride, geometry.padding, geometry.dilation, 16});
    });
  }
  check("groups", {{1, 4, 4, 4}, {6, 3, 3, 2}},
        [](Inputs in) { return conv2d(in[0], in[1], {}, {.groups = 2}); });
  for (const float slope : {0.0F, 0.2F, -0.5F}) {
    check("with activation", {{1, 4, 4, 2}, {3, 2, 2, 2}, {3}},
          [&](Inputs in) { return conv2d(in[0], in[1], in[2], {}, {slope}); });
    check("conv2d with a residual", {{2, 3, 3, 2}, {3, 2, 2, 2}, {2, 2, 2, 3}},
          [&](Inputs in) { return conv2d(in[0], in[1], {}, {}, {slope}, in[2]); });
  }
}

TEST_CASE("pooling") {
  const std::vector<Shape> image{{2, 5, 7, 2}};
  for (const PoolGeometry& geometry : std::vector<PoolGeometry>{
           {}, {3, 2, 1}, {{2, 3}, 1}, {.window = 2, .ceil_mode = true}, {3, 3, 1, true, false}}) {
    check("max_pool", image, [&](Inputs in) { return max_pool(in[0], geometry); });
    check("avg_pool", image, [&](Inputs in) { return avg_pool(in[0], geometry); });
  }
  check("adaptive_avg_pool", image, [](Inputs in) { return adaptive_avg_pool(in[0], {2, 7}); });
  check("global_avg_pool", image, [](Inputs in) { return global_avg_pool(in[0]); });
  check("global_max_pool", image, [](Inputs in) { return global_max_pool(in[0]); });
}

TEST_CASE("batchnorm, fused and not") {
  const Shape image{2, 3, 2, 3};
  for (const bool fused : {false, true}) {
    set_fusion(fused);
    for (const Activation activation :
         {Activation(), Activation::relu(), Activation::leaky_relu(0.2F), Activation::silu(),
          Activation::hardswish()}) {
      check("training", {image, {3}, {3}, image}, [&](Inputs in) {
        return batch_norm(in[0], {in[1], in[2]}, {.activation = activation}, {in[3]});
      });
      check("its input as the residual", {image, {3}, {3}}, [&](Inputs in) {
        return batch_norm(in[0], {in[1], in[2]}, {.activation = activation}, {in[0]});
      });
      check("evaluation", {{4, 3}, {3}, {3}}, [&](Inputs in) {
        return batch_norm(
            in[0],
            {in[1], in[2], constant_like(in[0], {1, 0, -1}), constant_like(in[0], {1, 2, 3})},
            {.training = false, .activation = activation});
      });
    }
  }
}

TEST_CASE("losses") {
  for (const float smoothing : {0.0F, 0.1F}) {
    check("cross_entropy", {{3, 5}}, [&](Inputs in) {
      return cross_entropy(in[0], beside(in[0], Tensor::from<int32_t>({4, 0, 2}, {3})), smoothing);
    });
  }
  const std::vector<Shape> pair{{3, 4}, {3, 4}};
  check("mse", pair, [](Inputs in) { return mse_loss(in[0], in[1]); });
  check("l1", pair, [](Inputs in) { return l1_loss(in[0], in[1]); });
  check("bce", pair, [](Inputs in) { return bce_with_logits(in[0], sigmoid(in[1])); });
}

TEST_CASE("PReLU, fused and not") {
  for (const bool fused : {false, true}) {
    set_fusion(fused);
    for (const int64_t slopes : {1, 2}) {
      check("after pixel_shuffle", {{2, 2, 3, 8}, {slopes}},
            [](Inputs in) { return call_op(op::PixelShuffle{2, Activation::prelu()}, in); });
      check("after batch_norm", {{3, 4, 2}, {2}, {2}, {slopes}}, [](Inputs in) {
        return call_op(op::BatchNorm{.epsilon = 1e-5F, .activation = Activation::prelu()},
                       {in[0], in[1], in[2], {}, in[3]});
      });
    }
  }
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
