#include "experiments/cuda/modules.h"

#include <dlfcn.h>

#include <list>

#include "experiments/cuda/compiler.h"
#include "kernels/runtime/catalogue.h"
#include "tensor/support/partial.h"

namespace fovea::cuda {
namespace {

Path compile_module(const Path& source, Device device) {
  static std::list<PartialFolder> folders;  // Faults are traced to their lines through these files.
  const Path folder =
      folders.emplace_back(std::filesystem::temp_directory_path() / "fovea-module").path();
  Compiler compiler{.language = Language::CppWithFovea, .flags = {"-O3", "-march=native"}};
  if (source.extension() == ".cu") compiler.flags = flags_in("kernel-compile.txt");
  if (source.extension() == ".cu" && device == Device::Cuda)
    compiler = {.language = Language::ForGpu};
  try {
    compiler.make_module(source, folder / "module.so", folder);
  } catch (const CompileError& error) {
    fmt::print(stderr, "{}", error.log);
    throw;
  }
  return folder / "module.so";
}

}  // namespace

void load_variants(const Path& file, Device device) {
  open_file(file);
  const bool is_source = file.extension() == ".cu" || file.extension() == ".cpp";
  if (!is_source && file.extension() != ".so")
    fail("cannot load {}: it must be a .cu, .cpp or .so file", file.string());
  const size_t before = kernels::list_variants(device).size();
  const Path module = is_source ? compile_module(file, device) : absolute(file);
  if (dlopen(module.c_str(), RTLD_NOW) == nullptr)
    fail("cannot load {}: {}", file.string(), dlerror());
  const std::vector<kernels::VariantEntry> all = kernels::list_variants(device);
  if (all.size() == before) fail("{} has no Row for --device {}", file.string(), to_string(device));
  for (const kernels::VariantEntry& variant : all) {
    if (std::ranges::count(all, variant.id, &kernels::VariantEntry::id) > 1)
      fail("{} has two variants named {}: rename the one in {}", variant.id.op, variant.id.variant,
           file.string());
  }
}

void load_onednn() { dlopen((toolkit_folder() / "libfovea_onednn.so").c_str(), RTLD_NOW); }

}  // namespace fovea::cuda
