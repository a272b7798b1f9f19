#include "experiments/cross_validation.h"

#include <set>

namespace fovea {

Samples CrossValidation::samples(const Samples& train) const {
  Samples judged;
  for (const int64_t row : rows) judged.push_back(train.at(row));
  return judged;
}

NamedTensors CrossValidation::state() const {
  if (rows.empty()) return {};
  NamedTensors state = score.whole_state();
  state["folds"] = Tensor::from<int64_t>({folds}, {});
  state["rows"] = Tensor::from(rows, {std::ssize(rows)});
  return state;
}

CrossValidation CrossValidation::from_state(const NamedTensors& state) {
  if (state.empty()) return {};
  return {static_cast<int64_t>(state.at("folds").item()), state.at("rows").to_vector<int64_t>(),
          Score::from_state(state)};
}

std::vector<std::vector<int64_t>> rows_of_folds(Dataset& data, int folds, uint64_t seed,
                                                const std::vector<Signature>& seen) {
  const std::vector<int> fold_of = data.assign_folds(folds, seed, seen);
  std::map<int32_t, std::set<int>> folds_of_class;
  for (size_t i = 0; i < fold_of.size(); ++i)
    folds_of_class[data.train[i].label].insert(fold_of[i]);
  std::vector<std::vector<int64_t>> rows(folds);
  for (int64_t i = 0; i < std::ssize(fold_of); ++i) {
    if (fold_of[i] >= 0 && folds_of_class[data.train[i].label].size() > 1)
      rows[fold_of[i]].push_back(i);
  }
  std::erase(rows, std::vector<int64_t>());
  return rows;
}

}  // namespace fovea
