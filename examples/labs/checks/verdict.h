#pragma once

#include <functional>

#include "examples/labs/labs.h"
#include "tensor/error.h"
#include "tensor/random.h"

namespace fovea::labs {

/// Each lab has its own.
void run_checks();

/// `test` returns what is wrong, or nothing.
void check(const std::string& claim, const std::function<std::string()>& test);

/// Names the first value that differs by more than rounding; empty if none does.
std::string difference(const Tensor& actual, const Tensor& expected);

}  // namespace fovea::labs
