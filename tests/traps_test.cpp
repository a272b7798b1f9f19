// Ordinary uses of the library that could go wrong in silence.
#include "autograd/node.h"
#include "data/prepare.h"
#include "experiments/fit.h"
#include "experiments/training/checkpoint.h"
#include "models/grad_cam.h"
#include "models/onnx.h"
#include "nn/dot.h"
#include "nn/layers.h"
#include "nn/summary.h"
#include "tests/support.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("traps");

Tensor one_value(double value) { return Tensor::full({1, 1}, value); }
Variable learnt(double value) { return {one_value(value), /*requires_grad=*/true}; }
double saved(const Module& module, const std::string& name) {
  return module.state_dict().at(name).item();
}

/// Multiplies by its weight.
Dense times(double weight) {
  Dense layer(1, 1);
  layer.load_state_dict({{"weight", one_value(weight)}, {"bias", Tensor::zeros({1})}});
  return layer;
}

Optimizer plain_sgd(const Module& module) {
  return sgd(module.parameters(), {.learning_rate = 0.25});
}

void step(Module& module, Optimizer& optimizer) {
  optimizer.backward(sum(module(one_value(1).to(module.device()))));
  optimizer.step();
}

struct TwoLayers : Module {
  Variable forward(const Variable& x) override { return b(a(x)); }

  Dense& a = add_module("a", times(2));
  Dense& b = add_module("b", times(3));
};

struct Scale : Module {
  Variable forward(const Variable& x) override { return x * factor; }

  Variable factor = add_parameter("factor", one_value(1));
};

TEST_CASE("a tied weight is one parameter, which is moved, stepped once and saved") {
  for (const Device device : devices()) {
    TwoLayers model;
    model.b.weight = model.a.weight;
    model.to(device);
    CHECK(model.parameters().size() == 3);
    Optimizer optimizer = plain_sgd(model);
    step(model, optimizer);  // The gradient of w * w at 2 is 4.
    CHECK(saved(model, "a.weight") == 1);
    CHECK(saved(model, "b.weight") == 1);
    TwoLayers loaded;
    loaded.load_state_dict(model.state_dict());
    CHECK(loaded(one_value(1)).item() == model(one_value(1).to(device)).item());
    CHECK_FAILS(model.load_state_dict(TwoLayers().state_dict()), "the model ties them");
  }
}

TEST_CASE("an optimiser follows weights that are tied, untied or swapped after it was made") {
  TwoLayers model;
  std::vector<double> expected;
  Optimizer optimizer = plain_sgd(model);
  SUBCASE("tied") {
    model.b.weight = model.a.weight;
    expected = {1, 1};
  }
  SUBCASE("untied") {
    model.b.weight = model.a.weight;
    optimizer = plain_sgd(model);
    model.b.weight = learnt(4);
    expected = {1, 3.5};
  }
  SUBCASE("swapped") {
    std::swap(model.a.weight, model.b.weight);
    expected = {2.5, 1.25};
  }
  step(model, optimizer);
  CHECK(std::vector{saved(model, "a.weight"), saved(model, "b.weight")} == expected);
}

TEST_CASE("a parameter that is given twice is stepped once, and two over one tensor are refused") {
  Dense layer = times(2);
  Optimizer optimizer = sgd({layer.weight, layer.weight}, {.learning_rate = 0.25});
  step(layer, optimizer);
  CHECK(layer.weight.item() == 1.75);
  CHECK_FAILS(sgd({layer.weight, Variable(layer.weight.value(), true)}), "share their memory");
}

TEST_CASE("a weight of one's own is trained and saved, wherever its layer has moved") {
  Sequential model(Scale(), times(2));
  Optimizer optimizer = plain_sgd(model);
  const Tensor values = one_value(4);
  const Variable own = learnt(2);
  dynamic_cast<Scale&>(model.part(0)).factor = own;
  dynamic_cast<Dense&>(model.part(1)).weight = values;
  step(model, optimizer);
  CHECK(own.item() == 1);
  CHECK(values.item() == 4);
  CHECK(saved(model, "0.factor") == 1);
  CHECK(saved(model, "1.weight") == 3.5);

  Checkpoint checkpoint;
  checkpoint.keep("model", model);
  Sequential restored(Scale(), times(9));
  checkpoint.restore("model", restored);
  CHECK(restored(one_value(1)).item() == 3.25);
}

