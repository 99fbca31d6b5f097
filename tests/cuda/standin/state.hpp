// What the stand-in's Driver API functions share.
#pragma once
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <functional>
#include <mutex>
#include <set>
#include <vector>

#include "tests/cuda/standin/control.hpp"
#include "tests/cuda/standin/memory.hpp"

struct CUctx_st {
  int device;
  int references = 0;
};

/// Runs nothing until it is waited for, or is full.
struct CUstream_st {
  CUctx_st* context;
  std::vector<std::function<void()>> queue = {};

  void run();
  CUresult add(std::function<void()> work);
};

namespace kc::standin {

struct State {
  std::mutex mutex;  ///< Held through every call, and so while kernels run.
  CUresult status = CUDA_ERROR_NOT_INITIALIZED;
  CUctx_st contexts[2]{{0}, {1}};
  std::set<CUstream> streams;
  Memory memory;
  Control control;
};

State& state();

/// The calling thread's context, or null.
CUcontext current_context();

enum class Call : std::uint8_t {
  Global,  ///< Needs no context.
  InContext,
  Release,  ///< Needs a context, and is never made to fail.
};

/// Why a call may not go ahead, or success. Needs the lock.
CUresult admit(Call kind);

/// The body of a Driver API function.
template <class Body>
CUresult call(Call kind, Body body) {
  const std::lock_guard lock(state().mutex);
  if (const CUresult refusal = admit(kind)) return refusal;
  if constexpr (std::is_void_v<decltype(body())>) {
    return body(), CUDA_SUCCESS;
  } else {
    return body();
  }
}

}  // namespace kc::standin
