// Derivatives of functions in a kernel, and of runs of launches. docs/derivatives.md is the reference.
#pragma once
#include <kernelc/detail/operands.hpp>
#include <kernelc/detail/tape.hpp>
#include <kernelc/kernelc.hpp>

#include <tuple>

namespace kc {
namespace detail {

/// Gives the role to each float in the value.
template <Marker Role, class T>
KC_BUILTIN("mark")
void mark(T& /*value*/) {}

template <Marker Role>
KC_BUILTIN("mark_place")
bool mark_place() {
  return false;
}

/// Only for a kernel. `formats` has room for the bytes of a T.
template <class T>
KC_BUILTIN("float_formats")
void write_float_formats(FloatFormat* /*formats*/) {}

template <class T>
const FloatFormat* formats_of() {
  static const std::vector<FloatFormat> known = [] {
    const Array<FloatFormat> formats(sizeof(T));
    if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
      formats[0] = FloatFormat{sizeof(T)};
    } else {
      parallel_for(1, [=](int) { write_float_formats<T>(&formats[0]); }, {.device = "interpreter"});
    }
    return formats.to_vector();
  }();
  return known.data();
}

template <class T, int Rank>
TypedElements typed_elements(const Array<const T, Rank>& array) {
  static_assert(!is_whole<T>, "an array of integers has no derivative [kc-derivative]");
  return {elements_of<T, Rank>(array.layout()), formats_of<T>()};
}

/// The value itself, in place of one of Eigen's expressions.
template <class T>
auto evaluated(const T& value) {
  if constexpr (requires { value.eval(); }) {
    return std::remove_cvref_t<decltype(value.eval())>(value.eval());
  } else {
    return value;
  }
}

template <class Y>
constexpr std::size_t count_components() {
  if constexpr (requires { Y::SizeAtCompileTime; }) {
    return Y::SizeAtCompileTime;
  } else if constexpr (requires(Y y) { y[0], std::tuple_size<Y>::value; }) {
    return std::tuple_size_v<Y>;
  } else {
    static_assert(!sizeof(Y),
                  "the function must return a float, or a Vec, std::array or Eigen vector of floats [kc-derivative]");
    return 0;
  }
}

/// A copy of `x` for each float in a `Y`.
template <class Y, class X>
auto one_for_each(const X& x) {
  if constexpr (is_fractional<Y>) {
    return x;
  } else {
    using Component = std::remove_cvref_t<decltype(*std::declval<Y>().begin())>;
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return std::array<decltype(one_for_each<Component>(x)), sizeof...(I)>{
          (static_cast<void>(I), one_for_each<Component>(x))...};
    }(std::make_index_sequence<count_components<Y>()>());
  }
}

template <class F, class Backward>
struct WithGradient {
  F f;
  Backward backward;

  template <class... A>
  auto operator()(const A&... arguments) const {
    mark_place<Marker::OpenRule>();
    auto result = [&](A... copies) {
      (
          [&] {
            if constexpr (has_gradient<A>) mark<Marker::Argument>(copies);
          }(),
          ...);
      return evaluated(f(copies...));
    }(arguments...);
    mark<Marker::Result>(result);
    if (mark_place<Marker::Wanted>()) {
      auto seed = result;
      mark<Marker::Seed>(seed);
      give<A...>(evaluated(backward(arguments..., seed)), std::index_sequence_for<A...>());
    }
    return result;
  }

 private:
  template <class A>
  static constexpr bool has_gradient =
      !std::is_integral_v<A> && !std::is_enum_v<A> && !std::is_pointer_v<A> && !requires { A::rank; } && !Integer<A>;

  /// The rule gives a gradient for each argument, or only for the `Count` that have one. A single one needs no tuple.
  template <class T, std::size_t Place, std::size_t Before, std::size_t Count, class Given>
  static void give_one(const Given& given) {
    if constexpr (has_gradient<T> && Count == 1 && std::is_constructible_v<T, Given>) {
      T gradient(given);
      mark<Marker::Given>(gradient);
    } else if constexpr (has_gradient<T>) {
      using std::get;
      T gradient(get<(std::tuple_size_v<Given> == Count ? Before : Place)>(given));
      mark<Marker::Given>(gradient);
    }
  }

  template <class... A, class Given, std::size_t... I>
  static void give(const Given& given, std::index_sequence<I...>) {
    constexpr auto count_before = [](std::size_t end) { return (std::size_t{I < end && has_gradient<A>} + ...); };
    (give_one<A, I, count_before(I), count_before(sizeof...(A))>(given), ...);
  }
};

template <class T, int Rank>
Array<T, Rank> on_gradient(const Handle& memory, const Shape<Rank>& shape) {
  return std::apply([&](auto... extents) { return row_major<T>(memory, extents...); }, shape);
}

/// What vjp gives for the way back.
template <class Result, class... Variables>
class PullBack {
 public:
  template <class F>
  explicit PullBack(F f, const Variables&... variables) : variables_(variables...) {
    const auto own = std::make_shared<F>(std::move(f));
    const auto call = [&] { result = (*own)(); };
    const std::array<TypedElements, sizeof...(Variables)> views{typed_elements(variables)...};
    typed_elements(result);  // It may launch, which must not be recorded.
    tape_.emplace(
        views, [](void* self) { (*static_cast<decltype(call)*>(self))(); },
        const_cast<void*>(static_cast<const void*>(&call)));
    function_ = own;
  }

