#include "runtime/cuda/launch_memory.hpp"

#include <fmt/core.h>
#include <kernelc/errors.hpp>

#include <algorithm>

#include "compiler/cuda/memory.hpp"

namespace kc::runtime::cuda {
namespace {

/// A launch writes back every byte that a view spans, so two on one stretch of borrowed memory must take turns.
constinit std::mutex borrowed_writes;

std::byte* first_byte(const ArrayArgument* array) { return array->buffer->host + array->begin; }
std::byte* end_byte(const ArrayArgument* array) { return array->buffer->host + array->end; }
bool is_empty(const ArrayArgument& array) { return !array.buffer || array.begin == array.end; }

/// Whether the buffer is borrowed, or holds memory that another of the launch's arrays has borrowed.
bool meets_borrowed_memory(const Buffer& buffer, std::span<const ArrayArgument> arrays) {
  const std::less<> before;
  return std::ranges::any_of(arrays, [&](const ArrayArgument& array) {
    return !is_empty(array) && array.buffer->source == Buffer::Source::Borrowed &&
           before(first_byte(&array), buffer.host + buffer.size) && before(buffer.host, end_byte(&array));
  });
}

}  // namespace

LaunchMemory::LaunchMemory(const Launch& launch, const ir::Module& module, Stream& stream)
    : launch_(launch), module_(module), stream_(stream) {
  std::vector<const ArrayArgument*> resident;
  for (const ArrayArgument& array : launch.arrays) {
    launch.slots[array.slot] = 0;
    if (!is_empty(array))
      (meets_borrowed_memory(*array.buffer, launch.arrays) ? visiting_ : resident).push_back(&array);
  }
  std::ranges::sort(resident, {}, &ArrayArgument::buffer);  // The order of locking.
  try {
    place_visiting();
    place_resident(resident);
    place_tables();
  } catch (...) {
    abandon();
    throw;
  }
}

LaunchMemory::~LaunchMemory() { abandon(); }

void LaunchMemory::place_resident(std::span<const ArrayArgument* const> arrays) {
  for (const ArrayArgument* array : arrays) {
    if (residents_.empty() || residents_.back().buffer != array->buffer) residents_.push_back({array->buffer, false});
    residents_.back().writes |= array->use.writes;
  }
  for (Resident& resident : residents_) {
    resident.lock = std::unique_lock(resident.buffer->mutex);
    DeviceCopy& copy = DeviceCopy::of(*resident.buffer, stream_);
    const CUdeviceptr address = copy.prepare(stream_, resident.writes);
    resident.copy = &copy;
    for (const ArrayArgument* array : arrays)
      if (array->buffer == resident.buffer) launch_.slots[array->slot] = address + array->offset;
  }
}

void LaunchMemory::place_visiting() {
  if (std::ranges::any_of(visiting_, [](const ArrayArgument* array) { return array->use.writes; }))
    borrowing_ = std::unique_lock(borrowed_writes);
  for (const ArrayArgument* array : visiting_)
    acquire_on_host(*array->buffer, array->use.writes ? detail::Access::Write : detail::Access::Read);
  std::ranges::sort(visiting_, {}, first_byte);
  for (auto first = visiting_.begin(), last = first; first != visiting_.end(); first = last) {
    std::byte* end = end_byte(*first);
    for (; last != visiting_.end() && std::less()(first_byte(*last), end); ++last)
      end = std::max(end, end_byte(*last), std::less());
    place_together({first, last}, end);
  }
}

/// Arrays that overlap on the host overlap in the same way on the GPU.
void LaunchMemory::place_together(std::span<const ArrayArgument* const> arrays, const std::byte* end) {
  const auto alignment = [&](const ArrayArgument* array) {
    return kc::cuda::assumed_alignment(module_.arguments[array->slot].size);
  };
  const std::byte* begin = first_byte(arrays[0]);
  const ArrayArgument* strictest = std::ranges::max(arrays, {}, alignment);
  const std::size_t skew = static_cast<std::size_t>(begin - first_byte(strictest)) % DeviceMemory::alignment;
  const CUdeviceptr address = temporaries_.emplace_back(stream_, skew + (end - begin)).address() + skew;
  for (const ArrayArgument* array : arrays) {
    launch_.slots[array->slot] = address + (array->buffer->host + array->offset - begin);
    if (launch_.slots[array->slot] % alignment(array) != 0)
      throw DeviceError(fmt::format("'{}' overlaps '{}' by part of an element, which a GPU cannot align",
                                    module_.arguments[array->slot].name, module_.arguments[strictest->slot].name));
  }
  check(driver().cuMemcpyHtoDAsync_v2(address, begin, end - begin, stream_.handle()), "copy an array to the GPU");
}

void LaunchMemory::place_tables() {
  for (std::size_t slot = 0; slot < module_.arguments.size(); ++slot) {
    const ir::Argument& argument = module_.arguments[slot];
    if (argument.role != ir::Role::Table) continue;
    const CUdeviceptr address = temporaries_.emplace_back(stream_, argument.size).address();
    stream_.upload_copy(address, std::bit_cast<const void*>(launch_.slots[slot]), argument.size);
    launch_.slots[slot] = address;
  }
}

void LaunchMemory::release_residents() {
  for (const Resident& resident : residents_)
    if (resident.copy) resident.copy->record(stream_.mark(), resident.writes);
  residents_.clear();
}

void LaunchMemory::finish() {
  release_residents();
  if (visiting_.empty()) return;
  for (const ArrayArgument* array : visiting_) {
    if (!array->use.writes) continue;
    const CUdeviceptr address = launch_.slots[array->slot] + (array->begin - array->offset);
    check(driver().cuMemcpyDtoHAsync_v2(first_byte(array), address, array->end - array->begin, stream_.handle()),
          "copy an array from the GPU");
  }
  stream_.finish();
  visiting_.clear();
  stream_.throw_fault();
}

/// After a failure, part of the kernel may be queued, and so may copies of memory that the caller is free to release.
void LaunchMemory::abandon() noexcept {
  release_residents();
  try {
    if (!visiting_.empty()) stream_.finish();
  } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch): the first error is on its way to the caller.
  }
}

}  // namespace kc::runtime::cuda
