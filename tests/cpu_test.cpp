// What makes the CPU fast: its rungs, threads and memory, and the profiler that shows them.
#include <atomic>
#include <cmath>
#include <thread>

#include "kernels/conv/conv.h"
#include "kernels/cpu/cores.h"
#include "kernels/example.h"
#include "kernels/runtime/checker.h"
#include "kernels/runtime/parallel.h"
#include "nn/layers.h"
#include "tensor/memory/allocator.h"
#include "tests/command.h"

namespace fovea::test {
namespace {

TEST_SUITE_BEGIN("cpu");

using kernels::ConvProblem;

template <class Op>
Op call_for(const std::string& shape) {
  kernels::Example draw(1);
  return Op::example_for(ConvProblem::parse(shape), draw);
}

TEST_CASE("each shape gets its rung") {
  const auto rungs = [](const std::string& shape) {
    const ConvProblem p = ConvProblem::parse(shape);
    const auto name = [](const auto& call) {
      return std::string(kernels::choose_variant(call, Device::Cpu).name);
    };
    return name(kernels::ConvForward{p}) + " " + name(kernels::ConvDataGradient{p}) + " " +
           name(kernels::ConvWeightGradient{p});
  };
  CHECK(rungs("n=16,h=24,c=64,k=64,r=3") == "winograd winograd winograd");
  CHECK(rungs("n=1,h=7,c=512,k=512,r=3") == "direct direct panels");
  CHECK(rungs("n=16,h=56,c=64,k=128,r=3,stride=2") == "direct direct panels");
  CHECK(rungs("n=16,h=96,c=64,k=3,r=9") == "winograd_pieces winograd_pieces winograd_pieces");
  CHECK(rungs("n=16,h=96,c=64,k=3,r=3") == "few_outputs direct few_outputs");
  CHECK(rungs("n=7,h=97,c=24,k=40,r=3") == "winograd winograd winograd");
  CHECK(rungs("n=16,h=224,c=3,k=64,r=7,stride=2") == "direct few_inputs direct");
}

template <class Op>
void check_any_threads(Op call) {
  const int usual = thread_count();
  const kernels::Variant<Op>& variant = kernels::choose_variant(call, Device::Cpu);
  INFO(std::string(Op::kName), " ", std::string(variant.name), " ", call.key());
  CHECK(check_variant(variant, call).failure == "");
  std::vector<Op> results(3, call);
  for (size_t i = 0; i < results.size(); ++i) {
    set_thread_count(std::array{1, 3, 16}[i]);
    copy_operands(results[i].operands(), Device::Cpu);
    kernels::run(results[i]);
    CHECK(outputs_are_identical(results[i].operands(), results[0].operands()));
  }
  set_thread_count(usual);
}

TEST_CASE(
    "every rung is right when it is cut into many tasks, with the same bits for any threads") {
  for (const char* shape : {"n=3,h=41,c=16,k=32,r=3", "n=1,h=14,c=144,k=160,r=3",
                            "n=2,h=29,c=272,k=70,r=1", "n=1,h=9,c=208,k=130,r=3,stride=2",
                            "n=1,h=14,w=150,c=16,k=3,r=9", "n=1,h=30,w=290,c=3,k=8,r=7,stride=2"}) {
    auto forward = call_for<kernels::ConvForward>(shape);
    forward.activation = Activation::relu();
    forward.statistics = {};
    check_any_threads(forward);
    const Shape channels{forward.problem.out_channels};
    forward.statistics = {
        0, {}, kernels::Example::blank(channels), kernels::Example::blank(channels)};
    check_any_threads(forward);
    check_any_threads(call_for<kernels::ConvDataGradient>(shape));
    check_any_threads(call_for<kernels::ConvWeightGradient>(shape));
  }
}

TEST_CASE("so it is with a neighbour's work, and with channels that do not fill their vectors") {
  using namespace kernels;
  for (const char* shape : {"n=3,h=23,c=24,k=40,r=3", "n=5,h=14,c=136,k=150,r=3",
                            "n=2,h=30,c=80,k=72,r=1", "n=2,h=21,w=70,c=16,k=36,r=2,pad=0",
                            "n=2,h=20,c=3,k=16,r=2,pad=0", "n=2,h=19,c=64,k=24,r=3,stride=2"}) {
    const ConvProblem p = ConvProblem::parse(shape);
    for (int number = 0; number < 4; ++number) {
      Example draw(number);
      const auto check = [&](auto call, Fusions offered) {
        add_fusions(call, offered, draw);
        if (will_fuse(call, Device::Cpu)) check_any_threads(call);
      };
      const Fusions pooling = p.rows.taps == 2 && number % 2 == 0 ? FusesPooling : NoFusion;
      check(ConvForward::example_for(p, draw), FusesInputNorm | FusesPooling);
      check(ConvDataGradient::example_for(p, draw),
            pooling != NoFusion ? pooling : Fusions{FusesSums});
      check(ConvWeightGradient::example_for(p, draw), FusesInputNorm | pooling);
    }
  }
  // Enough tiles for several blocks of many squares.
  check_any_threads(call_for<ConvWeightGradient>("n=4,h=26,c=130,k=72,r=3"));
  check_any_threads(call_for<ConvForward>("n=2,h=24,c=32,k=3,r=9"));
  check_any_threads(call_for<ConvDataGradient>("n=2,h=24,c=32,k=3,r=9"));
  check_any_threads(call_for<ConvWeightGradient>("n=2,h=24,c=32,k=3,r=9"));
}

TEST_CASE("a large window takes a large batch in parts, and each image gets what it would alone") {
  Random random({1});
  const Variable x(random.normal_tensor({3, 96, 96, 32}), /*requires_grad=*/true);
  const Variable w(random.normal_tensor({32, 5, 5, 32}), /*requires_grad=*/true);
  const Tensor dy = random.normal_tensor({3, 96, 96, 32});
  const Variable y = conv2d(x, w, {}, {.padding = 2});
  y.backward(dy);
  const Variable same_w(w.value().clone(), /*requires_grad=*/true);
  for (int64_t i = 0; i < 3; ++i) {
    const Variable image(x.value().rows(i, 1).clone(), /*requires_grad=*/true);
    const Variable alone = conv2d(image, same_w, {}, {.padding = 2});
    alone.backward(dy.rows(i, 1));
    CHECK(kernels::relative_error(y.value().rows(i, 1), alone.value()) == 0);
    CHECK(kernels::relative_error(x.grad().rows(i, 1), image.grad()) == 0);
  }
  CHECK(kernels::relative_error(w.grad(), same_w.grad()) < kernels::kTolerance);
}

TEST_CASE("weights that were packed once are packed again after a change") {
  const Tensor x = Random({1}).normal_tensor({1, 16, 16, 16});
  for (const Shape& shape : {Shape{16, 3, 3, 16}, Shape{16, 1, 1, 16}, Shape{3, 3, 3, 16}}) {
    const Tensor weight = Random({2}).normal_tensor(shape);
    const Variable before = conv2d(x, weight);
    Tensor(weight).copy_from((Variable(weight) * 2).value());
    CHECK(conv2d(x, weight).value().to_vector() == (before * 2).value().to_vector());
  }
}

TEST_CASE(
    "a large result of batchnorm is computed again, not kept, and the gradients are the same") {
  const Tensor images = Random({1}).normal_tensor({4, 128, 128, 16});
  const auto step = [&](bool hides_batchnorm) {
    seed_modules(1);
    BatchNorm norm(16, Activation::relu());
    Conv2d conv(16, 1, 1);
    const size_t before = allocator(Device::Cpu).stats().used_bytes;
    const Variable loss =
        mean(square(conv(hides_batchnorm ? identity(norm(images)) : norm(images))));
    const size_t kept = allocator(Device::Cpu).stats().used_bytes - before;
    loss.backward();
    return std::pair(kept, conv.weight.grad().to_vector());
  };
  CHECK(step(true).first > images.bytes());
  CHECK(step(false).first < images.bytes() / 2);
  CHECK(step(false).second == step(true).second);
}

TEST_CASE("the arena joins what is freed") {
  std::array<std::byte, 100> memory{};
  Arena arena;
  arena.give(memory.data(), memory.size());
  const std::array blocks{arena.take(30), arena.take(30), arena.take(30)};
  CHECK(blocks[2] == &memory[60]);
  arena.give(blocks[0], 30);
  arena.give(blocks[2], 30);
  CHECK(arena.take(41) == nullptr);
  arena.give(blocks[1], 30);
  CHECK(arena.take(100) == memory.data());
}

TEST_CASE("a thread that is held up keeps only its one task, and a task may call parallel_for") {
  const int usual = thread_count();
  set_thread_count(2);
  std::atomic<int> done = 0;
  parallel_for(100, [&](int64_t task) {
    while (task == 0 && done < 2 * 99) std::this_thread::yield();
    parallel_for(2, [&](int64_t /*inner*/) { done += 1; });
  });
  CHECK(done == 200);
  set_thread_count(usual);
}

TEST_CASE("the quota is the least of the control groups, in either version") {
  const TempFolder root;
  write_file(root / "proc/self/cgroup", {"0::/job/step\n"});
  write_file(root / "sys/fs/cgroup/job/step/cpu.max", {"max 100000\n"});
  CHECK(!kernels::cpu_quota(root.path()));
  write_file(root / "sys/fs/cgroup/job/cpu.max", {"250000 100000\n"});
  write_file(root / "sys/fs/cgroup/cpu.max", {"800000 100000\n"});
  CHECK(kernels::cpu_quota(root.path()) == 2.5);

  write_file(root / "proc/self/cgroup", {"4:memory:/a\n3:cpu,cpuacct:/docker/unseen\n"});
  write_file(root / "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", {"50000\n"});
  write_file(root / "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", {"100000\n"});
  CHECK(kernels::cpu_quota(root.path()) == 0.5);
}

TEST_CASE("profile accounts for every layer and pass, on every device") {
  const TempFolder folder;
  for (const Device device : devices()) {
    const auto result = run_fovea(folder,
                                  "profile dog-cnn --batch 2 --image-size 16 --steps 2 --trace "
                                  "out/trace.json --json --emu-fast --device " +
                                      std::string(to_string(device)))
                            .result();
    CHECK(result["system_allocations"] == 0);
    CHECK(result["peak_bytes"] > 3 * 4 * 19'189);
    std::vector<std::string> passes;
    for (const auto& row : result["layers"]) {
      const std::string op = row["op"];
      if (op.starts_with("conv"))
        passes.push_back(row["layer"].get<std::string>() + op.substr(4, 2));
    }
    CHECK(passes == std::vector<std::string>{"conv1_f", "conv2_f", "conv3_f", "conv3_w", "conv3_d",
                                             "conv2_w", "conv2_d", "conv1_w"});
    const auto is_product = [](const auto& row) {
      return row["layer"] == "fc" && row["op"] == "matmul";
    };
    CHECK(std::ranges::count_if(result["layers"], is_product) == 3);
    const auto& first = result["layers"][0];
    CHECK(first["gflops"].get<double>() * first["ms"].get<double>() * 1e6 ==
          doctest::Approx(2 * 2 * 15 * 15 * 16 * 12));
    const auto event =
        nlohmann::json::parse(read_file(folder / "out/trace.json"))["traceEvents"][0];
    CHECK(event["args"]["layer"] == "conv1");
    CHECK(event["dur"] > 0);
  }
}

TEST_SUITE_END();

}  // namespace
}  // namespace fovea::test
