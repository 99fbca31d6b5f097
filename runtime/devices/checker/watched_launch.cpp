#include "runtime/devices/checker/watched_launch.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace kc::runtime::checker {
namespace {

constexpr Bits no_thread = Event<int>::no_thread;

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
  const auto own = interpreter::coordinates_of(static_cast<Index>(thread % (Bits{1} << group_shift)), group);
  auto index = interpreter::coordinates_of(static_cast<Index>(thread >> group_shift), launch.shape);
  for (std::size_t axis = 0; axis < launch.shape.size(); ++axis)
    index[axis] = group.empty() ? index[axis] + launch.origin[axis] : index[axis] * group[axis] + own[axis];
  return fmt::format("launch index ({})", fmt::join(std::span(index).first(launch.shape.size()), ", "));
}

std::string WatchedLaunch::describe_element(const View& view, Bits address) {
  const std::string& name = view.argument->name;
  return fmt::format("element {} of {}", (address - view.buffer) / view.argument->size,
                     name.empty() ? "the result" : fmt::format("'{}'", name));
}

}  // namespace kc::runtime::checker
