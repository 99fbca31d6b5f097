// What the scans, the sorts and copy_if share: an array cut into tiles, with a group of threads for each.
#pragma once
#include <kernelc/groups.hpp>

namespace kc::detail {

inline bool is_gpu(const Options& options) {
  return (options.stream ? options.stream->device() : options.device).kind() == DeviceKind::Gpu;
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

/// Scans the first `count` of the shared `values` in place, between two barriers. Each thread has a run of `Run` of
/// them, which is odd so that the threads meet different banks of a GPU's shared memory.
template <Index Run, class T, class Combine>
void scan_in_group(const Thread<1>& t, const Array<T>& values, Index count, const Combine& combine) {
  const Index first = t.position() * Run, last = std::min(first + Run, count) - 1;
  const auto joined = [&](Index a, Index b) { return static_cast<T>(combine(values[a], values[b])); };
  t.sync();
  for (Index i = first + 1; i <= last; ++i) values[i] = joined(i - 1, i);
  for (Index distance = Run; distance < Run * t.size(); distance *= 2) {  // Scans the ends of the runs.
    const bool grows = first >= distance && first <= last;
    t.sync();
    const T total = grows ? joined(first - distance + Run - 1, last) : values[last];
    t.sync();
    if (grows) values[last] = total;
  }
  t.sync();
  for (Index i = first; i < last && first > 0; ++i) values[i] = joined(first - 1, i);
  t.sync();
}

}  // namespace kc::detail
