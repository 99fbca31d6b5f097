// <kernelc/cuda.hpp>: memory and streams that the program's own CUDA code shares.
#include <fmt/core.h>
#include <kernelc/cuda.hpp>

#include <bit>

#include "compiler/analysis/alignment.hpp"
#include "runtime/core/device.hpp"
#include "runtime/devices/cuda/device_copy.hpp"
#include "runtime/system/thread_state.hpp"

namespace kc {
namespace {

namespace gpu = runtime::cuda;
using runtime::Buffer, runtime::buffer_of;
using runtime::InRuntime;

/// Makes looking for a borrower and becoming one a single step.
constinit std::mutex borrowing;

gpu::Stream& behind(const Stream& stream) {
  gpu::Stream* found = gpu::find_stream(stream.implementation());
  if (!found) throw DeviceError(fmt::format("a Stream of {} is not a CUDA stream", stream.device().name()));
  return *found;
}

void refuse_while_recording(const InRuntime& inside) {
  if (inside.thread().recorder) throw Error("a Graph records only launches, so GPU memory cannot be shared meanwhile");
}

/// A kernel that touched any other address would end the process's use of CUDA.
void require_on(const gpu::Context& context, const runtime::ByteRange& range) {
  for (const CUdeviceptr address : {range.begin, range.begin + range.size - 1}) {
    int ordinal = -1;
    const CUresult result = gpu::driver().cuPointerGetAttribute(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address);
    if (result != CUDA_ERROR_INVALID_VALUE) gpu::check(result, "look at a pointer");
    if (result != CUDA_SUCCESS || fmt::format("cuda:{}", ordinal) != context.name())
      throw DeviceError(fmt::format("cannot wrap {} bytes at {:#x}: they are not memory of {}", range.size, range.begin,
                                    context.name()));
  }
}

CUdeviceptr lend(Buffer& buffer, gpu::Stream& stream, bool writes) {
  const std::lock_guard lock(buffer.mutex);
  if (buffer.source == Buffer::Source::Borrowed || buffer.host_sharers > 0)
    throw DeviceError("an array whose host memory is shared does not stay on a GPU: copy() it first");
  if (buffer.has_silent_writes) buffer.content = Buffer::Content::Data;
  return gpu::DeviceCopy::of(buffer, stream).lend(stream, writes);
}

}  // namespace

Stream wrap_cuda_stream(CUstream_st* stream, const Device& device) {
  const InRuntime inside;
  const Stream wrapper(device);
  behind(wrapper).borrow(stream);
  return wrapper;
}

CUstream_st* cuda_stream(const Stream& stream) {
  const InRuntime inside;
  return behind(stream).outer_handle();
}

void* detail::lend_to_gpu(const Handle& handle, Access access, const Stream& stream) {
  const InRuntime inside;
  refuse_while_recording(inside);
  gpu::Stream& user = behind(stream);
  if (!handle.storage()) return nullptr;
  if (runtime::BufferObserver* observer = inside.thread().observer)
    observer->check_host_access(buffer_of(handle), access, &buffer_of(handle) != handle.storage());
  const gpu::Context::Current current(user.context());
  return std::bit_cast<void*>(lend(buffer_of(handle), user, access == Access::Write) + handle.offset());
}

detail::Handle detail::borrow_on_gpu(const Foreign& elements, const Stream& stream) {
  const auto assumed = static_cast<std::size_t>(analysis::assumed_alignment(static_cast<Index>(elements.element_size)));
  const runtime::ByteRange range = runtime::byte_range_of(elements, std::max(elements.alignment, assumed));
  gpu::Stream& user = behind(stream);
  if (range.size == 0) return borrow_strided(elements);

  // These end after the locks do, since they may call the program's deleters.
  Buffer::Owner spare{nullptr, nullptr};
  Handle handle;
  const InRuntime inside;
  refuse_while_recording(inside);
  const gpu::Context::Current current(user.context());
  require_on(user.context(), range);
  const std::lock_guard lock(borrowing);

  // Arrays on one range of memory must share a buffer, which is how a launch knows that they overlap.
  handle = gpu::DeviceCopy::find(user.context(), range.begin, range.size, elements.owner != nullptr);
  const bool is_new = !handle.storage();
  if (is_new) {
    handle = Handle(allocate(&range.size, 1, 1, elements.alignment, false));
    buffer_of(handle).mirror = std::make_unique<gpu::DeviceCopy>(buffer_of(handle), range.begin, stream);
  }
  lend(buffer_of(handle), user, true);
  (is_new ? buffer_of(handle).owner : spare) = {elements.owner, elements.release};
  handle.advance(range.first);
  return handle;
}

}  // namespace kc
