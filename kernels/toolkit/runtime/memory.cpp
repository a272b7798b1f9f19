// Allocations, copies and symbols.
#include <malloc.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <span>

#include "kernels/emulator/source_lines.h"
#include "kernels/toolkit/runtime/runtime.h"
#include "tensor/memory/backend.h"

namespace fovea::toolkit {
namespace {

constexpr size_t kDeviceBytes = size_t{4} << 30;
constexpr size_t kHostVisibleAddresses = size_t{64} << 30;
constexpr uint8_t kLongAgo = 1;

size_t bytes_in_use = 0;
emu_memory::Range host_visible;  ///< Managed and pinned memory, and the kernels' heap.

emu_memory::Range variables;  ///< From the first __device__ or __constant__ variable to the last.
std::set<uintptr_t> exposed;
std::mutex host_blocks_mutex;

/// What the program's host code has from malloc and new.
std::map<const void*, size_t>& host_blocks() {
  static auto* const blocks = new std::map<const void*, size_t>;
  return *blocks;
}

/// As far as it is known. A library may have resized or freed a block unseen, so malloc must agree.
size_t capacity_of(const Rows& rows) {
  constexpr size_t kMostSlack = 32;
  const std::scoped_lock lock(host_blocks_mutex);
  const auto block = host_blocks().find(rows.start);
  if (block == host_blocks().end()) return rows.capacity;
  return malloc_usable_size(const_cast<void*>(rows.start)) - block->second < kMostSlack
             ? block->second
             : rows.capacity;
}

uintptr_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

/// Addresses are never used twice, and a gap follows each block.
void* take_host_visible(size_t bytes, size_t unit) {
  if (host_visible.begin == 0) {
    host_visible.begin = address_of(mmap(nullptr, kHostVisibleAddresses, PROT_NONE,
                                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  }
  const size_t offset = (host_visible.bytes / unit + 1) * unit;
  const size_t end = offset + bytes + unit;
  if (end > kHostVisibleAddresses ||
      mprotect(bytes_at(host_visible.begin), end, PROT_READ | PROT_WRITE) != 0)
    return nullptr;
  host_visible.bytes = end;
  return bytes_at(host_visible.begin + offset);
}

/// The device's pages must be unlocked.
Allocation& add_allocation(void* block, size_t bytes, std::string name) {
  std::fill_n(static_cast<uint32_t*>(block), (bytes + 3) / 4, kUnwrittenWord);
  bytes_in_use += bytes;
  return runtime().program.allocations[address_of(block)] = {
             .range = {address_of(block), bytes},
             .name = std::move(name),
             .written = std::vector<uint8_t>(bytes)};
}

cudaError_t allocate(void** block, size_t bytes, bool is_host_visible, const char* function,
                     const void* code) {
  const std::scoped_lock lock(runtime().mutex);
  *block = nullptr;
  if (bytes == 0) return cudaSuccess;
  if (bytes <= kDeviceBytes - bytes_in_use)
    *block = is_host_visible ? take_host_visible(bytes, 1 << 16) : emu_backend().allocate(bytes);
  if (*block == nullptr) return runtime().last_error = cudaErrorMemoryAllocation;
  const emu_memory::Unlocked unlocked;
  static std::map<const void*, std::string> lines;  // A loop may allocate very often.
  if (!lines.contains(code)) lines[code] = to_string(source_line(code));
  add_allocation(*block, bytes, fmt::format("the memory from {} at {}", function, lines[code]))
      .is_host_visible = is_host_visible;
  return cudaSuccess;
}

cudaError_t release(void* block, const char* function, const void* code) {
  if (block == nullptr) return cudaSuccess;
  if (Block::running != nullptr) return cudaErrorNotSupported;
  const std::scoped_lock lock(runtime().mutex);
  wait_for_device();
  Allocation* found = runtime().program.before(address_of(block));
  if (found == nullptr || found->range.begin != address_of(block) || found->written.empty()) {
    const bool is_freed =
        found != nullptr && found->range.begin == address_of(block) && found->is_freed;
    return misuse(cudaErrorInvalidValue, "invalid free", code,
                  fmt::format("{} is given {}", function,
                              is_freed ? found->name + ", which has been freed"
                                       : "a pointer that CUDA did not allocate"));
  }
  found->is_freed = true;
  found->written = std::vector<uint8_t>();
  bytes_in_use -= found->range.bytes;
  madvise(block, found->range.bytes, MADV_DONTNEED);
  return cudaSuccess;
}

/// One end of a copy.
struct Span {
  Span(const void* start, size_t bytes) : address(address_of(start)), bytes(bytes) {
    Allocation* before = runtime().program.before(address);
    if (before != nullptr && (before->range.holds(address) || is_in_arena())) allocation = before;
  }

  bool is_in_arena() const {
    return emu_memory::address_space().holds(address) || host_visible.holds(address);
  }
  bool suits_host() const { return allocation == nullptr || allocation->is_host_visible; }

  /// Empty if it is valid.
  std::string objection(const char* verb, bool must_be_on_device, bool must_be_on_host) const {
    if (address == 0) return fmt::format("{} through a null pointer", verb);
    if (allocation == nullptr)
      return must_be_on_device ? fmt::format("{} host memory as if it were the device's", verb)
                               : "";
    if (allocation->is_freed)
      return fmt::format("{} {}, which has been freed", verb, allocation->name);
    if (must_be_on_host && !suits_host())
      return fmt::format("{} {} as if it were the host's", verb, allocation->name);
    if (allocation->range.holds(address, bytes)) return "";
    return fmt::format("{} {} bytes at offset {} of {} ({} bytes)", verb, bytes,
                       address - allocation->range.begin, allocation->name,
                       allocation->range.bytes);
  }

  void mark_written(bool is_async) const {
    std::ranges::fill(marks(), is_async ? runtime().program.period : kLongAgo);
  }

  /// A copy of what nothing has written is unwritten too.
  void inherit_marks(const Span& source) const {
    const std::span ours = marks();
    const std::span theirs = source.marks();
    for (size_t i = 0; i < std::min(ours.size(), theirs.size()); ++i)
      ours[i] = theirs[i] == 0 ? 0 : ours[i];
  }

  std::span<uint8_t> marks() const {
    if (allocation == nullptr || allocation->written.empty()) return {};
    return std::span(allocation->written).subspan(address - allocation->range.begin, bytes);
  }

  uintptr_t address;
  size_t bytes;
  Allocation* allocation = nullptr;
};

void check_not_a_variable(const Access& access) {
  const std::scoped_lock lock(runtime().mutex);
  const Span span(bytes_at(access.address), access.size);
  if (span.suits_host()) return;
  end_on_host("device pointer", access.code,
              fmt::format("{} {}, which is on the device and needs cudaMemcpy{}Symbol",
                          access.is_write ? "writes" : "reads", span.allocation->name,
                          access.is_write ? "To" : "From"));
}

cudaError_t refuse(const std::string& objection, const void* code) {
  const bool is_stray = objection.find(" at offset ") != std::string::npos;
  return misuse(cudaErrorInvalidValue, is_stray ? "out of bounds" : "invalid argument", code,
                "the call " + objection);
}

}  // namespace

size_t free_device_bytes() { return kDeviceBytes - bytes_in_use; }
size_t total_device_bytes() { return kDeviceBytes; }

cudaError_t allocate_memory(void** block, size_t bytes, bool is_host_visible,
                            const char* function) {
  return allocate(block, bytes, is_host_visible, function, FOVEA_CALLER);
}

cudaError_t free_memory(void* block, const char* function) {
  return release(block, function, FOVEA_CALLER);
}

cudaError_t copy_rows(Rows to, Rows from, size_t width, size_t height, cudaMemcpyKind kind,
                      bool is_async) {
  if (width == 0 || height == 0) return cudaSuccess;
  const std::scoped_lock lock(runtime().mutex);
  const Span target(to.start, (height - 1) * to.pitch + width);
  const Span source(from.start, (height - 1) * from.pitch + width);
  const bool is_stated = kind != cudaMemcpyDefault;
  const bool to_device = (kind & cudaMemcpyHostToDevice) != 0;
  const bool from_device = (kind & cudaMemcpyDeviceToHost) != 0;
  for (const std::string& objection :
       {target.objection("writes", to_device, is_stated && !to_device),
        source.objection("reads", from_device, is_stated && !from_device)}) {
    if (!objection.empty()) return refuse(objection, FOVEA_CALLER);
  }
  for (const auto& [rows, span] : {std::pair(to, target), {from, source}}) {
    if (span.allocation != nullptr || span.bytes <= capacity_of(rows)) continue;
    end_on_host(
        "out of bounds", FOVEA_CALLER,
        fmt::format("copies {} bytes, but its own array has {}", span.bytes, capacity_of(rows)));
  }
  if (!is_async) wait_for_device();
  if (source.allocation != nullptr) {
    (target.suits_host() ? runtime().program.bytes_to_host : runtime().findings.bytes_copied) +=
        static_cast<int64_t>(width * height);
  }
  const emu_memory::Unlocked unlocked;
  for (size_t row = 0; row < height; ++row) {
    char* start = bytes_at(target.address + row * to.pitch);
    std::memmove(start, bytes_at(source.address + row * from.pitch), width);
    Span(start, width).mark_written(is_async);
    Span(start, width).inherit_marks(Span(bytes_at(source.address + row * from.pitch), width));
  }
  return cudaSuccess;
}

cudaError_t fill_rows(Rows to, int value, size_t width, size_t height) {
  if (width == 0 || height == 0) return cudaSuccess;
  const std::scoped_lock lock(runtime().mutex);
  const Span target(to.start, (height - 1) * to.pitch + width);
  const std::string objection = target.objection("writes", true, false);
  if (!objection.empty()) return refuse(objection, FOVEA_CALLER);
  const emu_memory::Unlocked unlocked;
  for (size_t row = 0; row < height; ++row) {
    char* start = bytes_at(target.address + row * to.pitch);
    std::memset(start, value, width);
    Span(start, width).mark_written(/*is_async=*/false);
  }
  return cudaSuccess;
}

void allocate_named(void** block, size_t bytes, bool is_host_visible, const char* name) {
  allocate(block, bytes, is_host_visible, name, FOVEA_CALLER);
  if (*block != nullptr) runtime().program.allocations[address_of(*block)].name = name;
}

void expose(const volatile void* variable) {
  const std::scoped_lock lock(runtime().mutex);
  exposed.insert(reinterpret_cast<uintptr_t>(variable));
}

void note_host_block(void* block, size_t bytes) {
  const std::scoped_lock lock(host_blocks_mutex);
  if (bytes > 0) host_blocks()[block] = bytes;
  if (bytes == 0) host_blocks().erase(block);
}

bool declare(const volatile void* variable, size_t bytes, Type element, Storage storage,
             const char* name) {
  const auto address = reinterpret_cast<uintptr_t>(variable);
  auto& allocations = runtime().program.allocations;
  if (allocations.contains(address)) return true;
  Block* const block = std::exchange(Block::running, nullptr);
  Allocation& allocation = allocations[address];
  allocation = {{address, bytes}, name, Space::Global, {element.bytes, element.alignment}};
  if (storage == Storage::Shared) allocation.space = Space::Shared;
  if (storage == Storage::Constant) allocation.space = Space::Constant;
  allocation.is_host_visible = storage == Storage::Managed;
  if (storage == Storage::Device || storage == Storage::Constant) {
    const uintptr_t first = variables.bytes > 0 ? std::min(variables.begin, address) : address;
    variables = {first, std::max(variables.begin + variables.bytes, address + bytes) - first};
  }
  Block::running = block;
  return true;
}

void note_pointer(const volatile void* pointer, Type element) {
  const std::scoped_lock lock(runtime().mutex);
  const Span span(const_cast<const void*>(pointer), 1);
  if (span.allocation == nullptr) return runtime().program.host_arguments.push_back(span.address);
  span.allocation->element = {element.bytes, element.alignment};
  if (!span.is_in_arena() && !span.suits_host() &&
      !exposed.contains(span.allocation->range.begin)) {
    end_on_host(
        "host pointer", FOVEA_CALLER,
        fmt::format("passes its own address of {} to a kernel, which needs cudaGetSymbolAddress",
                    span.allocation->name));
  }
}

void wait_for_device() {
  Program& program = runtime().program;
  if (++program.period != 0) return;
  program.period = kLongAgo + 1;
  for (auto& [address, allocation] : program.allocations) {
    if (!allocation.is_host_visible) continue;
    for (uint8_t& mark : allocation.written) mark = std::min(mark, kLongAgo);
  }
}

void check_host_access(const Access& access) {
  static const emu_memory::Range device = emu_memory::address_space();
  const bool is_on_device = device.holds(access.address);
  if (variables.holds(access.address)) return check_not_a_variable(access);
  if (access.size == 0 || (!is_on_device && !host_visible.holds(access.address))) return;
  const std::scoped_lock lock(runtime().mutex);
  const Span span(bytes_at(access.address), access.size);
  const char* verb = access.is_write ? "writes" : "reads";
  if (span.allocation == nullptr)
    end_on_host("out of bounds", access.code, fmt::format("{} outside every allocation", verb));
  const Allocation& allocation = *span.allocation;
  if (is_on_device) {
    end_on_host("device pointer", access.code,
                fmt::format("{} {}, which needs a cudaMemcpy", verb, allocation.name));
  }
  if (allocation.is_freed || !allocation.range.holds(access.address, access.size)) {
    end_on_host(allocation.is_freed ? "use after free" : "out of bounds", access.code,
                span.objection(verb, false, false));
  }
  if (allocation.written[access.address - allocation.range.begin] == runtime().program.period) {
    end_on_host("race", access.code,
                fmt::format("{} {} without waiting for the device, which writes it; is a "
                            "cudaDeviceSynchronize() missing?",
                            verb, allocation.name));
  }
  if (access.is_write) span.mark_written(/*is_async=*/false);
}

void* allocate_in_kernel(size_t bytes) {
  void* block = bytes > 0 && bytes <= free_device_bytes() ? take_host_visible(bytes, 256) : nullptr;
  if (block != nullptr) add_allocation(block, bytes, "memory that a kernel allocated");
  return block;
}

void free_in_kernel(void* block, const void* code) {
  const auto found = runtime().program.allocations.find(address_of(block));
  if (found == runtime().program.allocations.end() || std::exchange(found->second.is_freed, true))
    end_with({"invalid free", source_line(code), "a kernel frees what is not allocated"});
  bytes_in_use -= found->second.range.bytes;
}

}  // namespace fovea::toolkit
