// Networks that Fovea does not know by name: their graphs, their files, and the commands on them.
#include "autograd/graph.h"
#include "data/prepare.h"
#include "experiments/classifier_run.h"
#include "models/graphs/graph_json.h"
#include "models/model_file.h"
#include "nn/inspection/trace.h"
#include "nn/layers.h"
#include "nn/summary.h"
#include "tests/command.h"
#include "tests/support.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("own_networks");

using In = const Variable&;

const Preprocessing kInput{.size = 8, .framing = Framing::Stretch};

struct GatedBlock : Module {
  Variable forward(const Variable& x) override {
    const Variable y = relu(norm(depthwise(x)));
    const Variable gate = sigmoid(excite(global_avg_pool(y)));
    return y * reshape(gate, {x.dim(0), 1, 1, 8}) + x * scale;
  }

  Conv2d& depthwise = add_module("depthwise", Conv2d(8, 8, 3, {.padding = 1, .groups = 8}));
  BatchNorm& norm = add_module("norm", BatchNorm(8));
  Dense& excite = add_module("excite", Dense(8, 8));
  Variable scale = Tensor::full({8}, 0.5);
};

Sequential gated_net(const NetworkOptions& options) {
  Sequential network;
  network.add("stem", Conv2d(3, 8, 3, {.padding = 1}));
  network.add("block", GatedBlock());
  network.add("average", GlobalAvgPool());
  add_head(network, "fc", 8, options);
  return network;
}

/// One module that holds its own head.
struct WholeNet : Module {
  Variable forward(const Variable& x) override { return fc(global_avg_pool(block(stem(x)))); }

  Conv2d& stem = add_module("stem", Conv2d(3, 8, 3));
  GatedBlock& block = add_module("block", GatedBlock());
  Dense& fc = add_module("fc", Dense(8, 3));
};

Dataset striped_data(const TempFolder& folder) {
  write_striped_classes(folder / "data", 8, 8, 1);
  Dataset data = open_dataset((folder / "data").string());
  data.hold_out_validation(0.25, 0);
  prepare_images(data, kInput);
  return data;
}

Score train_in(const Path& path, Classifier& model, const Dataset& data) {
  RunFolder run(path);
  const ClassifierResult result =
      train_classifier(model, data, {.epochs = 2, .batch_size = 6}, run);
  return judge_saved_model(run, result.saved.epoch, model, data, 6);
}

Floats outputs_of(Module& network, const Shape& shape) {
  return network(Random({7}).normal_tensor(shape)).value().to_vector();
}

std::string obstacle_of(const std::function<Variable(In)>& function) {
  const Lambda network(function);
  return find_graph_obstacle(NetworkToSave{"net", network, {{1, 4, 4, 2}}});
}

TEST_CASE("every command serves a network that only this program defines") {
  const TempFolder folder;
  const Dataset data = striped_data(folder);
  write_striped_classes(folder / "other", 4, 8, 2);
  remove_all(folder / "other/plain");
  const Architecture mine{"gated", 8, 3, gated_net};
  bool is_one_module = false;
  SUBCASE("as a Sequential") {}
  SUBCASE("as one module") { is_one_module = true; }
  Classifier model = is_one_module ? Classifier("gated", WholeNet(), data.classes, kInput)
                                   : Classifier(mine, data.classes, kInput);
  CHECK(train_in(folder / "run", model, data).images() == 6);

  const auto result = [&](const std::string& command) {
    return run_fovea(folder, command + " --device cpu --json").result();
  };
  const Path picture = data.valid.front().file;
  const double probability = model.predict(picture, 1).front().probability;
  CHECK(result("predict run " + picture.string())["predictions"][0]["probability"] == probability);
  CHECK(result("eval run --data data --all-images")["images"] == 24);
  CHECK(result("summary run --image-size 20x12")["parameters"] ==
        summarize(model.network, {1, 8, 8, 3}).trainable_parameters);
  CHECK(result("profile run --batch 3")["layers"].size() > 10);
  CHECK(result("graph run --fused")["ops"] < result("graph run --out plain.dot")["ops"]);
  CHECK(result("features run " + picture.string())["files"].size() == 4);
  CHECK(result("export run --out net.onnx")["bytes"] > 1000);
  CHECK(result("train --model run --data data --steps 2 --out further")["steps"] == 2);
  for (const std::string how :
       {"--pretrained", "--freeze-backbone", "--freeze-backbone --head transfer"}) {
    remove_all(folder / "moved");
    const std::string command =
        "train --model run --data other --steps 3 --valid-fraction 0 --out moved --resume " + how;
    CHECK(result(command)["loss"] == result(command)["loss"]);
    const Classifier moved = load_classifier(folder / "moved");
    CHECK(moved.classes == std::vector<std::string>{"across", "down"});
    const bool is_as_before = moved.network.parameters()[0].value().to_vector() ==
                              model.network.parameters()[0].value().to_vector();
    CHECK(is_as_before == (how != "--pretrained"));
  }
}

