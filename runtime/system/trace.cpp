#include "runtime/system/trace.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <bit>
#include <cstring>
#include <mutex>
#include <utility>

#include "runtime/system/log.hpp"
#include "runtime/system/program_image.hpp"
#include "runtime/system/thread_state.hpp"

namespace kc::runtime::trace {
namespace {

/// Above every thread id that Linux gives.
constexpr int first_track = 1 << 22;

/// Events go out in batches, each written over the closing bracket of the last. So the file is whole JSON even if the
/// process is killed, and memory stays flat.
class TraceWriter {
 public:
  explicit TraceWriter(std::string path) : path_(std::move(path)) { open_file(path_); }

  void append(const std::string& event) {
    constexpr std::size_t batch_bytes = std::size_t{64} << 10;
    const std::lock_guard lock(mutex_);
    if (generation_ != fork_generation()) {
      if (file_ >= 0) close(file_);
      open_file(fmt::format("{}.{}", path_, getpid()));
    }
    pending_.append(std::exchange(separator_, ",\n")).append(event);
    if (pending_.size() >= batch_bytes || is_exiting_) flush();
  }

  void begin_exit() {
    const std::lock_guard lock(mutex_);
    is_exiting_ = true;
    if (generation_ == fork_generation()) flush();
  }

 private:
  void open_file(const std::string& path) {
    generation_ = fork_generation();
    file_ = open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (file_ < 0) give_up();
    offset_ = 0;
    pending_ = "[";
    separator_ = "\n";
    flush();
  }

  void flush() {
    constexpr std::string_view ending = "\n]\n";
    pending_ += ending;
    errno = ENOSPC;  // A short write sets none.
    if (file_ >= 0 && pwrite(file_, pending_.data(), pending_.size(), offset_) != std::ssize(pending_)) give_up();
    offset_ += std::ssize(pending_) - std::ssize(ending);
    pending_.clear();
  }

  void give_up() {
    say(fmt::format("cannot write the trace '{}': {}", path_, std::strerror(errno)));
    if (file_ >= 0) close(std::exchange(file_, -1));
  }

  const std::string path_;
  std::mutex mutex_;
  int file_ = -1, generation_ = 0;
  off_t offset_ = 0;
  std::string pending_;
  const char* separator_ = "";
  bool is_exiting_ = false;
};

TraceWriter* writer() {
  static TraceWriter* const instance = []() -> TraceWriter* {
    const char* path = std::getenv("KERNELC_TRACE");
    if (!path || !*path) return nullptr;
    std::atexit([] { writer()->begin_exit(); });
    return new TraceWriter(path);
  }();
  return instance;
}

double microseconds(Clock::duration time) { return std::chrono::duration<double, std::micro>(time).count(); }

/// The length of the UTF-8 sequence of two bytes or more that `text` starts with, or 0.
std::size_t sequence_length(std::string_view text) {
  const auto byte = [&](std::size_t i) { return i < text.size() ? static_cast<unsigned char>(text[i]) : 0U; };
  const std::size_t length = std::countl_one(static_cast<unsigned char>(text[0]));
  if (length < 2 || length > 4) return 0;
  unsigned code = byte(0) & (0x7FU >> length);
  for (std::size_t i = 1; i < length; ++i) {
    if (byte(i) >> 6 != 2) return 0;
    code = code << 6 | (byte(i) & 0x3F);
  }
  const unsigned least = length == 2 ? 0x80 : length == 3 ? 0x800 : 0x10000;
  return code >= least && code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF) ? length : 0;
}

/// `text` as a JSON string. A byte that is not UTF-8 becomes U+FFFD.
std::string json_string(std::string_view text) {
  std::string json = "\"";
  while (!text.empty()) {
    const auto c = static_cast<unsigned char>(text[0]);
    const std::size_t length = c < 0x80 ? 1 : sequence_length(text);
    if (length == 0 || c < ' ' || c == '"' || c == '\\') {
      json += fmt::format("\\u{:04x}", length == 0 ? 0xFFFD : c);
    } else {
      json += text.substr(0, length);
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return json + '"';
}

}  // namespace

bool is_on() { return writer(); }

int add_track(std::string_view name) {
  static constinit std::atomic<int> next{first_track};
  const int track = next++;
  writer()->append(fmt::format(R"({{"ph":"M","name":"thread_name","pid":{},"tid":{},"args":{{"name":{}}}}})", getpid(),
                               track, json_string(name)));
  return track;
}

void add(const Label& label, Clock::time_point start, Clock::time_point end, int track) {
  writer()->append(fmt::format(
      R"({{"ph":"X","cat":"{}","name":{},"ts":{:.3f},"dur":{:.3f},"pid":{},"tid":{},"args":{{"detail":{}}}}})",
      label.category, json_string(label.name), microseconds(start.time_since_epoch()), microseconds(end - start),
      getpid(), track ? track : thread_number(), json_string(label.detail)));
}

Span::Span(std::string_view category, std::string_view name, std::string_view detail) {
  if (!is_on()) return;
  label_ = {category, std::string(name), std::string(detail)};
  start_ = Clock::now();
}

Span::~Span() {
  if (!label_.category.empty()) add(label_, start_, Clock::now());
}

}  // namespace kc::runtime::trace
