#pragma once
#include <kernelc/detail/assign.hpp>
#include <kernelc/detail/layout.hpp>
#include <kernelc/detail/rows.hpp>
#include <kernelc/version.hpp>

#include <algorithm>
#include <concepts>
#include <initializer_list>
#include <memory>
#include <span>
#include <vector>

#define KC_PARTIAL_LOOKUP KC_MISUSE("this is a row, not an element: give an index for every axis [kc-partial-lookup]")
#define KC_TOO_MANY_INDICES KC_MISUSE("there are more indices than axes [kc-too-many-indices]")

// Not templates, whose misuse Clang would report twice.
#define KC_WRONG_INDICES(rank, ...)             \
  T& operator()(__VA_ARGS__) const              \
    requires(Rank == (rank))                    \
  KC_INDEX_TYPE;                                \
  T& operator()(__VA_ARGS__, double, ...) const \
    requires(Rank == (rank))                    \
  KC_TOO_MANY_INDICES

namespace kc {

template <class T, int Rank = 1>
class Array;

namespace detail {

/// What becomes an Index without loss of a fraction: integers, plain enumerators, and Consts of those.
template <class I>
concept Integer = requires(const I& i) { Index(i % 2); };

/// What would become one by dropping a fraction.
template <class I>
concept Fractional = !Integer<I> && std::is_convertible_v<I, double> && !requires { I::rank; };

/// Can be copied as bytes. If it has a copy constructor of its own, as Eigen's matrices do, kernelc checks that this
/// does nothing else.
template <class T>
concept Storable =
    std::is_trivially_destructible_v<T> &&
    (std::is_trivially_copy_constructible_v<T> || (std::is_copy_constructible_v<T> && !std::is_polymorphic_v<T>));

/// Also for a T that cannot be assigned. Only that takes the element's address, which costs a kernel a second check.
template <class T>
void overwrite(T& element, const std::type_identity_t<T>& value) {
  if constexpr (std::is_trivially_copy_assignable_v<T> && std::is_trivially_copy_constructible_v<T>) {
    element = value;
  } else {
    std::construct_at(&element, value);
  }
}

template <class Model, class T>
using ConstLike = std::conditional_t<std::is_const_v<Model>, const T, T>;

/// What a GPU takes the elements of an array to be aligned to: the power of two in their size, up to 8.
template <class T>
inline constexpr std::size_t array_alignment = std::max(alignof(T), std::min<std::size_t>(sizeof(T) & -sizeof(T), 8));

/// Only `{}` makes one.
enum class EmptyBraces : bool {};

template <int Rank>
class ArrayRoot {
  template <class, int>
  friend class kc::Array;

  Layout<Rank> layout_{};
};

/// An Array<T> is an Array<const T>, so it converts without competing with other conversions, and deduces as one.
template <class T, int Rank>
using ArrayBase = std::conditional_t<std::is_const_v<T>, ArrayRoot<Rank>, Array<const T, Rank>>;

template <class T, int Rank>
KC_HOST_ONLY Layout<Rank> new_layout(const Shape<Rank>& shape, bool zeroed) {
  Layout<Rank> layout{Handle(allocate(shape.data(), Rank, sizeof(T), alignof(T), zeroed)), {}, {}};
  for (int axis = 0; axis < Rank; ++axis) layout.extents[axis] = shape[axis];
  layout.make_row_major();
  return layout;
}

}  // namespace detail

/// A shared handle on an n-d array, or on a part of one. Copying it aliases, and a const handle still writes.
template <class T, int Rank>
class KC_BUILTIN("array") Array : public detail::ArrayBase<T, Rank> {
  static_assert(Rank >= 1 && Rank <= 6, "an Array has rank 1 to 6");
  static constexpr bool holds_views = requires(T element) { element.layout().handle; };
  static_assert(!holds_views,
                "a view cannot be stored in an array: use a higher rank, or store indices [kc-view-escape]");
  static_assert(holds_views || detail::Storable<T>,
                "an Array's elements must be trivially destructible, and copyable as bytes");

