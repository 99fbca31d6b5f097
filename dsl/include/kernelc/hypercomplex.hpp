// Complex numbers, quaternions, octonions and the Cayley-Dickson algebras beyond them. A number lies along an array's
// last axis, and the other axes make a batch. docs/library.md is the reference.
#pragma once
#include <kernelc/detail/operands.hpp>

#include <bit>

namespace kc {
namespace detail::cayley_dickson {

inline constexpr int largest = 256;

/// The most components that one launch index works on. They stay in registers.
inline constexpr int widest_block = 16;

/// Integers are unsigned here, so they wrap, and narrowing the result reduces it once.
template <class T>
using Component = std::conditional_t<std::is_integral_v<T> && sizeof(T) <= 8,
                                     std::conditional_t<sizeof(T) <= 4, std::uint32_t, std::uint64_t>, Widened<T>>;

template <class T, int N>
Vec<T, N> conjugate(const Vec<T, N>& x) {
  return Vec<T, N>::from([&](int i) { return i == 0 ? x[i] : -x[i]; });
}

/// (a, b)(c, d) = (ac - conj(d) b, da + b conj(c)).
template <class T, int N>
Vec<T, N> product(const Vec<T, N>& x, const Vec<T, N>& y) {
  if constexpr (N == 1) {
    return x * y;
  } else {
    const auto half_of = [](const Vec<T, N>& whole, int first) {
      return Vec<T, N / 2>::from([&](int i) { return whole[first + i]; });
    };
    const auto a = half_of(x, 0), b = half_of(x, N / 2), c = half_of(y, 0), d = half_of(y, N / 2);
    const auto low = product(a, c) - product(conjugate(d), b), high = product(d, a) + product(b, conjugate(c));
    return Vec<T, N>::from([&](int i) { return i < N / 2 ? low[i] : high[i - N / 2]; });
  }
}

/// The same rule for numbers of several blocks, which are zero but for x in block i and y in block j. At each halving,
/// just one of the rule's four terms is left. The product is zero but for block i ^ j.
template <class T, int N>
Vec<T, N> block_product(Vec<T, N> x, int i, Vec<T, N> y, int j, int blocks) {
  for (int middle = blocks / 2; middle > 0; middle /= 2) {
    const bool x_is_b = i >= middle, y_is_d = j >= middle;
    i %= middle, j %= middle;
    if (x_is_b) y = j == 0 ? conjugate(y) : -y;
    if (x_is_b && y_is_d) y = -y;
    if (y_is_d) std::swap(x, y), std::swap(i, j);
  }
  return product(x, y);
}

/// One launch index for each block of each product.
template <int Width, class T, int Rank>
void multiply(const Array<T, Rank>& out, const Array<const T, Rank>& a, const Array<const T, Rank>& b,
              const Options& options) {
  if constexpr (Width > 1)
    if (a.extent(Rank - 1) < Width) return multiply<Width / 2>(out, a, b, options);
  using Block = Vec<Component<T>, Width>;
  const Const blocks = static_cast<int>(a.extent(Rank - 1) / Width);
  const auto multiply_block = [&](int k, Index number) {
    const auto load = [&](const Array<const T, Rank>& from, int block) {
      const auto components = batch_item<1>(from, number);
      return Block::from([&](int t) { return components[block * Width + t]; });
    };
    if (blocks == 1) k = 0;
    Block sum{};
    for (int i = 0; i < blocks; ++i) {
      const Block term = block_product(load(a, i), i, load(b, i ^ k), i ^ k, blocks);
      sum = i == 0 ? term : sum + term;
    }
    const auto result = batch_item<1>(out, number);
    for (int t = 0; t < Width; ++t) result[k * Width + t] = static_cast<T>(sum[t]);
  };
  parallel_for({blocks, batch_size<1>(a)}, multiply_block, options);
}

template <class A>
void require_numbers(std::string_view function, const A& a) {
  const Index size = a.extent(A::rank - 1);
  if (size > largest || !std::has_single_bit(static_cast<std::uint64_t>(size)))
    throw ShapeError(std::string(function) + ": the last extent of " + shape_text(a.shape()) +
                     " is not a power of two from 1 to " + std::to_string(largest));
}

}  // namespace detail::cayley_dickson

inline namespace hypercomplex {

/// out = a b, number by number. `out` may be `a` or `b`, or overlap them.
template <class T, int Rank>
void multiply_into(const Array<T, Rank>& out, const Array<const T, Rank>& a, const Array<const T, Rank>& b,
                   const Options& options = {}) {
  namespace algebra = detail::cayley_dickson;
  detail::require_same_shape("multiply", a, b);
  detail::require_result_shape("multiply", out, a.shape());
  algebra::require_numbers("multiply", a);
  // A number of one block is read whole before it is written.
  const bool one_block = a.extent(Rank - 1) <= algebra::widest_block;
  const auto intact = [&](const Array<const T, Rank>& in) -> Array<const T, Rank> {
    return (one_block ? detail::partly_aliased(out, in) : detail::overlap(out, in)) ? detail::snapshot(in, options)
                                                                                    : in;
  };
  algebra::multiply<algebra::widest_block>(out, intact(a), intact(b), options);
}

/// The same, as a new array.
template <class T, int Rank>
[[nodiscard]] Array<T, Rank> multiply(const Array<const T, Rank>& a, const Array<const T, Rank>& b,
                                      const Options& options = {}) {
  const Array<T, Rank> out = empty<T>(a.shape());
  multiply_into(out, a, b, options);
  return out;
}

/// A new array, in which all components but the first of each number are negated.
template <class T, int Rank>
[[nodiscard]] Array<T, Rank> conjugate(const Array<const T, Rank>& a, const Options& options = {}) {
  detail::cayley_dickson::require_numbers("conjugate", a);
  const Array<T, Rank> out = empty<T>(a.shape());
  const auto conjugate_component = [&](Index number, Index t) {
    const T value = detail::batch_item<1>(a, number)[t];
    detail::batch_item<1>(out, number)[t] = t == 0 ? value : static_cast<T>(-value);
  };
  parallel_for({detail::batch_size<1>(a), a.extent(Rank - 1)}, conjugate_component, options);
  return out;
}

}  // namespace hypercomplex
}  // namespace kc
