#include "runtime/devices/cuda/stream.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "runtime/core/fault.hpp"
#include "runtime/devices/cuda/graph.hpp"
#include "runtime/devices/cuda/loaded_kernel.hpp"
#include "runtime/system/log.hpp"
#include "runtime/system/thread_state.hpp"

namespace kc::runtime::cuda {
namespace {

// A stream that holds more than this waits, so that a program which never does stays in flat memory.
constexpr std::size_t max_queued = 4096;

std::string announce_copy(std::size_t size, std::string_view direction, const Context& context, std::string_view what) {
  if (!observes_copies()) return "";
  std::string words = fmt::format("{} bytes {} {}: {}", size, direction, context.name(), what);
  if (log_topics().has(ir::Topic::Copy)) say("copy " + words);
  return words;
}

}  // namespace

Stream::Stream(Context& context, std::thread::id owner) : context_(context), timeline_(context), owner_(owner) {
  const Context::Current current(context);
  // Every copy is made on the stream of the kernel that needs it, so the legacy stream has nothing to order.
  check(driver().cuStreamCreate(&handle_, CU_STREAM_NON_BLOCKING), "make a stream");
  const auto allocate = [&] { return driver().cuMemAlloc_v2(&device_slot_, kc::cuda::slot_and_scratch_bytes); };
  CUresult result = allocate();
  if (result == CUDA_ERROR_OUT_OF_MEMORY && context.pool()) {
    driver().cuMemPoolTrimTo(context.pool(), 0);
    result = allocate();
  }
  if (result != CUDA_SUCCESS) device_slot_ = 0;
  if (result == CUDA_SUCCESS) result = driver().cuMemsetD8Async(device_slot_, 0, sizeof slot_, handle_);
  void* pinned = nullptr;
  if (result == CUDA_SUCCESS) result = driver().cuMemHostAlloc(&pinned, sizeof *alarm_, CU_MEMHOSTALLOC_DEVICEMAP);
  if (result == CUDA_SUCCESS) alarm_ = new (pinned) std::atomic<std::uint32_t>(0);
  if (result != CUDA_SUCCESS) close();
  check(result, "make a stream");
}

void Stream::close() noexcept {
  if (device_slot_) driver().cuMemFree_v2(device_slot_);
  if (alarm_) driver().cuMemFreeHost(alarm_);
  driver().cuStreamDestroy_v2(handle_);
}

void Stream::drain() {
  const Context::Current current(context_);
  const std::uint64_t issued = issued_;
  unwaited_ = false;
  timeline_.synchronise(handle_);
  if (*alarm_ != 0 && !fault_) read_fault();
  *alarm_ = 0;
  queued_.clear();
  may_have_faulted_ = false;
  completed_ = issued;
  const std::lock_guard lock(links_mutex_);
  if (!fault_) guests_.clear();
}

void Stream::read_fault() {
  check(driver().cuMemcpyDtoHAsync_v2(&slot_, device_slot_, sizeof slot_, handle_), "finish its work");
  timeline_.synchronise(handle_);
  if (slot_.record.site == 0) return;

  // A graph's kernels cannot tell its replays apart, so the first that is queued takes the blame.
  auto culprit = std::ranges::find_if(queued_, [&](const Queued& q) { return q.graph && q.graph->find(slot_.launch); });
  const bool is_replay = culprit != queued_.end();
  if (!is_replay) {
    culprit = std::ranges::upper_bound(queued_, slot_.launch, {}, &Queued::first);
    KC_ASSERT(culprit != queued_.begin());
    --culprit;
  }
  const LaunchSite& site = is_replay ? *culprit->graph->find(slot_.launch) : culprit->site;
  KC_ASSERT(site.kernel);
  fault_ = fault_exception(site.kernel->body(), slot_.record, site.name, site.origin);
  faulting_launch_ = is_replay ? culprit->first : slot_.launch;
  has_fault_ = true;
}

void Stream::wait(std::uint64_t number) {
  if (has_passed(number)) return;
  const std::lock_guard lock(mutex_);
  if (!has_passed(number)) drain();
}

void Stream::settle(std::uint64_t number) {
  if (has_passed(number)) return;
  const std::lock_guard lock(mutex_);
  if (has_passed(number)) return;
  // A later kernel may be writing the record meanwhile, so any sign of a fault takes a full wait.
  const Context::Current current(context_);
  if (*alarm_ != 0 && !fault_) return drain();
  completed_ = number;
}

void Stream::follow(Mark mark, CUevent event) {
  if (!mark.stream || mark.stream == this) return;
  std::unique_lock lock(links_mutex_);
  if (dependencies_.size() >= max_queued) {
    lock.unlock();
    finish();
    lock.lock();
    merge_finished_dependencies();
  }
  const auto last = std::ranges::find(dependencies_.rbegin(), dependencies_.rend(), mark.stream, &Dependency::stream);
  if (last != dependencies_.rend() && last->on.number >= mark.number) return;
  if (!mark.stream->has_passed(mark.number)) {
    std::optional<DriverEvent> own;
    if (!event) event = own.emplace(context_, mark.stream->handle_, CU_EVENT_DISABLE_TIMING).handle();
    check(driver().cuStreamWaitEvent(handle_, event, 0), "order two streams");
  }
  // Even a mark that has passed without a fault may have followed one on a third stream.
  dependencies_.push_back({mark, ++issued_});
}

/// Leaves one for each stream, so a fault may be thrown by an earlier wait than it need be, but never by a later one.
void Stream::merge_finished_dependencies() {
  for (const Dependency& next : std::exchange(dependencies_, {})) {
    const auto known = std::ranges::find(dependencies_, next.stream(), &Dependency::stream);
    if (known != dependencies_.end() && has_passed(next.from)) {
      known->on = next.on;
    } else {
      dependencies_.push_back(next);
    }
  }
}

void Stream::borrow(std::optional<CUstream> stream) {
  const std::lock_guard lock(links_mutex_);
  borrowed_ = stream;
  has_borrowed_ = stream.has_value();
}

CUstream Stream::outer_handle() {
  const std::lock_guard lock(links_mutex_);
  return borrowed_.value_or(handle_);
}

void Stream::order_with_borrowed(bool leads) {
  if (!has_borrowed_) return;
  const Context::Current current(context_);
  const std::lock_guard lock(links_mutex_);
  if (!borrowed_) return;
  const DriverEvent event(context_, leads ? handle_ : *borrowed_, CU_EVENT_DISABLE_TIMING);
  check(driver().cuStreamWaitEvent(leads ? *borrowed_ : handle_, event.handle(), 0), "order two streams");
}

void Stream::upload(CUdeviceptr to, const void* from, std::size_t size, std::string_view what) {
  Uploader& uploader = context_.uploader();
  try {
    timeline_.time(uploader.stream(), "copy", "upload", announce_copy(size, "to", context_, what),
                   [&] { uploader.upload(to, static_cast<const std::byte*>(from), size); });
    uploader.lead(handle_);
  } catch (const DeviceError&) {
    driver().cuStreamSynchronize(uploader.stream());  // The GPU's bytes may be about to be freed.
    throw;
  }
}

void Stream::download(void* to, CUdeviceptr from, std::size_t size, std::string_view what) {
  timeline_.time(handle_, "copy", "download", announce_copy(size, "from", context_, what),
                 [&] { check(driver().cuMemcpyDtoHAsync_v2(to, from, size, handle_), "copy an array from the GPU"); });
}

std::uint64_t Stream::begin_launch() {
  if (queued_.size() >= max_queued || timeline_.size() >= max_queued) drain();
  if (owner_ != std::this_thread::get_id()) {
    const std::lock_guard lock(links_mutex_);
    if (std::ranges::count(guests_, own_state->id) == 0) guests_.push_back(own_state->id);
  }
  follow_borrowed();
  unwaited_ = true;
  return ++issued_;
}

void Stream::launch(const std::shared_ptr<const LoadedKernel>& kernel, const Launch& launch) {
  const std::lock_guard lock(mutex_);
  const std::uint64_t number = begin_launch();
  const LaunchSite* last = queued_.empty() ? nullptr : &queued_.back().site;
  if (!last || last->kernel != kernel || last->name != launch.name || last->origin != launch.origin)
    queued_.push_back({number, {kernel, std::string(launch.name), launch.origin}, nullptr});
  kc::cuda::LaunchParameter parameter = parameter_for(number);
  if (!may_have_faulted_ && !has_fault_ && !kernel->needs_fault_slot())
    parameter.fault = 0;  // Spares each thread a load.
  may_have_faulted_ |= kernel->can_fault();
  timeline_.time(handle_, "kernel", launch.name, "", [&] { kernel->launch(launch, parameter, handle_); });
  lead_borrowed();
}

void Stream::launch(const std::shared_ptr<const CapturedGraph>& graph) {
  const std::lock_guard lock(mutex_);
  const std::uint64_t number = begin_launch();
  if (queued_.empty() || queued_.back().graph != graph) queued_.push_back({number, {}, graph});
  may_have_faulted_ = true;
  timeline_.time(handle_, "kernel", "replay", "", [&] { graph->launch(handle_); });
  lead_borrowed();
}

void Stream::launch(std::string_view name, const std::function<void()>& enqueue) {
  const std::lock_guard lock(mutex_);
  begin_launch();
  timeline_.time(handle_, "kernel", name, "", enqueue);
  lead_borrowed();
}

void Stream::throw_followed_faults(std::uint64_t waited) {
  const std::uint64_t finished = std::min<std::uint64_t>(waited, completed_);
  while (true) {
    std::unique_lock lock(links_mutex_);
    if (dependencies_.empty() || dependencies_.front().from > finished) return;
    const Mark followed = dependencies_.front().on;
    dependencies_.pop_front();
    lock.unlock();
    followed.stream->settle(followed.number);
    followed.stream->throw_followed_faults(followed.number);
    followed.stream->throw_own_fault(followed.number);
  }
}

void Stream::throw_fault(std::uint64_t waited) {
  if (is_forked()) return;
  throw_followed_faults(owner_ == std::this_thread::get_id() ? everything : waited);
  throw_own_fault(waited);
}

void Stream::throw_own_fault(std::uint64_t waited) {
  const std::thread::id owner = owner_;
  if (owner == std::this_thread::get_id()) waited = everything;
  if (!has_fault_ || (owner != std::this_thread::get_id() && owner != std::thread::id())) return;
  const std::lock_guard lock(mutex_);
  if (!fault_ || waited < faulting_launch_) return;
  if (context_.is_live()) {
    const Context::Current current(context_);
    check(driver().cuMemsetD8Async(device_slot_, 0, sizeof slot_, handle_), "go on after a fault");
  }
  has_fault_ = false;
  std::rethrow_exception(std::exchange(fault_, nullptr));
}

bool Stream::has_guest() {
  const std::lock_guard lock(links_mutex_);
  return std::ranges::count(guests_, own_state->id) != 0;
}

std::exception_ptr Stream::unthrown_fault() {
  const std::lock_guard lock(mutex_);
  return fault_;
}

void Stream::let_go() {
  owner_ = std::thread::id();
  is_taken_ = false;
}

bool Stream::take(std::thread::id owner, bool may_wait) {
  if (is_taken_ || has_fault_ || (unwaited_ && !may_wait)) return false;
  const std::lock_guard lock(mutex_);
  if (is_taken_) return false;
  if (!queued_.empty()) drain();
  if (fault_) return false;
  const std::lock_guard links_lock(links_mutex_);
  guests_.clear();
  owner_ = owner;
  is_taken_ = true;
  return true;
}

}  // namespace kc::runtime::cuda
