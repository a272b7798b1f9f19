#include "kernels/catalogue.h"

#include <algorithm>

#include "kernels/batchnorm/batchnorm.h"
#include "kernels/binary/binary.h"
#include "kernels/conv/conv.h"
#include "kernels/copy/copy.h"
#include "kernels/counter/counter.h"
#include "kernels/dropout/dropout.h"
#include "kernels/example.h"
#include "kernels/gather_images/gather_images.h"
#include "kernels/loss_scale/loss_scale.h"
#include "kernels/matmul/matmul.h"
#include "kernels/optimizer/optimizer.h"
#include "kernels/pixel_shuffle/pixel_shuffle.h"
#include "kernels/pool/pool.h"
#include "kernels/reduce/reduce.h"
#include "kernels/softmax/softmax.h"
#include "kernels/unary/unary.h"

namespace fovea::kernels {
namespace {

/// Examples take the precisions in turn, passing over those that the variant or its card lacks.
template <class Op>
std::optional<Op> example_for(const Variant<Op>& variant, int number) {
  for (int turn = 0; turn < kPrecisions; ++turn) {
    Example example(number,
                    static_cast<Precision>((number + number / kPrecisions + turn) % kPrecisions));
    if (!has_precision(variant.device, example.precision())) continue;
    Op call = variant.example != nullptr ? variant.example(example) : Op::example(example);
    if (can_serve(variant, call)) return call;
  }
  return std::nullopt;
}

template <class Op>
VariantEntry entry_for(const Variant<Op>& variant) {
  return {{Op::kName, variant.name, variant.device},
          variant.rung,
          variant.is_vendor,
          variant.is_deterministic,
          [variant] { return is_available(variant); },
          [variant](int number) -> std::optional<Verdict> {
            const std::optional<Op> call = example_for(variant, number);
            if (!call) return std::nullopt;
            return check_variant(variant, *call);
          },
          [variant](int number) {
            const std::optional<Op> call = example_for(variant, number);
            return !call || repeats_itself(variant, *call);
          }};
}

template <class... Ops>
struct Catalogue {
  Catalogue() { (table<Ops>().push_back(reference_variant<Ops>()), ...); }

  static std::vector<VariantEntry> entries() {
    std::vector<VariantEntry> all;
    (std::ranges::transform(table<Ops>(), std::back_inserter(all), entry_for<Ops>), ...);
    return all;
  }
};

// A new op is added here.
const Catalogue<ConvForward, ConvDataGradient, ConvWeightGradient, Matmul, BatchNormStatistics,
                BatchNormForward, BatchNormBackward, MaxPoolForward, MaxPoolBackward,
                AvgPoolForward, AvgPoolBackward, PixelShuffle, UnaryForward, UnaryBackward, Binary,
                Reduce, Copy, SoftmaxForward, SoftmaxBackward, CrossEntropy, DropoutMask, Increment,
                OptimizerStep, FindOverflow, AdjustLossScale, GatherImages>
    catalogue;

}  // namespace

std::vector<VariantEntry> list_variants(Device device) {
  std::vector<VariantEntry> entries = decltype(catalogue)::entries();
  std::erase_if(entries, [&](const VariantEntry& entry) { return entry.id.device != device; });
  std::ranges::sort(entries, {}, [](const VariantEntry& entry) {
    return std::tuple(entry.id.op, entry.rung, entry.id.variant);
  });
  return entries;
}

bool op_matches(std::string_view op, std::string_view pattern) {
  return op.starts_with(pattern) && (op.size() == pattern.size() || op[pattern.size()] == '_');
}

}  // namespace fovea::kernels
