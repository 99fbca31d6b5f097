// Stable sorts: by radix for numbers, and by merging for a comparator. Each pass moves all the elements between the
// caller's arrays and spare ones of the same size.
#pragma once
#include <kernelc/detail/sort_on_gpu.hpp>
#include <kernelc/detail/sort_on_host.hpp>

namespace kc {
namespace detail {

template <class K, class V>
void radix_sort(const Records<K, V>& records, const Options& options) {
  if (records.size() < 2) return;
  if (is_gpu(options)) return sort_by_digits(records, records.size() >= 1 << 30, options);
  sort_by_buckets(records, options);
}

/// In a kernel: merges two whole runs of `width` from both ends at once. Neither end can use up a run before the last
/// step, and neither waits for the other's comparisons. Returns whether the ends met, as they do if `less` is an order.
template <class K, class V, class Less>
bool merge_from_both_ends(const Records<K, V>& to, const Records<K, V>& from, Index begin, Index width,
                          const Less& less) {
  Index left = begin, right = begin + width, last_left = right - 1, last_right = last_left + width;
  for (Index i = 0; i < width; ++i) {
    const bool starts_right = less(from.keys[right], from.keys[left]);
    to.take(begin + i, from, starts_right ? right : left);
    right += starts_right;
    left += !starts_right;
    const bool ends_left = less(from.keys[last_right], from.keys[last_left]);
    to.take(begin + 2 * width - 1 - i, from, ends_left ? last_left : last_right);
    last_left -= ends_left;
    last_right -= !ends_left;
  }
  return left == last_left + 1;
}

/// Two neighbouring sorted runs.
struct RunPair {
  /// The pair that holds element `i` of `size`.
  RunPair(Index i, Index width, Index size)
      : begin(i & -(2 * width)), middle(std::min(begin + width, size)), end(std::min(middle + width, size)) {}

  /// Where the right run stands once the merge has written up to `place`, and has taken up to `left` from the left run.
  Index right_of(Index place, Index left) const { return middle + (place - left); }

