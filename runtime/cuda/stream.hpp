// One thread's queue of work on a GPU, and the fault that it met.
#pragma once
#include <atomic>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "compiler/cuda/launch_shape.hpp"
#include "runtime/cuda/driver.hpp"

namespace kc::runtime {
struct Launch;
}

namespace kc::runtime::cuda {

class Context;
class Program;
class Stream;

/// A moment on a stream: all that was queued there before it.
struct Mark {
  Stream* stream = nullptr;
  std::uint64_t number = 0;

  /// Does nothing for the empty mark. A fault that the wait finds is kept for Stream::throw_fault.
  void wait() const;
};

/// Only its owner launches on a stream, but any thread may copy on it or wait for it. It is never destroyed.
class Stream {
 public:
  /// The calling thread owns the new stream.
  explicit Stream(Context& context);

  Context& context() const { return context_; }
  CUstream handle() const { return handle_; }

  Mark mark() { return {this, ++issued_}; }
  void wait(std::uint64_t number);
  void finish() { mark().wait(); }

  /// Queues a copy of host bytes that may then change.
  void upload_copy(CUdeviceptr to, const void* from, std::size_t size);

  /// Queues the launch, whose slots hold device addresses, and keeps the program until it has run.
  void launch(const std::shared_ptr<const Program>& program, const Launch& launch);

  /// Throws the fault that a wait has found, once, if this thread owns the stream. If its owner has ended, throws to a
  /// thread that has waited for the faulting launch or a later one: up to `waited`. Launches then run again.
  void throw_fault(std::uint64_t waited = 0);

  /// Whether a launch is queued that no wait has covered, even one that failed.
  bool has_unwaited_launches() const { return unwaited_; }

  /// The fault that was found and never thrown.
  std::exception_ptr unthrown_fault();

  /// Makes no driver call, so a thread can call it as it ends.
  void disown() { owner_ = std::thread::id(); }

  /// Takes a stream that has no owner, if its work ends without a fault.
  bool adopt();

  void close() noexcept;

 private:
  /// What is needed to report a fault in the launches from `first` on.
  struct Queued {
    std::uint64_t first;
    std::shared_ptr<const Program> program;
    std::string name;
    ir::Coordinates origin;
  };

  void drain();

  Context& context_;
  CUstream handle_ = nullptr;
  CUdeviceptr device_slot_ = 0;
  std::atomic<std::thread::id> owner_{std::this_thread::get_id()};
  std::atomic<std::uint64_t> issued_{0}, completed_{0};
  std::atomic<bool> unwaited_{false};

  std::mutex mutex_;  ///< Guards what follows.
  kc::cuda::FaultSlot slot_;
  std::exception_ptr fault_;
  std::vector<Queued> queued_;
  std::vector<std::vector<std::byte>> uploads_;
  std::size_t upload_bytes_ = 0;
};

inline void Mark::wait() const {
  if (stream) stream->wait(number);
}

}  // namespace kc::runtime::cuda