 public:
  using element_type = T;
  using value_type = std::remove_const_t<T>;
  static constexpr int rank = Rank;

  /// No elements.
  Array() = default;

  /// New, row-major and value-initialised.
  KC_HOST_ONLY explicit Array(const Shape<Rank>& shape)
      : Array(detail::new_layout<T, Rank>(shape, std::is_trivially_default_constructible_v<T>)) {
    if constexpr (!std::is_trivially_default_constructible_v<T>) Array<value_type, Rank>(layout()).fill(value_type());
  }

  template <detail::Integer... I>
    requires(sizeof...(I) == Rank)
  KC_HOST_ONLY explicit Array(I... extents) : Array(Shape<Rank>{Index(extents)...}) {}

  explicit Array(const detail::Layout<Rank>& layout) { this->layout_ = layout; }

  Array(const Array&) = default;
  ~Array() = default;

  /// Rebinds this handle. To copy elements, use assign().
  Array& operator=(const Array&) & = default;

  /// `a = {}` lets go of the elements. Without this, the braces could as well be one element.
  Array& operator=(detail::EmptyBraces) & { return *this = Array(); }

  /// A view of rank - 1, or at rank 1 the element.
  template <detail::Integer I>
  decltype(auto) operator[](I index) const {
    const auto i = Index(index);
    if constexpr (Rank == 1) {
      return layout().template element<T>(layout().template offset_of<T>(i), i);
    } else {
      Array<T, Rank - 1> row(detail::without_first_axis<Rank>(layout(), detail::Axes<Rank - 1>()));
      row.layout_.handle.advance(detail::check_index(i, layout().extents[0], 0) * layout().strides[0] * bytes);
      return row;
    }
  }

  template <detail::Integer... I>
    requires(sizeof...(I) == Rank)
  T& operator()(I... index) const {
    Index column = 0;
    ((column = Index(index)), ...);
    return layout().template element<T>(layout().template offset_of<T>(Index(index)...), column);
  }

#ifdef __cpp_multidimensional_subscript
  template <detail::Integer... I>
    requires(sizeof...(I) == Rank && Rank > 1)
  T& operator[](I... index) const {
    return (*this)(index...);
  }
#endif

  /// The element, or `fill` when any index is outside.
  template <detail::Integer... I>
    requires(sizeof...(I) == Rank)
  value_type at_or(const value_type& fill, I... index) const {
    if (!layout().holds(Index(index)...)) return fill;
    return layout().template element<const T>(layout().template unchecked_offset_of<T>(Index(index)...), 0);
  }

  Index extent(int axis) const {
    detail::require(axis >= 0 && axis < Rank, detail::Fault::Axis, axis, Rank);
    return layout().extents[axis];
  }

  Index size() const { return layout().size(); }
  bool empty() const { return size() == 0; }
  Shape<Rank> shape() const { return layout().shape(); }
  bool is_contiguous() const { return layout().is_contiguous(); }

  /// The indices begin, begin + step, ... before `end`, on one axis. With a negative step, `end` may be -1.
  template <int Axis = 0>
  Array slice(Index begin, Index end, Index step = 1) const {
    static_assert(Axis >= 0 && Axis < Rank, "the array has no such axis");
    const Index extent = layout().extents[Axis], low = step > 0 ? begin : end + 1, high = step > 0 ? end : begin + 1;
    detail::require((step != 0) & (low >= 0) & (low <= high) & (high <= extent), detail::Fault::Slice, begin, end, step,
                    extent);
    Array view = *this;
    const Index span = high - low, length = step > 0 ? step : -step;
    view.layout_.extents[Axis] = span / length + (span % length != 0);
    view.layout_.strides[Axis] *= step;
    view.layout_.handle.advance(begin * layout().strides[Axis] * bytes);
    return view;
  }

