#include "runtime/autodiff/checkpoint.hpp"

namespace kc::runtime {
namespace {

[[noreturn]] void refuse_difference() {
  throw Error(
      "the function of a checkpoint made other launches or arrays when it was called again, so the derivative would be "
      "wrong: capture by value all that changes, and return a new array instead of assigning to a captured one");
}

template <class T>
std::span<const std::byte> bytes_of(const T& value) {
  return std::as_bytes(std::span(&value, 1));
}

}  // namespace

void Checkpoint::note(std::span<const std::byte> bytes) {
  digest_ = digest_ * 0x100000001B3 +
            std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

void Checkpoint::note_launch(const Kernel& kernel, const Launch& launch) {
  note(bytes_of(&kernel));
  note(std::as_bytes(launch.shape));
  for (std::size_t slot = 0; slot < launch.slots.size(); ++slot) {
    const ir::Argument& argument = kernel.module().arguments[slot];
    if (argument.role == ir::Role::Table)
      note({std::bit_cast<const std::byte*>(launch.slots[slot]), static_cast<std::size_t>(argument.size)});
    if (argument.type != ir::Type::Ptr && argument.source != ir::Source::Address && argument.source != ir::Source::Data)
      note(bytes_of(launch.slots[slot]));
  }
}

void Checkpoint::note_new_array(Tape& tape, Buffer& buffer) {
  const std::size_t place = places_.size();
  places_[serial_of(buffer)] = place;
  if (!is_repeating_) return new_arrays_.push_back(tape.track(buffer));
  if (place == new_arrays_.size() || new_arrays_[place]->size != static_cast<Index>(buffer.size)) refuse_difference();
  (tape.track(buffer) = new_arrays_[place])->varied = {};
}

void Checkpoint::note_use(Tape& tape, const ArrayArgument& array, bool writes, bool is_filled, const Varied* earlier) {
  Buffer& buffer = *array.buffer;
  note(bytes_of(array.offset));
  if (tape.is_foreign(buffer)) {
    if (writes)
      throw Error(
          "the function of a checkpoint writes to host memory, which cannot be put back for its second call: use a "
          "kc::Array of its own");
    return note(array.host_bytes());
  }
  const std::uint64_t serial = serial_of(buffer);
  if (const auto place = places_.find(serial); place != places_.end()) {
    if (host_written_.erase(serial)) note({buffer.host, buffer.size});
    return note(bytes_of(~place->second));
  }
  note(bytes_of(serial));
  if (!starts_.contains(serial)) {
    if (is_repeating_) refuse_difference();
    starts_[serial] = {share(buffer), earlier ? *earlier : tape.track(buffer)->varied,
                       is_filled ? nullptr : tape.versions.keep(buffer, whole_of(buffer)), false};
  }
  starts_[serial].is_written |= writes;
}

Steps Checkpoint::call(Tape& tape, const std::function<void()>& function) {
  digest_ = 0;
  tape.open_checkpoints.push_back(this);
  const auto close = [&](Checkpoint*) {
    tape.open_checkpoints.pop_back();
    places_.clear();
    host_written_.clear();
  };
  const std::unique_ptr<Checkpoint, decltype(close)> open(this, close);
  return tape.record(function);
}

void Checkpoint::reverse(Tape& tape) {
  const auto has_shadow = [](const std::shared_ptr<Tracked>& tracked) { return tracked->shadow.storage() != nullptr; };
  bool is_useful = std::ranges::any_of(new_arrays_, has_shadow);
  for (const auto& [serial, start] : starts_)
    is_useful |= start.is_written && has_shadow(tape.track(buffer_of(start.buffer)));
  if (!is_useful) return;
  for (const auto& [serial, start] : starts_) {
    Buffer& buffer = buffer_of(start.buffer);
    tape.track(buffer)->varied = start.varied;
    tape.restore_at_end(buffer);
    if (start.version && start.version->is_copy) {
      tape.versions.before_write(buffer, whole_of(buffer));
      copy_bytes(buffer, 0, buffer_of(start.version->memory), whole_of(buffer));
    }
    tape.after_use(buffer);
  }
  const std::size_t first_digest = digest_;
  is_repeating_ = true;
  Steps steps = call(tape, again_);
  if (std::exchange(digest_, first_digest) != first_digest) refuse_difference();
  tape.reverse(steps, false);
}

}  // namespace kc::runtime
