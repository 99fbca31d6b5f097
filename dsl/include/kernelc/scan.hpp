#pragma once
#include <kernelc/launch.hpp>

namespace kc {
namespace detail {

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