TEST_CASE("the tensors of every layer can be assigned") {
  Conv2d conv(1, 1, 1);
  BatchNorm norm(1);
  PRelu prelu;
  conv.bias = Variable(Tensor::full({1}, 5), true);
  norm.tensors.weight = prelu.weight;
  norm.tensors.running_mean = Tensor::full({1}, 7);
  const Sequential model(std::move(conv), std::move(norm), std::move(prelu));
  CHECK(saved(model, "0.bias") == 5);
  CHECK(saved(model, "1.weight") == 0.25);
  CHECK(saved(model, "1.running_mean") == 7);
  CHECK(model.parameters().size() == 4);

  Dense layer = times(2);
  layer.bias = {};
  CHECK(layer.state_dict().size() == 1);
}

TEST_CASE("assigning to a copy of a member leaves the module alone") {
  Dense layer = times(2);
  Variable copy = layer.weight;
  layer.weight = learnt(3);
  CHECK(copy.item() == 2);
  copy = copy * 5;
  CHECK(saved(layer, "weight") == 3);

  struct ReusesLocal : Module {
    ReusesLocal() {
      Variable latest;
      for (const int i : {1, 2}) {
        latest = add_parameter(std::to_string(i), one_value(i));
        factors.push_back(latest);
      }
    }
    Variable forward(const Variable& x) override { return x * factors[0] * factors[1]; }
    std::vector<Variable> factors;
  } model;
  CHECK(model(one_value(1)).item() == 2);
  CHECK(saved(model, "1") == 1);
}

TEST_CASE("what cannot be a layer's parameter is refused") {
  Dense layer = times(2);
  CHECK_FAILS(layer.weight = Tensor::zeros({2, 1}), "cannot assign shape");
  CHECK_FAILS(layer.weight = layer.weight * 2, "would not be computed again");
  CHECK(saved(layer, "weight") == 2);
  Conv2d conv(1, 1, 1, {.bias = false});
  CHECK_FAILS(conv.bias = Tensor::zeros({1}), "its layer does not have");
}

TEST_CASE("a layer or a variable that was never added is refused at its first use") {
  const auto use = [](const std::function<Variable(const Variable&)>& forward) {
    Sequential model(times(1), Lambda(forward));
    return error_of([&] { model(one_value(1)); });
  };
  Dense layer = times(2);
  Dropout dropout(0.5F);
  const Variable factor = learnt(2);
  CHECK_CONTAINS(use(std::ref(layer)), "calls a Dense that was never added");
  CHECK_CONTAINS(use(std::ref(dropout)), "calls a Dropout that was never added");
  CHECK_CONTAINS(use([&](const Variable& x) { return x * factor; }), "use add_parameter()");
  CHECK_CONTAINS(use([&](const Variable& x) { return x * layer.weight; }), "use add_parameter()");

  Sequential owner;
  Dense& added = owner.add(std::move(layer));
  CHECK_FAILS(layer(one_value(1)), "has been moved from");  // NOLINT(bugprone-use-after-move)
  added.freeze();
  CHECK(use(std::ref(added)) == "no error");
}

TEST_CASE("a part may use its model's other layers, and any input") {
  Sequential model;
  Dense& first = model.add(times(2));
  model.add(Lambda([&](const Variable& x) { return first(x) * first.weight; }));
  const Variable x = learnt(1);
  model.run_first(2, x).backward();
  CHECK(first.weight.grad().item() == 12);
  CHECK(model(x).item() == 8);
  CHECK(model(x * learnt(3)).item() == 24);
}

