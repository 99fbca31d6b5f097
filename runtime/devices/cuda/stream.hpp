// A queue of work on a GPU, and the fault that it met.
#pragma once
#include <atomic>
#include <bit>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "compiler/codegen/cuda/launch_shape.hpp"
#include "runtime/core/device.hpp"
#include "runtime/devices/cuda/timeline.hpp"

namespace kc::runtime::cuda {

class CapturedGraph;
class LoadedKernel;
class Stream;

/// A moment on a stream: all that was queued there before it.
struct Mark {
  Stream* stream = nullptr;
  std::uint64_t number = 0;

  /// Does nothing for the empty mark. A fault that the wait finds is kept for Stream::throw_fault.
  void wait() const;
};

/// What the message of a launch's fault needs.
struct LaunchSite {
  std::shared_ptr<const LoadedKernel> kernel;
  std::string name;
  ir::Coordinates origin{};
};

/// Either one thread's own, or behind a kc::Stream, where any thread may launch as a guest. Any thread may copy on it
/// or wait for it. It is never destroyed: when it is let go, another user may take it.
class Stream {
 public:
  static constexpr std::uint64_t everything = UINT64_MAX;

  /// `owner` is no thread's id for a kc::Stream.
  Stream(Context& context, std::thread::id owner);

  Context& context() const { return context_; }
  CUstream handle() const { return handle_; }

  /// Tells a kernel on this stream where to record a fault.
  kc::cuda::LaunchParameter parameter_for(std::uint64_t number) const {
    return {.fault = device_slot_, .number = number, .alarm = std::bit_cast<std::uint64_t>(alarm_)};
  }

  Mark mark() { return {this, ++issued_}; }
  bool has_passed(std::uint64_t number) const { return completed_ >= number; }
  void wait(std::uint64_t number);
  void finish() { mark().wait(); }

  /// In place of wait(), when the GPU is known to have passed `number`. It does not wait for the work behind that.
  void settle(std::uint64_t number);

  /// Has the GPU hold back what is queued from now on until `mark`, of the same GPU. `event` is one recorded just
  /// there; without it, the GPU waits for all that the other stream now holds.
  void follow(Mark mark, CUevent event = nullptr);

  /// From now on, each launch comes after what the program's `stream` holds, and before what it gets next.
  void borrow(std::optional<CUstream> stream);

  /// Where the program queues work of its own: the borrowed stream, or else this one.
  CUstream outer_handle();

  // Hold this stream's later work back until the borrowed one's present work has run, and the other way round.
  void follow_borrowed() { order_with_borrowed(false); }
  void lead_borrowed() { order_with_borrowed(true); }

  /// Copies at once, beside the kernels that are queued, and ahead of this stream's later work. No queued work may use
  /// the GPU's bytes. The host's may change afterwards. `what` is for the log.
  void upload(CUdeviceptr to, const void* from, std::size_t size, std::string_view what);

  /// The host's bytes are in use until a later mark has been waited for.
  void download(void* to, CUdeviceptr from, std::size_t size, std::string_view what);

  /// Queues the launch, whose slots hold device addresses, and keeps the kernel until it has run.
  void launch(const std::shared_ptr<const LoadedKernel>& kernel, const Launch& launch);
  void launch(const std::shared_ptr<const CapturedGraph>& graph);

  /// For a library's kernels, which `enqueue` queues on handle().
  void launch(std::string_view name, const std::function<void()>& enqueue);

  /// Throws the fault that a wait has found, once, if this thread owns the stream. If no thread does, throws to one
  /// that has waited for the faulting launch or a later one: up to `waited`. Launches then run again. The streams that
  /// the finished work followed are asked first.
  void throw_fault(std::uint64_t waited = 0);

  /// Whether the calling thread, as a guest, has made a launch here that is not known to have succeeded.
  bool has_guest();

  /// Whether a launch is queued that no wait has covered, even one that failed.
  bool has_unwaited_launches() const { return unwaited_; }

  /// The fault that was found and never thrown.
  std::exception_ptr unthrown_fault();

  /// Makes no driver call, so a thread can call it as it ends.
  void let_go();

  /// Succeeds if it was let go and its work has ended without a fault, or with `may_wait` will. It keeps the faults
  /// that it has followed, since the arrays that it wrote find them through it.
  bool take(std::thread::id owner, bool may_wait);

  void close() noexcept;

 private:
  /// The launches from `first` on: of one kernel, or replays of one graph.
  struct Queued {
    std::uint64_t first;
    LaunchSite site;
    std::shared_ptr<const CapturedGraph> graph;
  };

  /// This stream's work after `from` follows a mark whose faults have not been looked for.
  struct Dependency {
    Mark on;
    std::uint64_t from;

    Stream* stream() const { return on.stream; }
  };

  std::uint64_t begin_launch();
  void order_with_borrowed(bool leads);
  void drain();
  void read_fault();
  void merge_finished_dependencies();
  void throw_followed_faults(std::uint64_t waited);
  void throw_own_fault(std::uint64_t waited);

  Context& context_;
  CUstream handle_ = nullptr;
  CUdeviceptr device_slot_ = 0;

  /// Host memory that the GPU can write. While it is 0 the slot holds no new fault, which spares each wait a copy.
  std::atomic<std::uint32_t>* alarm_ = nullptr;
  Timeline timeline_;
  std::atomic<std::thread::id> owner_;
  std::atomic<std::uint64_t> issued_{0}, completed_{0};
  std::atomic<bool> is_taken_{true}, unwaited_{false}, has_fault_{false}, has_borrowed_{false};

  std::mutex mutex_;  ///< Guards what follows, and is held through a wait.
  kc::cuda::FaultSlot slot_;
  std::exception_ptr fault_;
  std::uint64_t faulting_launch_ = 0;
  std::vector<Queued> queued_;
  bool may_have_faulted_ = false;  ///< Whether any of those can.

  std::mutex links_mutex_;               ///< Guards what follows, and is never held through a wait.
  std::deque<Dependency> dependencies_;  ///< By `from`.
  std::vector<std::uint64_t> guests_;
  std::optional<CUstream> borrowed_;
};

inline void Mark::wait() const {
  if (stream) stream->wait(number);
}

}  // namespace kc::runtime::cuda
