// Looking inside a network while it runs.
#pragma once

#include "nn/module.h"

namespace fovea {

/// While it lives, it calls `on_output` with each output of a module, and `on_gradient` with the
/// loss's gradient by that output. Either may be null, and may keep its tensor but not write to it.
/// That output is computed before the next layer is called, so it is not fused with what follows.
/// A replayed step runs no host code, so on a GPU call set_replay(false) first.
class Hook {
 public:
  using Callback = std::function<void(const Tensor&)>;

  Hook(const Module& module, Callback on_output, Callback on_gradient = nullptr);
  Hook(const Hook&) = delete;
  Hook& operator=(const Hook&) = delete;
  ~Hook();

  /// For Module: runs its hooks.
  static Variable pass(const Module& module, Variable output);

 private:
  const Module& module_;
  Callback on_output_;
  std::shared_ptr<Callback> on_gradient_;  ///< The graph may outlive the hook.
};

}  // namespace fovea
