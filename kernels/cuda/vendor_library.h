// NVIDIA's libraries are large and often absent, so they are loaded on first use, not linked.
#pragma once

#include <dlfcn.h>

#include <string>

#include "tensor/error.h"

namespace fovea::kernels {

class VendorLibrary {
 public:
  /// It looks where the loader does, and then in the folder where the build found it.
  VendorLibrary(const std::string& name, const std::string& build_folder)
      : handle_(dlopen(name.c_str(), RTLD_LAZY)) {
    if (handle_ == nullptr) handle_ = dlopen((build_folder + "/" + name).c_str(), RTLD_LAZY);
  }

  bool is_loaded() const { return handle_ != nullptr; }

  template <class Function>
  Function* find(const char* name) const {
    void* address = is_loaded() ? dlsym(handle_, name) : nullptr;
    if (address == nullptr) fail("cannot load NVIDIA's function {}", name);
    return reinterpret_cast<Function*>(address);
  }

 private:
  void* handle_;
};

/// The function of that name, with the type that its header declares. It is looked up once.
#define FOVEA_VENDOR_FUNCTION(library, name)                                      \
  ([] {                                                                           \
    static auto* const function = (library).template find<decltype(name)>(#name); \
    return function;                                                              \
  }())

}  // namespace fovea::kernels
