#include "runtime/devices/cuda/device_copy.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

namespace kc::runtime::cuda {
namespace {

using detail::Access;

struct LiveCopies {
  std::mutex mutex;
  std::unordered_set<DeviceCopy*> copies;
};

LiveCopies& registry() {
  static auto* const instance = new LiveCopies;
  return *instance;
}

/// Fails if the buffer is being destroyed.
bool try_to_hold(Buffer& buffer) {
  std::size_t count = buffer.references;
  while (count != 0)
    if (buffer.references.compare_exchange_weak(count, count + 1)) return true;
  return false;
}

}  // namespace

DeviceMemory::DeviceMemory(Stream& stream, std::size_t size) : stream_(&stream) {
  Context& context = stream.context();
  CUresult result = allocate(size);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    context.release_memory();
    result = allocate(size);
  }
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    std::size_t free = 0, total = 0;
    check(driver().cuMemGetInfo_v2(&free, &total), "measure its memory");
    throw DeviceError(fmt::format("out of memory on {}: an array needs {} bytes, and {} of {} are free", context.name(),
                                  size, free, total));
  }
  check(result, "allocate memory");
}

CUresult DeviceMemory::allocate(std::size_t size) {
  // CUDA refuses 0 bytes, and an atomic on a last byte touches the whole word.
  const std::size_t padded = (std::max<std::size_t>(size, 1) + 3) / 4 * 4;
  CUmemoryPool pool = stream_->context().pool();
  return pool ? driver().cuMemAllocFromPoolAsync(&address_, padded, pool, stream_->handle())
              : driver().cuMemAlloc_v2(&address_, padded);
}

DeviceMemory::~DeviceMemory() {
  const Context& context = stream_->context();
  context.clean_up([&] {
    if (context.pool()) {
      driver().cuMemFreeAsync(address_, stream_->handle());
    } else {
      stream_->finish();
      driver().cuMemFree_v2(address_);
    }
  });
}

DeviceCopy& DeviceCopy::of(Buffer& buffer, Stream& stream) {
  auto* copy = dynamic_cast<DeviceCopy*>(buffer.mirror.get());
  if (copy && &copy->context() == &stream.context()) return *copy;
  if (copy && copy->lender_)
    throw DeviceError(fmt::format("an array that wraps memory of {} cannot move to {}: copy() it first",
                                  copy->context().name(), stream.context().name()));
  if (buffer.mirror) buffer.mirror->release_to_host(Access::Write);
  buffer.mirror = std::make_unique<DeviceCopy>(buffer, stream);
  return static_cast<DeviceCopy&>(*buffer.mirror);
}

void DeviceCopy::bring_all_home(const Context& context) {
  const std::lock_guard lock(registry().mutex);
  for (DeviceCopy* copy : registry().copies) {
    const std::unique_lock buffer_lock(copy->buffer_.mutex, std::try_to_lock);
    if (!buffer_lock || &copy->context() != &context || copy->lender_) continue;
    copy->end_loans(nullptr, true);
    copy->download();
  }
}

detail::Handle DeviceCopy::find(const Context& context, CUdeviceptr address, std::size_t size, bool kept_alive) {
  const std::lock_guard lock(registry().mutex);
  for (DeviceCopy* copy : registry().copies) {
    const CUdeviceptr begin = copy->address_, end = begin + copy->buffer_.size;
    if (address >= end || address + size <= begin || copy->buffer_.references == 0) continue;
    if (address < begin || address + size > end || (kept_alive && copy->lender_ && !copy->buffer_.owner))
      throw DeviceError(
          fmt::format("cannot wrap {} bytes of {} that overlap another array's: wrap the whole once, and slice it",
                      size, context.name()));
    if (!try_to_hold(copy->buffer_)) continue;
    detail::Handle found(&copy->buffer_);
    found.advance(static_cast<Index>(address - begin));
    return found;
  }
  return {};
}

DeviceCopy::DeviceCopy(Buffer& buffer, Stream& stream)
    : buffer_(buffer),
      memory_(std::in_place, stream, buffer.size),
      address_(memory_->address()),
      change_(stream.mark()),
      uses_{change_} {
  enrol();
}

DeviceCopy::DeviceCopy(Buffer& buffer, CUdeviceptr address, const kc::Stream& lender)
    : buffer_(buffer),
      lender_(lender),
      address_(address),
      device_is_stale_(false),
      change_(find_stream(lender.implementation())->mark()) {
  enrol();
}

