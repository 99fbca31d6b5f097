#include "runtime/checker/touches.hpp"

#include <algorithm>

namespace kc::runtime::checker {
namespace {

/// Fills in where the touches lie, unless some are outside the view. There is at least one.
bool locate(Touches& touches, const WatchedLaunch::View& view) {
  const Bits skew = touches.object - view.begin, last = view.end - view.begin - 1, first = touches.offsets[0] + skew;
  Bits outside = 0, gaps = 0, spread = 0, expected = first;
  for (const Bits offset : touches.offsets) {
    const Bits at = offset + skew;
    outside |= at | (last - at), gaps |= at ^ expected, spread |= at ^ first;
    expected += touches.size;
  }
  if (outside >> 63) return false;
  const Bits varying = (Bits{1} << std::bit_width(spread)) - 1;
  touches.is_run = gaps == 0;
  touches.begin = view.begin + (touches.is_run ? first : first & ~varying);
  touches.end = std::min(view.end, view.begin + (touches.is_run ? expected : (first | varying) + touches.size));
  return true;
}

}  // namespace

Touches TouchFinder::find(const WatchedLaunch::View& view, Bits object, const Bits* offsets, Bits size,
                          const Lanes& lanes) {
  if (!lanes.empty() && !interpreter::has_gaps(lanes)) {
    Touches all{object, size, {offsets + lanes.front(), lanes.size()}, threads_.subspan(lanes.front(), lanes.size())};
    if (locate(all, view)) return all;
  }
  std::size_t count = 0;
  for (const int lane : lanes) {
    kept_offsets_[count] = offsets[lane], kept_threads_[count] = threads_[lane];
    count += object + offsets[lane] - view.begin < view.end - view.begin;
  }
  Touches kept{object, size, std::span(kept_offsets_).first(count), std::span(kept_threads_).first(count)};
  if (count > 0) locate(kept, view);
  return kept;
}

}  // namespace kc::runtime::checker