  /// The axes reversed.
  Array transpose() const { return Array(layout().transposed()); }

  /// The axes in another order: axis `i` of the view is axis `axes[i]` of this array.
  template <detail::Integer... I>
  Array permute(I... axes) const KC_MISUSE_IF(sizeof...(I) == Rank && !detail::is_permutation(Index(axes)...),
                                              "permute must name each axis once, counting from 0") {
    static_assert(sizeof...(I) == Rank, "permute takes a number for each axis");
    const Index order[]{Index(axes)...};  // NOLINT(*-c-arrays)
    detail::check_permute(detail::is_permutation(Index(axes)...), layout().extents, order, Rank);
    detail::require(detail::is_permutation(Index(axes)...), detail::Fault::Permute, Rank);
    return Array(layout().permuted(Index(axes)...));
  }

  /// A contiguous array, regrouped. One extent may be -1, which stands for whatever makes the size right.
  template <detail::Integer... I>
  Array<T, sizeof...(I)> reshape(I... extents) const {
    Index known = 1;
    const int open = (int{Index(extents) == -1} + ...);
    const bool valid =
        ((Index(extents) == -1 || (Index(extents) >= 0 && !__builtin_mul_overflow(known, Index(extents), &known))) &&
         ...) &&
        open <= 1;
    const Index inferred = open == 0 ? 1 : size() / (known > 0 ? known : 1);
    const bool fits = valid && known * inferred == size() && (open == 0 || known > 0);
    const Index wanted[]{Index(extents)...};  // NOLINT(*-c-arrays)
    detail::check_reshape(fits, layout().extents, Rank, wanted, sizeof...(I));
    detail::require(fits, detail::Fault::Reshape, size(), valid ? known : -1, open);
    detail::require(is_contiguous(), detail::Fault::Strided);
    detail::Layout<sizeof...(I)> regrouped{
        layout().handle, {(Index(extents) == -1 ? inferred : Index(extents))...}, {}};
    regrouped.make_row_major();
    return Array<T, sizeof...(I)>(regrouped);
  }

  /// A view whose elements are the rows of this array's last axis, each as one `Record`. At rank 1 it has one element.
  template <class Record>
  Array<detail::ConstLike<T, Record>, (Rank > 1 ? Rank - 1 : 1)> as_records() const {
    static_assert(sizeof(Record) % sizeof(T) == 0,
                  "a record's size must be a multiple of the size of the array's elements");
    constexpr Index fields = sizeof(Record) / sizeof(T);
    const Index alignment = detail::in_kernel() ? 1 : detail::array_alignment<Record>;
    const bool fits = layout().holds_records_of(fields) &&
                      (detail::in_kernel() || empty() || layout().handle.is_aligned_to(alignment));
    detail::check_records(fits, layout().extents, layout().strides, Rank, fields, alignment);
    detail::require(fits, detail::Fault::Records, layout().extents[Rank - 1], fields, alignment);
    return decltype(as_records<Record>())(detail::joined(layout(), fields, detail::Axes<(Rank > 1 ? Rank - 1 : 1)>()));
  }

  /// The inverse: a view with a further last axis, of the `Field`s that each element consists of.
  template <class Field>
  Array<detail::ConstLike<T, Field>, Rank + 1> as_fields() const {
    static_assert(sizeof(T) % sizeof(Field) == 0, "the size of the array's elements must be a multiple of a field's");
    static_assert(alignof(Field) <= detail::array_alignment<T>, "the array's elements are not aligned for such fields");
    return decltype(as_fields<Field>())(layout().split_into(sizeof(T) / sizeof(Field)));
  }

  /// Iterates over the first axis: elements at rank 1, and otherwise views.
  detail::RowIterator<Array> begin() const { return {*this, 0}; }
  detail::RowIterator<Array> end() const { return {*this, layout().extents[0]}; }

