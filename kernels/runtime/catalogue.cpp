#include "kernels/runtime/catalogue.h"

#include <algorithm>

#include "kernels/example.h"
#include "kernels/runtime/all_ops.h"

namespace fovea::kernels {
namespace {

template <class Op>
struct Drawn {
  Op call;
  DType storage;
};

/// The first of an op's freely typed tensors takes the storage type, and the others may.
void store_example(const Operands& operands, Example& draw) {
  store_in(draw.storage(), operands.activations);
  for (Tensor* tensor : operands.any_type) {
    if (tensor == operands.any_type.front() || draw.coin()) store_in(draw.storage(), {tensor});
  }
}

/// Examples take the precisions in turn, passing over those that the variant or its card lacks.
template <class Op>
std::optional<Drawn<Op>> example_for(const Variant<Op>& variant, int number) {
  for (int turn = 0; turn < kPrecisions; ++turn) {
    Example draw(number,
                 static_cast<Precision>((number + number / kPrecisions + turn) % kPrecisions));
    if (!has_precision(variant.device, draw.precision())) continue;
    Op call = variant.example != nullptr ? variant.example(draw) : Op::example(draw);
    store_example(call.operands(), draw);
    if (can_serve(variant, call)) return Drawn<Op>{call, draw.storage()};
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
            const std::optional<Drawn<Op>> drawn = example_for(variant, number);
            if (!drawn) return std::nullopt;
            Verdict verdict = check_variant(variant, drawn->call);
            verdict.storage = drawn->storage;
            return verdict;
          },
          [variant](int number) {
            const std::optional<Drawn<Op>> drawn = example_for(variant, number);
            return !drawn || repeats_itself(variant, drawn->call);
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

const AllOps<Catalogue> catalogue;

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
