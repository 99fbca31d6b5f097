#include "runtime/devices/checker/watched_launch.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/system/log.hpp"

namespace kc::runtime::checker {
namespace {

/// Fills in the bounds of a batch that is not empty. Returns false if some of its accesses are outside the view.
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

WatchedLaunch::WatchedLaunch(const ProbedProgram& code, const Launch& launch)
    : code(code),
      launch(launch),
      group_shift(static_cast<int>(std::bit_width(static_cast<unsigned>(code.program.group_size - 1)))),
      by_slot_(launch.slots.size()) {
  for (const ArrayArgument& array : launch.arrays) {
    if (array.begin == array.end) continue;
    const auto host = reinterpret_cast<Bits>(array.buffer->host);
    views.push_back({&array, &code.module().arguments[array.slot], host, host + array.begin, host + array.end, 0});
  }
  std::ranges::sort(views, {}, &View::begin);
  for (View& view : views) {
    if (spans.empty() || view.begin >= spans.back().end) spans.push_back({view.begin, view.end, 3, false});
    AddressSpan& span = spans.back();
    span.end = std::max(span.end, view.end);
    span.granule = std::min(span.granule, code.argument_granules[view.array->slot]);
    span.is_written = span.is_written || view.array->use.writes;
    view.span = spans.size() - 1;
    by_slot_[view.array->slot] = &view;
  }
}

void WatchedLaunch::number_threads(std::optional<interpreter::Positions> positions, std::span<Bits> threads) const {
  if (!positions) {
    std::ranges::fill(threads, no_thread);
    return;
  }
  Bits group = positions->first, own = 0;
  for (Bits& thread : threads) {
    thread = group << group_shift | own;
    if (++own == static_cast<Bits>(code.program.group_size)) {
      own = 0;
      group += positions->step;
    }
  }
}

std::string WatchedLaunch::describe_thread(Bits thread) const {
  if (thread == no_thread) return "the joining of the totals";
  const std::vector<Index>& group = code.module().group;
  const auto own = ir::coordinates_of(static_cast<Index>(thread % (Bits{1} << group_shift)), group);
  auto index = ir::coordinates_of(static_cast<Index>(thread >> group_shift), launch.shape);
  for (std::size_t axis = 0; axis < launch.shape.size(); ++axis)
    index[axis] = group.empty() ? index[axis] + launch.origin[axis] : index[axis] * group[axis] + own[axis];
  return fmt::format("launch index ({})", fmt::join(std::span(index).first(launch.shape.size()), ", "));
}

std::string WatchedLaunch::describe_element(const View& view, Bits address) {
  return fmt::format("element {} of {}", (address - view.buffer) / view.argument->size,
                     describe_argument(*view.argument));
}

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
