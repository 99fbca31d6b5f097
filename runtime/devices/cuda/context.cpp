#include "runtime/devices/cuda/context.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "runtime/devices/cuda/prebuilt.hpp"

namespace kc::runtime::cuda {
namespace {

/// Past this many streams, one that was let go is waited for and used again.
constexpr std::size_t many_streams = 32;

/// The context that this thread's innermost Current has pushed.
constinit thread_local const Context* pushed = nullptr;

/// A cubin if some NVRTC that the driver can follow knows the GPU. For a GPU newer than all, or on request, PTX.
CompileTarget choose_target(int architecture) {
  const char* asked = std::getenv("KERNELC_PTX");
  const bool wants_ptx = asked && asked == std::string_view("1");
  std::optional<CompileTarget> portable;
  for (const int major : NvrtcLibrary::majors) {
    const NvrtcLibrary* nvrtc = major <= driver().major_version ? NvrtcLibrary::find(major) : nullptr;
    if (!nvrtc) continue;
    const std::vector<int>& known = nvrtc->architectures();
    const auto above = std::ranges::upper_bound(known, architecture);
    if (above == known.begin()) continue;
    if (above[-1] == architecture && !wants_ptx) return {nvrtc, fmt::format("sm_{}", architecture), Output::Cubin};
    if (!portable) portable = {nvrtc, fmt::format("compute_{}", above[-1]), Output::Ptx};
  }
  if (portable) return *portable;
  if (has_cubins_for(architecture)) return {};
  if (const auto why = why_nvrtc_is_unavailable()) throw MissingNvrtc(*why);
  throw MissingNvrtc(fmt::format("no NVRTC {} serves both sm_{} and a driver for CUDA {}", describe_nvrtc_folders(),
                                 architecture, driver().major_version));
}

std::size_t stack_size() {
  std::size_t bytes = 0;
  check(driver().cuCtxGetLimit(&bytes, CU_LIMIT_STACK_SIZE), "measure its stacks");
  return bytes;
}

}  // namespace

Context::Context(int ordinal) : ordinal_(ordinal), name_(fmt::format("cuda:{}", ordinal)) {
  const Driver& api = driver();
  const int count = count_cuda_devices();
  if (ordinal >= count) throw DeviceError(fmt::format("CUDA has {} GPU{} here", count, count == 1 ? "" : "s"));
  check(api.cuDeviceGet(&device_, ordinal), "find the GPU");

  std::array<char, 256> model{};
  std::size_t total_bytes = 0;
  check(api.cuDeviceGetName(model.data(), model.size() - 1, device_), "describe the GPU");
  check(api.cuDeviceTotalMem_v2(&total_bytes, device_), "describe the GPU");
  const int architecture = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                           attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  description_ = fmt::format("{} (sm_{}, {} GiB)", model.data(), architecture, total_bytes >> 30);
  capabilities_ = {.is_asynchronous = true,
                   .shares_host_memory = false,
                   .processors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
                   .memory_bytes = total_bytes,
                   .compute_capability = architecture};
  target_ = choose_target(architecture);

  // Unlike a thread_local, a key outlasts the destructors of the thread's own objects, which may launch.
  if (pthread_key_create(&stream_key_, [](void* stream) { static_cast<Stream*>(stream)->let_go(); }) != 0)
    throw DeviceError("the process has no thread-specific keys left");
  close_at_exit(*this);
}

void Context::open() {
  if (is_open_ || closed_) return;
  const std::lock_guard lock(opening_);
  if (is_open_) return;
  const Driver& api = driver();
  check(api.cuDevicePrimaryCtxRetain(&handle_, device_), "open the GPU");
  try {
    check(api.cuCtxGetId(handle_, &id_), "open the GPU");
    const Current current(*this);
    check(api.cuStreamCreate(&aside_, CU_STREAM_NON_BLOCKING), "make a stream");
    uploader_.open();
    if (attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)) create_pool();
  } catch (const DeviceError&) {
    release_context();
    throw;
  }
  is_open_ = true;
  close_at_exit(*this);  // The driver may have added exit handlers, and ours must run first.
}

bool Context::was_reset() const {
  unsigned long long id = 0;
  const CUresult result = driver().cuCtxGetId(handle_, &id);
  if (result == CUDA_SUCCESS) return id != id_;
  return result == CUDA_ERROR_CONTEXT_IS_DESTROYED || result == CUDA_ERROR_INVALID_CONTEXT;
}

int Context::attribute(CUdevice_attribute which) const {
  int value = 0;
  check(driver().cuDeviceGetAttribute(&value, which, device_), "describe the GPU");
  return value;
}

