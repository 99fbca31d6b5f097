// Reductions and scans, as trees of ordinary launches. The tree depends on the shape alone, so a float result has the
// same bits on every run, and its error grows with the logarithm of the size.
#pragma once
#include <kernelc/half.hpp>
#include <kernelc/launch.hpp>

#include <functional>

namespace kc {
namespace detail {

/// A block is this many interleaved runs, which makes its loads contiguous on a CPU and coalesced on a GPU.
inline constexpr Index reduction_lanes = 32;
inline constexpr Index reduction_steps = 64;

constexpr Index divide_up(Index a, Index b) { return a / b + (a % b != 0); }

/// Gives `index`. Where that is passed straight to a narrower parameter, `extent` is held to that range.
KC_BUILTIN("shape_index") Index shape_index(Index index, Index extent);

/// One launch index for each lane of each block. A block lies along the last axis of `shape`.
template <class F, class Combine, class T, class Axes>
struct Reduce;

template <class F, class Combine, class T, int... Axis>
struct Reduce<F, Combine, T, std::integer_sequence<int, Axis...>> {
  static constexpr int rank = 2, last = sizeof...(Axis) - 1;

  F& f;
  Combine& combine;
  const T& identity;
  Shape<sizeof...(Axis)> shape;
  Index blocks_in_row;
  Array<T, 2> partial;

