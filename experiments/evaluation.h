#pragma once

#include "data/dataset.h"
#include "data/loading/preprocessing.h"
#include "experiments/score.h"
#include "nn/module.h"

namespace fovea {

/// Enough images to keep a device busy, and no more, as large maps fill memory.
int64_t inference_batch(const Preprocessing& preprocessing);

/// The mean of a network's logits over 1, 2 or 6 views of each image. The second view is the mirror
/// image. Four more, which together count as much as those two, are both moved by a pixel along the
/// diagonal, either way. A network that gives masks can have only 1 or 2.
Variable logits_over_views(Module& network, const Variable& images, int views);
void check_views(int views, const Targets& targets);

/// Judges a network on prepared samples, in evaluation mode. Several ranks divide the work, and
/// each gets the whole score.
Score evaluate(Module& network, const Samples& samples, const Preprocessing& preprocessing,
               int64_t batch_size = 64, int views = 1, const Targets& targets = {});

/// Of outputs that are at hand, for the labels of a Batch, all on the CPU. They cannot be masks.
Score score_outputs(const Tensor& outputs, const Tensor& labels, const Targets& targets);

}  // namespace fovea
