// `stream << array`, for a look at its values.
#pragma once
#include <kernelc/array.hpp>
#include <kernelc/vec.hpp>

#include <iosfwd>

namespace kc {
namespace detail {

template <class Stream, class T>
  requires requires(Stream& stream, const T& value) { stream << value; }
void write_element(Stream& stream, const T& value, Index width) {
  stream.width(width);
  if constexpr (std::is_same_v<T, signed char> || std::is_same_v<T, unsigned char>) {
    stream << int{value};
  } else {
    stream << value;
  }
}

template <class Stream, class T, int N>
  requires(!requires(Stream& stream, const Vec<T, N>& value) { stream << value; })
auto write_element(Stream& stream, const Vec<T, N>& vector, Index width)
    -> decltype(write_element(stream, vector[0], width)) {
  for (int i = 0; i < N; ++i) write_element(stream << (i == 0 ? "(" : ", "), vector[i], width);
  stream << ')';
}

/// `depth` brackets are open around it.
template <class Stream, class T, int Rank>
void write_array(Stream& stream, const Array<const T, Rank>& array, int depth, bool is_shortened, Index width) {
  constexpr Index kept_at_each_end = 3;
  const Index extent = array.extent(0);
  stream << '[';
  for (Index i = 0; i < extent; ++i) {
    if (i > 0) {
      stream << ',';
      for (int line = 1; line < Rank; ++line) stream << '\n';
      for (int column = 0; column <= (Rank > 1 ? depth : 0); ++column) stream << ' ';
    }
    if (is_shortened && i == kept_at_each_end && extent > 2 * kept_at_each_end) {
      stream << "...";
      i = extent - kept_at_each_end - 1;
    } else if constexpr (Rank > 1) {
      write_array(stream, array[i], depth + 1, is_shortened, width);
    } else {
      write_element(stream, array[i], width);
    }
  }
  stream << ']';
}

}  // namespace detail

/// Nested brackets, with a row on each line. Of more than 1,000 elements it shows the ends of each axis. The stream's
/// width and precision apply to each element.
/// It takes the array as any type `A`, so that an operator which a program has written for arrays is the better match.
template <class Char, class Traits, class A>
  requires std::derived_from<A, Array<const typename A::value_type, A::rank>> &&
           requires(std::basic_ostream<Char, Traits>& stream, const A::value_type& value) {
             detail::write_element(stream, value, 0);
           }
KC_HOST_ONLY std::basic_ostream<Char, Traits>& operator<<(std::basic_ostream<Char, Traits>& stream, const A& array) {
  detail::write_array(stream, array, 0, array.size() > 1000, stream.width(0));
  return stream;
}

}  // namespace kc
