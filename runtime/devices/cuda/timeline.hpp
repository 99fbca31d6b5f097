// The GPU's events, and the times of a stream's work for KERNELC_TRACE.
#pragma once
#include <atomic>
#include <list>
#include <mutex>
#include <optional>

#include "runtime/devices/cuda/driver.hpp"
#include "runtime/system/trace.hpp"

namespace kc::runtime::cuda {

class Context;

class DriverEvent : detail::NonCopyable {
 public:
  /// Recorded behind all that `stream` now holds. Requires that the context is current.
  DriverEvent(const Context& context, CUstream stream, unsigned flags = CU_EVENT_DEFAULT);

  /// A stream may still be waiting for it.
  ~DriverEvent();

  CUevent handle() const { return handle_; }

  /// Both are done.
  double seconds_since(const DriverEvent& earlier) const;

 private:
  const Context& context_;
  CUevent handle_ = nullptr;
};

/// One stream's row in the trace. While the trace is off, it adds no call to the driver.
class Timeline {
 public:
  explicit Timeline(const Context& context) : context_(context) {}

  /// Calls `enqueue()`, and notes when the GPU starts and ends that work.
  template <class Enqueue>
  void time(CUstream stream, std::string_view category, std::string_view name, std::string_view detail,
            const Enqueue& enqueue) {
    if (!trace::is_on()) return enqueue();
    std::list<TimedWork> span;
    span.emplace_back(trace::Label{category, std::string(name), std::string(detail)}).start.emplace(context_, stream);
    enqueue();
    add(span, stream);
  }

  /// Waits for the stream, and puts what it did into the trace.
  void synchronise(CUstream stream);

  std::size_t size() const { return size_; }

 private:
  struct TimedWork {
    explicit TimedWork(trace::Label given) : label(std::move(given)) {}
    trace::Label label;
    std::optional<DriverEvent> start, end;
  };

  void add(std::list<TimedWork>& span, CUstream stream) noexcept;

  const Context& context_;
  int track_ = 0;
  std::atomic<std::size_t> size_{0};
  std::mutex mutex_;  ///< Guards `spans_`.
  std::list<TimedWork> spans_;
};

}  // namespace kc::runtime::cuda
