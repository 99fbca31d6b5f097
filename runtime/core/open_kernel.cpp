#include "runtime/core/open_kernel.hpp"

#include <algorithm>

#include "runtime/core/closure.hpp"

namespace kc::runtime {

const std::byte* LinkedKernel::find(const void* closure, std::size_t object) const {
  if (object == 0) return static_cast<const std::byte*>(closure);
  return locate(objects[object], find(closure, objects[object].parent), variables[object]);
}

const void* LinkedKernel::read(const void* closure, std::size_t object, std::int64_t offset) const {
  const std::byte* start = find(closure, object);
  return start ? read_as<const void*>(start + offset) : nullptr;
}

bool LinkedKernel::suits(const void* closure) const {
  return std::ranges::all_of(
      choices, [&](const Choice& choice) { return read(closure, choice.object, choice.offset) == choice.value; });
}

Kernel& OpenKernel::linked_for(const void* closure) {
  const auto search = [&] {
    const LinkedKernel* linked = latest_.load(std::memory_order_acquire);
    while (linked && !linked->suits(closure)) linked = linked->earlier.get();
    return linked;
  };
  if (const LinkedKernel* linked = search()) return *linked->kernel;
  const std::lock_guard lock(mutex_);
  if (const LinkedKernel* linked = search()) return *linked->kernel;
  std::unique_ptr<LinkedKernel> linked = link(unit_, name_, closure);
  linked->earlier = std::move(linked_);
  linked_ = std::move(linked);
  latest_.store(linked_.get(), std::memory_order_release);
  return *linked_->kernel;
}

}  // namespace kc::runtime
