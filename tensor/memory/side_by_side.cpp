#include "tensor/memory/side_by_side.h"

#include "tensor/memory/backend.h"
#include "tensor/memory/recording.h"

namespace fovea {
namespace {

/// While it lives, the device's work goes to a side stream, until back_to_main_stream().
class Fork {
 public:
  explicit Fork(Device device) : backend_(backend(device)), allocator_(allocator(device)) {
    backend_.fork();
    allocator_.hold_freed_blocks();  // What one side frees may still be in use there.
  }
  Fork(const Fork&) = delete;
  Fork& operator=(const Fork&) = delete;
  ~Fork() {
    backend_.join();
    allocator_.release_held_blocks();
  }

 private:
  Backend& backend_;
  CachingAllocator& allocator_;
};

}  // namespace

void side_by_side(Device device, const std::function<void()>& first,
                  const std::function<void()>& second) {
  if (Recording::active() == nullptr) {
    first();
    return second();
  }
  const Fork fork(device);
  first();
  backend(device).back_to_main_stream();
  second();
}

}  // namespace fovea
