// KERNELC_TRACE: a file in Chrome's trace format, which Perfetto and chrome://tracing show.
#pragma once
#include <kernelc/detail/config.hpp>

#include <chrono>
#include <string>
#include <string_view>

namespace kc::runtime::trace {

using Clock = std::chrono::steady_clock;

bool is_on();

struct Label {
  std::string_view category;  ///< A literal.
  std::string name, detail;
};

/// A row for work that no thread of the host does.
int add_track(std::string_view name);

/// Track 0 is the calling thread's.
void add(const Label& label, Clock::time_point start, Clock::time_point end, int track = 0);

/// What the calling thread does while this lives. Does nothing unless the trace is on.
class Span : detail::NonCopyable {
 public:
  Span(std::string_view category, std::string_view name, std::string_view detail = {});
  ~Span();

 private:
  Label label_;
  Clock::time_point start_;
};

}  // namespace kc::runtime::trace