  /// On the host this is a launch, which runs where the data is. So are assign() and copy().
  void fill(value_type value) const
    requires(!std::is_const_v<T>)
  {
    if (!detail::in_kernel()) return launch_fill(value);
    detail::for_each_index<Rank>(layout(), [&](auto... i) { std::construct_at(&unchecked(i...), value); });
  }

  /// Copies the elements of `source`, which has the same shape, as if through a temporary.
  void assign(const Array<const T, Rank>& source) const
    requires(!std::is_const_v<T>)
  {
    layout().require_same_shape(source.layout());
    const bool overlaps = (!detail::in_kernel() || layout().handle.may_overlap(source.layout().handle)) &&
                          detail::may_overlap<T, Rank>(layout(), source.layout());
    if (!detail::in_kernel()) return overlaps ? launch_copy(source.copy()) : launch_copy(source);
    if (overlaps) return detail::assign_overlapping<T, Rank>(layout(), source.layout());
    detail::for_each_index<Rank>(layout(),
                                 [&](auto... i) { std::construct_at(&unchecked(i...), source.unchecked(i...)); });
  }

  /// The values, in row-major order.
  KC_HOST_ONLY std::vector<value_type> to_vector() const {
    std::vector<value_type> values;
    values.reserve(size());
    if (empty()) return values;
    const value_type* first =
        layout().handle.template address_for<const T>(layout().lowest() * bytes, (layout().highest() + 1) * bytes);
    detail::for_each_index<Rank>(
        layout(), [&](auto... i) { values.push_back(first[layout().template unchecked_offset_of<char>(i...)]); });
    return values;
  }

  /// The elements of a contiguous array, in host memory. Like a reference, it is good until a launch uses the array.
  KC_HOST_ONLY std::span<T> host_span() const {
    detail::require(is_contiguous(), detail::Fault::Strided);
    return {empty() ? nullptr : layout().handle.template address_for<T>(0, size() * bytes),
            static_cast<std::size_t>(size())};
  }

  /// A new row-major array with the same values.
  KC_HOST_ONLY Array<value_type, Rank> copy() const {
    Array<value_type, Rank> result(detail::new_layout<T, Rank>(shape(), false));
    result.launch_copy(*this);
    return result;
  }

  // Mistakes. kernelc rewords each with the array's name and rank.
  operator value_type() const KC_PARTIAL_LOOKUP;  // NOLINT(*-explicit-*)
  void operator=(const value_type&) const KC_PARTIAL_LOOKUP;
  void operator=(const Array<const T, Rank>&) const&& KC_MISUSE(
      "this would only rebind a temporary view: use .assign() to copy the elements [kc-row-assignment]");
  std::conditional_t<Rank == 1, T&, Array<T, Rank - 1>> operator[](double) const KC_INDEX_TYPE;
  T& operator()(...) const KC_PARTIAL_LOOKUP;
  KC_WRONG_INDICES(1, double);
  KC_WRONG_INDICES(2, double, double);
  KC_WRONG_INDICES(3, double, double, double);
  KC_WRONG_INDICES(4, double, double, double, double);
  KC_WRONG_INDICES(5, double, double, double, double, double);
  KC_WRONG_INDICES(6, double, double, double, double, double, double);

  template <class... I>
    requires(sizeof...(I) == Rank && (detail::Fractional<I> || ...))
  value_type at_or(const value_type&, I...) const KC_INDEX_TYPE;
  template <class... I>
    requires(sizeof...(I) < Rank)
  value_type at_or(const value_type&, I...) const
      KC_MISUSE("at_or takes the fill value, then an index for every axis [kc-partial-lookup]");
  template <class... I>
    requires(sizeof...(I) > Rank)
  value_type at_or(const value_type&, I...) const KC_TOO_MANY_INDICES;
  template <int Axis = 0, class... I>
    requires(detail::Fractional<I> || ...)
  Array slice(I...) const KC_INDEX_TYPE;

