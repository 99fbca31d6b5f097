// What the runtime keeps for each of the program's threads, and how fork() and exit() wait for those threads.
#pragma once
#include <kernelc/detail/config.hpp>

#include <atomic>
#include <cstdint>

#include "runtime/system/ample_stack.hpp"
#include "runtime/system/thread_environment.hpp"

namespace kc::runtime {

class BufferObserver;
class LaunchWatcher;
class Recorder;

struct alignas(64) ThreadState {
  std::atomic<int> depth{0};           ///< How many InRuntime the thread holds. Only the thread itself changes it.
  std::uint64_t id = 0;                ///< Never that of another thread, even one that has ended.
  Recorder* recorder = nullptr;        ///< What takes the thread's launches while it makes a Graph.
  LaunchWatcher* watcher = nullptr;    ///< What takes them otherwise, while a derivative is recorded.
  BufferObserver* observer = nullptr;  ///< The first of those two.
  bool logs_launches = false;          ///< Whether launches are logged or traced.
  AmpleStack stack;
};

/// Null until the thread first holds an InRuntime.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local ThreadState* own_state;
extern constinit std::atomic<bool> is_shut;

/// LLVM and NVRTC are loaded late, so their statics are destroyed before the program's, whose destructors may launch.
/// This is set from that point of exit on, and every launch then runs on the interpreter.
extern constinit std::atomic<bool> is_exiting;

/// The process's one T. It is never destroyed, since launches may come during exit.
template <class T>
T& lasting() {
  static T* const instance = new T;
  return *instance;
}

/// Held by every call from the program that takes a lock, loads a library or compiles. fork() waits until no other
/// thread holds one, so the child finds no lock taken and nothing half made. It costs two plain stores, since the
/// fence is on fork's side. A task in the thread pool is covered by its launch's, and must not take one.
///
/// It also sets the default floating-point environment, which the threads of the pool inherit when they are made.
class InRuntime : detail::NonCopyable {
 public:
  InRuntime() : state_(own_state ? *own_state : enrol()) {
    const int depth = state_.depth.load(std::memory_order_relaxed);
    state_.depth.store(depth + 1, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (is_shut.load(std::memory_order_relaxed) && depth == 0) [[unlikely]]
      wait_outside();
  }
  ~InRuntime() { state_.depth.store(state_.depth.load(std::memory_order_relaxed) - 1, std::memory_order_release); }

  ThreadState& thread() const { return state_; }

  /// For work that may compile, load a library or run a kernel. See AmpleStack.
  template <class Work>
  void run(const Work& work) const {
    state_.stack.run(work);
  }

  /// Whether a launch needs more than to be run where it asks.
  bool is_diverted() const {
    return state_.recorder || state_.logs_launches || is_exiting.load(std::memory_order_relaxed);
  }

 private:
  static ThreadState& enrol();
  void wait_outside();

  ThreadState& state_;
  DefaultFloatEnvironment environment_;
};

/// Sets `is_exiting`, when the calls that other threads are in have ended or have had some seconds to. Their next calls
/// wait until this is destroyed.
class ExitPause : detail::NonCopyable {
 public:
  ExitPause();
  ~ExitPause();
};

/// Held while a back end's compiler may be at work.
class Compiling : detail::NonCopyable {
 public:
  Compiling();
  ~Compiling();

 private:
  ClassicLocale locale_;
};

/// 0 in the process that loaded the runtime, and one more in each forked child than in its parent.
int fork_generation();

}  // namespace kc::runtime
