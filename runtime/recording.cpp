#include "runtime/recording.hpp"

#include <fmt/format.h>
#include <kernelc/errors.hpp>
#include <kernelc/launch.hpp>

#include <algorithm>
#include <cstring>

#include "runtime/checker/checker.hpp"
#include "runtime/log.hpp"
#include "runtime/thread_state.hpp"
#include "runtime/trace.hpp"

namespace kc::runtime {
namespace {

using detail::Access;

detail::Handle share(Buffer& buffer) {
  buffer.references.fetch_add(1, std::memory_order_relaxed);
  return detail::Handle(&buffer);
}

/// Logs the launch if that is asked for, and gives what was said.
std::string announce(const Device& device, const ir::Module& module, const Launch& launch) {
  std::string words = fmt::format("{} over ({}) on {}", describe_kernel(launch.name, module),
                                  fmt::join(launch.shape, ", "), device.name());
  if (log_topics().has(ir::Topic::Launch)) say("launch " + words);
  return words;
}

void run_diverted(Kernel& kernel, Kernel::Request request, Launch launch) {
  if (is_exiting) {
    request.device = &find_device("interpreter");
    request.shape_class = request.device->shape_class(launch.shape);
    launch.queue = nullptr;
  }
  const std::shared_ptr<Version> version = kernel.version_for(request, launch);
  const trace::Span span("launch", launch.name, announce(*request.device, kernel.module(), launch));
  version->run(launch);
}

/// The closure of the kernel that follows.
struct CopyBytes {
  detail::Layout<1> to, from;
};

const char* copy_bytes_text() {
  static_assert(sizeof(detail::Layout<1>) == 32);
  return R"(file "kernelc"
kernel "reset a new array" [9223372036854775807] at 0:1:1
argument "array" buffer ptr 0 0 1 1
argument "start" buffer ptr 0 32 1 1
function "copy" () () {
  %0 = load.i8 argument[1]:ptr, index[0]:i64
  store argument[0]:ptr, index[0]:i64, %0
  exit ^0
})";
}

}  // namespace

RecordedLaunch::RecordedLaunch(Kernel& kernel, const Kernel::Request& request, const Launch& launch)
    : kernel_(kernel),
      request_(request),
      version_(is_exiting ? nullptr : kernel.version_for(request, launch)),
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
    void* copy = tables_.emplace_back(size / sizeof(TablePiece) + 1).data();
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
  InRuntime().is_diverted() ? run_diverted(kernel_, request_, launch) : version_->run(launch);
}

Recording::Recording(RecordedLaunches launches)
    : device_(launches.front()->device()),
      launches_(std::move(launches)),
      replay_(checker::settings().is_on() ? nullptr : device_.make_replay(launches_)) {}

void Recording::replay(Queue* queue) const {
  const InRuntime inside;
  if (queue && &queue->device() != &device_)
    throw DeviceError(
        fmt::format("cannot replay launches for {} on a stream of {}", device_.name(), queue->device().name()));
  if (Recorder* recorder = inside.thread().recorder) {
    for (const auto& each : launches_) recorder->add(each);
    return;
  }
  const trace::Span span("launch", "replay");
  if (replay_ && !is_exiting) {
    if (inside.thread().is_observed)
      for (const auto& each : launches_) announce(device_, each->module(), each->launch());
    return replay_->run(queue);
  }
  std::vector<ir::Bits> slots;
  for (const auto& each : launches_) each->run(queue, slots);
}

Recorder::Recorder() : outer_(std::exchange(InRuntime().thread().recorder, this)) {}
Recorder::~Recorder() { InRuntime().thread().recorder = outer_; }

void Recorder::add(std::shared_ptr<const RecordedLaunch> launch) {
  Device& device = launch->device();
  if (device_ && device_ != &device)
    throw DeviceError(fmt::format("cannot record {} for {}: a Graph has one device, and this one's is {}",
                                  describe_kernel(launch->launch().name, launch->module()), device.name(),
                                  device_->name()));
  device_ = &device;
  for (const ArrayArgument& array : launch->launch().arrays) {
    if (!array.buffer) continue;
    const Use use{launch.get(), &array};
    if (const auto [known, is_new] = uses_.emplace(array.buffer, use); array.use.writes) known->second = use;
    // The host must now ask, so that check_host_access() sees it.
    const std::lock_guard lock(array.buffer->mutex);
    array.buffer->host_access =
        std::min<Access>(array.buffer->host_access, array.use.writes ? Access::None : Access::Read);
  }
  launches_.push_back(std::move(launch));
}

void Recorder::note_new_array(Buffer& buffer) { new_arrays_.push_back(share(buffer)); }

void Recorder::check_host_access(Buffer& buffer, Access access) const {
  if (outer_) outer_->check_host_access(buffer, access);
  const auto found = uses_.find(&buffer);
  if (found == uses_.end()) return;
  const auto [launch, array] = found->second;
  const std::string kernel = describe_kernel(launch->launch().name, launch->module());
  const std::string name = describe_argument(launch->module(), array->slot);
  if (array->use.writes)
    throw Error(
        fmt::format("the host cannot use {} while a Graph is recorded: {} writes it, and has not run", name, kernel));
  if (access == Access::Write)
    throw Error(
        fmt::format("the host cannot write {} while a Graph is recorded: {} reads it, and has not run; "
                    "to read it, use an Array<const T>",
                    name, kernel));
}

/// Records a launch that gives the array back the bytes that it holds now.
void Recorder::add_reset(const detail::Handle& array) {
  static constinit detail::Site site{copy_bytes_text};
  const auto& buffer = static_cast<const Buffer&>(*array.storage());
  const auto size = static_cast<Index>(buffer.size);
  const bool is_zero = buffer.content == Buffer::Content::Zeros;
  const detail::Handle start(detail::allocate(&size, 1, 1, 1, is_zero));
  if (!is_zero) std::memcpy(&start.element<std::byte>(0, 0, size), buffer.host, size);
  const CopyBytes closure{{array, {size}, {1}}, {start, {size}, {1}}};
  detail::launch(site, &closure, &size, nullptr, {.device = kc::Device(*device_)});
}

std::unique_ptr<Recording> Recorder::finish() {
  if (launches_.empty()) return nullptr;
  const InRuntime inside;
  const auto recorded = std::ssize(launches_);
  // Each call of the recorded function would have made these afresh, so a count in one must not grow from replay to
  // replay. The host cannot have changed them since their first launch.
  for (const detail::Handle& array : std::exchange(new_arrays_, {})) {
    auto* buffer = static_cast<Buffer*>(array.storage());
    const auto use = uses_.find(buffer);
    if (use != uses_.end() && use->second.array->use.writes && buffer->content != Buffer::Content::Undefined)
      add_reset(array);
  }
  std::ranges::rotate(launches_, launches_.begin() + recorded);
  return std::make_unique<Recording>(std::move(launches_));
}

void divert_launch(Kernel& kernel, const Kernel::Request& request, const Launch& launch) {
  Recorder* recorder = own_state->recorder;
  recorder ? recorder->add(std::make_shared<RecordedLaunch>(kernel, request, launch))
           : run_diverted(kernel, request, launch);
}

}  // namespace kc::runtime
