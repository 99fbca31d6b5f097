#include "runtime/core/element_copy.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/core/claim.hpp"
#include "runtime/core/copy_kernel.hpp"
#include "runtime/core/host_copy.hpp"
#include "runtime/core/launch.hpp"
#include "runtime/core/recording.hpp"
#include "runtime/core/trace.hpp"
#include "runtime/system/log.hpp"
#include "runtime/system/thread_state.hpp"

namespace kc {
namespace runtime {
namespace {

using detail::Access;

ArrayArgument argument_for(const detail::Elements& view, std::size_t slot, analysis::Use use) {
  ArrayArgument array{};
  array.slot = slot;
  array.use = use;
  set_view(array, view);
  return array;
}

/// The GPU that has the buffer's current bytes, if there is one.
Device* gpu_holding(Buffer& buffer) {
  if (buffer.host_access.load(std::memory_order_acquire) == Access::Write) return nullptr;
  std::unique_lock lock(buffer.mutex);
  const std::string_view name = buffer.mirror ? buffer.mirror->current_device() : "";
  lock.unlock();
  return name.empty() ? nullptr : &find_device(name);
}

bool is_empty(const detail::Elements& view) { return std::ranges::count(std::span(view.extents, view.rank), 0) > 0; }

}  // namespace

ElementCopy::ElementCopy(const detail::Elements& target, const detail::Elements& source)
    : element_size(target.element_size),
      arrays_{argument_for(target, 0, {.writes = true}), argument_for(source, 1, {.reads = true})} {
  simplify(target, source.strides);
}

ElementCopy::ElementCopy(const detail::Elements& target, const void* filler)
    : value(static_cast<const std::byte*>(filler)),
      element_size(target.element_size),
      arrays_{argument_for(target, 0, {.writes = true})} {
  simplify(target, nullptr);
}

// The order of the elements is free, so this turns and sorts the axes to walk the target upward, and then merges them.
void ElementCopy::simplify(const detail::Elements& target, const Index* source_strides) {
  std::size_t count = 0;
  for (int i = 0; i < target.rank; ++i) {
    if (target.extents[i] == 1) continue;
    Axis axis{target.extents[i], target.strides[i] * element_size,
              source_strides ? source_strides[i] * element_size : 0};
    if (axis.target_step < 0) {
      arrays_[0].offset += (axis.extent - 1) * axis.target_step;
      arrays_[1].offset += (axis.extent - 1) * axis.source_step;
      axis = {axis.extent, -axis.target_step, -axis.source_step};
    }
    axes_[count++] = axis;
  }
  if (count == 0) axes_[count++] = {1, element_size, source_strides ? element_size : 0};
  std::ranges::sort(std::span(axes_).first(count), std::greater(), &Axis::target_step);
  rank_ = 1;
  for (const Axis inner : std::span(axes_).subspan(1, count - 1)) {
    Axis& outer = axes_[rank_ - 1];
    if (outer.target_step == inner.extent * inner.target_step &&
        outer.source_step == inner.extent * inner.source_step) {
      outer = {outer.extent * inner.extent, inner.target_step, inner.source_step};
    } else {
      axes_[rank_++] = inner;
    }
  }
}

// A target that the host has written stays there, and so do references into it.
Device* ElementCopy::find_gpu() const {
  Buffer& target = *arrays_[0].buffer;
  if (target.host_access.load(std::memory_order_acquire) == Access::Write) return nullptr;
  Device *for_target = gpu_holding(target), *for_source = value ? nullptr : gpu_holding(*arrays_[1].buffer);
  if (for_target && for_source && for_target != for_source) return nullptr;
  Device* gpu = for_target ? for_target : for_source;
  return gpu && gpu->runs_copies() ? gpu : nullptr;
}

void ElementCopy::run_on_host() const {
  const Claim claim(arrays(), Claim::Reach::Views);
  std::array<ir::Bits, 2> addresses{0, reinterpret_cast<ir::Bits>(value)};
  Launch{.shape = {}, .count = 0, .slots = addresses, .arrays = arrays(), .name = {}}.use_host_memory();
  copy_in_host_memory(std::bit_cast<std::byte*>(addresses[0]), std::bit_cast<const std::byte*>(addresses[1]), axes(),
                      element_size);
}

void ElementCopy::launch(Queue* queue) const {
  const InRuntime inside;
  if (Recorder* recorder = inside.thread().recorder) return recorder->add(*this);
  if (Device* gpu = find_gpu()) {
    return inside.run([&] {
      CopyKernel copy(*this);
      copy.launch.queue = queue && &queue->device() == gpu ? queue : nullptr;
      run_launch(inside, copy.kernel(), copy.request_for(*gpu), copy.launch);
    });
  }
  if (!inside.thread().logs_launches) return run_on_host();
  Index count = 1;
  for (const Axis& axis : axes()) count *= axis.extent;
  const std::string words = fmt::format("'{}' (kernelc's library) over ({}) on the host", name(), count);
  if (log_topics().has(ir::Topic::Launch)) say("launch " + words);
  const trace::Span span("launch", name(), words);
  run_on_host();
}

}  // namespace runtime

void detail::fill_elements(const Elements& target, const void* value) {
  if (!runtime::is_empty(target)) runtime::ElementCopy(target, value).launch(nullptr);
}

void detail::copy_elements(const Elements& target, const Elements& source) {
  if (!runtime::is_empty(target)) runtime::ElementCopy(target, source).launch(nullptr);
}

}  // namespace kc