  /// For kernelc's own headers.
  const detail::Layout<Rank>& layout() const { return this->layout_; }

 private:
  template <class, int>
  friend class Array;

  static constexpr Index bytes = sizeof(T);

  template <class... I>
  T& unchecked(I... index) const {
    const Index at = layout().template unchecked_offset_of<T>(index...);
    return layout().handle.template element<T>(at, at, at + bytes);
  }

  // `kernelc module` knows these two by name.
  KC_HOST_ONLY void launch_fill(const value_type& value) const {
    detail::fill_elements(detail::elements_of<T, Rank>(layout()), std::addressof(value));
  }

  KC_HOST_ONLY void launch_copy(const Array<const T, Rank>& source) const {
    detail::copy_elements(detail::elements_of<T, Rank>(layout()), detail::elements_of<T, Rank>(source.layout()));
  }
};

/// A new array whose elements are not initialised.
template <class T, std::size_t Rank>
KC_HOST_ONLY Array<T, Rank> empty(const std::array<Index, Rank>& shape) {
  return Array<T, Rank>(detail::new_layout<T, Rank>(shape, false));
}

template <class T, detail::Integer... I>
KC_HOST_ONLY Array<T, sizeof...(I)> empty(I... extents) {
  return empty<T>(Shape<sizeof...(I)>{Index(extents)...});
}

namespace detail {

template <class T, class Values>
Array<T> copy_of(const Values& values) {
  Array<T> result = empty<T>(values.size());
  if (!result.empty()) std::uninitialized_copy(values.begin(), values.end(), &result[0]);
  return result;
}

/// -1 if an extent is negative, and the greatest Index if their product is past that.
template <class... I>
Index count_of(I... extents) {
  Index count = 1;
  ((count = __builtin_mul_overflow(count, extents, &count) ? INT64_MAX : count), ...);
  return ((extents < 0) || ...) ? -1 : count;
}

template <class T, class... I>
Array<T, sizeof...(I)> row_major(const Handle& memory, I... extents) {
  Layout<sizeof...(I)> layout{memory, {extents...}, {}};
  layout.make_row_major();
  return Array<T, sizeof...(I)>(layout);
}

}  // namespace detail

/// A rank-1 copy of the values.
template <class T>
KC_HOST_ONLY Array<T> array(const std::vector<T>& values) {
  return detail::copy_of<T>(values);
}

template <class T>
KC_HOST_ONLY Array<T> array(std::initializer_list<T> values) {
  return detail::copy_of<T>(values);
}

/// Borrows host memory, which is current whenever a launch starts or returns.
template <class T, std::size_t Extent>
KC_HOST_ONLY Array<T> wrap(std::span<T, Extent> memory) {
  const detail::Handle handle(detail::borrow(const_cast<std::remove_const_t<T>*>(memory.data()), memory.size_bytes()));
  return Array<T>(detail::Layout<1>{handle, {Index(memory.size())}, {1}});
}

/// An array private to one launch index, not initialised. Its extents are literals or follow from `Const`s.
template <class T, detail::Integer... I>
Array<T, sizeof...(I)> local(I... extents) {
  return detail::row_major<T>(detail::private_memory(detail::count_of(Index(extents)...), sizeof(T), alignof(T)),
                              Index(extents)...);
}

}  // namespace kc

// To std::ranges, an Array is a view of its first axis, whose iterators outlive it.
template <class T, int Rank>
inline constexpr bool std::ranges::enable_view<kc::Array<T, Rank>> = true;
template <class T, int Rank>
inline constexpr bool std::ranges::enable_borrowed_range<kc::Array<T, Rank>> = true;
template <class T, int Rank>
inline constexpr bool std::ranges::disable_sized_range<kc::Array<T, Rank>> = Rank > 1;  // size() counts all axes.

#undef KC_PARTIAL_LOOKUP
#undef KC_TOO_MANY_INDICES
#undef KC_WRONG_INDICES
