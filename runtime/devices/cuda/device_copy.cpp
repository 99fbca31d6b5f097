#include "runtime/devices/cuda/device_copy.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "runtime/system/thread_state.hpp"

namespace kc::runtime::cuda {
namespace {

using detail::Access;

/// Each part costs a wait, so a host that asks for more between two launches is given the whole buffer.
constexpr int most_parts_released = 16;

struct LiveCopies {
  std::mutex mutex;
  std::unordered_set<DeviceCopy*> copies;
};

LiveCopies& registry() { return lasting<LiveCopies>(); }

/// Fails if the buffer is being destroyed.
bool try_to_hold(Buffer& buffer) {
  std::size_t count = buffer.references;
  while (count != 0)
    if (buffer.references.compare_exchange_weak(count, count + 1)) return true;
  return false;
}

}  // namespace

DeviceMemory::DeviceMemory(Stream& stream, std::size_t size, Purpose purpose) : stream_(&stream) {
  Context& context = stream.context();
  CUstream first_user = purpose == Purpose::Upload ? context.uploader().stream() : stream.handle();
  CUresult result = allocate(size, first_user);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    context.release_memory();
    result = allocate(size, first_user);
  }
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    std::size_t free = 0, total = 0;
    check(driver().cuMemGetInfo_v2(&free, &total), "measure its memory");
    throw DeviceError(fmt::format("out of memory on {}: an array needs {} bytes, and {} of {} are free", context.name(),
                                  size, free, total));
  }
  check(result, "allocate memory");
  if (purpose != Purpose::Upload || !context.pool()) return;
  try {
    context.uploader().lead(stream.handle());
  } catch (const DeviceError&) {
    driver().cuMemFreeAsync(address_, first_user);
    throw;
  }
}

CUresult DeviceMemory::allocate(std::size_t size, CUstream stream) {
  // CUDA refuses 0 bytes, and an atomic on a last byte touches the whole word.
  const std::size_t padded = (std::max<std::size_t>(size, 1) + 3) / 4 * 4;
  CUmemoryPool pool = stream_->context().pool();
  return pool ? driver().cuMemAllocFromPoolAsync(&address_, padded, pool, stream)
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
    copy->download(whole_of(copy->buffer_));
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
      memory_(std::in_place, stream, buffer.size,
              buffer.content == Buffer::Content::Data ? DeviceMemory::Purpose::Upload : DeviceMemory::Purpose::Kernels),
      address_(memory_->address()),
      stale_on_device_(all_if(true)),
      change_(stream.mark()),
      uses_{change_} {
  enrol();
}

DeviceCopy::DeviceCopy(Buffer& buffer, CUdeviceptr address, const kc::Stream& lender)
    : buffer_(buffer), lender_(lender), address_(address), change_(find_stream(lender.implementation())->mark()) {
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
  if (!stale_on_device_.empty()) {
    prepare(home, all_if(true), false, "an array that wraps GPU memory", "");
    change_.wait();
  }
  transfer_.wait();
  // An owner is about to free the memory, and knows nothing of our streams.
  for (const Mark& use : uses_)
    if (use.stream != &home || buffer_.owner) use.wait();
}

CUdeviceptr DeviceCopy::lend(Stream& stream, bool writes) {
  prepare(stream, all_if(true), writes, "an array, for its device pointer",
          "an array, written through its device pointer");
  record(stream.mark(), all_if(writes));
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
    record(loan.stream->mark(), all_if(loan.writes));
  }
  std::erase_if(loans_, ends);
}

ByteSet DeviceCopy::all_if(bool holds) const {
  ByteSet bytes;
  if (holds) bytes.add(whole_of(buffer_));
  return bytes;
}

CUdeviceptr DeviceCopy::prepare(Stream& stream, const ByteSet& used, bool writes, std::string_view user,
                                std::string writer) {
  end_loans(&stream, writes);
  stream.follow(change_);
  if (writes) {
    for (const Mark& use : uses_) stream.follow(use);
    writer_ = std::move(writer);
  }
  const auto note_change = [&](Bytes now_current) {
    stale_on_device_.remove(now_current);
    change_ = stream.mark();
    record(change_, {});
  };
  if (buffer_.content != Buffer::Content::Data && !stale_on_device_.empty()) {
    if (buffer_.content == Buffer::Content::Zeros)
      check(driver().cuMemsetD8Async(address_, 0, buffer_.size, stream.handle()), "clear an array");
    note_change(whole_of(buffer_));
  }
  // Even a kernel that only writes needs the old bytes: it may leave any of them alone. No queued work uses stale
  // bytes, since the host waited for it before it wrote them.
  for (const Bytes range : used.ranges()) {
    for (const Bytes stale : stale_on_device_.within(range)) {
      stream.upload(address_ + stale.begin, buffer_.host + stale.begin, stale.size(), user);
      note_change(stale);
    }
  }
  return address_;
}

void DeviceCopy::record(Mark mark, const ByteSet& written) {
  const bool writes = !written.empty();
  std::erase_if(uses_, [&](const Mark& use) { return writes || use.stream == mark.stream; });
  uses_.push_back(mark);
  if (memory_) memory_->move_to(*mark.stream);
  if (writes) {
    change_ = mark;
    for (const Bytes range : written.ranges()) stale_on_host_.add(range);
    buffer_.content = Buffer::Content::Data;
  }
  parts_released_ = 0;
  buffer_.host_access = stale_on_host_.empty() ? Access::Read : Access::None;
}

void DeviceCopy::download(Bytes part) {
  const std::vector<Bytes> ranges = stale_on_host_.within(part);
  if (ranges.empty()) return;
  Stream& stream = *change_.stream;
  const Context::Current current(stream.context());
  for (const Bytes stale : ranges) {
    stream.download(buffer_.host + stale.begin, address_ + stale.begin, stale.size(), writer_);
    transfer_ = stream.mark();  // Should a later call fail, the host's bytes are still in use.
  }
  transfer_.wait();
  stale_on_host_.remove(part);
}

void DeviceCopy::release(Access access, Bytes part) {
  end_loans(nullptr, access == Access::Write);
  download(part);
  if (!stale_on_host_.empty()) change_.wait();  // For its fault.
  change_.stream->throw_fault(change_.number);
  if (access != Access::Write) return;
  for (const Mark& use : uses_) use.wait();
  for (const Mark& use : uses_) use.stream->throw_fault(use.number);
  stale_on_device_.add(part);
}

void DeviceCopy::release_to_host(Access access) { release(access, whole_of(buffer_)); }

bool DeviceCopy::release_part_to_host(Access access, Bytes part) {
  if (lender_ || !loans_.empty() || parts_released_ == most_parts_released) return false;
  release(access, part);
  ++parts_released_;
  return true;
}

std::string_view DeviceCopy::current_device() const {
  const bool is_all_stale =
      stale_on_device_.ranges().size() == 1 && stale_on_device_.ranges()[0].size() == buffer_.size;
  return !is_all_stale && context().is_live() ? std::string_view(context().name()) : "";
}

void DeviceCopy::hand_to_host() {
  context().clean_up([&] {
    download(whole_of(buffer_));
    for (const Mark& use : uses_) use.wait();
    stale_on_device_.add(whole_of(buffer_));
  });
}

}  // namespace kc::runtime::cuda
