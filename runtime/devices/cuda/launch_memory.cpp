#include "runtime/devices/cuda/launch_memory.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/codegen/cuda/memory.hpp"
#include "runtime/devices/cuda/loaded_kernel.hpp"
#include "runtime/system/log.hpp"

namespace kc::runtime::cuda {
namespace {

std::string describe(const Operand& operand, std::string_view relation) {
  if (!operand.launch || !observes_copies()) return "";
  return fmt::format("{}, {} {}", describe_argument(operand.module->arguments[operand.slot]), relation,
                     describe_kernel(operand.launch->name, *operand.module));
}

/// A launch writes back every byte that a view spans, so two on one range of borrowed memory must take turns.
constinit std::mutex borrowed_writes;

std::byte* first_byte(const ArrayArgument* array) { return array->buffer->host + array->begin; }
std::byte* end_byte(const ArrayArgument* array) { return array->buffer->host + array->end; }

/// Whether the buffer is borrowed, or holds memory that another of the launch's arrays has borrowed.
bool meets_borrowed_memory(const Buffer& buffer, std::span<const ArrayArgument> arrays) {
  return std::ranges::any_of(arrays, [&](const ArrayArgument& array) {
    return !is_empty(array) && array.buffer->source == Buffer::Source::Borrowed &&
           overlap(array.host_bytes(), {buffer.host, buffer.size});
  });
}

}  // namespace

std::string Operand::as_input() const { return describe(*this, "for"); }
std::string Operand::as_output() const { return describe(*this, "written by"); }

void Residents::add(const Operand& operand, const ArrayArgument& array) {
  auto found = std::ranges::lower_bound(residents_, array.buffer, {}, &Resident::buffer);
  if (found == residents_.end() || found->buffer != array.buffer)
    found = residents_.insert(found, {array.buffer, operand});
  found->used.add({array.begin, array.end});
  if (!array.use.writes) return;
  found->written.add({array.begin, array.end});
  found->last_writer = operand;
}

void Residents::place() {
  for (Resident& resident : residents_) {
    resident.lock = std::unique_lock(resident.buffer->mutex);
    DeviceCopy& copy = DeviceCopy::of(*resident.buffer, stream_);
    resident.address = copy.prepare(stream_, resident.used, !resident.written.empty(), resident.first_user.as_input(),
                                    resident.last_writer.as_output());
    resident.copy = &copy;
  }
}

void Residents::fill_slots(std::span<const ArrayArgument> arrays, std::span<ir::Bits> slots) const {
  for (const ArrayArgument& array : arrays) {
    const auto found = std::ranges::lower_bound(residents_, array.buffer, {}, &Resident::buffer);
    if (is_empty(array)) {
      slots[array.slot] = 0;
    } else if (found != residents_.end() && found->buffer == array.buffer) {
      slots[array.slot] = found->address + array.offset;
    }
  }
}

std::vector<CUdeviceptr> Residents::addresses() const {
  std::vector<CUdeviceptr> all(residents_.size());
  std::ranges::transform(residents_, all.begin(), &Resident::address);
  return all;
}

void Residents::release() noexcept {
  for (const Resident& resident : residents_)
    if (resident.copy) resident.copy->record(stream_.mark(), resident.written);
  for (const Resident& resident : residents_)
    if (resident.copy && resident.buffer->host_sharers > 0) resident.copy->hand_to_host();
  residents_.clear();
}

void place_tables(const Launch& launch, const ir::Module& module, const LoadedKernel& kernel, Stream& stream,
                  std::list<DeviceMemory>& memory) {
  for (std::size_t slot = 0; slot < module.arguments.size(); ++slot) {
    const ir::Argument& argument = module.arguments[slot];
    if (argument.role != ir::Role::Table || kernel.takes_by_value(slot)) continue;
    const CUdeviceptr address = memory.emplace_back(stream, argument.size, DeviceMemory::Purpose::Upload).address();
    stream.upload(address, std::bit_cast<const void*>(launch.slots[slot]), argument.size,
                  Operand{&launch, &module, slot}.as_input());
    launch.slots[slot] = address;
  }
}

LaunchMemory::LaunchMemory(const Launch& launch, const ir::Module& module, Stream& stream)
    : launch_(launch), module_(module), stream_(stream), residents_(stream) {
  for (const ArrayArgument& array : launch.arrays) {
    if (is_empty(array)) continue;
    if (meets_borrowed_memory(*array.buffer, launch.arrays)) {
      visiting_.push_back(&array);
    } else {
      residents_.add({&launch, &module, array.slot}, array);
    }
  }
  try {
    place_visiting();
    residents_.place();
    residents_.fill_slots(launch.arrays, launch.slots);
  } catch (...) {
    abandon();
    throw;
  }
}

LaunchMemory::~LaunchMemory() { abandon(); }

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
    return analysis::assumed_alignment(module_.arguments[array->slot].size);
  };
  const std::byte* begin = first_byte(arrays[0]);
  const ArrayArgument* strictest = std::ranges::max(arrays, {}, alignment);
  const std::size_t skew = static_cast<std::size_t>(begin - first_byte(strictest)) % DeviceMemory::alignment;
  const CUdeviceptr address =
      temporaries_.emplace_back(stream_, skew + (end - begin), DeviceMemory::Purpose::Upload).address() + skew;
  for (const ArrayArgument* array : arrays) {
    launch_.slots[array->slot] = address + (array->buffer->host + array->offset - begin);
    if (launch_.slots[array->slot] % alignment(array) != 0)
      throw DeviceError(fmt::format("'{}' overlaps '{}' by part of an element, which a GPU cannot align",
                                    module_.arguments[array->slot].name, module_.arguments[strictest->slot].name));
  }
  stream_.upload(address, begin, end - begin, Operand{&launch_, &module_, arrays[0]->slot}.as_input());
}

void LaunchMemory::finish() {
  residents_.release();
  if (visiting_.empty()) return;
  for (const ArrayArgument* array : visiting_) {
    if (!array->use.writes) continue;
    const CUdeviceptr address = launch_.slots[array->slot] + (array->begin - array->offset);
    stream_.download(first_byte(array), address, array->end - array->begin,
                     Operand{&launch_, &module_, array->slot}.as_output());
  }
  stream_.finish();
  visiting_.clear();
  stream_.throw_fault(Stream::everything);
}

/// After a failure, part of the kernel may be queued, and so may copies of memory that the caller is free to release.
void LaunchMemory::abandon() noexcept {
  residents_.release();
  if (!visiting_.empty()) stream_.context().clean_up([&] { stream_.finish(); });
}

}  // namespace kc::runtime::cuda
