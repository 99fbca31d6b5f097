// Reductions. A device combines in an order that depends only on the kernel and the shape, so a float result has the
// same bits on each run, and in a tree, so its error grows with the logarithm of the size.
#pragma once
#include <kernelc/half.hpp>
#include <kernelc/launch.hpp>
#include <kernelc/vec.hpp>

#include <algorithm>
#include <functional>
#include <string>

namespace kc {
namespace detail {

/// The values of ir::Phase. A reduction's entry becomes one function for each.
enum class Phase : std::int32_t { Step, Combine, Start, Finish };  // NOLINT(performance-enum-size)

KC_BUILTIN("phase") inline Phase phase() { return static_cast<Phase>(host_run().phase); }

/// The first or the second accumulator that this phase is given.
template <class T>
KC_BUILTIN("partial")
Parcel<T> partial(int /*which*/) {
  return *static_cast<const Parcel<T>*>(host_run().total);
}

/// The accumulator that this phase gives.
template <class T>
KC_BUILTIN("yield")
void yield(const Parcel<T>& total) {
  std::construct_at(static_cast<Parcel<T>*>(host_run().total), total);
}

template <class F, class Combine, class T, class Out, class Domain, class = Axes<Domain::rank>>
struct Reduce;

template <class F, class Combine, class T, class Out, class Domain, int... Axis>
struct Reduce<F, Combine, T, Out, Domain, std::integer_sequence<int, Axis...>> {
  static constexpr int rank = sizeof...(Axis);

  F& f;
  Combine& combine;
  const T& identity;
  const Array<Out>& result;
  Domain domain;

  void run() const {
    if (phase() == Phase::Start) return yield<T>({identity});
    Parcel<T> total = partial<T>(0);
    if (phase() == Phase::Finish) {
      std::construct_at(&result.layout().handle.template element<Out>(0, 0, sizeof(Out)),
                        static_cast<Out>(total.value));
    } else if (phase() == Phase::Step) {
      const T value = f(launch_index<Axis>(domain.begin(Axis))...);
      yield<T>({static_cast<T>(combine(total.value, value))});
    } else {
      const Parcel<T> other = partial<T>(1);
      yield<T>({static_cast<T>(combine(total.value, other.value))});
    }
  }
};

/// A device keeps an accumulator in registers. A larger one stays in memory, and takes a tree of ordinary launches.
inline constexpr std::size_t largest_total_in_registers = 256;

/// The first few indices on the last axis each combine an evenly spaced share of it.
template <class F, class Combine, class T, class Domain, class = Axes<Domain::rank>>
struct ReduceShares;

template <class F, class Combine, class T, class Domain, int... Axis>
struct ReduceShares<F, Combine, T, Domain, std::integer_sequence<int, Axis...>> {
  static constexpr int rank = sizeof...(Axis), last = rank - 1;

  F& f;
  Combine& combine;
  const T& identity;
  Array<T, rank> totals;
  Domain domain;

