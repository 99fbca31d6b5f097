// The radix sort of a CPU. One pass deals the keys into buckets that fit in the cache, and then a thread sorts each
// bucket by itself.
#pragma once
#include <kernelc/detail/sort_key.hpp>
#include <kernelc/detail/sort_records.hpp>

namespace kc::detail {

/// The keys agree in all bits below `low`, and from `high` on.
struct VaryingBits {
  int low, high;
};

template <class K, class V>
VaryingBits varying_bits(const Records<K, V>& records, const Options& options) {
  const auto differences = [&](Index i) -> SortKey<K> { return sort_key(records.keys[i]) ^ sort_key(records.keys[0]); };
  const SortKey<K> varying = kc::reduce(records.size(), SortKey<K>{0}, std::bit_or<>(), differences, options);
  return {varying == 0 ? 0 : std::countr_zero(varying), static_cast<int>(std::bit_width(varying))};
}

/// Given how many keys of each digit each tile has, the place just after the one where the last of them goes.
template <class Count>
Array<Count, 2> ends_of(const Array<Count, 2>& counts, const Options& options) {
  return kc::inclusive_scan(counts.reshape(counts.size()), std::plus<>(), options)
      .reshape(counts.extent(0), counts.extent(1));
}

/// Orders the records by `bucket_of(key)`, which is below `Buckets`. Returns where each bucket ends.
template <Index Buckets, class K, class V, class BucketOf>
Array<const Index> deal_into_buckets(const Records<K, V>& to, const Records<K, V>& from, const BucketOf& bucket_of,
                                     const Options& options) {
  constexpr Index tile_size = 65536;
  const Array<Index, 2> counts = empty<Index>(Buckets, divide_up(from.size(), tile_size));
  const Array<std::uint8_t> chosen = empty<std::uint8_t>(from.size());
  parallel_for(from.size(), [&](Index i) { chosen[i] = bucket_of(from.keys[i]); }, options);
  const auto count = [&](Thread<1> t, Tile tile) {
    const Array<int> seen = t.shared<int>(Buckets);
    seen.fill(0);
    for (Index i = tile.first; i < tile.first + tile.count; ++i) ++seen[chosen[i]];
    for (Index bucket = 0; bucket < Buckets; ++bucket) counts[bucket][tile.number] = seen[bucket];
  };
  for_each_tile(from.size(), tile_size, 1, count, options);

  const Array<const Index, 2> ends = ends_of(counts, options);
  const auto deal = [&](Thread<1> t, Tile tile) {
    const Array<Index> next = t.shared<Index>(Buckets);
    for (Index bucket = 0; bucket < Buckets; ++bucket) {
      const Index length = counts[bucket][tile.number], first = next[bucket] = ends[bucket][tile.number] - length;
      // This brings the places into the cache. A CPU prefetches one run of stores, but not hundreds at once.
      for (Index i = 0; i < length; ++i) to.take(first + i, from, tile.first + i);
    }
    for (Index i = tile.first; i < tile.first + tile.count; ++i) to.take(next[chosen[i]]++, from, i);
  };
  for_each_tile(from.size(), tile_size, 1, deal, options);
  return ends.transpose()[ends.extent(1) - 1];
}

/// In a kernel: sorts the few records of `from` into `to`, by `bits` bits from bit `low` of each key's distance from
/// `least`. It overwrites `from`. Each pass also counts the digits of the next.
template <class K, class V>
void sort_bucket(const Thread<1>& t, const Records<K, V>& to, const Records<K, V>& from, SortKey<K> least, int low,
                 int bits) {
  constexpr int widest = 11;
  const Array<int> next = t.shared<int>(1 << widest), seen = t.shared<int>(1 << widest);
  constexpr Index batch = 512;
  const Array<unsigned> found = t.shared<unsigned>(batch);
  const int most = std::clamp(static_cast<int>(std::bit_width(static_cast<std::uint64_t>(to.size()))), 4, widest);
  const int passes = (bits + most - 1) / most, width = passes == 0 ? 0 : (bits + passes - 1) / passes;
  const unsigned mask = ((1U << width) - 1) % (1U << widest);
  // Calls `f(i, digits)` for each key. The digits of many keys are found first, by a loop that can have lanes.
  const auto for_each_key = [&](const Records<K, V>& source, int pass, const auto& f) {
    for (Index first = 0; first < to.size(); first += batch) {
      const Index count = std::min(batch, to.size() - first);
      for (Index i = 0; i < count; ++i)
        found[i] = static_cast<SortKey<K>>(sort_key(source.keys[first + i]) - least) >> (low + pass * width);
      for (Index i = 0; i < count; ++i) f(first + i, found[i]);
    }
  };
  const auto deal = [&](const Records<K, V>& target, const Records<K, V>& source, int pass) {
    int total = 0;
    for (unsigned digit = 0; digit <= mask; ++digit)
      next[digit] = std::exchange(total, total + std::exchange(seen[digit], 0));
    for_each_key(source, pass, [&](Index i, unsigned digits) {
      if (pass + 1 < passes) ++seen[digits >> width & mask];
      target.take(next[digits & mask]++, source, i);
    });
  };
  for (unsigned digit = 0; digit <= mask; ++digit) seen[digit] = 0;
  for (Index i = 0; i < to.size(); ++i) to.take(i, from, i);  // This brings `to` into the cache, and lets either start.
  for_each_key(from, 0, [&](Index, unsigned digits) { ++seen[digits & mask]; });
  for (int pass = 0; pass < passes; ++pass) (passes - pass) % 2 == 1 ? deal(to, from, pass) : deal(from, to, pass);
}

/// The keys' top varying bits select one of many bins. A sample of the keys says how to join neighbouring bins into
/// buckets of about equal size.
template <class K, class V>
void sort_by_buckets(const Records<K, V>& records, const Options& options) {
  using Key = SortKey<K>;
  constexpr Index most_buckets = 256, smallest_bucket = 2048, largest_bucket = 1 << 20;
  const Index size = records.size(), buckets = std::clamp<Index>(size / smallest_bucket, 3, most_buckets);
  const VaryingBits varying = varying_bits(records, options);
  if (varying.high == 0) return;
  const int bin_bits =
      std::min<int>(varying.high - varying.low, std::bit_width(static_cast<std::uint64_t>(buckets)) + 5);
  const int shift = varying.high - bin_bits;
  const Index bins = Index{1} << bin_bits, samples = std::min(size, 32 * buckets);
  const auto bin_of = [=](K key) { return static_cast<int>(sort_key(key) >> shift & static_cast<Key>(bins - 1)); };

  const Array<int> bucket_of_bin(bins);
  const auto join_bins = [&](Thread<1>) {
    for (Index i = 0; i < samples; ++i) ++bucket_of_bin[bin_of(records.keys[i * (size / samples)])];
    for (Index bin = 0, before = 0; bin < bins; ++bin) {
      const Index count = bucket_of_bin[bin];
      bucket_of_bin[bin] = static_cast<int>((2 * before + count) * (buckets - 1) / (2 * samples));
      before += count;
    }
  };
  parallel_groups(1, 1, join_bins, options);
  const Records<K, V> dealt = records.spare();
  const Array<const Index> ends =
      deal_into_buckets<most_buckets>(dealt, records, [&](K key) { return bucket_of_bin[bin_of(key)]; }, options);

  // A bucket that would keep one thread busy for long is only copied back, and is then sorted like a whole array.
  const Index limit = std::clamp(size / 16, 8 * smallest_bucket, largest_bucket);
  const auto sort_each = [&](Thread<1> t) {
    const Index bucket = t.group(0), first = bucket == 0 ? 0 : ends[bucket - 1], end = ends[bucket];
    if (first == end) return;
    const auto [from, to] = std::equal_range(bucket_of_bin.begin(), bucket_of_bin.end(), bucket);
    const auto least = static_cast<Key>(static_cast<Key>(from - bucket_of_bin.begin()) << shift);
    const int bits = shift - varying.low + static_cast<int>(std::bit_width(static_cast<unsigned>(to - from - 1)));
    sort_bucket(t, records.slice(first, end), dealt.slice(first, end), least, varying.low,
                end - first > limit ? 0 : bits);
  };
  parallel_groups(buckets, 1, sort_each, options);
  for (Index bucket = 0, first = 0; bucket < buckets; first = ends[bucket++])
    if (ends[bucket] - first > limit) sort_by_buckets(records.slice(first, ends[bucket]), options);
}

}  // namespace kc::detail
