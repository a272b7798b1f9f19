// Optimisers, with PyTorch's formulas and defaults.
#pragma once

#include <optional>
#include <vector>

#include "autograd/variable.h"
#include "kernels/ops/optimizer/optimizer.h"
#include "nn/training/gradient_averager.h"
#include "nn/training/loss_scaler.h"
#include "tensor/safetensors.h"

namespace fovea {

/// How some of an optimiser's parameters differ from the rest.
struct GroupOptions {
  double rate_factor =
      1;  ///< It multiplies the learning rate, so that one schedule serves all groups.
  std::optional<float> weight_decay = {};
  std::optional<float> momentum = {};
};

/// The choices within Muon's rule; see muon().
struct MuonOptions {
  int rounds = 5;  ///< Of the Newton-Schulz iteration.
  /// Before each step, a layer's filters are scaled to a norm of sqrt(outputs). The rate is then
  /// the step's size beside the filters' own, and weight decay is not needed.
  bool holds_norm = false;
};

class Optimizer {
 public:
  /// The parameters must already be on their device. One that is given twice is stepped once, and
  /// one that its layer replaces later is followed.
  Optimizer(const std::vector<Variable>& parameters, kernels::UpdateRule rule,
            double learning_rate);

  /// loss.backward(), and in fp16 with the loss scaled up, so that small gradients survive. step()
  /// then undoes the scale, or skips its update and lowers the scale if a gradient overflowed.
  /// With several ranks, they average their gradients meanwhile.
  void backward(const Variable& loss);

  /// Updates each parameter that has a gradient, and then clears the gradient. Several ranks first
  /// average their gradients, unless backward() has.
  void step();

  /// Gives some of the parameters their own rate, weight decay or momentum. Each is in one group at
  /// most, so a later group takes it from an earlier one.
  void add_group(const Variables& parameters, const GroupOptions& options);

  /// From now on, step() first scales the gradients down to this total L2 norm if they exceed it.
  void clip_gradients_to(float max_norm);

  /// For a schedule: call it before each step, and outside a step that is replayed.
  void set_learning_rate(double rate);
  double learning_rate() const { return groups_.front().learning_rate.item(); }

  /// All that it has learnt, for a checkpoint.
  /// It loads into an optimiser of the same kind and parameters.
  NamedTensors state() const;
  void load_state(const NamedTensors& state);

  /// From now on, convolutions' filters follow Muon's rule; see muon().
  void orthogonalise_filters(const MuonOptions& options = {});

  double loss_scale() const { return scaler_.scale(); }

 private:
  struct Slot {
    Variable::Binding binding;
    uint64_t bound_id = 0;  ///< Of what the binding held at the last look.
    Tensor mean;
    Tensor square;
    size_t group = 0;
    bool is_orthogonalised = false;
  };

  struct Group {
    kernels::UpdateRule rule;
    double rate_factor;
    Tensor learning_rate;
  };

  void follow_bindings();
  void check_memory_is_apart() const;
  static void update(kernels::OptimizerStep call);
  void count_step(const Tensor& unless);
  std::vector<kernels::OptimizerStep::Slot> take_gradients(size_t group, bool orthogonalised);
  void step_orthogonally(size_t group, const LossScaler::Verdict& scaling);

  std::vector<Slot> slots_;
  Variables parameters_;       ///< One for each slot, or none where an earlier slot has it too.
  std::vector<Group> groups_;  ///< The first has the parameters that are in no other.
  Tensor steps_;               ///< One for each parameter, as a frozen one does not count.
  std::optional<float> max_norm_;
  MuonOptions muon_;
  LossScaler scaler_;
  DataParallel ranks_;
};

struct SgdOptions {
  double learning_rate = 1e-3;
  float momentum = 0;
  float weight_decay = 0;
  bool nesterov = false;
};

struct AdamOptions {
  double learning_rate = 1e-3;
  float beta1 = 0.9F;
  float beta2 = 0.999F;
  float epsilon = 1e-8F;
  float weight_decay = 0;
};

/// Adam whose weight decay shrinks the weights directly instead of joining the gradient.
struct AdamWOptions {
  double learning_rate = 1e-3;
  float beta1 = 0.9F;
  float beta2 = 0.999F;
  float epsilon = 1e-8F;
  float weight_decay = 0.01F;
};

struct RmsPropOptions {
  double learning_rate = 1e-2;
  float decay = 0.99F;
  float epsilon = 1e-8F;
  float weight_decay = 0;
};

Optimizer sgd(const std::vector<Variable>& parameters, const SgdOptions& options = {});
Optimizer adam(const std::vector<Variable>& parameters, const AdamOptions& options = {});
Optimizer adamw(const std::vector<Variable>& parameters, const AdamWOptions& options = {});
Optimizer rmsprop(const std::vector<Variable>& parameters, const RmsPropOptions& options = {});

/// Jordan et al.'s Muon for convolutions' filters, and AdamW for the rest. Muon's update is the
/// gradients' mean with all its singular values made equal, so rare directions are learnt as fast
/// as common ones.
Optimizer muon(const std::vector<Variable>& parameters, const AdamOptions& options = {});

}  // namespace fovea
