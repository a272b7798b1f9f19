// What the other headers call in the emulator's library, kernels/toolkit/runtime.
#pragma once

namespace fovea::toolkit {

struct Type {
  size_t bytes;
  size_t alignment;
};

struct Configuration {
  Configuration(dim3 grid, dim3 block, size_t shared_bytes = 0, cudaStream_t /*stream*/ = nullptr)
      : grid(grid), block(block), shared_bytes(shared_bytes) {}

  dim3 grid;
  dim3 block;
  size_t shared_bytes;
  bool is_cooperative = false;
};

void start(int architecture, void* dynamic_shared, const char* header);

cudaError_t launch(const Configuration& configuration, void (*thread_main)(const void*),
                   const void* arguments, size_t argument_bytes);
/// Each kernel opens with this, and gives it the arguments of its __launch_bounds__.
void enter_kernel(int most_threads = 1024, int blocks = 0, int cluster_blocks = 0);
/// The thread has come to its kernel's closing brace, and not to a `return`.
void reach_end() noexcept;
bool is_on_device() noexcept;
void allow_shared_bytes(const void* kernel, size_t bytes);
int resident_blocks(int block_threads, size_t shared_bytes);

enum class Storage : uint8_t { Device, Managed, Constant, Shared };

struct Rows {
  const void* start;
  size_t pitch = 0;
  size_t capacity = SIZE_MAX;  ///< Of an array on the host, if the compiler knows it.
};

bool declare(const volatile void* variable, size_t bytes, Type element, Storage storage,
             const char* name);
/// An argument of a kernel tells what an allocation holds.
void note_pointer(const volatile void* pointer, Type element);
cudaError_t allocate_memory(void** block, size_t bytes, bool is_host_visible, const char* function);
cudaError_t free_memory(void* block, const char* function);
cudaError_t copy_rows(Rows to, Rows from, size_t width, size_t height, cudaMemcpyKind kind,
                      bool is_async);
cudaError_t fill_rows(Rows to, int value, size_t width, size_t height);
/// For an assignment's harness.
void allocate_named(void** block, size_t bytes, bool is_host_visible, const char* name);
/// The host may now pass this variable's address to kernels.
void expose(const volatile void* variable);
size_t free_device_bytes();
size_t total_device_bytes();

const char* describe_error(cudaError_t error, bool by_name);
cudaError_t last_error(bool clears);
cudaError_t set_error(cudaError_t error);
cudaError_t synchronize();
double milliseconds_now();
cudaDeviceProp properties();

enum class Shuffle : uint8_t { Index, Up, Down, Xor };
enum class Vote : uint8_t { Ballot, Match, Sum, Least, Most, And, Or, Xor };
enum class Atomic : uint8_t { Exchange, Sum, Update, CompareAndSwap };

/// As a shuffle's width, it numbers the lanes of the mask from 0.
constexpr int kByRank = 0;

/// Returns how many threads voted yes.
int sync_block(bool vote) noexcept;
void sync_warp(unsigned mask) noexcept;
void sync_grid() noexcept;
unsigned active_mask() noexcept;
uint64_t shuffle_bits(Shuffle kind, unsigned mask, uint64_t bits, int operand, int width) noexcept;
int64_t vote(Vote kind, unsigned mask, int64_t value) noexcept;
void fence(bool is_device_wide) noexcept;
uint64_t begin_atomic(const void* address, size_t size, Atomic kind) noexcept;
void end_atomic(void* address, size_t size, uint64_t bits) noexcept;
/// The basic block that the thread is in would not exist on a GPU.
void waive_step() noexcept;
uint64_t enter_loop() noexcept;
void set_loop_turns(uint64_t turns) noexcept;
__attribute__((const)) uint16_t narrow(float value, bool is_bfloat) noexcept;
__attribute__((const)) float widen(uint16_t bits, bool is_bfloat) noexcept;

struct Tile {
  const void* memory;
  size_t stride;
  size_t element_bytes;
  size_t rows;
  size_t columns;
  bool is_column_major;
};

struct Product {
  int m, n, k;
  const double* a;
  const double* b;
};

void move_fragment(const Tile& tile, void* values, bool is_store) noexcept;
void multiply_fragments(const Product& product, double* sums) noexcept;

}  // namespace fovea::toolkit
