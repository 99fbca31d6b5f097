// The stand-in's allocations, pools and copies. A copy touches the host's bytes as late as CUDA allows.
#include <bit>
#include <cstring>

#include "tests/runtime/devices/cuda/standin/state.hpp"

using namespace kc::standin;

/// Keeps what is freed, for allocations of just that size, and counts against the GPU's memory meanwhile.
struct CUmemPoolHandle_st : Counted {
  std::multiset<std::size_t> kept;
  std::size_t release_threshold = 0;

  bool take(std::size_t size) {
    const auto found = kept.find(size);
    if (found == kept.end()) return false;
    kept.erase(found);
    state().control.pooled_bytes -= static_cast<long>(size);
    return true;
  }

  void trim_to(std::size_t bytes) {
    while (!kept.empty() && static_cast<std::size_t>(state().control.pooled_bytes) > bytes) take(*kept.rbegin());
  }
};

namespace {

std::size_t usable_bytes() {
  const Control& control = state().control;
  return std::max(0L, control.memory_limit - control.pooled_bytes - control.stack_bytes);
}

CUresult allocate(CUdeviceptr* address, size_t size, CUmemoryPool pool) {
  if (size == 0) return CUDA_ERROR_INVALID_VALUE;
  if (pool && pool->take(size)) ++state().control.reuses;
  *address = state().memory.allocate(size, current_context()->device, usable_bytes());
  if (!*address) return CUDA_ERROR_OUT_OF_MEMORY;
  ++state().control.live_allocations;
  return CUDA_SUCCESS;
}

/// Gives the size.
std::size_t release(CUdeviceptr address) {
  const std::size_t before = state().memory.used();
  state().memory.free(address);
  --state().control.live_allocations;
  return before - state().memory.used();
}

std::byte* on_host(CUdeviceptr address, size_t size, CUstream stream) {
  return state().memory.on_host(address, size, stream->context->device);
}

void require_no_capture() { require(!is_capturing, "memory is allocated or freed while a graph is captured"); }

}  // namespace

void kc::standin::trim_pools() {
  if (state().pool) state().pool->trim_to(state().pool->release_threshold);
}

CUresult kc::standin::resize_stacks(std::size_t bytes) {
  Control& control = state().control;
  if (control.stacks_take_memory) {
    const std::size_t all = bytes > CUctx_st().stack_bytes ? bytes * multiprocessors * threads_per_multiprocessor : 0;
    if (all + state().memory.used() > usable_bytes() + control.stack_bytes) return CUDA_ERROR_OUT_OF_MEMORY;
    control.stack_bytes = static_cast<long>(all);
  }
  current_context()->stack_bytes = bytes;
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  require_no_capture();
  return call(Call::InContext, [&] {
    const CUresult result = allocate(address, size, nullptr);
    if (result == CUDA_SUCCESS) state().memory.begin_life(*address);
    return result;
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  require_no_capture();
  return call(Call::Release, [&] { release(address); });
}

CUresult cuMemHostAlloc(void** address, size_t size, unsigned flags) {
  require((flags & ~CU_MEMHOSTALLOC_DEVICEMAP) == 0, "a kind of host memory is not modelled");
  require_no_capture();
  return call(Call::InContext, [&] {
    *address = std::memset(new char[size], 0xCD, std::min<size_t>(size, 4096));
    state().memory.pinned[static_cast<std::byte*>(*address)] = size;
    ++state().control.live_allocations;
  });
}

CUresult cuMemFreeHost(void* address) {
  require_no_capture();
  return call(Call::Release, [&] {
    require(state().memory.pinned.erase(static_cast<std::byte*>(address)) == 1, "freeing memory that is not pinned");
    delete[] static_cast<char*>(address);
    --state().control.live_allocations;
  });
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return call(Call::InContext, [&] {
    *total = state().control.memory_limit;
    *free = usable_bytes() - std::min(usable_bytes(), state().memory.used());
  });
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  require(attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, "an attribute is not modelled");
  return call(Call::Global, [&] {
    return (*static_cast<int*>(value) = state().memory.device_of(address)) < 0 ? CUDA_ERROR_INVALID_VALUE
                                                                               : CUDA_SUCCESS;
  });
}

CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* properties) {
  return call(Call::Global, [&] {
    if (properties->location.id != 0) return CUDA_ERROR_NOT_SUPPORTED;
    require(!state().pool, "a second pool is not modelled");
    state().pool = *pool = new CUmemPoolHandle_st;
    return CUDA_SUCCESS;
  });
}

CUresult cuMemPoolDestroy(CUmemoryPool pool) {
  return call(Call::Release, [&] {
    pool->trim_to(0);
    delete pool;
    state().pool = nullptr;
  });
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
  require(attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, "an attribute is not modelled");
  return call(Call::Global, [&] { pool->release_threshold = *static_cast<cuuint64_t*>(value); });
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t bytes) {
  return call(Call::Global, [&] { pool->trim_to(bytes); });
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, size_t size, CUmemoryPool pool, CUstream stream) {
  require_no_capture();
  return call(Call::InContext, [&] {
    if (const CUresult refusal = allocate(address, size, pool)) return refusal;
    return stream->add([made = *address] { state().memory.begin_life(made); });
  });
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  require_no_capture();
  return call(Call::Release, [&] {
    return stream->add(
        [=] { state().control.pooled_bytes += static_cast<long>(*state().pool->kept.insert(release(address))); });
  });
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
    const ptx::Region pinned = state().memory.region_at(std::bit_cast<std::uint64_t>(from), 0);
    state().control.pageable_uploads += std::bit_cast<std::uint64_t>(from) + size > pinned.begin + pinned.size;
    state().control.uploaded_bytes += static_cast<long>(size);
    return stream->add([=] { std::memcpy(on_host(to, size, stream), from, size); });
  });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t size, CUstream stream) {
  return call(Call::InContext, [&] {
    ++state().control.downloads;
    state().control.downloaded_bytes += static_cast<long>(size);
    return stream->add([=] { std::memcpy(to, on_host(from, size, stream), size); });
  });
}
