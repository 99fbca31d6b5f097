#include "runtime/autodiff/versions.hpp"

#include <fmt/core.h>

namespace kc::runtime {
namespace {

/// A copy keeps each byte's place modulo this, and so the alignment that schedules rely on.
constexpr Index alignment = 64;

}  // namespace

std::uint64_t serial_of(Buffer& buffer) {
  static constinit std::atomic<std::uint64_t> last{0};
  if (std::uint64_t none = 0; buffer.serial == 0) buffer.serial.compare_exchange_strong(none, ++last);
  return buffer.serial;
}

void copy_bytes(Buffer& target, Index at, Buffer& source, Bytes bytes) {
  const Index word = (at | bytes.begin | bytes.end) % 4 == 0 ? 4 : 1, count = (bytes.end - bytes.begin) / word,
              stride = 1;
  detail::copy_elements({&target, at, word, 1, &count, &stride}, {&source, bytes.begin, word, 1, &count, &stride});
}

void clear_bytes(Buffer& target, Bytes bytes) {
  const Index count = bytes.end - bytes.begin, stride = 1;
  const std::byte zero{};
  detail::fill_elements({&target, bytes.begin, 1, 1, &count, &stride}, &zero);
}

detail::Handle new_bytes(Index size, bool zeroed) {
  return detail::Handle(detail::allocate(&size, 1, 1, alignment, zeroed));
}

Version Version::copy() const {
  const Index start = bytes.begin % alignment;
  const Version made{new_bytes(start + static_cast<Index>(bytes.size()), false), bytes, start - bytes.begin, true};
  copy_bytes(buffer_of(made.memory), start, buffer_of(memory), {bytes.begin + shift, bytes.end + shift});
  return made;
}

std::shared_ptr<Version> Versions::keep(Buffer& buffer, Bytes bytes) {
  std::vector<std::weak_ptr<Version>>& known = of_buffers_[serial_of(buffer)];
  constexpr std::size_t recent = 4;
  for (std::size_t i = known.size() - std::min(known.size(), recent); i < known.size(); ++i)
    if (auto version = known[i].lock();
        version && version->bytes.begin == bytes.begin && version->bytes.end == bytes.end)
      return version;
  if (*used_ + bytes.size() > limit_)
    throw DeviceError(fmt::format("out of memory: the way back needs more than {} bytes of earlier values", limit_));
  *used_ += bytes.size();
  const std::shared_ptr<Version> version(new Version{share(buffer), bytes}, [used = used_](const Version* last) {
    *used -= last->bytes.size();
    delete last;
  });
  known.push_back(version);
  return version;
}

void Versions::before_write(Buffer& buffer, Bytes bytes) {
  const auto known = of_buffers_.find(buffer.serial);
  if (known == of_buffers_.end()) return;
  for (std::weak_ptr<Version>& each : known->second) {
    const std::shared_ptr<Version> version = each.lock();
    if (!version || !overlap(version->bytes, bytes)) continue;
    *version = version->copy();
    each.reset();
  }
  std::erase_if(known->second, [](const auto& each) { return each.expired(); });
  if (known->second.empty()) of_buffers_.erase(known);
}

void Versions::copy_reachable() {
  std::vector<detail::Handle> reachable;
  for (auto& [serial, known] : of_buffers_) {
    std::erase_if(known, [](const auto& each) { return each.expired(); });
    if (known.empty()) continue;
    Buffer& buffer = buffer_of(known[0].lock()->memory);
    if (buffer.references > known.size() || buffer.source == Buffer::Source::Borrowed)
      reachable.push_back(share(buffer));
  }
  for (const detail::Handle& handle : reachable) before_write(buffer_of(handle), whole_of(buffer_of(handle)));
}

}  // namespace kc::runtime