void Context::create_pool() {
  CUmemPoolProps properties{};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.location.id = ordinal_;
  check(driver().cuMemPoolCreate(&pool_, &properties), "make a memory pool");
  // By default each wait would give all unused memory back, and the next array would ask for it again.
  cuuint64_t kept_bytes = capabilities_.memory_bytes / 4;
  check(driver().cuMemPoolSetAttribute(pool_, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept_bytes), "make a memory pool");
}

Context::Current::Current(const Context& context) : outer_(pushed) {
  if (context.closed_) throw DeviceError("CUDA has shut down, since the process is exiting");
  if (outer_ == &context) return;
  if (context.was_reset())
    throw DeviceError(fmt::format(
        "the program has reset {}, as cudaDeviceReset() does, and kernelc's arrays and streams there are gone",
        context.name_));
  check(driver().cuCtxPushCurrent_v2(context.handle_), "use the GPU");
  pushed = &context;
}

Context::Current::~Current() {
  CUcontext popped = nullptr;
  if (std::exchange(pushed, outer_) != outer_) driver().cuCtxPopCurrent_v2(&popped);
}

void Context::make_room_for_printing() {
  // The buffer is circular, and loses the oldest text. The call fails if the program's own kernels have printed, and
  // then their buffer serves.
  constexpr std::size_t bytes = std::size_t{64} << 20;
  std::call_once(print_buffer_set_, [] { driver().cuCtxSetLimit(CU_LIMIT_PRINTF_FIFO_SIZE, bytes); });
}

void Context::release_memory() {
  const Current current(*this);
  for (Stream* stream : streams()) stream->finish();
  uploader_.release_memory();
  if (pool_) check(driver().cuMemPoolTrimTo(pool_, 0), "give back unused memory");
  const std::lock_guard lock(stacks_mutex_);
  if (raised_stack_ != 0 && stack_size() == raised_stack_)  // Otherwise the program has set a size of its own since.
    check(driver().cuCtxSetLimit(CU_LIMIT_STACK_SIZE, original_stack_), "give back unused memory");
  raised_stack_ = 0;
}

std::vector<Stream*> Context::streams() {
  const std::lock_guard lock(mutex_);
  std::vector<Stream*> all;
  for (Stream& stream : streams_) all.push_back(&stream);
  return all;
}

Stream& Context::own_stream() {
  if (Stream* stream = find_stream()) return *stream;
  Stream& stream = take_stream(std::this_thread::get_id());
  pthread_setspecific(stream_key_, &stream);
  return stream;
}

Stream& Context::take_stream(std::thread::id owner) {
  const std::vector<Stream*> known = streams();
  for (const bool may_wait : {false, known.size() >= many_streams})
    for (Stream* stream : known)
      if (stream->take(owner, may_wait)) return *stream;
  const std::lock_guard lock(mutex_);
  return streams_.emplace_back(*this, owner);
}

void Context::close() noexcept {
  if (is_live()) release_context();
  closed_ = true;
}

void Context::release_context() noexcept {
  const Driver& api = driver();
  try_twice([&] {
    uploader_.close();
    for (Stream* stream : streams()) stream->close();
    if (aside_) api.cuStreamDestroy_v2(aside_);
    if (pool_) api.cuMemPoolDestroy(pool_);
  });
  aside_ = nullptr;
  pool_ = nullptr;
  api.cuDevicePrimaryCtxRelease_v2(device_);  // The last release frees the modules and arrays that remain.
}

bool Context::try_to_reserve_stacks(std::size_t bytes) {
  const std::lock_guard lock(stacks_mutex_);
  const std::size_t present = stack_size();
  if (present >= bytes) return true;
  const CUresult result = driver().cuCtxSetLimit(CU_LIMIT_STACK_SIZE, bytes);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return false;
  check(result, "make room for a kernel's local arrays");
  if (present != raised_stack_) original_stack_ = present;
  raised_stack_ = stack_size();
  return true;
}

void Context::reserve_stacks(std::size_t bytes) {
  if (bytes == 0 || try_to_reserve_stacks(bytes)) return;
  release_memory();
  if (try_to_reserve_stacks(bytes)) return;
  std::size_t free = 0, total = 0;
  check(driver().cuMemGetInfo_v2(&free, &total), "measure its memory");
  const std::size_t threads = static_cast<std::size_t>(capabilities_.processors) *
                              attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
  throw DeviceError(fmt::format(
      "out of memory on {}: a kernel's local arrays take {} bytes for each index, which CUDA reserves for all {} "
      "threads that the GPU can hold. That needs {} MiB, and {} of {} are free. Use smaller local arrays, or rows of "
      "an Array",
      name_, bytes, threads, bytes * threads >> 20, free >> 20, total >> 20));
}

}  // namespace kc::runtime::cuda