void DeviceCopy::enrol() {
  const std::lock_guard lock(registry().mutex);
  registry().copies.insert(this);
}

DeviceCopy::~DeviceCopy() {
  if (is_forked()) return;
  {
    const std::lock_guard lock(registry().mutex);
    registry().copies.erase(this);
  }
  context().clean_up([&] {
    if (lender_) return return_to_lender();
    end_loans(nullptr, true);
    transfer_.wait();
    for (const Mark& use : uses_) memory_->stream().follow(use);  // The memory is freed behind them.
  });
}

void DeviceCopy::return_to_lender() {
  Stream& home = *find_stream(lender_->implementation());
  end_loans(&home, true);
  if (device_is_stale_) prepare(home, false, "an array that wraps GPU memory", "");
  transfer_.wait();
  // An owner is about to free the memory, and knows nothing of our streams.
  for (const Mark& use : uses_)
    if (use.stream != &home || buffer_.owner) use.wait();
}

CUdeviceptr DeviceCopy::lend(Stream& stream, bool writes) {
  prepare(stream, writes, "an array, for its device pointer", "an array, written through its device pointer");
  record(stream.mark(), writes);
  stream.lead_borrowed();
  const auto known = std::ranges::find(loans_, &stream, &Loan::stream);
  (known != loans_.end() ? *known : loans_.emplace_back(Loan{&stream, false})).writes |= writes;
  return address_;
}

void DeviceCopy::end_loans(const Stream* user, bool writes) {
  const auto ends = [&](const Loan& loan) { return loan.stream != user && (writes || loan.writes); };
  for (const Loan& loan : loans_) {
    if (!ends(loan)) continue;
    loan.stream->follow_borrowed();
    record(loan.stream->mark(), loan.writes);
  }
  std::erase_if(loans_, ends);
}

CUdeviceptr DeviceCopy::prepare(Stream& stream, bool writes, std::string_view user, std::string writer) {
  end_loans(&stream, writes);
  stream.follow(change_);
  if (writes || device_is_stale_)
    for (const Mark& use : uses_) stream.follow(use);
  if (writes) writer_ = std::move(writer);
  if (!device_is_stale_) return address_;

  // Even a kernel that only writes needs the old bytes: it may leave any of them alone.
  if (buffer_.content == Buffer::Content::Data) {
    stream.upload(address_, buffer_.host, buffer_.size, user);
    transfer_ = stream.mark();
  } else if (buffer_.content == Buffer::Content::Zeros) {
    check(driver().cuMemsetD8Async(address_, 0, buffer_.size, stream.handle()), "clear an array");
  }
  device_is_stale_ = false;
  change_ = stream.mark();
  record(change_, false);
  return address_;
}

void DeviceCopy::record(Mark mark, bool writes) {
  std::erase_if(uses_, [&](const Mark& use) { return writes || use.stream == mark.stream; });
  uses_.push_back(mark);
  if (memory_) memory_->move_to(*mark.stream);
  if (writes) {
    change_ = mark;
    host_is_stale_ = true;
    buffer_.content = Buffer::Content::Data;
  }
  buffer_.host_access = host_is_stale_ ? Access::None : Access::Read;
}

void DeviceCopy::download() {
  if (!host_is_stale_) return;
  Stream& stream = *change_.stream;
  const Context::Current current(stream.context());
  stream.download(buffer_.host, address_, buffer_.size, writer_);
  transfer_ = stream.mark();  // Should the wait fail, the host's bytes are still in use.
  transfer_.wait();
  host_is_stale_ = false;
}

void DeviceCopy::release_to_host(Access access) {
  end_loans(nullptr, access == Access::Write);
  download();
  change_.stream->throw_fault(change_.number);
  if (access != Access::Write) return;
  for (const Mark& use : uses_) use.wait();
  for (const Mark& use : uses_) use.stream->throw_fault(use.number);
  device_is_stale_ = true;
}

std::string_view DeviceCopy::current_device() const {
  return !device_is_stale_ && context().is_live() ? std::string_view(context().name()) : "";
}

void DeviceCopy::hand_to_host() {
  context().clean_up([&] {
    download();
    for (const Mark& use : uses_) use.wait();
    device_is_stale_ = true;
  });
}

}  // namespace kc::runtime::cuda