  void run() const {
    const Index own = launch_index<last>(), shares = totals.extent(last);
    if (own >= shares) return;
    T total = identity;
    for (Index skip = 0; skip < domain.shape()[last] - own; skip += shares) {
      const T value = f(launch_index<Axis>(domain.begin(Axis) + (Axis == last ? skip : 0))...);
      std::construct_at(&total, static_cast<T>(combine(total, value)));
    }
    overwrite(totals(launch_index<Axis>()...), total);
  }
};

template <class T>
struct ElementOf {
  Array<const T> values;
  T operator()(Index i) const { return values[i]; }
};

template <class Out, class Domain, class T, class Combine, class F>
void reduce_in_memory(const Array<Out>& result, const Domain& domain, const T& identity, Combine& combine, F& f,
                      const Options& options) {
  constexpr Index share = 128;
  auto shape = domain.shape();
  if (shape.back() > 0) shape.back() = divide_up(shape.back(), share);
  const ReduceShares<F, Combine, T, Domain> entry{f, combine, identity, empty<T>(shape), domain};
  launch_over_domain(entry, options);
  ElementOf<T> totals{entry.totals.reshape(entry.totals.size())};
  if (totals.values.size() > 1)
    return reduce_in_memory(result, as_domain(totals.values.size()), identity, combine, totals, options);
  parallel_for(
      totals.values.size(), [&](Index i) { std::construct_at(&result[i], static_cast<Out>(totals(i))); }, options);
}

template <class T>
inline constexpr bool is_short_float = std::is_same_v<T, half> || std::is_same_v<T, bfloat16>;
#ifdef __FLT16_MAX__
template <>
inline constexpr bool is_short_float<_Float16> = true;
#endif

template <class T>
inline constexpr bool is_fractional = std::is_floating_point_v<T> || is_short_float<T>;

/// The type of the components of a Vec or a complex number. Any other type is its own.
template <class T>
struct Component : std::type_identity<T> {};
template <class T, int N>
struct Component<Vec<T, N>> : std::type_identity<T> {};
template <class T>
  requires requires(T z, typename T::value_type part) { z.imag(part); }
struct Component<T> : std::type_identity<typename T::value_type> {};

/// Whether a total of this type would lose the range or the digits of such values. A float or a double may add up any
/// integers, but a 16-bit float only those that it holds exactly.
template <class Value, class Total>
constexpr bool is_narrowed() {
  constexpr std::size_t size = sizeof(Value);
  if constexpr (!std::is_same_v<typename Component<Total>::type, Total>) {
    return is_narrowed<typename Component<Value>::type, typename Component<Total>::type>();
  } else if constexpr (is_short_float<Total>) {
    constexpr bool is_other_format = std::is_same_v<Value, bfloat16> != std::is_same_v<Total, bfloat16>;
    return is_fractional<Value> ? size > sizeof(Total) || is_other_format : is_whole<Value> && size > 1;
  } else if constexpr (is_whole<Total>) {
    return is_fractional<Value> || (is_whole<Value> && size > sizeof(Total));
  } else {
    return std::is_floating_point_v<Total> && is_fractional<Value> && size > sizeof(Total);
  }
}

template <class T>
using SumOf = std::conditional_t<
    std::is_integral_v<T> && sizeof(T) <= 8,
    std::conditional_t<std::is_unsigned_v<T> && !std::is_same_v<T, bool>, std::uint64_t, std::int64_t>,
    std::conditional_t<is_short_float<T>, float, T>>;

/// Whether `f` gives something to add for each index of `S`. If not, the build stops and says why.
template <class F, class S>
constexpr bool can_sum() {
  if constexpr (!takes_indices<std::remove_reference_t<F>>(Axes<rank_of<S>>())) {
    static_assert(!sizeof(S), "the lambda must take one integer for each of the shape's 1 to 4 axes [kc-launch-shape]");
    return false;
  } else if constexpr (requires { ValueOf<F, S>::rank; }) {
    static_assert(!sizeof(S), "the lambda returns a row where an element is needed [kc-partial-lookup]");
    return false;
  } else {
    return true;
  }
}

/// The same for a total of type `T`.
template <class F, class S, class T>
constexpr bool can_reduce() {
  if constexpr (!takes_indices<std::remove_reference_t<F>>(Axes<rank_of<S>>())) {
    static_assert(!sizeof(S), "the lambda must take one integer for each of the shape's 1 to 4 axes [kc-launch-shape]");
    return false;
  } else if constexpr (is_narrowed<ValueOf<F, S>, T>()) {
    static_assert(!sizeof(T),
                  "the total has the identity's type, which cannot hold what the lambda returns: write the identity in "
                  "that type, as in 0.0f [kc-narrowing-identity]");
    return false;
  } else {
    return true;
  }
}

}  // namespace detail

/// Combines `f(i...)` over `shape`, and leaves the total in `result`, an array of one element, without waiting for it.
/// `combine` is associative and commutative, and `identity` changes nothing under it.
template <class Out, detail::ShapeLike S, class T, class Combine, class F>
KC_HOST_ONLY void reduce_into(const Array<Out>& result, const S& shape, T identity, Combine&& combine, F&& f,
                              const Options& options = {}) {
  using Lambda = std::remove_reference_t<F>;
  if constexpr (detail::can_reduce<F, S, T>()) {
    static_assert(!detail::is_whole<Out> || !detail::is_fractional<T>,
                  "the total is a float, and the array for it holds integers [kc-narrowing-identity]");
    if (result.size() != 1)
      throw ShapeError("a total goes into an array of shape (1), not (" + std::to_string(result.size()) + ")");
    const auto domain = detail::as_domain(shape);
    if constexpr (sizeof(T) > detail::largest_total_in_registers) {
      detail::reduce_in_memory(result, domain, identity, combine, f, options);
    } else {
      using Entry = detail::Reduce<Lambda, std::remove_reference_t<Combine>, T, Out, detail::DomainOf<S>>;
      detail::launch_over_domain(Entry{f, combine, identity, result, domain}, options);
    }
    if (std::ranges::count(domain.shape(), 0) > 0) result.fill(static_cast<Out>(identity));
  }
}

/// The same, but waits and gives the total.
template <detail::ShapeLike S, class T, class Combine, class F>
KC_HOST_ONLY T reduce(const S& shape, T identity, Combine&& combine, F&& f, const Options& options = {}) {
  const Array<T> result = empty<T>(1);
  kc::reduce_into(result, shape, identity, combine, f, options);
  return static_cast<const Array<const T>&>(result)[0];
}

/// Adds `f(i...)` over `shape`: integers and bools in 64 bits, and 16-bit floats in float.
template <detail::ShapeLike S, class F>
KC_HOST_ONLY auto sum(const S& shape, F&& f, const Options& options = {}) {
  if constexpr (detail::can_sum<F, S>()) {
    return kc::reduce(shape, detail::SumOf<detail::ValueOf<F, S>>{}, std::plus<>(), f, options);
  } else {
    return 0;
  }
}

/// The same, into an array of one element, without waiting.
template <class Out, detail::ShapeLike S, class F>
KC_HOST_ONLY void sum_into(const Array<Out>& result, const S& shape, F&& f, const Options& options = {}) {
  if constexpr (detail::can_sum<F, S>())
    kc::reduce_into(result, shape, detail::SumOf<detail::ValueOf<F, S>>{}, std::plus<>(), f, options);
}

// The same four, for a shape in braces.

template <class Out, std::size_t Rank, class T, class Combine, class F>
KC_HOST_ONLY void reduce_into(const Array<Out>& result, const detail::Extents<Rank>& shape, T identity,
                              Combine&& combine, F&& f, const Options& options = {}) {
  kc::reduce_into(result, detail::as_shape(shape), identity, combine, f, options);
}

template <std::size_t Rank, class T, class Combine, class F>
KC_HOST_ONLY T reduce(const detail::Extents<Rank>& shape, T identity, Combine&& combine, F&& f,
                      const Options& options = {}) {
  return kc::reduce(detail::as_shape(shape), identity, combine, f, options);
}

template <std::size_t Rank, class F>
KC_HOST_ONLY auto sum(const detail::Extents<Rank>& shape, F&& f, const Options& options = {}) {
  return kc::sum(detail::as_shape(shape), f, options);
}

template <class Out, std::size_t Rank, class F>
KC_HOST_ONLY void sum_into(const Array<Out>& result, const detail::Extents<Rank>& shape, F&& f,
                           const Options& options = {}) {
  kc::sum_into(result, detail::as_shape(shape), f, options);
}

}  // namespace kc
