// What the stand-in's Driver API functions share.
#pragma once
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "tests/runtime/devices/cuda/standin/control.hpp"
#include "tests/runtime/devices/cuda/standin/memory.hpp"

struct CUctx_st {
  int device;
  int references = 0;
  bool is_reset = false;  ///< Until it is next retained.
  unsigned long long id = 1;
  std::size_t stack_bytes = 1024;
  CUstream default_stream = nullptr;
};

namespace kc::standin {

inline constexpr int multiprocessors = 132, threads_per_multiprocessor = 2048;

using Work = std::function<void()>;

struct State {
  std::mutex mutex;  ///< Held through every call, and so while kernels run.
  CUresult status = CUDA_ERROR_NOT_INITIALIZED;
  CUctx_st contexts[2]{{0}, {1}};
  std::set<CUstream> streams, reset_streams;
  CUmemoryPool pool = nullptr;
  Memory memory;
  Control control;
};

State& state();

/// The calling thread's context, or null.
CUcontext current_context();

/// Whether the calling thread has begun a capture.
inline constinit thread_local bool is_capturing = false;

/// What a wait does to the memory that a pool keeps.
void trim_pools();

/// Sets the size of the current context's stacks, if they fit.
CUresult resize_stacks(std::size_t bytes);

/// The base of what counts in Control::live_objects.
struct Counted {
  Counted() { ++state().control.live_objects; }
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted() { --state().control.live_objects; }
};

enum class Call : std::uint8_t {
  Global,  ///< Needs no context.
  InContext,
  Release,  ///< Needs a context. Made to fail, it does its work and then gives the error, as if of an earlier call.
};

/// Why no call may go ahead, or success. Needs the lock.
CUresult admit(Call kind);

/// The error that a test has asked for, if this is the call. Needs the lock.
CUresult injected_failure();

/// The body of a Driver API function.
template <class Body>
CUresult call(Call kind, Body body) {
  const std::lock_guard lock(state().mutex);
  const CUresult failure = injected_failure();
  if (const CUresult refusal = admit(kind)) return refusal;
  if (failure && kind != Call::Release) return failure;
  if constexpr (std::is_void_v<decltype(body())>) {
    body();
  } else if (const CUresult result = body()) {
    return result;
  }
  return failure;
}

}  // namespace kc::standin

struct CUgraph_st : kc::standin::Counted {
  std::vector<kc::standin::Work> work;
};

/// Runs nothing until it is waited for, or is full.
struct CUstream_st : kc::standin::Counted {
  CUcontext context = kc::standin::current_context();
  std::deque<kc::standin::Work> queue;
  std::unique_ptr<CUgraph_st> capture;
  bool is_running = false;

  /// Runs the first piece of work.
  void step();
  CUresult add(kc::standin::Work work);
};
