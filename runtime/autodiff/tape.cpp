// Records launches.
#include "runtime/autodiff/tape.hpp"

#include <fmt/core.h>

#include <cstring>

#include "compiler/autodiff/reductions.hpp"
#include "runtime/autodiff/checkpoint.hpp"
#include "runtime/autodiff/float_copy.hpp"
#include "runtime/autodiff/launch_step.hpp"
#include "runtime/core/element_copy.hpp"
#include "runtime/system/log.hpp"
#include "runtime/system/thread_state.hpp"

namespace kc::runtime {

using detail::Access;

Buffer& Tracked::open_shadow() {
  if (!shadow.storage()) shadow = new_bytes(size * scale, true);
  return buffer_of(shadow);
}

static LaunchWatcher* install(LaunchWatcher* watcher) {
  ThreadState& thread = InRuntime().thread();
  if (!thread.recorder) thread.observer = watcher;
  return std::exchange(thread.watcher, watcher);
}

Watching::Watching(LaunchWatcher* watcher) : outer_(install(watcher)) {}
Watching::~Watching() { install(outer_); }

Tape* Tape::current() { return own_state ? static_cast<Tape*>(own_state->watcher) : nullptr; }

// The program needs memory too.
Tape::Tape(std::span<const detail::TypedElements> variables)
    : versions(default_device().capabilities().memory_bytes / 4 * 3), device_(&default_device()) {
  for (const auto& [view, formats] : variables) {
    ArrayArgument array{};
    set_argument(array, 0, {}, view);
    Variable& variable = variables_.emplace_back(Variable{{}, {view, false}, formats});
    if (array.bytes() == 0) continue;
    (variable.handle = share(*array.buffer)).advance(view.offset);
    autodiff::FloatBytes floats(view.element_size);
    for (Index at = 0; at < view.element_size; ++at)
      if (const int size = static_cast<int>(formats[at]) & ~1) floats.add({at, 0}, size, size);
    Tracked& tracked = *track(*array.buffer);
    tracked.varied.floats.add_view(floats, view.offset);
    tracked.varied.bytes = hull(tracked.varied.bytes, {array.begin, array.end});
    tracked.is_variable = true;
    tracked.scale = floats.is_wide() ? 2 : tracked.scale;
    after_use(*array.buffer);
  }
}

std::shared_ptr<Tracked> Tape::find(Buffer* buffer) const {
  return buffer ? ir::find_or(tracked_, buffer->serial) : nullptr;
}

std::shared_ptr<Tracked>& Tape::track(Buffer& buffer) {
  std::shared_ptr<Tracked>& tracked = tracked_[serial_of(buffer)];
  if (!tracked) tracked = std::make_shared<Tracked>(Tracked{static_cast<Index>(buffer.size)});
  return tracked;
}

bool Tape::is_varied(const ArrayArgument& array) const {
  const std::shared_ptr<Tracked> tracked = find(array.buffer);
  return tracked && overlap(tracked->varied.bytes, {array.begin, array.end}) &&
         (array.use.writes || !array.is_detached);
}

bool Tape::is_foreign(Buffer& buffer) const {
  return buffer.source == Buffer::Source::Borrowed && !(find(&buffer) && find(&buffer)->is_variable);
}

bool Tape::keeps_steps() const { return open_checkpoints.empty() || open_checkpoints.back()->is_repeating(); }

void Tape::add(std::unique_ptr<Step> step) {
  if (keeps_steps()) recorded_.push_back(std::move(step));
}

std::shared_ptr<Version> Tape::keep_version(Buffer& buffer, Bytes bytes) {
  if (!keeps_steps()) return nullptr;
  const std::shared_ptr<Version> version = versions.keep(buffer, bytes);
  if (is_foreign(buffer)) versions.before_write(buffer, bytes);
  return version;
}

Steps Tape::record(const std::function<void()>& f) {
  Steps others = std::exchange(recorded_, {});
  try {
    const Watching watching(this);
    f();
    check_detached_writes();
  } catch (...) {
    recorded_ = std::move(others);
    throw;
  }
  return std::exchange(recorded_, std::move(others));
}

void Tape::refuse_other_names(const ArrayArgument& array) const {
  for (const Variable& variable : variables_) {
    const Buffer* own = buffer_behind(variable.handle.storage());
    if (own && own != array.buffer && !array.is_detached &&
        overlap(array.host_bytes(), std::span<const std::byte>(own->host, own->size)))
      throw Error(
          "a launch reaches the memory of a variable through a vector, a span or another wrap(), so its derivative "
          "would be lost: capture the variable's own array");
  }
}

void Tape::before_use(const ArrayArgument& array, Bytes written, bool is_filled, const Varied* earlier) {
  if (!array.buffer) return;
  for (Checkpoint* checkpoint : open_checkpoints)
    checkpoint->note_use(*this, array, written.size() > 0, is_filled, earlier);
  versions.before_write(*array.buffer, written);
}

// The host must then ask, so that check_host_access() sees it.
void Tape::after_use(Buffer& buffer) {
  const std::shared_ptr<Tracked> tracked = find(&buffer);
  const bool has_derivative = tracked && tracked->varied.any();
  if (!has_derivative && !versions.has_any(buffer) && open_checkpoints.empty()) return;
  const std::lock_guard lock(buffer.mutex);
  buffer.host_access = std::min<Access>(buffer.host_access, has_derivative ? Access::None : Access::Read);
}

void Tape::launch(Kernel& kernel, const Kernel::Request& request, const Launch& launch) {
  const Watching unwatched(nullptr);
  check_detached_writes();
  device_ = request.device;
  for (const ArrayArgument& array : launch.arrays) refuse_other_names(array);
  // A checkpoint must see each array as it is before the launch, but only the step knows which are filled.
  std::vector<Varied> before;
  for (const ArrayArgument& array : open_checkpoints.empty() ? std::span<const ArrayArgument>() : launch.arrays)
    before.push_back(array.buffer ? track(*array.buffer)->varied : Varied{});
  std::unique_ptr<LaunchStep> step;
  if (std::ranges::any_of(launch.arrays, [&](const ArrayArgument& array) { return is_varied(array); })) {
    Differentiable& differentiable = Differentiable::of(kernel, request, launch);
    if (differentiable.primal()) step = std::make_unique<LaunchStep>(*this, differentiable, request, launch);
    if (!step || !step->is_valid) return launch_as_tree(differentiable, request, launch);
  }
  for (Checkpoint* checkpoint : open_checkpoints) checkpoint->note_launch(kernel, launch);
  for (std::size_t i = 0; i < launch.arrays.size(); ++i) {
    const ArrayArgument& array = launch.arrays[i];
    const Bytes written = step ? step->written(i) : array.use.writes ? Bytes{array.begin, array.end} : Bytes{};
    before_use(array, written, step && step->fills(i), before.empty() ? nullptr : &before[i]);
  }
  run_launch(InRuntime(), kernel, request, launch);
  for (const ArrayArgument& array : launch.arrays)
    if (array.buffer) after_use(*array.buffer);
  if (step && step->matters()) add(std::move(step));
}

void Tape::launch_as_tree(Differentiable& reduction, const Kernel::Request& request, const Launch& launch) {
  const Watching watching(this);
  Differentiable::Tree& tree = reduction.tree();
  Options options{request.fast_math, request.unchecked, launch.name, kc::Device(*request.device), {}};
  detail::Handle from;
  Index from_size = 0;
  const auto run = [&](Kernel& kernel, const Index* shape, Index to_size) {
    const detail::Handle to = new_bytes(to_size * tree.accumulator_size, false);
    std::vector<ir::Bits> slots(launch.slots.begin(), launch.slots.end());
    std::vector<ArrayArgument> arrays(launch.arrays.begin(), launch.arrays.end());
    for (const detail::Handle& totals : {from, to}) {
      Buffer* buffer = buffer_behind(totals.storage());
      arrays.push_back({{slots.size(), 0, 0, buffer ? whole_of(*buffer).end : 0, {}}, buffer, false});
      slots.push_back(0);
    }
    for (ArrayArgument& array : arrays) array.use = kernel.uses()[array.slot];
    slots.insert(slots.end(), {ir::Bits(from_size), ir::Bits(to_size)});
    slots.insert(slots.end(), launch.shape.begin(), launch.shape.end());
    runtime::launch(kernel, slots, arrays, shape, nullptr, options);
    from = to;
    from_size = to_size;
  };
  run(tree.leaves, launch.shape.data(), launch.count);
  while (from_size > 1) {
    const Index fewer = detail::divide_up(from_size, autodiff::ReductionTree::fan_in);
    run(tree.merge, &fewer, fewer);
  }
  run(tree.finish, &from_size, 0);
}

void Tape::add_copy_steps(const detail::Elements& target, const detail::Elements* source) {
  autodiff::FloatBytes floats(target.element_size);
  for (const detail::Elements* view : {&target, source})
    if (const auto tracked = view ? find(buffer_behind(view->storage)) : nullptr)
      floats.add_view(tracked->varied.floats.view(view->offset, target.element_size), 0);
  FloatCopy copy;
  for (Index at = 0; at < target.element_size; ++at) {
    const unsigned sizes = floats.sizes[at];
    if (sizes == 0) continue;
    const auto size = static_cast<Index>(std::bit_floor(sizes));
    if (size == 1 || at + size > target.element_size)
      throw Error(
          "a fill or a copy takes floats apart, so their derivatives would be lost: use a view of whole floats, or "
          "kc::detach it");
    const FloatCopy::Float part{at, static_cast<detail::FloatFormat>(size)};
    copy.moves.emplace_back(part, part);
    at += size - 1;
  }
  if (copy.moves.empty()) return;
  copy.for_each_launch(target, source, [&](Kernel& kernel, const Launch& launch) {
    const Kernel::Request request{device_, false, false, true, 0};
    auto step = std::make_unique<LaunchStep>(*this, Differentiable::of(kernel, request, launch), request, launch);
    if (step->matters()) add(std::move(step));
  });
}

void Tape::copy(const ElementCopy& copy, Queue* queue) {
  const Watching unwatched(nullptr);
  check_detached_writes();
  const ArrayArgument& target = copy.arrays()[0];
  std::vector<Index> extents, target_strides, source_strides;
  for (const ElementCopy::Axis& axis : copy.axes()) {
    extents.push_back(axis.extent);
    target_strides.push_back(axis.target_step / copy.element_size);
    source_strides.push_back(axis.source_step / copy.element_size);
  }
  const bool is_filled = extents.size() == 1 && extents[0] * copy.element_size == whole_of(*target.buffer).end;
  for (Checkpoint* checkpoint : open_checkpoints) {
    checkpoint->note(std::as_bytes(copy.axes()));
    if (copy.value) checkpoint->note({copy.value, static_cast<std::size_t>(copy.element_size)});
  }
  for (const ArrayArgument& array : copy.arrays()) {
    refuse_other_names(array);
    before_use(array, array.use.writes ? Bytes{array.begin, array.end} : Bytes{}, array.use.writes && is_filled);
  }
  const bool has_derivative = !copy.value && !target.is_detached && is_varied(copy.arrays()[1]);
  if (has_derivative || is_varied(target)) {
    const auto view = [&](const ArrayArgument& array, const std::vector<Index>& strides) {
      return detail::Elements{array.buffer,   array.offset,  copy.element_size, static_cast<int>(extents.size()),
                              extents.data(), strides.data()};
    };
    const detail::Elements source = view(copy.arrays().back(), source_strides);
    add_copy_steps(view(target, target_strides), has_derivative ? &source : nullptr);
    if (is_filled && !has_derivative) track(*target.buffer)->varied = {};
  }
  copy.launch(queue);
  for (const ArrayArgument& array : copy.arrays()) after_use(*array.buffer);
}

void Tape::note_new_array(Buffer& buffer) {
  for (Checkpoint* checkpoint : open_checkpoints) checkpoint->note_new_array(*this, buffer);
}

void Tape::check_host_access(Buffer& buffer, Access access, bool is_detached) {
  const std::shared_ptr<Tracked> tracked = find(&buffer);
  const bool has_derivative = tracked && tracked->varied.any();
  if (has_derivative && !is_detached)
    throw Error(fmt::format(
        "the host uses {}, whose derivative would be lost: keep the value in an array and use it in kernels, as with "
        "sum<Axis> in place of kc::sum, or use kc::detach if it is meant to be a constant",
        tracked->writer ? "the result of " + describe_kernel(tracked->writer->name, *tracked->writer)
                        : "an array for which a gradient is wanted"));
  if (access != Access::Write || open_to_host_.contains(buffer.serial)) return;
  const Watching unwatched(nullptr);
  if (!is_foreign(buffer)) before_use({{0, 0, 0, whole_of(buffer).end, {}}, &buffer, false}, whole_of(buffer), false);
  for (Checkpoint* checkpoint : open_checkpoints) checkpoint->note_host_write(buffer);
  if (!has_derivative) return;
  detail::acquire_on_host(buffer, Access::Read);
  open_to_host_[buffer.serial] = {share(buffer), {buffer.host, buffer.host + buffer.size}};
  after_use(buffer);
}

// The host's reference into a detached view may have been for reading or for writing.
void Tape::check_detached_writes() {
  for (const auto& [serial, held] : std::exchange(open_to_host_, {}))
    if (std::memcmp(buffer_of(held.first).host, held.second.data(), held.second.size()) != 0)
      throw Error(
          "the host has written through kc::detach to an array that has a derivative, which would then be wrong: write "
          "it with fill, assign or a kernel");
}

}  // namespace kc::runtime
