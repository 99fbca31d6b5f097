#include "runtime/core/recording.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "runtime/core/claim.hpp"
#include "runtime/core/launch.hpp"
#include "runtime/system/log.hpp"
#include "runtime/system/thread_state.hpp"
#include "runtime/system/trace.hpp"

namespace kc::runtime {
namespace {

using detail::Access;
using LaunchStep = std::shared_ptr<const RecordedLaunch>;
using CopyStep = std::shared_ptr<const RecordedCopy>;

}  // namespace

RecordedLaunch::RecordedLaunch(Kernel& kernel, const Kernel::Request& request, const Launch& launch)
    : kernel_(kernel),
      request_(request),
      executable_(is_exiting ? nullptr : kernel.executable_for(request, launch)),
      shape_(launch.shape.begin(), launch.shape.end()),
      slots_(launch.slots.begin(), launch.slots.end()),
      arrays_(launch.arrays.begin(), launch.arrays.end()),
      name_(launch.name),
      launch_(launch) {
  for (const ArrayArgument& array : arrays_)
    if (array.buffer) owners_.push_back(share(*array.buffer));
  for (std::size_t slot = 0; slot < module().arguments.size(); ++slot) {
    if (module().arguments[slot].role != ir::Role::Table) continue;
    const std::size_t size = module().arguments[slot].size;
    void* copy = tables_.emplace_back(size / sizeof(std::max_align_t) + 1).data();
    slots_[slot] = std::bit_cast<ir::Bits>(std::memcpy(copy, std::bit_cast<const void*>(slots_[slot]), size));
  }
  launch_.shape = shape_;
  launch_.slots = slots_;
  launch_.arrays = arrays_;
  launch_.name = name_;
  launch_.queue = nullptr;
}

Launch RecordedLaunch::with_slots(std::vector<ir::Bits>& slots) const {
  Launch launch = launch_;
  launch.slots = slots = slots_;
  return launch;
}

void RecordedLaunch::run(Queue* queue, std::vector<ir::Bits>& slots) const {
  Launch launch = with_slots(slots);
  launch.queue = queue;
  if (const InRuntime inside; inside.thread().watcher)
    return inside.thread().watcher->launch(kernel_, request_, launch);
  if (InRuntime().is_diverted()) return run_diverted(kernel_, request_, launch);
  const Claim claim(launch.arrays, device());
  executable_->run(launch);
}

RecordedCopy::RecordedCopy(const ElementCopy& copy) : copy_(copy) {
  for (const ArrayArgument& array : copy.arrays()) owners_.push_back(share(*array.buffer));
  if (!copy.value) return;
  value_.assign(copy.value, copy.value + copy.element_size);
  copy_.value = value_.data();
}

Recording::Recording(std::vector<RecordedStep> steps, Device* device) : device_(device), steps_(std::move(steps)) {
  if (device_ && !device_->shares_host_memory() && !is_exiting) prepare_replay();
}

void Recording::prepare_replay() {
  for (const RecordedStep& step : steps_) {
    if (const auto* launch = std::get_if<LaunchStep>(&step)) {
      launches_.push_back(*launch);
    } else if (device_->runs_copies()) {
      const CopyKernel copy(std::get<CopyStep>(step)->copy());
      launches_.push_back(std::make_shared<RecordedLaunch>(copy.kernel(), copy.request_for(*device_), copy.launch));
    } else {
      return;
    }
    std::ranges::copy(launches_.back()->launch().arrays, std::back_inserter(arrays_));
  }
  replay_ = device_->make_replay(launches_);
}

void Recording::replay(Queue* queue) const {
  const InRuntime inside;
  if (queue && device_ && &queue->device() != device_)
    throw DeviceError(
        fmt::format("cannot replay launches for {} on a stream of {}", device_->name(), queue->device().name()));
  inside.run([&] { run(inside, queue); });
}

void Recording::run(const InRuntime& inside, Queue* queue) const {
  Recorder* recorder = inside.thread().recorder;
  std::optional<trace::Span> span;
  if (!recorder) span.emplace("launch", "replay");
  if (replay_ && !recorder && !inside.thread().watcher && !is_exiting) {
    if (inside.thread().logs_launches)
      for (const auto& each : launches_) announce(*device_, each->module(), each->launch());
    const Claim claim(arrays_, *device_);
    return replay_->run(queue);
  }
  std::vector<ir::Bits> slots;
  for (const RecordedStep& step : steps_) {
    if (const auto* copy = std::get_if<CopyStep>(&step)) {
      (*copy)->copy().launch(queue);
    } else if (recorder) {
      recorder->add(std::get<LaunchStep>(step));
    } else {
      std::get<LaunchStep>(step)->run(queue, slots);
    }
  }
}

static void install(Recorder* recorder) {
  const InRuntime inside;
  ThreadState& thread = inside.thread();
  thread.recorder = recorder;
  thread.observer = recorder ? static_cast<BufferObserver*>(recorder) : thread.watcher;
}

Recorder::Recorder() : outer_(InRuntime().thread().recorder) { install(this); }

Recorder::~Recorder() { install(outer_); }

void Recorder::note_use(const ArrayArgument& array, std::string launch, std::string name) {
  if (array.use.writes || !uses_.contains(array.buffer))
    uses_[array.buffer] = {std::move(launch), std::move(name), array.use.writes};
  // The host must now ask, so that check_host_access() sees it.
  const std::lock_guard lock(array.buffer->mutex);
  array.buffer->host_access =
      std::min<Access>(array.buffer->host_access, array.use.writes ? Access::None : Access::Read);
}

void Recorder::add(const std::shared_ptr<const RecordedLaunch>& launch) {
  Device& device = launch->device();
  const std::string kernel = describe_kernel(launch->launch().name, launch->module());
  if (device_ && device_ != &device)
    throw DeviceError(fmt::format("cannot record {} for {}: a Graph has one device, and this one's is {}", kernel,
                                  device.name(), device_->name()));
  device_ = &device;
  for (const ArrayArgument& array : launch->launch().arrays)
    if (array.buffer) note_use(array, kernel, describe_argument(launch->module().arguments[array.slot]));
  steps_.emplace_back(launch);
}

// A copy among arrays that the recorded function has made, and that no step has used yet, runs at once. The host can
// then go on to initialise them, and each replay resets them to those contents.
void Recorder::add(const ElementCopy& copy) {
  const auto is_being_made = [&](const ArrayArgument& array) {
    return new_arrays_.contains(array.buffer) && !uses_.contains(array.buffer);
  };
  if (!std::ranges::all_of(copy.arrays(), is_being_made)) return add_step(copy);
  copy.run_on_host();
  new_arrays_[copy.arrays().front().buffer].was_filled = true;
}

void Recorder::add_step(const ElementCopy& copy) {
  for (const ArrayArgument& array : copy.arrays())
    note_use(array, copy.value ? "a fill()" : "an assign() or a copy()", "an array");
  steps_.emplace_back(std::make_shared<const RecordedCopy>(copy));
}

void Recorder::note_new_array(Buffer& buffer) { new_arrays_[&buffer] = {share(buffer)}; }

void Recorder::check_host_access(Buffer& buffer, Access access, bool is_detached) {
  if (BufferObserver* next = outer_ ? static_cast<BufferObserver*>(outer_) : own_state->watcher)
    next->check_host_access(buffer, access, is_detached);
  const auto found = uses_.find(&buffer);
  if (found == uses_.end()) return;
  const RecordedUse& use = found->second;
  if (use.writes)
    throw Error(
        fmt::format("the host cannot use {} while a Graph is recorded: {} writes it, and has not run; "
                    "kc::sum, copy_if and the like need a result on the host, so they cannot be recorded",
                    use.array, use.launch));
  if (access == Access::Write)
    throw Error(
        fmt::format("the host cannot write {} while a Graph is recorded: {} reads it, and has not run; "
                    "to read it, use an Array<const T>",
                    use.array, use.launch));
}

/// Records a step that gives the array back the bytes that it holds now.
void Recorder::add_reset(Buffer& buffer) {
  const auto size = static_cast<Index>(buffer.size);
  const Index stride = 1;
  const auto bytes_of = [&](detail::Storage* storage) { return detail::Elements{storage, 0, 1, 1, &size, &stride}; };
  const std::byte first = buffer.content == Buffer::Content::Zeros ? std::byte{0} : buffer.host[0];
  if (buffer.content == Buffer::Content::Zeros || std::count(buffer.host, buffer.host + size, first) == size)
    return add_step(ElementCopy(bytes_of(&buffer), &first));
  const detail::Handle start(detail::allocate(&size, 1, 1, 1, false));
  std::memcpy(&start.element<std::byte>(0, 0, size), buffer.host, size);
  add_step(ElementCopy(bytes_of(&buffer), bytes_of(start.storage())));
}

std::unique_ptr<Recording> Recorder::finish() {
  const auto recorded = std::ssize(steps_);
  // Each call of the recorded function would have made these afresh, so a count in one must not grow from replay to
  // replay. The host cannot have changed them since their first launch.
  for (const auto& [buffer, array] : std::exchange(new_arrays_, {})) {
    const auto use = uses_.find(buffer);
    const bool is_written = array.was_filled || (use != uses_.end() && use->second.writes);
    const bool is_gone = buffer->references == 1;
    if (is_written && !is_gone && buffer->size > 0 && buffer->content != Buffer::Content::Undefined) add_reset(*buffer);
  }
  if (steps_.empty()) return nullptr;
  std::ranges::rotate(steps_, steps_.begin() + recorded);
  return std::make_unique<Recording>(std::move(steps_), device_);
}

}  // namespace kc::runtime