  Index begin, middle, end;
};

/// In a kernel: finds by bisection where the left run stands once the merge has written up to `place`.
template <class K, class Less>
Index left_at(const Array<K>& keys, const RunPair& runs, Index place, const Less& less) {
  Index left = std::max(runs.begin, place - (runs.end - runs.middle));
  for (Index limit = std::min(place, runs.middle); left < limit;) {
    const Index probe = (left + limit) >> 1;
    less(keys[runs.right_of(place, probe) - 1], keys[probe]) ? limit = probe : left = probe + 1;
  }
  return left;
}

/// In a kernel: writes up to `count` merged elements from `first` on. Returns where the left run then stands.
template <class K, class V, class Less>
Index merge_part(const Records<K, V>& to, const Records<K, V>& from, const RunPair& runs, Index first, Index count,
                 Index left, const Less& less) {
  for (Index i = 0, right = runs.right_of(first, left); i < count && first + i < runs.end; ++i) {
    // A run that is used up is still compared, by its last element, so that there is no branch.
    const bool is_less = less(from.keys[std::min(right, runs.end - 1)], from.keys[std::min(left, runs.middle - 1)]);
    const bool takes_right = left == runs.middle || (right < runs.end && is_less);
    to.take(first + i, from, takes_right ? right : left);
    right += takes_right;
    left += !takes_right;
  }
  return left;
}

/// Merges each two neighbouring sorted runs of `width`. Long ones are shared out in pieces. If `less` is not an order,
/// as `<` is not with NaNs, the pieces may not fit together, and the pair is then merged again as a whole.
template <class K, class V, class Less>
void merge_runs(const Records<K, V>& to, const Records<K, V>& from, Index width, const Less& less,
                const Options& options) {
  const Index size = from.size(), pairs = divide_up(size, 2 * width);
  const Index piece = is_gpu(options) ? 8 : std::clamp<Index>(std::bit_floor<std::uint64_t>(size / 64), 256, 65536);
  const auto merge_whole = [&](Index pair) {
    const RunPair runs(pair * 2 * width, width, size);
    if (runs.end - runs.begin < 2 * width || !merge_from_both_ends(to, from, runs.begin, width, less))
      merge_part(to, from, runs, runs.begin, 2 * width, runs.begin, less);
  };
  if (2 * width <= piece) return parallel_for(pairs, merge_whole, options);

  const auto split = [&](Index i) { return left_at(from.keys, RunPair(i * piece, width, size), i * piece, less); };
  const Array<const Index> lefts = generate(divide_up(size, piece), split, options);
  const Array<int> misfits = generate(pairs, [](Index) { return 0; }, options);
  const auto merge_piece = [&](Index i) {
    const RunPair runs(i * piece, width, size);
    const Index left = merge_part(to, from, runs, i * piece, piece, lefts[i], less);
    if ((i + 1) * piece < runs.end && left != lefts[i + 1]) atomic_add(misfits[runs.begin / (2 * width)], 1);
  };
  parallel_for(lefts.size(), merge_piece, options);
  const auto repair = [&](Index pair) {
    const RunPair runs(pair * 2 * width, width, size);
    if (misfits[pair] != 0) merge_part(to, from, runs, runs.begin, 2 * width, runs.begin, less);
  };
  parallel_for(pairs, repair, options);
}

template <class K, class V, class Less>
void merge_sort(const Records<K, V>& records, const Less& less, const Options& options) {
  if (records.size() < 2) return;
  const auto pass = [&](const Records<K, V>& to, const Records<K, V>& from, int step) {
    merge_runs(to, from, Index{1} << step, less, options);
  };
  run_passes(records, std::bit_width(static_cast<std::uint64_t>(records.size() - 1)), pass, options);
}

template <class K, class V>
void sort_ascending(const Records<K, V>& records, const Options& options) {
  if constexpr (Number<K>) {
    if (!is_differentiating()) return radix_sort(records, options);
  }
  if constexpr (Floating<K>) {
    using Value = std::conditional_t<is_short_float<K>, float, K>;
    merge_sort(records, [](Value a, Value b) { return a < b || (__builtin_isnan(b) && !__builtin_isnan(a)); }, options);
  } else {
    merge_sort(records, std::less<>(), options);
  }
}

template <class K, class V>
Records<K, V> paired(const Array<K>& keys, const Array<V>& values) {
  if (keys.size() != values.size())
    throw ShapeError("sort: the keys have shape (" + std::to_string(keys.size()) + ") and the values (" +
                     std::to_string(values.size()) + ")");
  return {keys, values};
}

template <class Less, class K>
concept Comparator = !requires { Less::rank; } && std::is_invocable_v<const Less&, const K&, const K&>;

}  // namespace detail

/// Sorts in place, by `<`. Equal elements keep their order. -0 equals +0, and NaNs come last.
template <class K>
KC_HOST_ONLY void sort(const Array<K>& keys, const Options& options = {}) {
  detail::sort_ascending(detail::Records<K, void>{keys}, options);
}

/// The same, and each value moves with its key. The two share no element.
template <class K, class V>
KC_HOST_ONLY void sort(const Array<K>& keys, const Array<V>& values, const Options& options = {}) {
  detail::sort_ascending(detail::paired(keys, values), options);
}

// The same two by `less`, a strict weak order.

template <class K, detail::Comparator<K> Less>
KC_HOST_ONLY void sort(const Array<K>& keys, Less less, const Options& options = {}) {
  detail::merge_sort(detail::Records<K, void>{keys}, less, options);
}

template <class K, class V, detail::Comparator<K> Less>
KC_HOST_ONLY void sort(const Array<K>& keys, const Array<V>& values, Less less, const Options& options = {}) {
  detail::merge_sort(detail::paired(keys, values), less, options);
}

}  // namespace kc
