#include "runtime/core/element_copy.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/core/launch.hpp"
#include "runtime/core/recording.hpp"
#include "runtime/system/log.hpp"
#include "runtime/system/thread_state.hpp"
#include "runtime/system/trace.hpp"

namespace kc {
namespace runtime {
namespace {

using detail::Access;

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
    : element_size(target.element_size) {
  set_argument(arrays_[0], 0, {.writes = true}, target);
  set_argument(arrays_[1], 1, {.reads = true}, source);
  simplify(target, source.strides);
}

ElementCopy::ElementCopy(const detail::Elements& target, const void* filler)
    : value(static_cast<const std::byte*>(filler)), element_size(target.element_size) {
  set_argument(arrays_[0], 0, {.writes = true}, target);
  simplify(target, nullptr);
}

// Elements may be copied in any order, so this flips and sorts the axes to walk the target upward, then merges them.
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

void ElementCopy::launch(Queue* queue) const {
  const InRuntime inside;
  if (Recorder* recorder = inside.thread().recorder) return recorder->add(*this);
  if (LaunchWatcher* watcher = inside.thread().watcher) return inside.run([&] { watcher->copy(*this, queue); });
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
