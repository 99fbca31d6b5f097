#include "runtime/devices/checker/array_shadow.hpp"

#include <algorithm>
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
  const auto shadow = std::make_shared<ArrayShadow>(size);
  buffer.attachment = shadow;
  for (Index offset = 0; offset < size; offset += word_size) {
    const std::uint32_t pattern = pattern_at(offset);
    std::memcpy(buffer.host + offset, &pattern, std::min<Index>(word_size, size - offset));
  }
  if (size > 0) shadow->flag(0, size);
}

ArrayShadow& ArrayShadow::of(Buffer& buffer, Index begin, Index end) {
  const std::lock_guard lock(buffer.mutex);
  if (!buffer.attachment) buffer.attachment = std::make_shared<ArrayShadow>(buffer.size);
  auto& shadow = *static_cast<ArrayShadow*>(buffer.attachment.get());
  if (buffer.content == Buffer::Content::Data && shadow.has_undefined_) shadow.note_host_writes(buffer, begin, end);
  return shadow;
}

/// A quick test of the range that encloses the batch. It may give a false negative, unless the batch is a run.
bool ArrayShadow::lie_among_defined(const AccessBatch& batch, ir::Bits buffer) const {
  const ir::Bits extent = batch.end - batch.begin;
  return batch.offsets.empty() ||
         (extent <= 64 * batch.offsets.size() && is_defined(Index(batch.begin - buffer), Index(extent)));
}

bool ArrayShadow::is_defined(const AccessBatch& batch, ir::Bits buffer) const {
  return lie_among_defined(batch, buffer) || std::ranges::all_of(batch.offsets, [&](ir::Bits offset) {
           return is_defined(Index(batch.object + offset - buffer), Index(batch.size));
         });
}

void ArrayShadow::define(const AccessBatch& batch, ir::Bits buffer) {
  if (batch.is_run) return define(Index(batch.begin - buffer), Index(batch.end - batch.begin));
  if (lie_among_defined(batch, buffer)) return;
  // Neighbours share one atomic operation.
  std::size_t last = 0;
  ir::Bits pending = 0;
  for (const ir::Bits offset : batch.offsets) {
    const ir::Bits begin = batch.object + offset - buffer;
    for_each_word(begin, begin + batch.size, [&](std::size_t word, ir::Bits part) {
      if (word != last) unflag(std::exchange(last, word), std::exchange(pending, 0));
      pending |= part;
    });
  }
  unflag(last, pending);
}

ir::Bits ArrayShadow::load_bytes(Index offset, int size) const {
  ir::Bits bits = 0;
  for (int i = 0; i < size; ++i)
    if (!is_defined(offset + i, 1))
      bits |= (ir::Bits{0xFF} ^ defined_bits_[offset + i].load(std::memory_order_relaxed)) << 8 * i;
  return bits;
}

void ArrayShadow::store_bytes(Index offset, int size, ir::Bits bits) {
  for (Index byte = offset; byte < offset + size; ++byte, bits >>= 8) {
    const auto defined = static_cast<std::uint8_t>(~bits);
    if (defined == 0xFF) {
      define(byte, 1);
      continue;
    }
    flag(byte, 1);
    if (defined_bits_[byte].load(std::memory_order_relaxed) != defined)
      defined_bits_[byte].store(defined, std::memory_order_relaxed);
  }
}

void ArrayShadow::flag(Index offset, Index size) {
  has_undefined_.store(true, std::memory_order_relaxed);
  for_each_word(offset, offset + size, [&](std::size_t word, ir::Bits part) {
    if (~flags_in(word) & part) flags_[word].fetch_or(part, std::memory_order_relaxed);
  });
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
      define(offset, bytes);
    }
  }
  if (!some_left) has_undefined_ = false;
}

}  // namespace kc::runtime::checker
