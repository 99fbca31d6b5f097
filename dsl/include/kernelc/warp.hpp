// The 32 neighbouring threads of a group that a GPU runs together.
#pragma once
#include <kernelc/reduce.hpp>

namespace kc {
namespace detail {

inline constexpr int warp_threads = 32;

KC_BUILTIN("warp_barrier") inline void warp_barrier() { barrier_on_host(true); }
KC_BUILTIN("ballot") inline std::uint32_t ballot(bool test) { return ballot_on_host(test); }

template <class T>
KC_BUILTIN("warp_shuffle")
Parcel<T> warp_shuffle(const Parcel<T>& own, Index lane) {
  Parcel<T> result = own;
  shuffle_on_host(&result, &own, sizeof own, lane, true);
  return result;
}

}  // namespace detail

/// The threads of a group whose `position() / 32` is the same, as Thread::warp() gives them. Every thread of the warp
/// must reach each function from sync() on, or none.
class Warp {
 public:
  /// The thread's place in the warp, and the warp's in the group.
  Index lane() const { return position_ & (detail::warp_threads - 1); }
  Index index() const { return position_ >> std::countr_zero(unsigned{detail::warp_threads}); }

  /// 32, unless it is the group's last warp.
  Index size() const {
    const Index rest = group_size_ - index() * detail::warp_threads;
    return is_surely_whole() ? detail::warp_threads : std::min<Index>(rest, detail::warp_threads);
  }

  /// Waits for the warp. After it, each of its threads sees what the others wrote before it.
  void sync() const { detail::warp_barrier(); }

  /// The `value` of the thread in lane `from`.
  template <detail::Storable T>
  T shuffle(const T& value, Index from) const {
    return take(value, detail::check_index(from, size(), 0));
  }

  /// Bit n of the result is the `test` of lane n.
  std::uint32_t ballot(bool test) const { return detail::ballot(test); }
  bool any(bool test) const { return ballot(test) != 0; }
  bool all(bool test) const { return ballot(!test) == 0; }

  /// Gives each thread the combination of all their values. `combine` is associative and commutative.
  template <detail::Storable T, class Combine>
  T reduce(const T& value, Combine combine) const {
    T total = value;
    for (int distance = detail::warp_threads / 2; distance > 0; distance /= 2) {
      const bool has_other = is_surely_whole() || (lane() ^ distance) < size();
      const T other = take(total, has_other ? lane() ^ distance : 0);
      if (has_other) std::construct_at(&total, T(combine(total, other)));
    }
    return take(total, 0);
  }

  /// The same for `+`, in the type that kc::sum would use.
  template <class T>
  detail::SumOf<T> sum(const T& value) const {
    return reduce(static_cast<detail::SumOf<T>>(value), std::plus<>());
  }

  /// Combines the values of lanes 0 to lane(), in order. `combine` is associative.
  template <detail::Storable T, class Combine>
  T inclusive_scan(const T& value, Combine combine) const {
    T total = value;
    for (int distance = 1; distance < detail::warp_threads; distance *= 2) {
      const T before = take(total, std::max<Index>(lane() - distance, 0));
      if (lane() >= distance) std::construct_at(&total, T(combine(before, total)));
    }
    return total;
  }

 private:
  template <int>
  friend class Thread;

  Warp(Index position, Index group_size) : position_(position), group_size_(group_size) {}

  /// A constant, once the group's shape is.
  bool is_surely_whole() const { return group_size_ % detail::warp_threads == 0; }

  template <class T>
  static T take(const T& value, Index from) {
    return detail::warp_shuffle<T>({value}, from).value;
  }

  Index position_, group_size_;
};

}  // namespace kc
