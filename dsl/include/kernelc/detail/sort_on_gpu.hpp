// The radix sort of a GPU, after Adinets and Merrill's Onesweep. One launch counts every digit of every key. Then each
// digit takes one pass, in which a tile learns where its keys go from the tiles before it.
#pragma once
#include <kernelc/detail/look_back.hpp>
#include <kernelc/detail/sort_key.hpp>
#include <kernelc/detail/sort_records.hpp>

namespace kc::detail {

/// A digit is a byte of a key, and a group has a thread for each of its values.
inline constexpr int radix = 256;

template <class K>
int digit_of(K key, int pass) {
  return static_cast<int>(sort_key(key) >> (8 * pass) & (radix - 1));
}

/// The sum of the `value`s of the group's earlier threads.
template <class T>
T sum_before(const Thread<1>& t, T value) {
  const Warp warp = t.warp();
  const Array<T> of_warps = t.shared<T>(radix / warp_threads);
  T sum = warp.inclusive_scan(value, std::plus<>());
  if (warp.lane() == warp_threads - 1) of_warps[warp.index()] = sum;
  t.sync();
  for (int other = 0; other < radix / warp_threads - 1; ++other) sum += other < warp.index() ? of_warps[other] : 0;
  return sum - value;
}

/// The lanes that are `active` and have the same digit as this one.
inline std::uint32_t lanes_alike(const Warp& warp, int digit, bool active) {
  std::uint32_t alike = warp.ballot(active);
  for (int bit = 1; bit < radix; bit *= 2) {
    const bool has_bit = (digit & bit) != 0;
    alike &= warp.ballot(has_bit) ^ (has_bit ? 0 : ~0U);
  }
  return alike;
}

/// For each tile and digit, a count above two bits of status. The status grows by 1 when the tile posts its own count,
/// and by 1 more with its prefix, and it wraps. So nothing is cleared between passes.
struct PostedCounts {
  Const<bool> is_wide;  ///< Whether a count may need more than 30 bits. It says which array is used.
  Array<std::uint32_t, 2> narrow;
  Array<std::uint64_t, 2> wide;

  void post(Index tile, Index digit, Index count, int status) const {
    const auto word = static_cast<std::uint64_t>(count * 4 + status % 4);
    if (is_wide) return atomic_store(wide(tile, digit), word);
    atomic_store(narrow(tile, digit), static_cast<std::uint32_t>(word));
  }