TEST_CASE("each module keeps its own mode") {
  const TempFolder folder;
  write_striped_classes(folder / "data", 4, 8, 1);
  Dataset data = open_dataset((folder / "data").string());
  data.hold_out_validation(0.25, /*seed=*/0);
  const Preprocessing grey{.size = 8, .mean = {0.5F}, .deviation = {0.5F}};
  prepare_images(data, grey);
  const Shape shape = grey.batch_shape(2);

  for (const bool is_training : {true, false}) {
    Sequential model(Conv2d(1, 2, 3), BatchNorm(2), GlobalAvgPool(), Dense(2, 3));
    model.set_training(is_training);
    model.part(1).set_training(!is_training);
    const auto kept_modes = [&] {
      return model.part(0).is_training() == is_training &&
             model.part(1).is_training() != is_training;
    };
    Optimizer optimizer = plain_sgd(model);
    fit(model, optimizer, data, grey, {.steps = 3, .batch_size = 16});
    CHECK(kept_modes());
    CHECK(saved(model, "1.num_batches_tracked") == (is_training ? 0 : 3));
    evaluate(model, data.valid, grey);
    CHECK(kept_modes());
    summarize(model, shape);
    CHECK(kept_modes());
    draw_graph(model, shape);
    CHECK(kept_modes());
    export_onnx(folder / (is_training ? "one.onnx" : "two.onnx"), model, shape);
    CHECK(kept_modes());
    grad_cam(model, model.part(0), Tensor::zeros(grey.batch_shape(1)), 0);
    CHECK(kept_modes());
  }
}

TEST_CASE("Grad-CAM keeps the gradients that have been summed so far") {
  Sequential model(Conv2d(1, 2, 1), GlobalAvgPool(), Dense(2, 1));
  const Tensor image = Tensor::full({1, 2, 2, 1}, 1);
  model(image).backward();
  grad_cam(model, model.part(0), image, 0);
  model(image).backward();
  CHECK(model.parameters().back().grad().item() == 2);
}

TEST_CASE("each leaf owns its gradient") {
  for (const Device device : devices()) {
    const auto filled = [&](double value) { return Tensor::full({2}, value, device); };
    const std::vector<std::function<Variable(Variable, Variable)>> functions{
        [](const Variable& a, const Variable& b) { return a + b; },
        [](const Variable& a, const Variable& b) { return identity(a) + reshape(b, {2}); }};
    for (const auto& function : functions) {
      const Variable a(filled(0), true);
      const Variable b(filled(0), true);
      Tensor upstream = filled(1);
      function(a, b).backward(upstream);
      upstream.copy_from(filled(9));
      for (const Variable& leaf : {a, b})
        leaf.grad().copy_from((Variable(leaf.grad()) / 2).value());
      CHECK(near(a.grad(), {0.5, 0.5}));
      CHECK(near(b.grad(), {0.5, 0.5}));
      CHECK(near(upstream, {9, 9}));
    }

    const Variable root(filled(0), true);
    Tensor upstream = filled(1);
    root.backward(upstream);
    upstream.copy_from(filled(9));
    CHECK(near(root.grad(), {1, 1}));
  }
}

TEST_CASE("a gradient that nothing else holds is not copied") {
  const Variable leaf = learnt(1);
  const std::byte* computed = nullptr;
  record({"own"}, {leaf}, one_value(1), [&](const Tensor& dy, InputGradients& inputs) {
    const Tensor gradient = dy.clone();
    computed = gradient.raw_data();
    inputs.add(0, gradient);
  }).backward();
  CHECK(leaf.grad().raw_data() == computed);
}

TEST_CASE("an augmentation's amount is a whole decimal number") {
  CHECK(Augmentation::parse({"rotate=1.25e1"}).rotate == 12.5);
  for (const char* word : {"rotate=", "rotate= 1", "rotate=1x", "rotate=1,5", "rotate=nan"})
    CHECK_FAILS(Augmentation::parse({word}), "needs a number");
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
