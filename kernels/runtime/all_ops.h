#pragma once

#include "kernels/conv/conv.h"
#include "kernels/copy/copy.h"
#include "kernels/ops/batchnorm/batchnorm.h"
#include "kernels/ops/binary/binary.h"
#include "kernels/ops/counter/counter.h"
#include "kernels/ops/dropout/dropout.h"
#include "kernels/ops/gather_images/gather_images.h"
#include "kernels/ops/group_norm/group_norm.h"
#include "kernels/ops/indexing/indexing.h"
#include "kernels/ops/loss_scale/loss_scale.h"
#include "kernels/ops/matmul/matmul.h"
#include "kernels/ops/optimizer/optimizer.h"
#include "kernels/ops/pixel_shuffle/pixel_shuffle.h"
#include "kernels/ops/pool/pool.h"
#include "kernels/ops/reduce/reduce.h"
#include "kernels/ops/resample/resample.h"
#include "kernels/ops/softmax/softmax.h"
#include "kernels/ops/unary/unary.h"

namespace fovea::kernels {

/// A new op is added here.
template <template <class...> class List>
using AllOps = List<ConvForward, ConvDataGradient, ConvWeightGradient, Matmul, BatchNormStatistics,
                    BatchNormForward, BatchNormBackward, MaxPoolForward, MaxPoolBackward,
                    AvgPoolForward, AvgPoolBackward, PixelShuffle, UnaryForward, UnaryBackward,
                    Binary, Reduce, Copy, SoftmaxForward, SoftmaxBackward, CrossEntropy,
                    DropoutMask, Increment, OptimizerStep, FindOverflow, AdjustLossScale,
                    GatherImages, Resample, ArgMax, Gather, GroupNormForward, GroupNormBackward>;

}  // namespace fovea::kernels
