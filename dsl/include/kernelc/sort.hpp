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

/// Merges each two neighbouring sorted runs of `width`. Each launch index writes one piece of a merged run, and finds
/// by bisection how many of the elements before that piece come from the left.
template <class K, class V, class Less>
void merge_runs(const Records<K, V>& to, const Records<K, V>& from, Index width, const Less& less,
                const Options& options) {
  const Index size = from.size(),
              longest_piece =
                  is_gpu(options) ? 8 : std::clamp<Index>(std::bit_floor<std::uint64_t>(size / 64), 256, 65536);
  const Index piece = std::min(2 * width, longest_piece);
  const auto merge_piece = [&](Index number) {
    const Index first = number * piece, begin = first & -(2 * width);
    const Index middle = std::min(begin + width, size), end = std::min(middle + width, size);
    if (end - begin == 2 * width && piece == 2 * width && merge_from_both_ends(to, from, begin, width, less)) return;
    const auto right_of = [&](Index left) { return middle + (first - left); };
    Index left = std::max(begin, first - (end - middle));
    for (Index limit = std::min(first, middle); left < limit;) {
      const Index probe = (left + limit) >> 1;
      less(from.keys[right_of(probe) - 1], from.keys[probe]) ? limit = probe : left = probe + 1;
    }
    for (Index i = 0, right = right_of(left); i < piece && first + i < end; ++i) {
      // A run that is used up is still compared, by its last element, so that there is no branch.
      const bool is_less = less(from.keys[std::min(right, end - 1)], from.keys[std::min(left, middle - 1)]);
      const bool takes_right = left == middle || (right < end && is_less);
      to.take(first + i, from, takes_right ? right : left);
      right += takes_right;
      left += !takes_right;
    }
  };
  parallel_for(divide_up(size, piece), merge_piece, options);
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