TEST_CASE("a loaded network trains to the same bits, at any batch and size") {
  const TempFolder folder;
  Classifier model("gated", gated_net({3}), {"a", "b", "c"}, kInput);
  save_classifier(folder / "a.safetensors", model);
  Classifier loaded = load_classifier(folder / "a.safetensors");
  CHECK(to_string(summarize(loaded.network, {1, 8, 8, 3})) ==
        to_string(summarize(model.network, {1, 8, 8, 3})));
  for (Classifier* either : {&model, &loaded}) {
    Optimizer optimizer = adam(either->network.parameters());
    for (const int64_t batch : {2, 5, 1}) {
      if (batch == 5) either->network.keep_statistics();
      if (batch == 1) either->network.find("block.excite").freeze();
      train_step(either->network, optimizer, Random({1}).normal_tensor({batch, 6 + batch, 9, 3}),
                 Tensor::zeros({batch}, Device::Cpu, DType::I32));
    }
  }
  save_classifier(folder / "a.safetensors", model);
  save_classifier(folder / "b.safetensors", loaded);
  CHECK(read_file(folder / "a.safetensors") == read_file(folder / "b.safetensors"));
}

struct Fork : Module {
  Fork() { right.weight = left.weight; }

  Variables forward_many(const Variables& inputs) override {
    const Variable sum = left(inputs[0]) + right(inputs[1]).detach();
    return {is_training() ? sum * 2 : sum, drop(clamp(sum, 0, INFINITY))};
  }

  Dense& left = add_module("left", Dense(3, 50));
  Dense& right = add_module("right", Dense(3, 50));
  Dropout& drop = add_module("drop", Dropout(0.5F));
};

TEST_CASE("several inputs and outputs, ties and both modes survive a file") {
  const TempFolder folder;
  Fork fork;
  const Variables x{Random({1}).normal_tensor({4, 3}), Random({2}).normal_tensor({4, 3})};
  CHECK_FAILS(fork(x[0], x[1]), "Fork gives 2 outputs: use call()");
  CHECK_FAILS(fork.left(x[0], x[1]), "Dense takes one input, and was given 2");
  save_network(folder / "fork.safetensors", {"fork", fork, {{1, 3}, {1, 3}}});
  const LoadedNetwork loaded = load_network(folder / "fork.safetensors");
  CHECK(loaded.module->parameters().size() == 3);
  const Variables trained = loaded.module->call(x);
  CHECK(trained[0].value().to_vector() == fork.call(x)[0].value().to_vector());
  CHECK(trained[1].value().to_vector() != loaded.module->call(x)[1].value().to_vector());
  sum(trained[0]).backward();
  CHECK_FALSE(loaded.module->find("right").parameters()[1].grad());
  fork.set_training(false);
  loaded.module->set_training(false);
  for (const size_t i : {0, 1})
    CHECK(loaded.module->call(x)[i].value().to_vector() == fork.call(x)[i].value().to_vector());

  for (const char* command : {"summary", "graph", "profile", "export --out fork.onnx"})
    run_fovea(folder, fmt::format("{} fork.safetensors --json", command)).result();
  CHECK_CONTAINS(run_fovea(folder, "eval fork.safetensors --data .").err,
                 "neither a classifier nor an upscaler");
}

