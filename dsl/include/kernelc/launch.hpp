#pragma once
#include <kernelc/array.hpp>
#include <kernelc/detail/kernel.hpp>
#include <kernelc/detail/support.hpp>
#include <kernelc/device.hpp>
#include <kernelc/range.hpp>
#include <kernelc/stream.hpp>

#include <optional>
#include <string_view>

namespace kc {

struct Options {
  bool fast_math = false;   ///< Lets float operations be fused, reordered and approximated.
  bool unchecked = false;   ///< Drops the checks of indices and pointers.
  std::string_view name{};  ///< Names the kernel in faults and logs.
  Device device{};
  std::optional<Stream> stream{};  ///< Without one, the calling thread's own.
};

/// Waits for this thread's launches, and throws any fault that they raised.
KC_API void sync();

namespace detail {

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

template <class F, class Domain, class = Axes<Domain::rank>>
struct ForEach;

template <class F, class Domain, int... Axis>
struct ForEach<F, Domain, std::integer_sequence<int, Axis...>> {
  static constexpr int rank = sizeof...(Axis);

  F& f;
  Domain domain;

  using Result = std::invoke_result_t<F&, IndexOn<Axis>...>;
  void run() const { static_cast<void>(f(launch_index<Axis>(domain.begin(Axis))...)); }
};

/// What `f` gives for an index of the shape `S`.
template <class F, class S>
using ValueOf = std::remove_cvref_t<typename ForEach<std::remove_reference_t<F>, DomainOf<S>>::Result>;

template <class F, class T, class Domain, class = Axes<Domain::rank>>
struct Generate;

template <class F, class T, class Domain, int... Axis>
struct Generate<F, T, Domain, std::integer_sequence<int, Axis...>> {
  static constexpr int rank = sizeof...(Axis);

  F& f;
  Domain domain;
  Array<T, rank> result;

  void run() const {
    Index at = 0;
    ((at = at * result.layout().extents[Axis] + launch_index<Axis>()), ...);
    at *= Index{sizeof(T)};
    const T value = f(launch_index<Axis>(domain.begin(Axis))...);
    std::construct_at(&result.layout().handle.template element<T>(at, at, at + Index{sizeof(T)}), value);
  }
};

template <class Entry>
void launch_over_domain(const Entry& entry, const Options& options) {
  launch(entry, entry.domain.shape().data(), entry.domain.origin(), options);
}

}  // namespace detail

/// Calls `f(i...)` for every index of `shape`, in any order. A shape is `n`, `{h, w}`, `a.shape()` or a range.
template <detail::ShapeLike S, class F>
KC_HOST_ONLY void parallel_for(const S& shape, F&& f, const Options& options = {}) {
  using Lambda = std::remove_reference_t<F>;
  using Axes = detail::Axes<detail::rank_of<S>>;
  if constexpr (detail::takes_indices<Lambda>(Axes())) {
    detail::launch_over_domain(detail::ForEach<Lambda, detail::DomainOf<S>>{f, detail::as_domain(shape)}, options);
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
    using T = detail::ValueOf<F, S>;
    if constexpr (detail::Storable<T>) {
      const auto domain = detail::as_domain(shape);
      const detail::Generate<Lambda, T, detail::DomainOf<S>> entry{f, domain, empty<T>(domain.shape())};
      detail::launch_over_domain(entry, options);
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
