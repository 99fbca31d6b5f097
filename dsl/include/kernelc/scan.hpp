// Scans, in two passes: the first finds the total of each tile, and the second scans each tile, starting from the scan
// of those totals. The order depends only on the size and the device, so floats get the same bits on each run.
#pragma once
#include <kernelc/detail/tiles.hpp>

namespace kc {
namespace detail {

template <class T, class Values, class Combine>
Array<T> scan(Index size, const Values& values, const Combine& combine, const Options& options);

/// For a CPU, where one thread streams through a tile.
template <class T, class Values, class Combine>
void scan_serially(const Array<T>& result, const Values& values, const Combine& combine, const Options& options) {
  constexpr Index tile_size = 2048;
  const Array<T> totals = empty<T>((result.size() - 1) / tile_size);
  const auto add_up = [&](Thread<1>, Tile tile) {
    // The quarters of a tile are added up side by side, since each addition waits for the one before it.
    constexpr Index quarter = tile_size / 4;
    const auto add = [&](const T& a, const T& b) { return static_cast<T>(combine(a, b)); };
    const auto at = [&](Index part, Index i) -> T { return values(tile.first + part * quarter + i); };
    T a = at(0, 0), b = at(1, 0), c = at(2, 0), d = at(3, 0);
    for (Index i = 1; i < quarter; ++i)
      a = add(a, at(0, i)), b = add(b, at(1, i)), c = add(c, at(2, i)), d = add(d, at(3, i));
    totals[tile.number] = add(add(a, b), add(c, d));
  };
  for_each_tile(totals.size() * tile_size, tile_size, 1, add_up, options);

  const Array<const T> before = scan<T, Array<const T>>(totals.size(), totals, combine, options);
  // Tiles of one length can run side by side in a vector's lanes, so the last has a launch of its own.
  const auto scan_tiles = [&](Index first_tile, Index tiles, Index length) {
    const auto scan_tile = [&](Index i) {
      const Index number = first_tile + i, first = number * tile_size;
      T total = values(first);
      if (number > 0) total = static_cast<T>(combine(before[number - 1], total));
      result[first] = total;
      for (Index k = 1; k < length; ++k) result[first + k] = total = static_cast<T>(combine(total, values(first + k)));
    };
    parallel_for(tiles, scan_tile, options);
  };
  scan_tiles(0, totals.size(), tile_size);
  scan_tiles(totals.size(), 1, result.size() - totals.size() * tile_size);
}

/// For a GPU, where a group reads its tile into shared memory and scans it there.
template <class T, class Values, class Combine>
void scan_by_groups(const Array<T>& result, const Values& values, const Combine& combine, const Options& options) {
  constexpr Index run = sizeof(T) <= 16 ? 7 : 1, threads = sizeof(T) <= 128 ? 256 : 32, tile_size = run * threads;
  const auto scanned = [&](const Thread<1>& t, Tile tile) {
    const Array<T> staged = t.shared<T>(tile_size);
    share_out(t, tile.count, [&](Index i) { staged[i] = values(tile.first + i); });
    scan_in_group<run>(t, staged, tile.count, combine);
    return staged;
  };
  const Array<T> totals = empty<T>((result.size() - 1) / tile_size);
  const auto add_up = [&](Thread<1> t, Tile tile) {
    const Array<T> staged = scanned(t, tile);
    if (t.position() == 0) totals[tile.number] = staged[tile_size - 1];
  };
  for_each_tile(totals.size() * tile_size, tile_size, threads, add_up, options);

  const Array<const T> before = scan<T, Array<const T>>(totals.size(), totals, combine, options);
  const auto scan_tile = [&](Thread<1> t, Tile tile) {
    const Array<T> staged = scanned(t, tile);
    share_out(t, tile.count, [&](Index i) {
      result[tile.first + i] =
          tile.number > 0 ? static_cast<T>(combine(before[tile.number - 1], staged[i])) : staged[i];
    });
  };
  for_each_tile(result.size(), tile_size, threads, scan_tile, options);
}

/// The inclusive scan of `values(0)` to `values(size - 1)`.
template <class T, class Values, class Combine>
Array<T> scan(Index size, const Values& values, const Combine& combine, const Options& options) {
  const Array<T> result = empty<T>(size);
  if (size == 0) return result;
  if constexpr (sizeof(T) <= 1024) {  // Larger elements do not fit in shared memory.
    if (is_gpu(options)) return scan_by_groups(result, values, combine, options), result;
  }
  scan_serially(result, values, combine, options);
  return result;
}

}  // namespace detail

/// A new array whose element i combines `values[0]` to `values[i]`, in order. `combine` is associative.
template <class T, class Combine>
KC_HOST_ONLY Array<T> inclusive_scan(const Array<const T>& values, Combine combine, const Options& options = {}) {
  return detail::scan<T>(values.size(), values, combine, options);
}

/// The same, but element i combines `identity` and the values before `values[i]`.
template <class T, class Combine>
KC_HOST_ONLY Array<T> exclusive_scan(const Array<const T>& values, std::type_identity_t<T> identity, Combine combine,
                                     const Options& options = {}) {
  const auto shifted = [&](Index i) { return i == 0 ? identity : values[i - 1]; };
  return detail::scan<T>(values.size(), shifted, combine, options);
}

}  // namespace kc
