// What the translator turns CUDA's own syntax into. See experiments/cuda/translator.h.
#pragma once

// NOLINTBEGIN: these are CUDA's own names and signatures, in C++17.
// The sizes are no dim3, because g++ watches even a constant if its type has a constructor.
extern const uint3 threadIdx asm("fovea_thread_index");
extern const uint3 blockIdx asm("fovea_block_index");
extern const uint3 blockDim asm("fovea_block_size");
extern const uint3 gridDim asm("fovea_grid_size");
constexpr int warpSize = 32;

// Handing a thread its arguments is not the kernel's work.
#define FOVEA_UNWATCHED __attribute__((no_sanitize_thread, no_sanitize_coverage))

namespace fovea::toolkit {

#ifdef __CUDA_ARCH__
/// Every `extern __shared__` array lies in the middle of this.
alignas(1024) inline char shared_window[3 << 18];
constexpr void* dynamic_shared = shared_window + (1 << 18);

__attribute__((constructor(101))) static void start_emulator() {
  start(__CUDA_ARCH__ / 10, dynamic_shared, __FILE__);
}
#endif

template <class T>
FOVEA_INLINE bool declare(T& variable, Storage storage, const char* name) {
  using Element = std::remove_all_extents_t<T>;
  return declare(&variable, sizeof(T), {sizeof(Element), alignof(Element)}, storage, name);
}

/// Counts the turns of a loop that holds a barrier, since threads may meet only in the same turn.
class Loop {
 public:
  FOVEA_INLINE Loop() noexcept : outer_(enter_loop()), turns_(outer_ * 0x9E3779B97F4A7C15) {}
  FOVEA_INLINE ~Loop() { set_loop_turns(outer_); }
  FOVEA_INLINE void next() noexcept { set_loop_turns(++turns_); }

 private:
  uint64_t outer_;
  uint64_t turns_;
};

template <class T, size_t = sizeof(std::enable_if_t<std::is_object_v<T>, T>)>
FOVEA_INLINE void note_argument(T* pointer, int) {
  note_pointer(pointer, {sizeof(T), alignof(T)});
}
template <class T>
void note_argument(const T&, long) {}

template <class Closure>
FOVEA_UNWATCHED void run_closure(const void* closure) {
  (*static_cast<Closure*>(const_cast<void*>(closure)))();
}

/// A copy of an argument, or for a reference parameter the reference.
template <class T>
struct Held {
  T value;
};

template <class Call, class... Arguments>
FOVEA_INLINE cudaError_t launch_call(const Configuration& configuration, Call call,
                                     Held<Arguments>... arguments) {
  (note_argument(arguments.value, 0), ...);
  auto closure = [call, arguments...]()
                     FOVEA_UNWATCHED { call(const_cast<Held<Arguments>&>(arguments).value...); };
  return launch(configuration, run_closure<decltype(closure)>, &closure, sizeof(closure));
}

/// `Call` calls the kernel, so the arguments choose among overloads and templates as usual.
template <class Call, class Kernel>
struct DeducingLauncher {
  template <class... Arguments,
            class = std::enable_if_t<!std::is_invocable_v<Kernel, Arguments...> &&
                                     std::is_invocable_v<Call, std::decay_t<Arguments>&...>>>
  FOVEA_INLINE void operator()(Arguments&&... arguments) const {
    launch_call(configuration, call, Held<std::decay_t<Arguments>>{arguments}...);
  }

  Configuration configuration;
  Call call;
};

template <class Call, class Kernel>
struct Launcher;

/// Where the kernel is one function, its parameters are known, and can take NULL or braces too.
template <class Call, class... Parameters>
struct Launcher<Call, void (*)(Parameters...)> : DeducingLauncher<Call, void (*)(Parameters...)> {
  using DeducingLauncher<Call, void (*)(Parameters...)>::operator();
  FOVEA_INLINE void operator()(Parameters... arguments) const {
    launch_call(this->configuration, this->call, Held<Parameters>{arguments}...);
  }
};

struct PointerToKernel {
  template <class... Parameters>
  auto operator()(void (*kernel)(Parameters...)) const -> decltype(kernel);
};

template <class Call, class Probe>
auto launcher(Call call, Probe, const Configuration& configuration) {
  if constexpr (std::is_invocable_v<Probe, PointerToKernel>) {
    return Launcher<Call, std::invoke_result_t<Probe, PointerToKernel>>{{configuration, call}};
  } else {
    return DeducingLauncher<Call, int>{configuration, call};
  }
}

template <class... Parameters, size_t... kIndices>
FOVEA_INLINE cudaError_t launch_array(Configuration configuration, bool is_cooperative,
                                      void (*kernel)(Parameters...), void** arguments,
                                      std::index_sequence<kIndices...>) {
  configuration.is_cooperative = is_cooperative;
  return launch_call(configuration, kernel,
                     Held<Parameters>{*static_cast<Parameters*>(arguments[kIndices])}...);
}

}  // namespace fovea::toolkit

// The translator takes the usual cast to void* off the kernel, whose parameters are needed here.
#define FOVEA_LAUNCH_FUNCTION(name, is_cooperative)                                           \
  template <class... Parameters>                                                              \
  FOVEA_INLINE cudaError_t name(void (*kernel)(Parameters...), dim3 grid, dim3 block,         \
                                void** arguments, size_t shared_bytes = 0,                    \
                                cudaStream_t = nullptr) {                                     \
    return fovea::toolkit::launch_array({grid, block, shared_bytes}, is_cooperative, kernel,  \
                                        arguments, std::index_sequence_for<Parameters...>{}); \
  }

FOVEA_LAUNCH_FUNCTION(cudaLaunchKernel, false)
FOVEA_LAUNCH_FUNCTION(cudaLaunchCooperativeKernel, true)
// NOLINTEND
