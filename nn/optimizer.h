// Optimisers, with PyTorch's formulas and defaults.
#pragma once

#include <vector>

#include "autograd/variable.h"
#include "kernels/loss_scale/loss_scale.h"
#include "kernels/optimizer/optimizer.h"
#include "tensor/safetensors.h"

namespace fovea {

class GradientAverager;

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

  /// For a schedule: call it before each step, and outside a step that is replayed.
  void set_learning_rate(double rate);
  double learning_rate() const { return learning_rate_.item(); }
  /// All that it has learnt, for a checkpoint. It loads into an optimiser of the same kind and
  /// parameters.
  NamedTensors state() const;
  void load_state(const NamedTensors& state);

  /// From now on, convolutions' filters follow Muon's rule; see muon().
  void orthogonalise_filters();

  double loss_scale() const { return scaling_.scale ? scaling_.scale.item() : 1; }

 private:
  struct Slot {
    Variable::Binding binding;
    uint64_t bound_id = 0;  ///< Of what the binding held at the last look.
    Variable parameter;     ///< None if an earlier slot has it too.
    Tensor mean;
    Tensor square;
    bool is_orthogonalised = false;
  };

  void follow_bindings();
  void check_memory_is_apart() const;
  Tensor first_gradient(const Variable& loss);
  GradientAverager& averager();
  static void update(kernels::OptimizerStep call);
  void find_overflow();
  void count_step(const Tensor& unless);
  std::vector<kernels::OptimizerStep::Slot> take_gradients(bool orthogonalised);
  void step_orthogonally(const kernels::AdjustLossScale& scaling);

  kernels::UpdateRule rule_;
  std::vector<Slot> slots_;
  Tensor learning_rate_;
  Tensor steps_;  ///< One for each parameter, as a frozen one does not count.
  kernels::AdjustLossScale scaling_;
  bool gradients_are_scaled_ = false;
  std::shared_ptr<GradientAverager> averager_;
  bool gradients_are_averaged_ = false;
};

struct SgdOptions {
  double learning_rate = 1e-3;
  float momentum = 0;
  float weight_decay = 0;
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
