#include "runtime/cuda/context.hpp"

#include <fmt/core.h>
#include <kernelc/errors.hpp>

#include <algorithm>

namespace kc::runtime::cuda {
namespace {

/// A cubin if some NVRTC that the driver can follow knows the GPU. For a GPU newer than all, PTX.
Target choose_target(int architecture) {
  std::optional<Target> portable;
  for (const int major : NvrtcLibrary::majors) {
    const NvrtcLibrary* nvrtc = major <= driver().major_version ? NvrtcLibrary::find(major) : nullptr;
    if (!nvrtc) continue;
    const std::vector<int>& known = nvrtc->architectures();
    const auto above = std::ranges::upper_bound(known, architecture);
    if (above == known.begin()) continue;
    if (above[-1] == architecture) return {nvrtc, fmt::format("sm_{}", architecture), Output::Cubin};
    if (!portable) portable = {nvrtc, fmt::format("compute_{}", above[-1]), Output::Ptx};
  }
  if (portable) return *portable;
  if (const auto why = why_nvrtc_is_unavailable()) throw DeviceError(*why);
  throw DeviceError(fmt::format("no NVRTC {} serves both sm_{} and a driver for CUDA {}",
                                NvrtcLibrary::search_description(), architecture, driver().major_version));
}

}  // namespace

Context::Context(int ordinal) : name_(fmt::format("cuda:{}", ordinal)) {
  const Driver& api = driver();
  int count = 0;
  check(api.cuDeviceGetCount(&count), "count its GPUs");
  if (ordinal >= count) throw DeviceError(fmt::format("CUDA has {} GPU{} here", count, count == 1 ? "" : "s"));
  check(api.cuDeviceGet(&device_, ordinal), "find the GPU");

  std::array<char, 256> model{};
  std::size_t total_bytes = 0;
  check(api.cuDeviceGetName(model.data(), model.size() - 1, device_), "describe the GPU");
  check(api.cuDeviceTotalMem_v2(&total_bytes, device_), "describe the GPU");
  const int architecture = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                           attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  const bool has_pools = attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED);
  description_ = fmt::format("{} (sm_{}, {} GiB)", model.data(), architecture, total_bytes >> 30);
  target_ = choose_target(architecture);

  // Unlike a thread_local, a key outlasts the destructors of the thread's own objects, which may launch.
  if (pthread_key_create(&stream_key_, [](void* stream) { static_cast<Stream*>(stream)->disown(); }) != 0)
    throw DeviceError("the process has no thread-specific keys left");
  try {
    check(api.cuDevicePrimaryCtxRetain(&handle_, device_), "open the GPU");
    if (has_pools) create_pool(ordinal, total_bytes);
  } catch (const DeviceError&) {
    pthread_key_delete(stream_key_);
    close();
    throw;
  }
}

int Context::attribute(CUdevice_attribute which) const {
  int value = 0;
  check(driver().cuDeviceGetAttribute(&value, which, device_), "describe the GPU");
  return value;
}

void Context::create_pool(int ordinal, std::size_t total_bytes) {
  const Current current(*this);
  CUmemPoolProps properties{};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.location.id = ordinal;
  check(driver().cuMemPoolCreate(&pool_, &properties), "make a memory pool");
  // By default each wait would give all unused memory back, and the next array would ask for it again.
  cuuint64_t kept_bytes = total_bytes / 4;
  check(driver().cuMemPoolSetAttribute(pool_, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept_bytes), "make a memory pool");
}

Context::Current::Current(const Context& context) {
  if (context.closed_) throw DeviceError("CUDA has shut down, since the process is exiting");
  check(driver().cuCtxPushCurrent_v2(context.handle_), "use the GPU");
}

Context::Current::~Current() {
  CUcontext popped = nullptr;
  driver().cuCtxPopCurrent_v2(&popped);
}

std::vector<Stream*> Context::streams() {
  const std::lock_guard lock(mutex_);
  std::vector<Stream*> all;
  for (Stream& stream : streams_) all.push_back(&stream);
  return all;
}

Stream& Context::own_stream() {
  if (Stream* stream = find_stream()) return *stream;
  const std::vector<Stream*> known = streams();
  const auto left_behind = std::ranges::find_if(known, &Stream::adopt);
  const std::lock_guard lock(mutex_);
  Stream& stream = left_behind != known.end() ? **left_behind : streams_.emplace_back(*this);
  pthread_setspecific(stream_key_, &stream);
  return stream;
}

void Context::close() noexcept {
  if (!handle_ || !is_live()) return;
  closed_ = true;
  const Driver& api = driver();
  if (api.cuCtxPushCurrent_v2(handle_) == CUDA_SUCCESS) {
    for (Stream* stream : streams()) stream->close();
    if (pool_) api.cuMemPoolDestroy(pool_);
    CUcontext popped = nullptr;
    api.cuCtxPopCurrent_v2(&popped);
  }
  api.cuDevicePrimaryCtxRelease_v2(device_);  // The last release frees the modules and arrays that remain.
}

}  // namespace kc::runtime::cuda