  /// A tuple of the gradients of `sum(result * seed)`.
  auto operator()(const Array<const typename Result::value_type, Result::rank>& seed) const {
    if (seed.shape() != result.shape())
      throw ShapeError("pull_back: the argument has shape " + shape_text(seed.shape()) + ", and the result " +
                       shape_text(result.shape()));
    const std::vector<Handle> gradients = tape_->pull_back(typed_elements(result), typed_elements(seed).elements);
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return std::tuple(on_gradient<typename Variables::value_type, Variables::rank>(
          gradients[I], std::get<I>(variables_).shape())...);
    }(std::index_sequence_for<Variables...>());
  }

  void keep() const { tape_->keep(); }

  Result result;

 private:
  std::tuple<Variables...> variables_;
  std::shared_ptr<void> function_;  ///< A checkpoint may refer to what it captured.
  std::optional<Tape> tape_;
};

template <class F>
concept GivesArray = requires(F f) { f().layout().handle; };

}  // namespace detail

/// In a kernel: for an `f` that gives a Vec, a std::array or an Eigen vector, a std::array whose element i is the
/// gradient of component i at `x`.
template <class F, class X>
auto jacobian(const F& f, const X& x) {
  using detail::Marker;
  static_assert(!detail::is_whole<X>, "an integer has no derivative: write the point as a float [kc-derivative]");
  if (!detail::in_kernel()) throw Error("grad and jacobian work only in a kernel: launch one, or use value_and_grad");
  auto point = detail::evaluated(x);
  const auto model = point;
  detail::mark_place<Marker::Open>();
  detail::mark<Marker::Variable>(point);
  auto value = detail::evaluated(f(point));
  detail::mark<Marker::Output>(value);
  auto derivatives = detail::one_for_each<decltype(value)>(model);
  detail::mark<Marker::Derivative>(derivatives);
  detail::mark_place<Marker::Close>();
  return derivatives;
}

/// In a kernel: the gradient of a scalar `f` at `x`, in the type of `x`, whose integers are 0. What `f` captures is
/// constant.
template <class F, class X>
auto grad(const F& f, const X& x) {
  using Value = std::remove_cvref_t<std::invoke_result_t<const F&, decltype(detail::evaluated(x))&>>;
  static_assert(detail::is_fractional<Value>,
                "grad needs a function that returns one float: for several, use jacobian [kc-derivative]");
  return kc::jacobian(f, x);
}

/// A function that computes `f`, and whose derivative is `backward(arguments..., the result's gradient)`. That gives
/// the gradient of the one argument, or a tuple of those of several.
template <class F, class Backward>
constexpr auto with_gradient(F f, Backward backward) {
  return detail::WithGradient<F, Backward>{f, backward};
}

/// Calls `f()`, which returns an array. Gives that, and a function from its gradient to a tuple of those of the
/// `variables`, with respect to what they held at the start.
template <class F, class... T, int... Rank>
KC_HOST_ONLY auto vjp(F f, const Array<const T, Rank>&... variables) {
  static_assert(detail::GivesArray<F>,
                "the function must return an array, since a number on the host has no derivative: use sum<Axis> in "
                "place of sum [kc-derivative]");
  const detail::PullBack<std::remove_cvref_t<decltype(f())>, Array<const T, Rank>...> pull_back(std::move(f),
                                                                                                variables...);
  pull_back.keep();
  return std::pair(pull_back.result, pull_back);
}

/// Calls `f()`, which returns an array of one element. Gives a tuple of that element and its gradient by each of the
/// `variables`, with respect to what they held at the start.
template <class F, class... T, int... Rank>
KC_HOST_ONLY auto value_and_grad(F&& f, const Array<const T, Rank>&... variables) {
  static_assert(detail::GivesArray<F>,
                "the function must return an array, since a number on the host has no derivative: use sum<Axis> in "
                "place of sum [kc-derivative]");
  using Result = std::remove_cvref_t<decltype(f())>;
  using Value = Result::value_type;
  static_assert(
      detail::is_fractional<Value>,
      "value_and_grad needs a function that returns an array of one float: for others, use vjp [kc-derivative]");
  const detail::PullBack<Result, Array<const T, Rank>...> pull_back(std::ref(f), variables...);
  const Array<const Value, Result::rank> result = pull_back.result;
  if (result.size() != 1)
    throw ShapeError("value_and_grad: the function returned the shape " + detail::shape_text(result.shape()) +
                     ", not one element: add it up, or use vjp");
  const Array<Value, Result::rank> one = empty<Value>(result.shape());
  one.fill(Value(1));
  const auto gradients = pull_back(one);
  return std::tuple_cat(std::tuple(result.to_vector()[0]), gradients);
}

/// A view of the array through which no derivative flows.
template <class T, int Rank>
KC_HOST_ONLY Array<T, Rank> detach(const Array<T, Rank>& array) {
  return detail::detached(array);
}

/// Calls `g()` and gives its result. While a derivative is taken, it keeps only what `g` started from, and calls a copy
/// of `g` again on the way back, which must then make the same launches.
template <class G>
KC_HOST_ONLY auto checkpoint(G g) {
  if (!detail::has_tape()) return g();
  const auto record = [&](auto first) {
    detail::checkpoint([](void* self) { (*static_cast<decltype(first)*>(self))(); }, &first,
                       [](void* kept) { G (*static_cast<G*>(kept))(); }, std::make_shared<G>(g), sizeof(G));
  };
  if constexpr (std::is_void_v<decltype(g())>) {
    record([&] { g(); });
  } else {
    std::optional<std::remove_cvref_t<decltype(g())>> result;
    record([&] { result.emplace(g()); });
    return std::remove_cvref_t<decltype(g())>(std::move(*result));
  }
}

}  // namespace kc
