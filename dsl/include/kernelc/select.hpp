// Picking elements out of an array.
#pragma once
#include <kernelc/detail/sort_key.hpp>
#include <kernelc/scan.hpp>

namespace kc {
namespace detail {

/// The index of the first element with the greatest `key`, which is an unsigned integer.
template <class T, int Rank, class Key>
auto index_of_greatest(const Array<const T, Rank>& given, const Key& key, const char* caller, const Options& options) {
  const Array<const T, Rank> values = is_differentiating() ? detached(given) : given;
  if (values.empty()) throw ShapeError(std::string(caller) + " needs an array that is not empty");
  struct Candidate {
    SortKey<T> key;
    Index position;
  };
  const auto candidate = [&](std::integral auto... index) {
    Index position = 0;
    int axis = 0;
    ((position = position * values.extent(axis++) + index), ...);
    return Candidate{key(values(index...)), position};
  };
  const auto better = [](Candidate a, Candidate b) {
    return b.key > a.key || (b.key == a.key && b.position < a.position) ? b : a;
  };
  Index position = kc::reduce(values.shape(), Candidate{0, 0}, better, candidate, options).position;
  if constexpr (Rank == 1) {
    return position;
  } else {
    Shape<Rank> index{};
    for (int axis = Rank; axis-- > 0; position /= values.extent(axis)) index[axis] = position % values.extent(axis);
    return index;
  }
}

}  // namespace detail

/// Where the greatest number is: an Index, or from rank 2 to 4 a Shape. Of equals it takes the first in row-major
/// order, and a NaN before any number. Throws ShapeError if there is no element.
template <detail::Number T, int Rank>
KC_HOST_ONLY auto argmax(const Array<const T, Rank>& values, const Options& options = {}) {
  return detail::index_of_greatest(values, [](T value) { return detail::sort_key(value); }, "argmax", options);
}

/// The same for the least number. Here too a NaN comes before any number.
template <detail::Number T, int Rank>
KC_HOST_ONLY auto argmin(const Array<const T, Rank>& values, const Options& options = {}) {
  const auto reversed = [](T value) {
    using Key = detail::SortKey<T>;
    const Key key = detail::sort_key(value);
    return detail::Floating<T> && key == std::numeric_limits<Key>::max() ? key : static_cast<Key>(~key);
  };
  return detail::index_of_greatest(values, reversed, "argmin", options);
}

/// A new array of the values for which `predicate` holds, in order. It is called once for each. The host waits, to
/// learn the size.
template <class T, class Predicate>
KC_HOST_ONLY Array<T> copy_if(const Array<const T>& values, Predicate predicate, const Options& options = {}) {
  using detail::Tile;
  constexpr Index run = 15, threads = 256, tile_size = run * threads;
  const bool is_gpu = detail::is_gpu(options);
  const Index size = values.size();
  if (size == 0) return empty<T>(0);

  const Array<std::uint8_t> kept = empty<std::uint8_t>(size);
  const Array<Index> counts = empty<Index>(detail::divide_up(size, tile_size));
  const auto choose = [&](Thread<1> t, Tile tile) {
    int count = 0;
    detail::share_out(t, tile.count, [&](Index i) {
      count += kept[tile.first + i] = static_cast<bool>(predicate(values[tile.first + i]));
    });
    count = t.reduce(count, std::plus<>());
    if (t.position() == 0) counts[tile.number] = count;
  };
  detail::for_each_tile(size, tile_size, is_gpu ? threads : 1, choose, options);

  const Array<const Index> ends = kc::inclusive_scan(counts, std::plus<>(), options);
  const Array<T> result = empty<T>(ends[ends.size() - 1]);
  const auto start_of = [&](Tile tile) { return ends.at_or(0, tile.number - 1); };
  const auto copy_by_group = [&](Thread<1> t, Tile tile) {
    const Array<int> so_far = t.shared<int>(tile_size);
    detail::share_out(t, tile.count, [&](Index i) { so_far[i] = kept[tile.first + i]; });
    detail::scan_in_group<run>(t, so_far, tile.count, std::plus<>());
    detail::share_out(t, tile.count, [&](Index i) {
      if (kept[tile.first + i]) std::construct_at(&result[start_of(tile) + so_far[i] - 1], values[tile.first + i]);
    });
  };
  // It steps from one set bit of a word to the next, so no branch depends on a single value.
  const auto copy_serially = [&](Thread<1>, Tile tile) {
    for (Index first = tile.first, to = start_of(tile), end = first + tile.count; first < end; first += 32) {
      std::uint32_t bits = 0;
      for (int k = 0, length = static_cast<int>(std::min<Index>(32, end - first)); k < length; ++k)
        bits |= std::uint32_t{kept[first + k]} << k;
      for (; bits != 0; bits &= bits - 1) std::construct_at(&result[to++], values[first + std::countr_zero(bits)]);
    }
  };
  if (is_gpu) {
    detail::for_each_tile(size, tile_size, threads, copy_by_group, options);
  } else {
    detail::for_each_tile(size, tile_size, 1, copy_serially, options);
  }
  return result;
}

}  // namespace kc
