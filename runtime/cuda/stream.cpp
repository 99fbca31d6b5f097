#include "runtime/cuda/stream.hpp"

#include <algorithm>
#include <utility>

#include "runtime/cuda/context.hpp"
#include "runtime/cuda/program.hpp"
#include "runtime/device.hpp"
#include "runtime/fault.hpp"

namespace kc::runtime::cuda {
namespace {

// A stream that holds more than this waits, so that a program which never does stays in flat memory.
constexpr std::size_t max_queued = 4096;
constexpr std::size_t max_upload_bytes = std::size_t{16} << 20;

}  // namespace

Stream::Stream(Context& context) : context_(context) {
  const Context::Current current(context);
  // Every copy is made on the stream of the kernel that needs it, so the legacy stream has nothing to order.
  check(driver().cuStreamCreate(&handle_, CU_STREAM_NON_BLOCKING), "make a stream");
  CUresult result = driver().cuMemAlloc_v2(&device_slot_, sizeof slot_);
  if (result == CUDA_SUCCESS) result = driver().cuMemsetD8Async(device_slot_, 0, sizeof slot_, handle_);
  if (result != CUDA_SUCCESS) close();
  check(result, "make a stream");
}

void Stream::close() noexcept {
  if (device_slot_) driver().cuMemFree_v2(device_slot_);
  driver().cuStreamDestroy_v2(handle_);
}

void Stream::drain() {
  const Context::Current current(context_);
  const std::uint64_t issued = issued_;
  unwaited_ = false;
  const bool may_have_faulted = !queued_.empty() && !fault_;
  const CUresult copied =
      may_have_faulted ? driver().cuMemcpyDtoHAsync_v2(&slot_, device_slot_, sizeof slot_, handle_) : CUDA_SUCCESS;
  // Waits whatever became of the copy: the caller may be about to free host memory that is queued to be read.
  check(driver().cuStreamSynchronize(handle_), "finish its work");
  check(copied, "finish its work");
  if (may_have_faulted && slot_.record.site != 0) {
    const auto after = std::ranges::upper_bound(queued_, slot_.launch, {}, &Queued::first);
    KC_ASSERT(after != queued_.begin());
    fault_ = fault_exception(after[-1].program->body(), slot_.record, after[-1].name, after[-1].origin);
  }
  queued_.clear();
  uploads_.clear();
  upload_bytes_ = 0;
  completed_ = issued;
}

void Stream::wait(std::uint64_t number) {
  if (completed_ >= number) return;
  const Context::Current current(context_);  // A forked child stops here, before a lock that it may never get.
  const std::lock_guard lock(mutex_);
  if (completed_ < number) drain();
}

void Stream::upload_copy(CUdeviceptr to, const void* from, std::size_t size) {
  const std::lock_guard lock(mutex_);
  if (upload_bytes_ > max_upload_bytes || uploads_.size() >= max_queued) drain();
  const auto* bytes = static_cast<const std::byte*>(from);
  upload_bytes_ += size;
  check(driver().cuMemcpyHtoDAsync_v2(to, uploads_.emplace_back(bytes, bytes + size).data(), size, handle_),
        "copy a captured table to the GPU");
}

void Stream::launch(const std::shared_ptr<const Program>& program, const Launch& launch) {
  const std::lock_guard lock(mutex_);
  if (queued_.size() >= max_queued) drain();
  const std::uint64_t number = ++issued_;
  unwaited_ = true;
  if (queued_.empty() || queued_.back().program != program || queued_.back().name != launch.name ||
      queued_.back().origin != launch.origin)
    queued_.push_back({number, program, std::string(launch.name), launch.origin});
  program->launch(launch, {.fault = device_slot_, .number = number}, handle_);
}

void Stream::throw_fault(std::uint64_t waited) {
  const std::thread::id owner = owner_;
  const bool is_owner = owner == std::this_thread::get_id();
  if (is_forked() || (!is_owner && owner != std::thread::id())) return;
  const std::lock_guard lock(mutex_);
  if (!fault_ || (!is_owner && waited < slot_.launch)) return;
  if (context_.is_live()) {
    const Context::Current current(context_);
    check(driver().cuMemsetD8Async(device_slot_, 0, sizeof slot_, handle_), "go on after a fault");
  }
  std::rethrow_exception(std::exchange(fault_, nullptr));
}

std::exception_ptr Stream::unthrown_fault() {
  const std::lock_guard lock(mutex_);
  return fault_;
}

bool Stream::adopt() {
  if (owner_ != std::thread::id()) return false;
  const std::lock_guard lock(mutex_);
  if (owner_ != std::thread::id() || fault_) return false;
  if (!queued_.empty()) drain();
  if (!fault_) owner_ = std::this_thread::get_id();
  return !fault_;
}

}  // namespace kc::runtime::cuda
