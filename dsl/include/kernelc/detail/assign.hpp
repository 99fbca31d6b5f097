// What stands behind fill, assign and copy: launches on the host, and in a kernel a copy between views that overlap.
#pragma once
#include <kernelc/detail/layout.hpp>

#include <memory>

namespace kc::detail {

/// A view, for the runtime. Strides count elements.
struct Elements {
  Storage* storage;
  Index offset, element_size;
  int rank;
  const Index *extents, *strides;
};

template <class T, int Rank>
Elements elements_of(const Layout<Rank>& layout) {
  return {layout.handle.storage(), layout.handle.offset(), sizeof(T), Rank, layout.extents, layout.strides};
}

KC_API void fill_elements(const Elements& target, const void* value);

/// The views have the same shape, and do not overlap.
KC_API void copy_elements(const Elements& target, const Elements& source);

template <class T, int Rank>
bool may_overlap(const Layout<Rank>& a, const Layout<Rank>& b) {
  constexpr Index bytes = sizeof(T);
  const Index distance = a.handle.distance_from(b.handle);
  return distance < (b.highest() + 1 - a.lowest()) * bytes && distance > (b.lowest() - a.highest() - 1) * bytes;
}

/// The offset of the element that is `position`th in row-major order.
template <int Rank>
Index offset_at(const Layout<Rank>& layout, Index position) {
  Index offset = 0;
  for (int axis = Rank - 1; axis >= 0; --axis) {
    offset += position % layout.extents[axis] * layout.strides[axis];
    position /= layout.extents[axis];
  }
  return offset;
}

/// The inverse of offset_at, or -1. Holds because in every view each stride exceeds the reach of all shorter ones.
template <int Rank>
Index position_at(const Layout<Rank>& layout, Index offset) {
  Index rest = offset - layout.lowest(), position = 0, previous = INT64_MAX;
  for (int round = 0; round < Rank && rest >= 0; ++round) {
    Index longest = 0, extent = 1, weight = 0, size = 1;
    bool reversed = false;
    for (int axis = Rank - 1; axis >= 0; size *= layout.extents[axis--]) {
      const Index stride = layout.strides[axis], length = stride < 0 ? -stride : stride;
      if (layout.extents[axis] == 1 || length <= longest || length >= previous) continue;
      longest = length, extent = layout.extents[axis], weight = size, reversed = stride < 0;
    }
    if (longest == 0) break;
    const Index steps = rest / longest;
    if (steps >= extent) return -1;
    rest -= steps * longest;
    position += (reversed ? extent - 1 - steps : steps) * weight;
    previous = longest;
  }
  return rest == 0 ? position : -1;
}

/// Copies between overlapping views in place, since a kernel cannot allocate a temporary.
///
/// Each copy must come before the one that overwrites its source. That orders the copies into chains and cycles: a
/// chain is run from its head, and a cycle from its least position, with one element held aside. The layouts are
/// passed by value, since indexing a layout by a variable keeps that layout in memory.
template <class T, int Rank>
void assign_overlapping(const Layout<Rank> target, const Layout<Rank> source) {
  const Index shift = source.handle.distance_from(target.handle) / Index{sizeof(T)};
  const auto at = [](const Layout<Rank>& layout, Index position) -> T& {
    return layout.template element<T>(offset_at(layout, position) * Index{sizeof(T)}, 0);
  };
  const auto after = [&](Index position) { return position_at(target, offset_at(source, position) + shift); };
  const auto before = [&](Index position) { return position_at(source, offset_at(target, position) - shift); };
  for (Index head = 0; head < target.size(); ++head) {
    Index earlier = before(head);
    const bool starts_chain = earlier < 0;
    for (Index later = after(head); earlier > head && later > head; later = after(later)) earlier = before(earlier);
    if (!starts_chain && earlier != head) continue;
    const T held = at(target, head);
    for (Index position = head, following = 0; position >= 0; position = following == head ? -1 : following) {
      following = after(position);
      std::construct_at(&at(target, position), following == head ? held : T(at(source, position)));
    }
  }
}

}  // namespace kc::detail
