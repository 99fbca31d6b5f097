#include "runtime/devices/cuda/timeline.hpp"

#include "runtime/devices/cuda/context.hpp"

namespace kc::runtime::cuda {

DriverEvent::DriverEvent(const Context& context, CUstream stream, unsigned flags) : context_(context) {
  check(driver().cuEventCreate(&handle_, flags), "make an event");
  const CUresult result = driver().cuEventRecord(handle_, stream);
  if (result != CUDA_SUCCESS) driver().cuEventDestroy_v2(handle_);
  check(result, "make an event");
}

DriverEvent::~DriverEvent() {
  context_.clean_up([&] { driver().cuEventDestroy_v2(handle_); });
}

double DriverEvent::seconds_since(const DriverEvent& earlier) const {
  const Context::Current current(context_);
  float milliseconds = 0;
  check(driver().cuEventElapsedTime(&milliseconds, earlier.handle_, handle_), "time its work");
  return milliseconds / 1e3;
}

void Timeline::add(std::list<TimedWork>& span, CUstream stream) noexcept {
  try {
    span.back().end.emplace(context_, stream);
  } catch (const DeviceError&) {
    return;  // The work is queued, so the caller must go on to note it.
  }
  const std::lock_guard lock(mutex_);
  spans_.splice(spans_.end(), span);
  ++size_;
}

void Timeline::synchronise(CUstream stream) {
  const trace::Span waiting("wait", "wait", context_.name());
  std::list<TimedWork> spans;
  std::optional<DriverEvent> last;
  if (size_ > 0) try {
      const std::lock_guard lock(mutex_);
      last.emplace(context_, stream);
      spans.swap(spans_);
      size_ = 0;
    } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): the wait must be made all the same.
    }
  check(driver().cuStreamSynchronize(stream), "finish its work");
  if (!last) return;

  // The GPU has a clock of its own. The last event came just now, which relates that to the host's.
  const auto now = trace::Clock::now();
  const auto time_of = [&](const DriverEvent& event) {
    return now - duration_cast<trace::Clock::duration>(std::chrono::duration<double>(last->seconds_since(event)));
  };
  if (track_ == 0) track_ = trace::add_track(context_.name() + " stream");
  for (const TimedWork& span : spans) trace::add(span.label, time_of(*span.start), time_of(*span.end), track_);
}

}  // namespace kc::runtime::cuda