TEST_CASE("a graph that holds for one size refuses another") {
  const TempFolder folder;
  const auto at_another_size = [&](const std::function<Variable(In)>& function) {
    Lambda network(function);
    save_network(folder / "a.safetensors", {"net", network, {{1, 4, 4, 2}}});
    const LoadedNetwork loaded = load_network(folder / "a.safetensors");
    CHECK(outputs_of(*loaded.module, {5, 4, 4, 2}) == outputs_of(network, {5, 4, 4, 2}));
    return error_of([&] {
      CHECK(outputs_of(*loaded.module, {5, 31, 7, 2}) == outputs_of(network, {5, 31, 7, 2}));
    });
  };
  const char* refusal = "only for the size that it was saved with";
  CHECK_CONTAINS(at_another_size([](In x) { return x / static_cast<float>(x.dim(1)); }), refusal);
  CHECK_CONTAINS(at_another_size([](In x) { return slice(x, 1, 0, x.dim(1) / 2 * 2); }), refusal);
  CHECK_CONTAINS(at_another_size([](In x) { return x.dim(1) > 20 ? max_pool(x) : x; }), refusal);
  CHECK(at_another_size([](In x) { return adaptive_avg_pool(slice(x, 1, 1, x.dim(1) - 1), 3); }) ==
        "no error");
}

struct Moody : Module {
  explicit Moody(std::function<Variable(Moody&, In)> body) : body(std::move(body)) {}
  Variable forward(const Variable& x) override { return body(*this, x); }

  std::function<Variable(Moody&, In)> body;
  Variable average = add_buffer("average", Tensor::zeros({}));
  Conv2d& stem = add_module("stem", Conv2d(3, 3, 1));
  Dense& one = add_module("one", Dense(3, 3));
  Dense& other = add_module("other", Dense(3, 3));
};

TEST_CASE("saving disturbs a network as little as it can") {
  const TempFolder folder;
  const auto obstacle = [](const Module& network) {
    return find_graph_obstacle(NetworkToSave{"net", network, {{1, 4, 4, 3}}});
  };
  const Moody averaging([](Moody& self, In x) {
    if (self.is_training()) self.average.set_value((self.average + mean(x)).value());
    return x - self.average;
  });
  CHECK_CONTAINS(obstacle(averaging), "reads or writes");
  CHECK(averaging.average.item() == 0);
  Random random({1});
  CHECK_CONTAINS(obstacle(Moody([&](Moody& self, In x) {
                   return self.is_training() && random.integer(0, 9) == 0 ? x : -x;
                 })),
                 "from call to call");

  int training_calls = 0;
  float scale = 1;
  Moody counting([&](Moody& self, In x) {
    training_calls += self.is_training() ? 1 : 0;
    return x * scale;
  });
  const NetworkToSave model{"net", counting, {{1, 4, 4, 3}}};
  save_network(folder / "a", model);
  training_calls = 0;
  save_network(folder / "a", model);
  CHECK(training_calls == 0);
  scale = 3;
  save_network(folder / "a", model);
  CHECK(outputs_of(*load_network(folder / "a").module, {2, 4, 4, 3}) ==
        outputs_of(counting, {2, 4, 4, 3}));
}

TEST_CASE("a loaded module follows its own mode, inside one that has another") {
  const TempFolder folder;
  Sequential network{
      Relu(),
      Sequential{Relu(), Moody([](Moody& self, In x) { return self.is_training() ? x * 2 : x; })}};
  save_network(folder / "a", {"net", network, {{1, 4, 4, 3}}});
  const LoadedNetwork loaded = load_network(folder / "a");
  network.find("1.1").freeze();
  loaded.module->find("1.1").freeze();
  CHECK(outputs_of(*loaded.module, {2, 4, 4, 3}) == outputs_of(network, {2, 4, 4, 3}));
}

TEST_CASE("transfer learning finds the head, or says that it cannot") {
  const auto transferred = [](const std::function<Variable(Moody&, In)>& body) {
    return error_of([&] {
      Classifier moved =
          Classifier("net", Moody(body), {"a", "b", "c"}, kInput).with_new_head({"x", "y"});
      moved.check_outputs();
      moved.freeze_backbone();
    });
  };
  CHECK(transferred([](Moody& m, In x) { return softmax(m.one(global_avg_pool(m.stem(x)))); }) ==
        "no error");
  CHECK(transferred([](Moody& m, In x) { return global_avg_pool(m.stem(relu(x))); }) == "no error");
  const char* unclear = "it is unclear what its head is";
  CHECK_CONTAINS(transferred([](Moody& m, In x) {
                   return m.one(global_avg_pool(m.stem(x))) + m.other(global_avg_pool(x));
                 }),
                 unclear);
  CHECK_CONTAINS(transferred([](Moody& m, In x) {
                   return (m.is_training() ? m.one : m.other)(global_avg_pool(x));
                 }),
                 unclear);
  CHECK_CONTAINS(transferred([](Moody& m, In x) {
                   return permute(matmul(m.one.weight, permute(global_avg_pool(x), {1, 0})),
                                  {1, 0});
                 }),
                 unclear);
  CHECK_CONTAINS(transferred([](Moody&, In x) { return global_avg_pool(x); }),
                 "no head to replace");
}

