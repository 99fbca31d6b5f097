#include "runtime/devices/checker/access_batch.hpp"

#include <algorithm>

namespace kc::runtime::checker {
namespace {

/// Fills in where the batch lie, unless some are outside the view. There is at least one.
bool locate(AccessBatch& batch, const WatchedLaunch::View& view) {
  const Bits skew = batch.object - view.begin, last = view.end - view.begin - 1, first = batch.offsets[0] + skew;
  Bits outside = 0, gaps = 0, spread = 0, expected = first;
  for (const Bits offset : batch.offsets) {
    const Bits at = offset + skew;
    outside |= at | (last - at);
    gaps |= at ^ expected;
    spread |= at ^ first;
    expected += batch.size;
  }
  if (outside >> 63) return false;
  const Bits varying = (Bits{1} << std::bit_width(spread)) - 1;
  batch.is_run = gaps == 0;
  batch.begin = view.begin + (batch.is_run ? first : first & ~varying);
  batch.end = std::min(view.end, view.begin + (batch.is_run ? expected : (first | varying) + batch.size));
  return true;
}

}  // namespace

AccessBatch AccessBatcher::find(const WatchedLaunch::View& view, Bits object, const Bits* offsets, Bits size,
                                const Lanes& lanes) {
  if (!lanes.empty() && !interpreter::has_gaps(lanes)) {
    AccessBatch all{
        object, size, {offsets + lanes.front(), lanes.size()}, threads_.subspan(lanes.front(), lanes.size())};
    if (locate(all, view)) return all;
  }
  std::size_t count = 0;
  for (const int lane : lanes) {
    kept_offsets_[count] = offsets[lane];
    kept_threads_[count] = threads_[lane];
    count += object + offsets[lane] - view.begin < view.end - view.begin;
  }
  AccessBatch kept{object, size, std::span(kept_offsets_).first(count), std::span(kept_threads_).first(count)};
  if (count > 0) locate(kept, view);
  return kept;
}

}  // namespace kc::runtime::checker