  /// Where the tile's first key with that digit goes. `starts` has the answers for tile 0, and so the prefixes include
  /// them.
  Index place_of(Index tile, Index digit, int pass, Index count, const Array<const Index>& starts) const {
    const int own = (2 * pass + 1) % 4, prefix = (2 * pass + 2) % 4;
    if (tile > 0) post(tile, digit, count, own);
    Index place = tile == 0 ? starts[digit] : 0;
    for (Index other = tile - 1; other >= 0;) {
      const auto word =
          static_cast<Index>(is_wide ? atomic_load(wide(other, digit)) : atomic_load(narrow(other, digit)));
      const Index status = word & 3;
      if (status == own || status == prefix) place += word >> 2;
      other = status == prefix ? -1 : status == own ? other - 1 : other;
    }
    post(tile, digit, place + count, prefix);
    return place;
  }
};

/// Fills `starts(pass, digit)`, which is 0, with the number of keys that have a smaller digit in that pass.
template <class K>
void find_starts(const Array<Index, 2>& starts, const Array<const K>& keys, const Options& options) {
  constexpr int passes = sizeof(K);
  const auto count = [&](Thread<1> t, Tile tile) {
    const Array<int, 2> seen = t.shared<int>(passes, radix);
    for (int pass = 0; pass < passes; ++pass) seen(pass, t.position()) = 0;
    t.sync();
    share_out(t, tile.count, [&](Index i) {
      const K key = keys[tile.first + i];
      for (int pass = 0; pass < passes; ++pass) atomic_add(seen(pass, digit_of(key, pass)), 1);
    });
    t.sync();
    for (int pass = 0; pass < passes; ++pass) atomic_add(starts(pass, t.position()), seen(pass, t.position()));
  };
  for_each_tile(keys.size(), Index{128} * radix, radix, count, options);
  const auto add_up = [&](Thread<1> t) {
    Index& start = starts(t.group(0), t.position());
    start = sum_before(t, start);
  };
  parallel_groups(passes, radix, add_up, options);
}

/// Orders a tile by one digit in shared memory, so that neighbouring threads write side by side. Each warp has `Run`
/// rows of 32 keys.
template <int Run, class K, class V>
void deal_tile(const Thread<1>& t, Tile tile, const Records<K, V>& to, const Records<K, V>& from, int pass,
               const PostedCounts& posted, const Array<const Index>& starts) {
  constexpr int warps = radix / warp_threads, tile_size = Run * radix;
  using Place = std::uint16_t;
  const Warp warp = t.warp();
  const Index own = t.position();
  const Array<K> keys = t.shared<K>(tile_size);
  const Array<Place> ranks = t.shared<Place>(tile_size), order = t.shared<Place>(tile_size);
  const Array<Place, 2> counts = t.shared<Place>(warps, radix);
  const Array<Index> moves = t.shared<Index>(radix);  // From a place in the ordered tile to one in the array.
  load_tile<Run>(t, keys, from.keys, tile.first, from.size());
  for (int other = 0; other < warps; ++other) counts(other, own) = 0;
  t.sync();

  const Index first_own = warp.index() * Run * warp_threads + warp.lane();
  const int own_left = static_cast<int>(tile.count - first_own);
  // A key's rank is the number of keys before it in its warp's rows that have the same digit.
  for (int row = 0; row < Run; ++row) {
    const Index i = first_own + Index{row} * warp_threads;
    const int digit = digit_of(keys[i], pass);
    const std::uint32_t alike = lanes_alike(warp, digit, row * warp_threads < own_left);
    const int rank = counts(warp.index(), digit) + std::popcount(alike & ((1U << warp.lane()) - 1));
    ranks[i] = rank;
    warp.sync();
    if (alike >> warp.lane() == 1) counts(warp.index(), digit) = rank + 1;
    warp.sync();
  }
  t.sync();

  int count = 0;
  for (int other = 0; other < warps; ++other) count += counts(other, own);
  const int first = sum_before(t, count);
  for (int other = 0, next = first; other < warps; ++other) next += std::exchange(counts(other, own), next);
  moves[own] = posted.place_of(tile.number, own, pass, count, starts) - first;
  t.sync();
  for (int row = 0; row < Run; ++row)
    if (const Index i = first_own + Index{row} * warp_threads; row * warp_threads < own_left)
      order[counts(warp.index(), digit_of(keys[i], pass)) + ranks[i]] = i;
  t.sync();
  share_out<Run>(t, tile.count, [&](Index place) {
    const K key = keys[order[place]];
    const Index target = moves[digit_of(key, pass)] + place;
    if (target >= to.size()) return;  // Only if the keys have changed since they were counted.
    to.keys[target] = key;
    if constexpr (Records<K, V>::has_values)
      std::construct_at(&to.values[target], from.values[tile.first + order[place]]);
  });
}

template <class K, class V>
void sort_by_digits(const Records<K, V>& records, bool is_wide, Options options) {
  options.unchecked = true;                                          // No index is the caller's.
  constexpr int passes = sizeof(K), run = 80 / std::max(passes, 4);  // A tile's keys take at most 20 KiB.
  constexpr Index tile_size = Index{run} * radix;
  const Index tiles = divide_up(records.size(), tile_size);
  const PostedCounts posted{is_wide, empty<std::uint32_t>(is_wide ? 0 : tiles, radix),
                            empty<std::uint64_t>(is_wide ? tiles : 0, radix)};
  const Array<Index, 2> starts = empty<Index>(passes, radix);
  const Array<Index> tickets = empty<Index>(passes);
  const auto clear = [&](Index row, Index digit) {
    if (row < tiles) (posted.is_wide ? void(posted.wide(row, digit) = 0) : void(posted.narrow(row, digit) = 0));
    if (row < passes) starts(row, digit) = 0;
    if (row < passes && digit == 0) tickets[row] = 0;
  };
  parallel_for({std::max<Index>(tiles, passes), radix}, clear, options);
  find_starts<K>(starts, records.keys, options);
  const auto deal = [&](const Records<K, V>& to, const Records<K, V>& from, int pass) {
    const auto each = [&](Thread<1> t, Tile tile) { deal_tile<run>(t, tile, to, from, pass, posted, starts[pass]); };
    for_each_tile_in_order<tile_size>(records.size(), radix, tickets.slice(pass, pass + 1), each, options);
  };
  run_passes(records, passes, deal, options);
}

}  // namespace kc::detail
