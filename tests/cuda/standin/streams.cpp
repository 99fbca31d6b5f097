// The stand-in's streams, and the memory operations that are queued on them. A copy touches the host's bytes as late
// as CUDA allows.
#include <cstring>
#include <utility>

#include "tests/cuda/standin/state.hpp"

using namespace kc::standin;

struct CUmemPoolHandle_st {};

namespace {

constexpr std::size_t queue_capacity = 2048;

CUresult allocate(CUdeviceptr* address, size_t size) {
  if (size == 0) return CUDA_ERROR_INVALID_VALUE;
  *address = state().memory.allocate(size, current_context()->device, state().control.memory_limit);
  if (!*address) return CUDA_ERROR_OUT_OF_MEMORY;
  ++state().control.live_allocations;
  return CUDA_SUCCESS;
}

void release(CUdeviceptr address) {
  state().memory.free(address);
  --state().control.live_allocations;
}

std::byte* on_host(CUdeviceptr address, size_t size, CUstream stream) {
  return state().memory.on_host(address, size, stream->context->device);
}

}  // namespace

void CUstream_st::run() {
  for (const auto& work : std::exchange(queue, {})) work();
}

CUresult CUstream_st::add(std::function<void()> work) {
  require(state().streams.contains(this), "a stream does not exist");
  require(context == current_context(), "a stream is used in another context");
  if (queue.size() == queue_capacity) run();
  queue.push_back(std::move(work));
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream* stream, unsigned) {
  return call(Call::InContext, [&] { state().streams.insert(*stream = new CUstream_st{current_context()}); });
}

CUresult cuStreamDestroy(CUstream stream) {
  return call(Call::Release, [&] {
    require(state().streams.erase(stream) == 1, "a stream does not exist");
    delete stream;
  });
}

CUresult cuStreamSynchronize(CUstream stream) {
  // A real wait reports an error only when the stream has stopped.
  call(Call::Release, [&] { stream->add([] {}), stream->run(); });
  return call(Call::InContext, [] {});
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  return call(Call::InContext, [&] {
    const CUresult result = allocate(address, size);
    if (result == CUDA_SUCCESS) state().memory.begin_life(*address);
    return result;
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return call(Call::Release, [&] { release(address); });
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return call(Call::InContext, [&] {
    *total = state().control.memory_limit;
    *free = *total - std::min(*total, state().memory.used());
  });
}

CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* properties) {
  return call(Call::Global, [&] {
    if (properties->location.id != 0) return CUDA_ERROR_NOT_SUPPORTED;
    *pool = new CUmemPoolHandle_st;
    return CUDA_SUCCESS;
  });
}

CUresult cuMemPoolDestroy(CUmemoryPool pool) {
  return call(Call::Release, [&] { delete pool; });
}

CUresult cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute, void*) {
  return call(Call::Global, [] {});
}

CUresult cuMemPoolTrimTo(CUmemoryPool, size_t) {
  return call(Call::Global, [] {});
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, size_t size, CUmemoryPool, CUstream stream) {
  return call(Call::InContext, [&] {
    if (const CUresult refusal = allocate(address, size)) return refusal;
    return stream->add([made = *address] { state().memory.begin_life(made); });
  });
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  return call(Call::Release, [&] { return stream->add([=] { release(address); }); });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char byte, size_t size, CUstream stream) {
  return call(Call::InContext, [&] {
    ++state().control.clears;
    return stream->add([=] { std::memset(on_host(to, size, stream), byte, size); });
  });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t size, CUstream stream) {
  return call(Call::InContext, [&] {
    ++state().control.uploads;
    state().control.uploaded_bytes += static_cast<long>(size);
    return stream->add([=] { std::memcpy(on_host(to, size, stream), from, size); });
  });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t size, CUstream stream) {
  return call(Call::InContext, [&] {
    ++state().control.downloads;
    return stream->add([=] { std::memcpy(to, on_host(from, size, stream), size); });
  });
}
