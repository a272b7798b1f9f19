// What a shape such as n=32,h=56,c=64,k=64,r=3 means to the kernel lab.
#pragma once

#include "kernels/lab/cases.h"

namespace fovea {

/// Every combination of a shape's ranges: c=64..512*2 doubles, h=8..32+8 adds, and r=1..3 counts.
/// A field may also take an earlier one's value, as in k=c.
std::vector<std::string> expand_sweeps(const std::string& shape);

/// The calls of the matching ops on that shape. For all but a convolution, n, h, w and c are the
/// input's sizes, and k and r may be left out.
kernels::Cases shape_cases(const std::string& name, const std::string& shape,
                           const std::string& ops, const std::vector<std::string>& epilogue = {});

}  // namespace fovea
