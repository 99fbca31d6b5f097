// The parts of libstdc++'s sorts that recurse or allocate, with a small stack of their own instead.
#pragma once
#include <algorithm>
#include <cstddef>
#include <iterator>
#include <memory>

#ifdef __GLIBCXX__
namespace kc::detail::replacements {

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming, modernize-avoid-c-arrays): the library's
// names.

/// It partitions just as the library does, so that equal elements end in the same order as on the host. The longer part
/// waits, and so at most log2(n) do.
template <class Iterator, class Size, class Compare>
void __introsort_loop(Iterator first, Iterator last, Size depth, Compare compare) {
  struct Part {
    std::ptrdiff_t begin, end;
    Size depth;
  };
  Part waiting[48];
  int count = 0;
  for (Part part{0, last - first, depth};;) {
    if (part.end - part.begin > int(std::_S_threshold) && part.depth > 0) {
      const std::ptrdiff_t cut =
          std::__unguarded_partition_pivot(first + part.begin, first + part.end, compare) - first;
      const bool left_is_shorter = cut - part.begin < part.end - cut;
      waiting[count++] = {left_is_shorter ? cut : part.begin, left_is_shorter ? part.end : cut, part.depth - 1};
      part = {left_is_shorter ? part.begin : cut, left_is_shorter ? cut : part.end, part.depth - 1};
      continue;
    }
    if (part.end - part.begin > int(std::_S_threshold))
      std::__partial_sort(first + part.begin, first + part.end, first + part.end, compare);
    if (count == 0) return;
    part = waiting[--count];
  }
}

/// A short range is left to the library, whose loops unroll and so keep it in registers. A longer one stays in memory
/// anyway. Its loops are not unrolled, since the elements decide where each starts.
template <class Iterator, class Compare>
void __final_insertion_sort(Iterator first, Iterator last, Compare compare) {
  if (last - first <= int(std::_S_threshold)) return std::__insertion_sort(first, last, compare);
  for (std::ptrdiff_t sorted = 1;; ++sorted) {
    while (sorted < last - first && !compare(first + sorted, first + (sorted - 1))) ++sorted;
    if (sorted >= last - first) return;
    typename std::iterator_traits<Iterator>::value_type value = std::move(first[sorted]);
    std::ptrdiff_t place = sorted;
    do {
      first[place] = std::move(first[place - 1]);
    } while (--place > 0 && compare(std::addressof(value), first + (place - 1)));
    first[place] = std::move(value);
  }
}

/// A stable merge in place. It splits the longer run in the middle, finds that element's place in the other, and swaps
/// what lies between. That leaves two shorter merges.
template <class Iterator, class Compare>
void __inplace_merge(Iterator first, Iterator middle, Iterator last, Compare compare) {
  struct Merge {
    std::ptrdiff_t begin, middle, end;
  };
  Merge waiting[48];
  int count = 0;
  for (Merge merge{0, middle - first, last - first};;) {
    const auto [begin, split, end] = merge;
    if (begin == split || split == end || !compare(first + split, first + (split - 1))) {
      if (count == 0) return;
      merge = waiting[--count];
      continue;
    }
    const bool cuts_left = split - begin >= end - split;
    const std::ptrdiff_t pivot = cuts_left ? begin + (split - begin) / 2 : split + (end - split) / 2;
    std::ptrdiff_t low = cuts_left ? split : begin;
    for (std::ptrdiff_t high = cuts_left ? end : split; low < high;) {
      const std::ptrdiff_t probe = low + (high - low) / 2;
      const bool is_less = compare(first + (cuts_left ? probe : pivot), first + (cuts_left ? pivot : probe));
      low = is_less == cuts_left ? probe + 1 : low;
      high = is_less == cuts_left ? high : probe;
    }
    const std::ptrdiff_t left = cuts_left ? pivot : low, right = cuts_left ? low : pivot;
    for (int step = 0; step < 3; ++step)  // A rotation, by three reversals.
      std::reverse(first + (step == 1 ? split : left), first + (step == 0 ? split : right));
    const std::ptrdiff_t joint = left + (right - split);
    const bool left_is_shorter = joint - begin < end - joint;
    waiting[count++] = left_is_shorter ? Merge{joint, right, end} : Merge{begin, left, joint};
    merge = left_is_shorter ? Merge{begin, left, joint} : Merge{joint, right, end};
  }
}

template <class Iterator, class Compare>
void __stable_sort(Iterator first, Iterator last, Compare compare) {
  constexpr std::ptrdiff_t run = 16;
  const std::ptrdiff_t size = last - first;
  for (std::ptrdiff_t begin = 0; begin < size; begin += run)
    std::__insertion_sort(first + begin, first + std::min(begin + run, size), compare);
  for (std::ptrdiff_t width = run; width < size; width *= 2)
    for (std::ptrdiff_t begin = 0; begin + width < size; begin += 2 * width)
      replacements::__inplace_merge(first + begin, first + (begin + width), first + std::min(begin + 2 * width, size),
                                    compare);
}

// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming, modernize-avoid-c-arrays)

}  // namespace kc::detail::replacements
#endif
