#include "models/classifiers/inception.h"

#include "nn/layers.h"

namespace fovea {
namespace {

enum class Sizing : uint8_t { Same, Valid, Halved };

Sequential conv_unit(int64_t inputs, int64_t outputs, Size2 window, Sizing sizing = Sizing::Same) {
  Sequential unit;
  unit.add(
      "conv",
      Conv2d(inputs, outputs, window,
             {.stride = sizing == Sizing::Halved ? 2 : 1,
              .padding = sizing == Sizing::Same ? Size2(window.height / 2, window.width / 2) : 0,
              .bias = false,
              .init = Init::He}));
  unit.add("bn", BatchNorm(outputs, Activation::relu(), /*momentum=*/0.1F, /*epsilon=*/1e-3F));
  return unit;
}

/// Branches side by side, whose results are joined along the channels.
class Mixed : public Module {
 public:
  struct Unit {
    int64_t outputs;
    Size2 window;
    Sizing sizing = Sizing::Same;
  };
  /// A branch may end in a 1x3 and a 3x1 unit side by side.
  enum class Ending : uint8_t { Plain, Forked };

  explicit Mixed(int64_t inputs) : inputs_(inputs) {}

  /// Its units are numbered, unless it has only one.
  void branch(const std::string& name, const std::vector<Unit>& units,
              Ending ending = Ending::Plain) {
    const bool forks = ending == Ending::Forked;
    Branch& branch = branches_.emplace_back();
    const auto numbered = [&] { return name + "_" + std::to_string(branch.units.size() + 1); };
    int64_t channels = inputs_;
    for (const auto& [outputs, window, sizing] : units) {
      branch.units.push_back(&add_module(units.size() > 1 || forks ? numbered() : name,
                                         conv_unit(channels, outputs, window, sizing)));
      channels = outputs;
    }
    if (!forks) return;
    branch.fork = {&add_module(numbered() + "a", conv_unit(channels, channels, {1, 3})),
                   &add_module(numbered() + "b", conv_unit(channels, channels, {3, 1}))};
  }

  /// A block without this branch halves the size, and has a max pooling in its place.
  void average_branch(int64_t outputs) {
    after_average_ = &add_module("branch_pool", conv_unit(inputs_, outputs, 1));
  }

 protected:
  Variable forward(const Variable& x) override {
    Variables results;
    for (const auto& [units, fork] : branches_) {
      Variable y = x;
      for (Module* unit : units) y = (*unit)(y);
      if (fork.empty()) results.push_back(y);
      for (Module* unit : fork) results.push_back((*unit)(y));
    }
    results.push_back(after_average_ != nullptr
                          ? (*after_average_)(avg_pool(x, {.window = 3, .stride = 1, .padding = 1}))
                          : max_pool(x, {.window = 3, .stride = 2}));
    return concatenate(results, -1);
  }

 private:
  struct Branch {
    std::vector<Module*> units;
    std::vector<Module*> fork;
  };

  int64_t inputs_;
  std::vector<Branch> branches_;
  Module* after_average_ = nullptr;
};

constexpr Size2 kAcross{1, 7};
constexpr Size2 kDown{7, 1};

// The blocks are named by the side of their maps, for an image of 299 pixels.

Mixed at_35(int64_t inputs, int64_t pooled) {
  Mixed block(inputs);
  block.branch("branch1x1", {{64, 1}});
  block.branch("branch5x5", {{48, 1}, {64, 5}});
  block.branch("branch3x3dbl", {{64, 1}, {96, 3}, {96, 3}});
  block.average_branch(pooled);
  return block;
}

Mixed down_to_17() {
  Mixed block(288);
  block.branch("branch3x3", {{384, 3, Sizing::Halved}});
  block.branch("branch3x3dbl", {{64, 1}, {96, 3}, {96, 3, Sizing::Halved}});
  return block;
}

Mixed at_17(int64_t width) {
  Mixed block(768);
  block.branch("branch1x1", {{192, 1}});
  block.branch("branch7x7", {{width, 1}, {width, kAcross}, {192, kDown}});
  block.branch("branch7x7dbl",
               {{width, 1}, {width, kDown}, {width, kAcross}, {width, kDown}, {192, kAcross}});
  block.average_branch(192);
  return block;
}

Mixed down_to_8() {
  Mixed block(768);
  block.branch("branch3x3", {{192, 1}, {320, 3, Sizing::Halved}});
  block.branch("branch7x7x3", {{192, 1}, {192, kAcross}, {192, kDown}, {192, 3, Sizing::Halved}});
  return block;
}

Mixed at_8(int64_t inputs) {
  Mixed block(inputs);
  block.branch("branch1x1", {{320, 1}});
  block.branch("branch3x3", {{384, 1}}, Mixed::Ending::Forked);
  block.branch("branch3x3dbl", {{448, 1}, {384, 3}}, Mixed::Ending::Forked);
  block.average_branch(192);
  return block;
}

}  // namespace

Sequential inception_v3(const NetworkOptions& options) {
  Sequential model;
  model.add("Conv2d_1a_3x3", conv_unit(options.channels, 32, 3, Sizing::Halved));
  model.add("Conv2d_2a_3x3", conv_unit(32, 32, 3, Sizing::Valid));
  model.add("Conv2d_2b_3x3", conv_unit(32, 64, 3));
  model.add("Pool1", MaxPool({.window = 3, .stride = 2}));
  model.add("Conv2d_3b_1x1", conv_unit(64, 80, 1));
  model.add("Conv2d_4a_3x3", conv_unit(80, 192, 3, Sizing::Valid));
  model.add("Pool2", MaxPool({.window = 3, .stride = 2}));
  model.add("Mixed_5b", at_35(192, 32));
  model.add("Mixed_5c", at_35(256, 64));
  model.add("Mixed_5d", at_35(288, 64));
  model.add("Mixed_6a", down_to_17());
  model.add("Mixed_6b", at_17(128));
  model.add("Mixed_6c", at_17(160));
  model.add("Mixed_6d", at_17(160));
  model.add("Mixed_6e", at_17(192));
  model.add("Mixed_7a", down_to_8());
  model.add("Mixed_7b", at_8(1280));
  model.add("Mixed_7c", at_8(2048));
  model.add("global_pool", GlobalAvgPool());
  add_head(model, "fc", 2048, options);
  return model;
}

}  // namespace fovea
