// Fusion needs to see what comes after an op before that op runs. So while a module's forward() is
// running, each op only checks its shapes, adds a node to a Graph and returns a pending Variable.
// When the outermost module returns, the rules of fusion.cpp rewrite the graph, and it runs.
//
// Reading a value, or touching memory that a pending op uses, first runs all that is pending. Every
// call is recorded anew. So forward() may branch, draw random numbers or change its members, and
// still gives what it would give if each op ran at once.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "autograd/graph.h"
#include "tensor/memory/deferred.h"

namespace fovea {

/// A graph, and what else was seen while it was recorded.
struct Trace {
  struct Access {
    Tensor tensor;
    std::string layer;
    int64_t version = 0;        ///< Before the access.
    bool is_after_use = false;  ///< Whether an op had taken it as an input by then.
  };
  /// Each is called "input", "output" or by the name that its op gave it.
  using SavedTensors = std::vector<std::pair<std::string, Tensor>>;

  Graph graph;
  Variables variables;  ///< One for each node. Those that never had to run are still pending.
  std::vector<Access> accesses;  ///< The tensors whose memory forward() itself read or wrote.
  std::unordered_map<int, SavedTensors> saved;  ///< For backward, by the nodes that ran.
};

/// While it lives, it records this thread's ops.
class Recorder : public DeferredWork {
 public:
  struct Options {
    bool fuses = true;
    bool keeps_trace = false;  ///< Otherwise nodes and values are dropped as soon as they have run.
  };

  explicit Recorder(Options options);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder() override;

  /// Null if ops are to run at once.
  static Recorder* active();
  /// Null unless a trace is being kept.
  static Recorder* tracing();

  Variable defer(Op op, const Variables& inputs, Shape shape);
  void run_pending();

  // For traces.

  /// Its values are drawn at random, and only if something needs them.
  Variable add_input(const Shape& shape, Device device);
  void begin_call(ModuleCall call, const Variables& inputs);
  void end_call(const Variables& outputs);
  void note_saved(const Tensor& tensor, std::string_view name) {
    saved_.emplace_back(name, tensor);
  }
  void note_result(std::string_view name, const Variables& inputs, const Variable& result);
  /// Pending ops are left undone, unless `runs` is set or the program has kept one of their
  /// results.
  Trace finish(Variables outputs, bool runs);

 private:
  void run(const Tensor* accessed) override;
  bool conflicts_with_pending(const Op& op, const Variables& inputs) const;
  int add_node(GraphNode node, const Variable& variable);
  int node_of(const Variable& variable);
  std::vector<int> nodes_of(const Variables& variables);
  void interpret();
  void keep_saved(int node, const Variable& result);

  Options options_;
  DeferredWork* outer_ = current;
  Trace trace_;
  /// For traces. Otherwise a pending variable knows its node, and a leaf gets one for each use.
  std::unordered_map<uint64_t, int> node_by_id_;
  /// The memory that pending ops will read, and the running statistics that they will write. These
  /// lists are added to far more often than they are searched.
  std::vector<const void*> will_read_;
  std::vector<const void*> will_write_;
  std::unordered_set<const void*> accessed_;  ///< The memory that forward() has had a pointer to.
  bool has_pending_ = false;
  bool is_running_ = false;
  int call_ = kAbsent;
  Device input_device_ = Device::Cpu;
  Trace::SavedTensors saved_;
};

}  // namespace fovea