TEST_CASE("a head of the wrong size is refused before training") {
  const TempFolder folder;
  const Dataset data = striped_data(folder);
  Classifier model("wide", gated_net({10}), data.classes, kInput);
  CHECK_FAILS(train_in(folder / "run", model, data),
              "wide gives [1, 10] for one picture, but it has 3 classes");
}

TEST_CASE("what a graph would get wrong is named") {
  CHECK(obstacle_of([](In x) { return x + Tensor::full({2}, 1, x.value().device()); }).empty());
  CHECK_CONTAINS(obstacle_of([](In x) { return record("mine", {x}, x.value(), nullptr); }),
                 "'mine' has a closure");
  CHECK_CONTAINS(obstacle_of([](In x) { return mean(x).item() > -1 ? x : -x; }), "may branch");
  CHECK_CONTAINS(obstacle_of([](In x) { return x.value().values()[0] > -1 ? x : -x; }),
                 "may branch");
  CHECK_CONTAINS(obstacle_of([](In x) { return x / static_cast<float>(x.dim(0)); }),
                 "depends on the input's size");
  Random random({1});
  CHECK_CONTAINS(obstacle_of([&](In x) { return x + random.normal_tensor({2}); }),
                 "changes from call to call");
  float calls = 0;
  CHECK_CONTAINS(obstacle_of([&](In x) { return x * ++calls; }), "changes from call to call");

  Tensor mask = Tensor::zeros({2});
  CHECK_CONTAINS(obstacle_of([&](In x) {
                   mask.mutable_values()[0] += 1;
                   return x * mask;
                 }),
                 "changes from call to call");
  CHECK_CONTAINS(obstacle_of([](In x) { return x + Tensor::zeros(x.shape()); }),
                 "let it broadcast");

  Variable skip;
  const Classifier leaky("leaky",
                         Sequential(Lambda([&](In x) { return relu(skip = -x); }),
                                    Lambda([&](In x) { return global_avg_pool(x + skip); })),
                         {"a", "b", "c"}, kInput);
  CHECK_CONTAINS(find_graph_obstacle(leaky), "is used where it has no value");
}

Sequential branching_net(const NetworkOptions& options) {
  return Sequential{Conv2d(3, 4, 3),
                    Lambda([](In x) { return mean(x).item() > 0 ? relu(x) : tanh(x); }),
                    GlobalAvgPool(), Dense(4, options.classes)};
}

TEST_CASE("a network with no graph still trains, and loads in the program that defines it") {
  const TempFolder folder;
  const Dataset data = striped_data(folder);
  const Architecture mine{"branching", 8, 3, branching_net};
  Classifier model(mine, data.classes, kInput);
  CHECK(train_in(folder / "run", model, data).images() == 6);
  CHECK_CONTAINS(find_graph_obstacle(model), "in layer 1, and may branch");

  Classifier loaded = load_classifier(folder / "run", &mine);
  CHECK(outputs_of(loaded.network, {2, 8, 8, 3}) == outputs_of(model.network, {2, 8, 8, 3}));
  Sequential bare = branching_net({3});
  load_weights(folder / "run", bare);
  CHECK(outputs_of(bare, {2, 8, 8, 3}) == outputs_of(model.network, {2, 8, 8, 3}));
  CHECK_CONTAINS(run_fovea(folder, "summary run").err,
                 "only the program that defines its network can load it");
}

