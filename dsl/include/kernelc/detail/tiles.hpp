// What the scans, the sorts and copy_if share: an array cut into tiles, with a group of threads for each.
#pragma once
#include <kernelc/detail/tape.hpp>
#include <kernelc/groups.hpp>

namespace kc::detail {

inline bool is_gpu(const Options& options) {
  return (options.stream ? options.stream->device() : options.device).kind() == DeviceKind::Gpu;
}

/// For an index that is in bounds for reasons that no guard can see, such as one that follows from a ticket.
template <class T>
T& unchecked_at(const Array<T>& array, Index i) {
  const Index at = array.layout().template unchecked_offset_of<T>(i);
  return array.layout().handle.template element<T>(at, at, at + Index{sizeof(T)});
}

/// The elements [first, first + count) of an array.
struct Tile {
  Index number, first, count;
};

/// Calls `f(t, tile)` for each thread of each tile. A group of one thread is plain scalar code on the cpu device.
template <class F>
void for_each_tile(Index size, Index tile_size, Index threads, const F& f, const Options& options) {
  const auto visit = [&](Thread<1> t) {
    const Index first = t.group(0) * tile_size;
    f(t, Tile{t.group(0), first, std::min(tile_size, size - first)});
  };
  parallel_groups(divide_up(size, tile_size), threads, visit, options);
}

/// Calls `f(i)` for this thread's share of [0, count). Neighbouring threads get neighbouring elements.
template <class F>
void share_out(const Thread<1>& t, Index count, const F& f) {
  for (Index i = t.position(); i < count; i += t.size()) f(i);
}

/// The same for at most `Run` elements for each thread, which lets the loop be unrolled.
template <int Run, class F>
void share_out(const Thread<1>& t, Index count, const F& f) {
  for (int k = 0; k < Run; ++k)
    if (const int i = static_cast<int>(k * t.size() + t.position()); i < static_cast<int>(count)) f(i);
}

/// Fills the shared `staged`, of `Run` elements for each thread, with `values` from `first` on. Past `size` it repeats
/// the last, since a GPU overlaps only loads that have no branch between them.
template <int Run, class T, class Values>
void load_tile(const Thread<1>& t, const Array<T>& staged, const Values& values, Index first, Index size) {
  for (int k = 0; k < Run; ++k) {
    const Index i = k * t.size() + t.position();
    staged[i] = values(std::min(first + i, size - 1));
  }
}

/// Scans the first `count` of the shared `values` in place, between two barriers. The group has whole warps. Each
/// thread has a run of `Run` values, which is odd so that the threads meet different banks of a GPU's shared memory.
template <int Run, class T, class Combine>
void scan_in_group(const Thread<1>& t, const Array<T>& values, Index count, const Combine& combine) {
  const Warp warp = t.warp();
  const Array<T> of_warps = t.shared<T>(t.size() / warp_threads);
  const Index first = t.position() * Run;
  const int own = static_cast<int>(count - first);  // How many values there are from `first` on.
  const auto join = [&](const T& a, const T& b) { return own > 0 ? static_cast<T>(combine(a, b)) : b; };
  t.sync();
  T total = own > 0 ? values[first] : values[0];
  for (int k = 1; k < Run; ++k)
    if (k < own) values[first + k] = total = join(total, values[first + k]);
  total = warp.inclusive_scan(total, join);
  if (warp.lane() == warp_threads - 1) of_warps[warp.index()] = total;
  T before = warp.shuffle(total, std::max<Index>(warp.lane() - 1, 0));
  t.sync();
  for (Index other = warp.index() - 1; other >= 0; --other)
    before = warp.lane() == 0 && other == warp.index() - 1 ? of_warps[other] : join(of_warps[other], before);
  for (int k = 0, following = first > 0 ? own : 0; k < Run; ++k)
    if (k < following) values[first + k] = join(before, values[first + k]);
  t.sync();
}

/// Calls `f(0)` to `f(Count - 1)` with no loop, so that the local arrays that `f` indexes can stay in registers.
template <int Count, class F>
void unroll(const F& f) {
  [&]<int... I>(std::integer_sequence<int, I...>) { (f(I), ...); }(std::make_integer_sequence<int, Count>());
}

}  // namespace kc::detail
