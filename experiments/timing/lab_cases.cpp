#include "experiments/timing/lab_cases.h"

#include <algorithm>
#include <sstream>

#include "data/support/text.h"
#include "experiments/timing/shapes.h"
#include "experiments/timing/workloads.h"
#include "models/architectures.h"
#include "tensor/error.h"

namespace fovea {
namespace {

using kernels::Cases;

void add_cases(Cases& all, Cases more, const CaseOptions& options) {
  for (kernels::Case& one : more) {
    if (options.is_plain) {
      one.epilogue.clear();
      one.set_up = one.set_up_plain;
    }
    merge(all, one);
  }
}

Cases cases_of_shapes(const std::string& name, const std::string& sweep,
                      const CaseOptions& options) {
  Cases all;
  for (const std::string& shape : expand_sweeps(sweep))
    std::ranges::move(shape_cases(name, shape, options.ops, options.epilogue),
                      std::back_inserter(all));
  return all;
}

/// A layer's gradients come just after its forward pass.
Cases cases_of_step(const Workload& workload, const CaseOptions& options) {
  const Architecture& architecture = *find_architecture(workload.architecture);
  const auto network =
      std::make_shared<Sequential>(architecture.build({architecture.usual_classes}));
  const std::function<void()> step = make_step(workload, network, options.device);
  if (options.ops != "conv") step();  // The first also sets up the optimiser's state.
  Cases all = kernels::record_cases(step, options.ops);
  std::map<std::string, size_t> places;
  std::vector<Cases> layers;
  for (kernels::Case& one : all) {
    if (one.layer.empty()) one.layer = "step";
    const size_t place = places.emplace(one.layer, places.size()).first->second;
    layers.resize(places.size());
    layers[place].push_back(std::move(one));
  }
  Cases by_layer;
  for (Cases& layer : layers) std::ranges::move(layer, std::back_inserter(by_layer));
  return by_layer;
}

Workload workload_for(const std::string& subject, const CaseOptions& options) {
  if (const Architecture* architecture = find_architecture(subject))
    return {subject, subject, options.batch, options.image_size.value_or(architecture->usual_size)};
  if (!is_workload_name(subject) ||
      find_architecture(find_workload(subject).architecture) == nullptr) {
    fail("'{}' is not a shape such as n=32,h=56,c=64,k=64,r=3, a workload or an architecture ({})",
         subject, architecture_names());
  }
  return find_workload(subject);
}

}  // namespace

Cases cases_of(const std::string& subject, const CaseOptions& options) {
  Cases all;
  const bool is_shape = subject.find('=') != std::string::npos;
  if (!is_shape && !options.epilogue.empty())
    fail("--epilogue is for shapes; the layers of {} have their own", subject);
  add_cases(all,
            is_shape ? cases_of_shapes("shape", subject, options)
                     : cases_of_step(workload_for(subject, options), options),
            options);
  return all;
}

Cases cases_from_file(const Path& file, const CaseOptions& options) {
  std::string text = read_file(file);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  std::istringstream lines(text);
  Cases all;
  int number = 0;
  bool has_shape = false;
  for (std::string line; std::getline(lines, line);) {
    number += 1;
    line = trimmed(line.substr(0, line.find('#')));
    if (line.empty()) continue;
    has_shape = true;
    // The shape starts at the word before the first '='.
    const size_t gap = line.find_last_of(" \t", line.find_last_not_of(" =", line.find('=')));
    const std::string name =
        gap != std::string::npos ? trimmed(line.substr(0, gap)) : fmt::format("line {}", number);
    try {
      add_cases(all, cases_of_shapes(name, line.substr(gap + 1), options), options);
    } catch (const Error& error) {
      fail("{}, line {}: {}", file.string(), number, error.what());
    }
  }
  if (!has_shape) fail("{} has no shapes in it", file.string());
  return all;
}

}  // namespace fovea
