// Launches whose threads work in groups, which share memory and wait for each other.
#pragma once
#include <kernelc/const.hpp>
#include <kernelc/warp.hpp>

namespace kc {
namespace detail {

template <int Axis>
KC_BUILTIN("thread_index")
Index thread_index() {
  return host_run().local[Axis];
}

/// How many threads can shuffle without going through memory, or 0 on a device where none can.
KC_BUILTIN("warp_size") inline int warp_size() { return 0; }

template <class... I>
KC_BUILTIN("group_shape")
void declare_group(I... /*extents*/) {}

KC_BUILTIN("barrier") inline void barrier() { barrier_on_host(false); }
KC_BUILTIN("shared") inline Handle shared_memory(Index count, std::size_t element_size, std::size_t alignment) {
  return shared_memory_on_host(count, element_size, alignment);
}

template <class T>
KC_BUILTIN("shuffle")
Parcel<T> shuffle(const Parcel<T>& own, Index from) {
  Parcel<T> result = own;
  shuffle_on_host(&result, &own, sizeof own, from, false);
  return result;
}

template <class F, class Axes>
struct Groups;

}  // namespace detail

/// One thread of a group. Every thread of the group must reach sync(), shuffle(), reduce() and sum(), or none.
template <int Rank = 1>
class Thread {
 public:
  /// On an axis: the group's index, the thread's within the group, and the thread's in the whole launch.
  Index group(int axis) const { return on(group_, axis); }
  Index local(int axis) const { return on(local_, axis); }
  Index global(int axis) const { return group(axis) * extent(axis) + local(axis); }

  /// Of the group. They count as constants, so they can size a shared array.
  Index extent(int axis) const { return on(extents_, axis); }
  Index size() const { return size_; }

  /// The thread's row-major place in its group, from 0 up to size().
  Index position() const { return position_; }

  Warp warp() const { return {position_, size_}; }

  /// Waits for the group. After it, each thread sees what the others wrote before it.
  void sync() const { detail::barrier(); }

  /// An array that the group shares, not initialised. Its extents are literals or follow from `Const`s. A call in a
  /// loop gives the same memory in each iteration.
  template <class T, detail::Integer... I>
  Array<T, sizeof...(I)> shared(I... extents) const {
    return detail::row_major<T>(detail::shared_memory(detail::count_of(Index(extents)...), sizeof(T), alignof(T)),
                                Index(extents)...);
  }

  /// The `value` of the thread whose position is `from`.
  template <detail::Storable T>
  T shuffle(const T& value, Index from) const {
    return detail::shuffle<T>({value}, detail::check_index(from, size_, 0)).value;
  }

  /// Gives each thread the combination of all their values. `combine` is associative and commutative. It takes a shared
  /// array of up to size() values, and is also a sync().
  template <detail::Storable T, class Combine>
  T reduce(const T& value, Combine combine) const {
    const bool has_warps = detail::warp_size() > 0;
    const Array<T> totals = shared<T>(has_warps ? detail::divide_up(size_, detail::warp_threads) : size_);
    if (has_warps) {
      reduce_in_warps(totals, value, combine);
    } else {
      reduce_in_memory(totals, value, combine);
    }
    sync();
    const T total = totals[0];
    sync();
    return total;
  }

  /// The same for `+`, in the type that kc::sum would use.
  template <class T>
  detail::SumOf<T> sum(const T& value) const {
    return reduce(static_cast<detail::SumOf<T>>(value), std::plus<>());
  }

 private:
  template <class, class>
  friend struct detail::Groups;

  Thread() = default;

  /// Selects instead of indexing, so that a Thread stays in registers and the front end sees which values are uniform.
  static Index on(const Shape<Rank>& values, int axis) {
    detail::require(axis >= 0 && axis < Rank, detail::Fault::Axis, axis, Rank);
    return [&]<int... Axis>(std::integer_sequence<int, Axis...>) {
      return ((axis == Axis ? values[Axis] : 0) + ...);
    }(detail::Axes<Rank>());
  }

