#include "runtime/checker/array_shadow.hpp"

#include <cstring>

namespace kc::runtime::checker {
namespace {

constexpr int word_size = 4;

/// As a float, a signalling NaN. It varies with the place, so that no one value written everywhere is mistaken for it.
std::uint32_t pattern_at(Index offset) {
  return 0xFFA00000 | (static_cast<std::uint32_t>(offset + 1) * 0x9E3779B1) >> 11;
}

}  // namespace

void ArrayShadow::poison(Buffer& buffer) {
  const auto size = static_cast<Index>(buffer.size);
  buffer.shadow = std::make_shared<ArrayShadow>(size);
  for (Index offset = 0; offset < size; offset += word_size) {
    const std::uint32_t pattern = pattern_at(offset);
    size - offset >= word_size ? std::memcpy(buffer.host + offset, &pattern, word_size)
                               : std::memcpy(buffer.host + offset, &pattern, size - offset);
  }
  buffer.shadow->fill(0, size, true);
}

ArrayShadow& ArrayShadow::of(Buffer& buffer, Index begin, Index end) {
  const std::lock_guard lock(buffer.mutex);
  if (!buffer.shadow) buffer.shadow = std::make_shared<ArrayShadow>(buffer.size);
  if (buffer.content == Buffer::Content::Data && buffer.shadow->has_undefined_)
    buffer.shadow->note_host_writes(buffer, begin, end);
  return *buffer.shadow;
}

void ArrayShadow::note_host_writes(const Buffer& buffer, Index begin, Index end) {
  const auto size = static_cast<Index>(buffer.size);
  bool some_left = begin > 0 || end < size;
  for (Index offset = begin - begin % word_size; offset < end; offset += word_size) {
    const auto bytes = static_cast<int>(std::min<Index>(word_size, size - offset));
    const ir::Bits bits = load(offset, bytes);
    const std::uint32_t pattern = pattern_at(offset);
    if (bits == UINT32_MAX && std::memcmp(buffer.host + offset, &pattern, word_size) == 0) {
      some_left = true;
    } else if (bits) {
      store(offset, bytes, 0);
    }
  }
  if (!some_left) has_undefined_ = false;
}

}  // namespace kc::runtime::checker
