// Scans. The order of combining depends only on the size and the device, so floats get the same bits on each run.
#pragma once
#include <kernelc/detail/look_back.hpp>

namespace kc {
namespace detail {

template <class T, class Values, class Combine>
Array<T> scan(Index size, const Values& values, const Combine& combine, const Options& options);

/// For a CPU, where one lane runs through a tile. The first pass finds the total of each tile, and the second
/// scans each tile, starting from the scan of those totals.
template <class T, class Values, class Combine>
void scan_serially(const Array<T>& result, const Values& values, const Combine& combine, const Options& options) {
  constexpr Index tile_size = 2048;
  const Array<T> totals = empty<T>((result.size() - 1) / tile_size);
  const Array<T> quarters = empty<T>(4 * totals.size());
  const auto add = [&](const T& a, const T& b) { return static_cast<T>(combine(a, b)); };
  const auto add_up_quarter = [&](Index i) {
    constexpr Index length = tile_size / 4;
    T total = values(i * length);
    for (Index k = 1; k < length; ++k) total = add(total, values(i * length + k));
    quarters[i] = total;
  };
  parallel_for(quarters.size(), add_up_quarter, options);
  const auto add_up_tile = [&](Index i) {
    totals[i] = add(add(quarters[4 * i], quarters[4 * i + 1]), add(quarters[4 * i + 2], quarters[4 * i + 3]));
  };
  parallel_for(totals.size(), add_up_tile, options);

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

/// For a GPU, in one pass. A group scans its tile in shared memory, and its first warp finds the total before the tile.
template <class T, class Values, class Combine>
void scan_by_groups(const Array<T>& result, const Values& values, const Combine& combine, const Options& options) {
  using Posted = PostedTotals<T>;
  using Status = typename Posted::Status;
  constexpr int run = sizeof(T) <= 8 ? 15 : sizeof(T) <= 16 ? 7 : 1, threads = sizeof(T) <= 128 ? 256 : 128;
  constexpr Index tile_size = Index{run} * threads;
  const Index tiles = divide_up(result.size(), tile_size);
  const auto words = generate({tiles + 1, Posted::words_each}, [](Index, Index) { return std::uint64_t{0}; }, options);
  const Posted posted{words};
  const auto scan_tile = [&](Thread<1> t, Tile tile) {
    const Array<T> staged = t.shared<T>(tile_size), before = t.shared<T>(1);
    load_tile<run>(t, staged, values, tile.first, result.size());
    scan_in_group<run>(t, staged, tile.count, combine);
    const T own = staged[tile.count - 1];
    if (t.position() == 0) posted.post(tile.number, own, tile.number > 0 ? Status::Own : Status::Prefix);
    if (tile.number > 0 && t.warp().index() == 0) {
      const T total = posted.total_before(t.warp(), tile.number, combine);
      if (t.position() == 0) {
        posted.post(tile.number, static_cast<T>(combine(total, own)), Status::Prefix);
        before[0] = total;
      }
    }
    t.sync();
    if (tile.number == 0) return share_out(t, tile.count, [&](Index i) { result[i] = staged[i]; });
    const T start = before[0];
    share_out<run>(t, tile.count,
                   [&](Index i) { unchecked_at(result, tile.first + i) = static_cast<T>(combine(start, staged[i])); });
  };
  for_each_tile_in_order<tile_size>(result.size(), threads, words[tiles], scan_tile, options);
}

/// The inclusive scan of `values(0)` to `values(size - 1)`.
template <class T, class Values, class Combine>
Array<T> scan(Index size, const Values& values, const Combine& combine, const Options& options) {
  const Array<T> result = empty<T>(size);
  if (size == 0) return result;
  if constexpr (sizeof(T) <= 256) {  // Larger elements do not fit in a warp's registers.
    if (is_gpu(options) && !is_differentiating()) return scan_by_groups(result, values, combine, options), result;
  }
  scan_serially(result, values, combine, options);
  return result;
}

}  // namespace detail

/// A new array whose element i combines `values[0]` to `values[i]`, in order. `combine` is associative.
template <class T, class Combine>
KC_HOST_ONLY Array<T> inclusive_scan(const Array<const T>& values, Combine combine, const Options& options = {}) {
  return detail::scan<T>(values.size(), [&](Index i) { return detail::unchecked_at(values, i); }, combine, options);
}

/// The same, but element i combines `identity` and the values before `values[i]`.
template <class T, class Combine>
KC_HOST_ONLY Array<T> exclusive_scan(const Array<const T>& values, std::type_identity_t<T> identity, Combine combine,
                                     const Options& options = {}) {
  const auto shifted = [&](Index i) { return i == 0 ? identity : detail::unchecked_at(values, i - 1); };
  return detail::scan<T>(values.size(), shifted, combine, options);
}

}  // namespace kc