  template <class T, class Combine>
  void reduce_in_memory(const Array<T>& totals, const T& value, Combine& combine) const {
    std::construct_at(&totals[position_], value);
    for (Index count = size_; count > 1; count = (count + 1) / 2) {
      sync();
      if (position_ < count / 2) {
        const T total = combine(totals[position_], totals[position_ + (count + 1) / 2]);
        std::construct_at(&totals[position_], total);
      }
    }
  }

  template <class T, class Combine>
  void reduce_in_warps(const Array<T>& totals, const T& value, Combine& combine) const {
    T total = warp().reduce(value, combine);
    if (warp().lane() == 0) std::construct_at(&totals[warp().index()], total);
    sync();
    if (position_ != 0) return;
    for (Index other = 1; other < totals.size(); ++other) std::construct_at(&total, T(combine(total, totals[other])));
    std::construct_at(&totals[0], total);
  }

  Shape<Rank> group_, local_, extents_;
  Index size_, position_;
};

namespace detail {

template <class F, int... Axis>
struct Groups<F, std::integer_sequence<int, Axis...>> {
  static constexpr int rank = sizeof...(Axis);

  F& f;
  Const<Shape<rank>> shape;

  void run() const {
    Thread<rank> thread;
    thread.extents_ = shape;
    declare_group(thread.extents_[Axis]...);
    thread.group_ = {launch_index<Axis>()...};
    thread.local_ = {thread_index<Axis>()...};
    thread.size_ = (thread.extents_[Axis] * ...);
    thread.position_ = 0;
    ((thread.position_ = thread.position_ * thread.extents_[Axis] + thread.local_[Axis]), ...);
    static_cast<void>(f(thread));
  }
};

}  // namespace detail

/// Calls `f(Thread<Rank>)` for each thread of each group. `groups` counts the groups on each axis, and `group_shape`
/// the threads of one, at most 1024 in all. Like a `Const`, each group shape gets its own specialisation.
template <detail::PlainShape G, detail::PlainShape S, class F>
KC_HOST_ONLY void parallel_groups(const G& groups, const S& group_shape, F&& f, const Options& options = {}) {
  using Lambda = std::remove_reference_t<F>;
  constexpr int rank = detail::rank_of<G>;
  if constexpr (rank != detail::rank_of<S> || rank > 4) {
    static_assert(!sizeof(G), "the groups and their shape need the same 1 to 4 axes [kc-launch-shape]");
  } else if constexpr (!std::is_invocable_v<Lambda&, Thread<rank>&>) {
    static_assert(!sizeof(G), "the lambda must take a kc::Thread of the groups' rank [kc-launch-shape]");
  } else if (const Shape<rank> shape = detail::as_shape(group_shape); std::ranges::min(shape) != 0) {
    detail::launch(detail::Groups<Lambda, detail::Axes<rank>>{f, shape}, detail::as_shape(groups).data(), nullptr,
                   options);
  }
}

// The same, with either shape or both in braces.

template <std::size_t Rank, detail::PlainShape S, class F>
KC_HOST_ONLY void parallel_groups(const detail::Extents<Rank>& groups, const S& group_shape, F&& f,
                                  const Options& options = {}) {
  parallel_groups(detail::as_shape(groups), group_shape, f, options);
}

template <detail::PlainShape G, std::size_t Rank, class F>
KC_HOST_ONLY void parallel_groups(const G& groups, const detail::Extents<Rank>& group_shape, F&& f,
                                  const Options& options = {}) {
  parallel_groups(groups, detail::as_shape(group_shape), f, options);
}

template <std::size_t Rank, std::size_t GroupRank, class F>
KC_HOST_ONLY void parallel_groups(const detail::Extents<Rank>& groups, const detail::Extents<GroupRank>& group_shape,
                                  F&& f, const Options& options = {}) {
  parallel_groups(detail::as_shape(groups), detail::as_shape(group_shape), f, options);
}

}  // namespace kc
