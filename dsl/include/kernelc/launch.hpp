#pragma once
#include <kernelc/array.hpp>
#include <kernelc/detail/kernel.hpp>
#include <kernelc/detail/support.hpp>
#include <kernelc/device.hpp>

#include <string_view>

namespace kc {

struct Options {
  bool fast_math = false;   ///< Lets float operations be fused, reordered and approximated.
  bool unchecked = false;   ///< Drops the checks of indices and pointers.
  std::string_view name{};  ///< Names the kernel in faults and logs.
  Device device{};
};

/// Waits for this thread's launches, and throws what they met.
KC_API void sync();

namespace detail {

/// One extent in a braced shape, of any integer type.
struct Extent {
  template <Integer I>
  Extent(const I& extent) : value(Index(extent)) {}  // NOLINT(*-explicit-*)
  Index value;
};

template <std::size_t Rank>
using Extents = Extent[Rank];  // NOLINT(*-c-arrays): only an array deduces its length from braces.

template <Integer I>
Shape<1> as_shape(const I& extent) {
  return {Index(extent)};
}

template <Integer I, std::size_t Rank>
Shape<Rank> as_shape(const std::array<I, Rank>& extents) {
  Shape<Rank> shape{};
  for (std::size_t axis = 0; axis < Rank; ++axis) shape[axis] = Index(extents[axis]);
  return shape;
}

template <std::size_t Rank>
Shape<Rank> as_shape(const Extents<Rank>& extents) {
  Shape<Rank> shape{};
  for (std::size_t axis = 0; axis < Rank; ++axis) shape[axis] = extents[axis].value;
  return shape;
}

template <class S>
concept ShapeLike = requires(const S& shape) { as_shape(shape); };

template <class S>
inline constexpr int rank_of = std::tuple_size_v<decltype(as_shape(std::declval<const S&>()))>;

template <int>
using IndexOn = Index;

template <class F, int... Axis>
constexpr bool takes_indices(std::integer_sequence<int, Axis...>) {
  return sizeof...(Axis) >= 1 && sizeof...(Axis) <= 4 && std::is_invocable_v<F&, IndexOn<Axis>...>;
}

template <class F>
void refuse_lambda() {
  static_assert(!sizeof(F*), "the lambda must take one integer for each of the shape's 1 to 4 axes [kc-launch-shape]");
}

template <class F, class Axes>
struct ForEach;

template <class F, int... Axis>
struct ForEach<F, std::integer_sequence<int, Axis...>> {
  static constexpr int rank = sizeof...(Axis);

  F& f;
  using Result = std::invoke_result_t<F&, IndexOn<Axis>...>;
  void run() const { static_cast<void>(f(launch_index<Axis>()...)); }
};

template <class F, class T, class Axes>
struct Generate;

template <class F, class T, int... Axis>
struct Generate<F, T, std::integer_sequence<int, Axis...>> {
  static constexpr int rank = sizeof...(Axis);

  F& f;
  Array<T, rank> result;

  void run() const {
    Index at = 0;
    ((at = at * result.layout().extents[Axis] + launch_index<Axis>()), ...);
    at *= Index{sizeof(T)};
    const T value = f(launch_index<Axis>()...);
    std::construct_at(&result.layout().handle.template element<T>(at, at, at + Index{sizeof(T)}), value);
  }
};

}  // namespace detail

/// Calls `f(i...)` for every index of `shape`, in any order. A shape is `n`, `{h, w}` or `a.shape()`.
template <detail::ShapeLike S, class F>
KC_HOST_ONLY void parallel_for(const S& shape, F&& f, const Options& options = {}) {
  using Lambda = std::remove_reference_t<F>;
  using Axes = detail::Axes<detail::rank_of<S>>;
  if constexpr (detail::takes_indices<Lambda>(Axes())) {
    detail::launch(detail::ForEach<Lambda, Axes>{f}, detail::as_shape(shape).data(), options);
  } else {
    detail::refuse_lambda<Lambda>();
  }
}

template <std::size_t Rank, class F>
KC_HOST_ONLY void parallel_for(const detail::Extents<Rank>& shape, F&& f, const Options& options = {}) {
  parallel_for(detail::as_shape(shape), f, options);
}

/// A new array of what `f(i...)` returns for each index of `shape`.
template <detail::ShapeLike S, class F>
KC_HOST_ONLY auto generate(const S& shape, F&& f, const Options& options = {}) {
  using Lambda = std::remove_reference_t<F>;
  using Axes = detail::Axes<detail::rank_of<S>>;
  if constexpr (!detail::takes_indices<Lambda>(Axes())) {
    detail::refuse_lambda<Lambda>();
    return Array<int, detail::rank_of<S>>();
  } else {
    using T = std::remove_cvref_t<typename detail::ForEach<Lambda, Axes>::Result>;
    if constexpr (detail::Storable<T>) {
      const auto extents = detail::as_shape(shape);
      const detail::Generate<Lambda, T, Axes> entry{f, empty<T>(extents)};
      detail::launch(entry, extents.data(), options);
      return entry.result;
    } else if constexpr (requires { T::rank; }) {
      static_assert(!sizeof(T), "the lambda returns a row where generate needs an element [kc-partial-lookup]");
      return Array<typename T::value_type, detail::rank_of<S>>();
    } else {
      static_assert(std::is_void_v<T>,
                    "generate cannot store a value that holds a view or owns memory [kc-view-escape]");
      static_assert(!std::is_void_v<T>, "the lambda must return the element: use parallel_for [kc-launch-shape]");
    }
  }
}

template <std::size_t Rank, class F>
KC_HOST_ONLY auto generate(const detail::Extents<Rank>& shape, F&& f, const Options& options = {}) {
  return generate(detail::as_shape(shape), f, options);
}

}  // namespace kc