  void run() const {
    const Index block = launch_index<0>(), lane = launch_index<1>();
    Shape<sizeof...(Axis)> index{};
    Index rest = block / (last ? blocks_in_row : 1);
    ((Axis > 0 ? (index[last - Axis] = rest % shape[last - Axis], rest /= shape[last - Axis]) : 0), ...);
    const Index first = (last ? block % blocks_in_row : block) * reduction_steps * reduction_lanes + lane;
    T total = identity;
    for (Index step = 0; step < reduction_steps; ++step) {
      index[last] = first + step * reduction_lanes;
      if (index[last] >= shape[last]) break;
      const T value = f(shape_index(index[Axis], shape[Axis])...);
      total = static_cast<T>(combine(total, value));
    }
    std::construct_at(&partial(block, lane), total);
  }
};

template <class T>
struct ElementOf {
  Array<const T> values;
  T operator()(Index i) const { return values[i]; }
};

template <class T, std::size_t Rank, class Combine, class F>
T reduce(const std::array<Index, Rank>& shape, const T& identity, Combine& combine, F& f, const Options& options) {
  if (count_of(shape.data(), Rank) == 0) return identity;
  const Index columns = shape.back(), blocks_in_row = divide_up(columns, reduction_steps * reduction_lanes);
  const Index blocks = count_of(shape.data(), Rank) / columns * blocks_in_row;
  const Reduce<F, Combine, T, Axes<Rank>> entry{
      f,     combine,       identity,
      shape, blocks_in_row, empty<T>(blocks, columns < reduction_lanes ? columns : reduction_lanes)};
  launch(entry, entry.partial.shape().data(), options);
  ElementOf<T> partial{entry.partial.reshape(entry.partial.size())};
  if (partial.values.size() > reduction_lanes)
    return reduce(partial.values.shape(), identity, combine, partial, options);
  T total = identity;
  for (const T& value : partial.values) total = static_cast<T>(combine(total, value));
  return total;
}

template <class Value, class Total>
constexpr bool is_narrowed() {
  constexpr bool is_number = std::is_arithmetic_v<Value> || requires { Value::from_bits(0); };
  constexpr bool is_whole = std::is_integral_v<Value>, holds_whole = std::is_integral_v<Total>;
  constexpr std::size_t size = sizeof(Value);
  return is_number && std::is_arithmetic_v<Total> && (is_whole == holds_whole ? size > sizeof(Total) : holds_whole);
}

template <class F, class S>
using ValueOf = std::remove_cvref_t<typename ForEach<std::remove_reference_t<F>, Axes<rank_of<S>>>::Result>;

template <class T>
using SumOf = std::conditional_t<
    std::is_integral_v<T>,
    std::conditional_t<std::is_unsigned_v<T> && !std::is_same_v<T, bool>, std::uint64_t, std::int64_t>,
    std::conditional_t<std::is_same_v<T, half> || std::is_same_v<T, bfloat16>, float, T>>;

/// Each launch index scans a run of its own, starting from the scan of the runs' totals.
template <class T, class Combine>
Array<T> scan(const Array<const T>& values, const Combine& combine, const Options& options) {
  constexpr Index run = 256;
  const Index size = values.size(), runs = divide_up(size, run);
  const auto total_of = [=](Index r) {
    T total = values[r * run];
    for (Index i = r * run + 1; i < (r + 1) * run; ++i) total = static_cast<T>(combine(total, values[i]));
    return total;
  };
  const Array<const T> before =
      runs > 1 ? scan<T>(generate(runs - 1, total_of, options), combine, options) : empty<T>(0);
  const Array<T> result = empty<T>(size);
  const auto scan_run = [=](Index r) {
    T total = r == 0 ? values[0] : static_cast<T>(combine(before[r - 1], values[r * run]));
    result[r * run] = total;
    for (Index i = r * run + 1; i < (r + 1) * run && i < size; ++i)
      result[i] = total = static_cast<T>(combine(total, values[i]));
  };
  parallel_for(runs, scan_run, options);
  return result;
}

}  // namespace detail

/// Combines `f(i...)` over `shape`. `combine` is associative and commutative, and `identity` changes nothing under it.
template <detail::ShapeLike S, class T, class Combine, class F>
KC_HOST_ONLY T reduce(const S& shape, T identity, Combine&& combine, F&& f, const Options& options = {}) {
  if constexpr (!detail::takes_indices<std::remove_reference_t<F>>(detail::Axes<detail::rank_of<S>>())) {
    detail::refuse_lambda<std::remove_reference_t<F>>();
    return identity;
  } else {
    static_assert(!detail::is_narrowed<detail::ValueOf<F, S>, T>(),
                  "the total has the identity's type, which cannot hold what the lambda returns: write the identity in "
                  "that type, as in 0.0f [kc-narrowing-identity]");
    return detail::reduce(detail::as_shape(shape), identity, combine, f, options);
  }
}

template <std::size_t Rank, class T, class Combine, class F>
KC_HOST_ONLY T reduce(const detail::Extents<Rank>& shape, T identity, Combine&& combine, F&& f,
                      const Options& options = {}) {
  return kc::reduce(detail::as_shape(shape), identity, combine, f, options);
}

/// Adds `f(i...)` over `shape`: integers and bools in 64 bits, and 16-bit floats in float.
template <detail::ShapeLike S, class F>
KC_HOST_ONLY auto sum(const S& shape, F&& f, const Options& options = {}) {
  if constexpr (!detail::takes_indices<std::remove_reference_t<F>>(detail::Axes<detail::rank_of<S>>())) {
    detail::refuse_lambda<std::remove_reference_t<F>>();
    return 0;
  } else if constexpr (requires { detail::ValueOf<F, S>::rank; }) {
    static_assert(!sizeof(S), "the lambda returns a row where sum needs an element [kc-partial-lookup]");
    return 0;
  } else {
    return kc::reduce(shape, detail::SumOf<detail::ValueOf<F, S>>{}, std::plus<>(), f, options);
  }
}

template <std::size_t Rank, class F>
KC_HOST_ONLY auto sum(const detail::Extents<Rank>& shape, F&& f, const Options& options = {}) {
  return kc::sum(detail::as_shape(shape), f, options);
}

/// A new array whose element i combines `values[0]` to `values[i]`, in order. `combine` is associative.
template <class T, class Combine>
KC_HOST_ONLY Array<T> inclusive_scan(const Array<const T>& values, Combine combine, const Options& options = {}) {
  return detail::scan(values, combine, options);
}

/// The same, but element i combines `identity` and the values before `values[i]`.
template <class T, class Combine>
KC_HOST_ONLY Array<T> exclusive_scan(const Array<const T>& values, std::type_identity_t<T> identity, Combine combine,
                                     const Options& options = {}) {
  const auto shifted = [=](Index i) { return i == 0 ? identity : values[i - 1]; };
  return detail::scan<T>(generate(values.size(), shifted, options), combine, options);
}

}  // namespace kc
