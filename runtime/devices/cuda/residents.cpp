#include "runtime/devices/cuda/residents.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/system/log.hpp"

namespace kc::runtime::cuda {
namespace {

std::string describe(const Operand& operand, std::string_view relation) {
  if (!operand.launch || !observes_copies()) return "";
  return fmt::format("{}, {} {}", describe_argument(*operand.module, operand.slot), relation,
                     describe_kernel(operand.launch->name, *operand.module));
}

}  // namespace

std::string Operand::as_input() const { return describe(*this, "for"); }
std::string Operand::as_output() const { return describe(*this, "written by"); }

void Residents::add(const Launch& launch, const ir::Module& module, const ArrayArgument& array) {
  const Operand operand{&launch, &module, array.slot};
  auto found = std::ranges::lower_bound(residents_, array.buffer, {}, &Resident::buffer);
  if (found == residents_.end() || found->buffer != array.buffer)
    found = residents_.insert(found, {array.buffer, operand});
  if (array.use.writes) found->last_writer = operand;
}

void Residents::place() {
  for (Resident& resident : residents_) {
    resident.lock = std::unique_lock(resident.buffer->mutex);
    DeviceCopy& copy = DeviceCopy::of(*resident.buffer, stream_);
    resident.address =
        copy.prepare(stream_, resident.is_written(), resident.first_user.as_input(), resident.last_writer.as_output());
    resident.copy = &copy;
  }
}

void Residents::fill_slots(const Launch& launch) const {
  for (const ArrayArgument& array : launch.arrays) {
    const auto found = std::ranges::lower_bound(residents_, array.buffer, {}, &Resident::buffer);
    if (is_empty(array)) {
      launch.slots[array.slot] = 0;
    } else if (found != residents_.end() && found->buffer == array.buffer) {
      launch.slots[array.slot] = found->address + array.offset;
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
    if (resident.copy) resident.copy->record(stream_.mark(), resident.is_written());
  for (const Resident& resident : residents_)
    if (resident.copy && resident.buffer->host_sharers > 0) resident.copy->hand_to_host();
  residents_.clear();
}

}  // namespace kc::runtime::cuda
