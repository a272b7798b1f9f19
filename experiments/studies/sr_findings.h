// sr-classify's tables and curves, from inputs that have been through all their seeds.
#pragma once

#include "experiments/studies/sr_inputs.h"

namespace fovea {

Table accuracy_table(const std::vector<Input>& inputs);
Table quality_table(const std::vector<Input>& inputs, const Dataset& data,
                    const std::vector<int32_t>& breeds);
Table findings_table(const std::vector<Input>& inputs);
Table predictions_table(const std::vector<Input>& inputs, const Dataset& data, uint64_t first_seed);

/// Means over the seeds.
std::vector<LineChart> input_curves(const std::vector<Input>& inputs);

}  // namespace fovea
