// The stand-in's devices and contexts: two GPUs with an H100's limits.
#include <pthread.h>

#include <cstdio>
#include <cstdlib>

#include "tests/runtime/devices/cuda/standin/state.hpp"

namespace kc::standin {
namespace {

int count_devices() { return is_disguised() ? 1 : static_cast<int>(std::size(state().contexts)); }

// Trivially destructible, since the destructors of other thread_locals make calls.
thread_local CUcontext context_stack[16];
thread_local std::size_t context_depth = 0;

}  // namespace

State& state() {
  static auto* const instance = new State;
  return *instance;
}

CUcontext current_context() { return context_depth ? context_stack[context_depth - 1] : nullptr; }

CUresult admit(Call kind) {
  require(state().status != CUDA_ERROR_DEINITIALIZED, "a call was made after the driver shut down");
  if (state().status != CUDA_SUCCESS) return state().status;
  require(kind == Call::Global || current_context(), "a call was made with no current context");
  require(kind == Call::Global || current_context()->references > 0, "a call was made in a released context");
  require(kind == Call::Global || !current_context()->is_reset, "a call was made in a context that was reset");
  return CUDA_SUCCESS;
}

CUresult injected_failure() {
  std::atomic<long>& countdown = state().control.failing_call;
  if (countdown <= 0 || --countdown != 0) return CUDA_SUCCESS;
  return state().control.failure_is_sticky ? state().status = CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_ERROR_UNKNOWN;
}

}  // namespace kc::standin

using namespace kc::standin;

extern "C" [[gnu::visibility("default")]] Control* kc_standin_control() {
  return is_disguised() ? nullptr : &state().control;
}

CUresult cuInit(unsigned) {
  static std::once_flag once;
  std::call_once(once, [] {
    state().status = CUDA_SUCCESS;
    std::atexit([] { state().status = CUDA_ERROR_DEINITIALIZED; });
    pthread_atfork(nullptr, nullptr, [] { state().status = CUDA_ERROR_NOT_INITIALIZED; });
  });
  return call(Call::Global, [] {});
}

CUresult cuDriverGetVersion(int* version) {
  const char* chosen = std::getenv("STANDIN_DRIVER_VERSION");  // As 12000, for CUDA 12.0.
  return call(Call::Global, [&] { *version = chosen ? std::atoi(chosen) : CUDA_VERSION; });
}

CUresult cuGetErrorString(CUresult, const char** text) { return *text = "the stand-in refused", CUDA_SUCCESS; }

CUresult cuDeviceGetCount(int* count) {
  return call(Call::Global, [&] { *count = count_devices(); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return call(Call::Global, [&] {
    *device = ordinal;
    return ordinal >= 0 && ordinal < count_devices() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
  });
}

CUresult cuDeviceGetName(char* name, int size, CUdevice) {
  return call(Call::Global, [&] { std::snprintf(name, size, "Stand-in GPU"); });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) {
  return call(Call::Global, [&] { *bytes = state().control.memory_limit; });
}

/// The second GPU has no memory pools, so that both ways to allocate are tested.
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  const int architecture = device == 0 ? state().control.first_architecture.load() : 90;
  return call(Call::Global, [&] {
    switch (attribute) {
      case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = architecture / 10; break;
      case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = architecture % 10; break;
      case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = multiprocessors; break;
      case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: *value = threads_per_multiprocessor; break;
      case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED: *value = device == 0; break;
      default: require(false, "an attribute is not modelled");
    }
  });
}

/// As if registers held every kernel to 768 threads, which is no power of two, and two such blocks to a multiprocessor.
CUresult cuOccupancyMaxPotentialBlockSize(int* blocks, int* threads, CUfunction function, CUoccupancyB2DSize, size_t,
                                          int limit) {
  return call(Call::InContext, [&] {
    if (!function || limit < 0) return CUDA_ERROR_INVALID_VALUE;
    *threads = limit > 0 && limit < 768 ? limit : 768;
    *blocks = multiprocessors * std::min(32, 1536 / *threads);
    return CUDA_SUCCESS;
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return call(Call::Global, [&] {
    *context = &state().contexts[device];
    ++(*context)->references;
    (*context)->is_reset = false;
    ++state().control.contexts_retained;
  });
}

/// What cudaDeviceReset() calls. Any later use of the context's streams ends the process.
CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  return call(Call::Global, [&] {
    CUctx_st& context = state().contexts[device];
    context.is_reset = true;
    ++context.id;
    std::erase_if(state().streams, [&](CUstream stream) {
      return stream->context == &context && state().reset_streams.insert(stream).second;
    });
  });
}

/// It does not wait for the GPU, so it reports none of its errors.
CUresult cuCtxGetId(CUcontext context, unsigned long long* id) {
  const std::lock_guard lock(state().mutex);
  *id = context->id;
  return context->is_reset ? CUDA_ERROR_CONTEXT_IS_DESTROYED : CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  const std::lock_guard lock(state().mutex);
  require(state().contexts[device].references-- > 0, "a context was released too often");
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  require(context_depth < std::size(context_stack), "contexts are pushed and not popped");
  return call(Call::Global, [&] { context_stack[context_depth++] = context; });
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  require(context_depth > 0, "no context was pushed");
  *context = context_stack[--context_depth];
  return call(Call::Global, [] {});
}

CUresult cuCtxGetLimit(size_t* value, CUlimit limit) {
  require(limit == CU_LIMIT_STACK_SIZE, "a limit is not modelled");
  return call(Call::InContext, [&] { *value = current_context()->stack_bytes; });
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value) {
  if (limit == CU_LIMIT_STACK_SIZE) return call(Call::InContext, [&] { return resize_stacks(value); });
  require(limit == CU_LIMIT_PRINTF_FIFO_SIZE, "a limit is not modelled");
  return call(Call::InContext, [&] { state().control.print_buffer_bytes = static_cast<long>(value); });
}

CUresult cuCtxGetCurrent(CUcontext* context) { return *context = current_context(), CUDA_SUCCESS; }