TEST_CASE("an upscaler of one's own is tiled by what its graph can see") {
  const TempFolder folder;
  Random random({1});
  const Image picture = striped_image(0, 30, random);
  for (const bool is_local : {true, false}) {
    Upscaler model{&own_architecture("espcn", 16, 0), 2,
                   Sequential{Conv2d(3, 12, 5, {.padding = 2}),
                              Lambda([=](In x) { return is_local ? relu(x) : x - mean(x); }),
                              PixelShuffle(2), Conv2d(3, 3, 3, {.padding = 1})}};
    save_upscaler(folder / "up.safetensors", model);
    save_image(folder / "small.png", picture);
    run_fovea(folder,
              "upscale small.png --model up.safetensors --tile 7 --out big.png --device cpu --json")
        .result();
    const Image whole = model.upscale(picture, {.side = 100});
    const Image tiled = load_image(folder / "big.png");
    const auto is_near = [](int one, int other) { return std::abs(one - other) <= 1; };
    CHECK(std::ranges::equal(tiled.pixels, whole.pixels, is_near));
  }
}

TEST_CASE("a built-in model's file has a graph that gives the same network") {
  const TempFolder folder;
  Classifier model(*find_architecture("resnet18"), {"a", "b"}, {.size = 32});
  save_classifier(folder / "a.safetensors", model);
  CHECK(outputs_of(*load_network(folder / "a.safetensors").module, {3, 40, 33, 3}) ==
        outputs_of(model.network, {3, 40, 33, 3}));
}

TEST_CASE("a model of format version 3 gives what it gave") {
  Classifier model = load_classifier(stored_file("model-v3.safetensors"));
  CHECK(model.architecture->name == "gated");
  const Tensor x = Random({7}).normal_tensor({2, 9, 8, 3});
  CHECK(near(slice(model.network(x), 0, 0, 1).value(), {0.004691, 0.544864, -0.701288}, 1e-5));
  const Inference inference(model.network);
  CHECK(near(slice(model.network(x), 0, 0, 1).value(), {0.098112, 0.378221, -0.447184}, 1e-5));
}

TEST_CASE("a graph in a file is not trusted") {
  const TempFolder folder;
  save_classifier(folder / "a.safetensors",
                  Classifier("gated", gated_net({3}), {"a", "b", "c"}, kInput));
  const auto refusal = [&](const char* key, const std::string& from, const std::string& to) {
    TensorFile contents = load_safetensors(folder / "a.safetensors");
    std::string& text = contents.metadata.at(key);
    REQUIRE(contains(text, from));
    text.replace(text.find(from), from.size(), to);
    save_safetensors(folder / "b.safetensors", contents);
    return error_of([&] { load_classifier(folder / "b.safetensors"); });
  };
  const char* graph = "fovea.graph";
  CHECK(refusal(graph, "conv2d", "conv2d") == "no error");
  CHECK_CONTAINS(refusal(graph, "conv2d", "system"), "no op 'system'");
  CHECK_CONTAINS(refusal(graph, R"("inputs":[0,1,2])", R"("inputs":[9,1,2])"),
                 "a number from -1 to 2");
  CHECK_CONTAINS(refusal(graph, R"("inputs":[0,1,2])", R"("inputs":[0])"), "input 1 is missing");
  CHECK_CONTAINS(refusal(graph, R"("padding":[1,1])", R"("padding":[5000,1])"), "from 0 to 4096");
  CHECK_CONTAINS(refusal(graph, R"("shape":[1,8,8,3])", R"("shape":[1,20000,20000,3])"),
                 "limit of 2^30");
  CHECK_CONTAINS(refusal(graph, R"("name":"stem")", R"("name":"../../stem")"), "without a slash");
  CHECK_CONTAINS(refusal(graph, "stem.weight", "stem.other"),
                 "a tensor 'stem.other' that it lacks");
  CHECK_CONTAINS(refusal(graph, "{", "["), "malformed");
  CHECK_CONTAINS(refusal("fovea.architecture", "gated", "../gated"), "without a slash");
  CHECK_CONTAINS(refusal("fovea.classes", R"(,"c")", ""), "but it has 2 classes");

  std::string modules = R"({"modules":[{"parent":-1,"type":"a"})";
  for (int parent = 0; parent < 40; ++parent)
    modules += fmt::format(R"(,{{"parent":{},"name":"a","type":"a"}})", parent);
  CHECK_FAILS(parse_description(modules + "]}"), "nest over 32 deep");
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
